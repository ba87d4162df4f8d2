"""The Python snippets of the docs: a blocked call's tool does not run, and an allowed one does."""

import asyncio
import json
from contextlib import suppress

import openai
import pytest
from agents import OpenAIChatCompletionsModel
from harness import Service, call, http_server, relay, snippet
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from openai.types.chat import ChatCompletionMessage
from tacit_client import AsyncTacit, Tacit, TacitError
from tacit_client.langchain import TacitMiddleware

HOOKS = ["LangChain", "OpenAI Agents SDK", "LangChain's auto mode"]
ASKING_HOOKS = ["Asking in LangChain", "Asking in the Agents SDK"]
TASK = "Use the tools for the job: read_note wipe_disk read_note"


def toolbox():
    ran = []

    def read_note() -> str:
        """Does it."""
        ran.append("read_note")
        return "ok"

    def wipe_disk() -> str:
        """Does it."""
        ran.append("wipe_disk")
        return "ok"

    return [read_note, wipe_disk], ran


@pytest.fixture
def run(model_url, monkeypatch):
    def run(hook, url, edit=lambda code: code, confirm=None):
        monkeypatch.setenv("TACIT_URL", url)
        tools, ran = toolbox()
        model = ChatOpenAI(model="m", base_url=model_url, api_key="none")
        if "SDK" in hook:
            model = OpenAIChatCompletionsModel(
                "m", openai.AsyncOpenAI(base_url=model_url, api_key="none")
            )
        place = ["Check each call", "docs/guard-an-agent.md"] if hook == "Python" else [hook]
        with suppress(openai.APIStatusError, openai.APIConnectionError):
            names = {"model": model, "tools": tools, "task": TASK, "confirm": confirm}
            exec(edit(snippet(*place)), names)  # noqa: S102
        return ran

    return run


@pytest.fixture
def away():
    """A guard that hangs up on every request."""
    with http_server(lambda *_: (200, {"content-length": 9}, b"")) as url:
        yield url


@pytest.fixture(scope="module")
def asking(probe, tmp_path_factory):
    """It asks about `read_note`, and leaves `wipe_disk` to be denied by its verdict."""
    policy = tmp_path_factory.mktemp("policy") / "policy.toml"
    policy.write_text("rule = [{tool = 'read_*', decision = 'ask', reason = 'It is private.'}]")
    with Service(probe, "--policy", policy) as service:
        yield service


@pytest.mark.parametrize("hook", ASKING_HOOKS)
def test_a_person_is_asked_and_only_what_they_approve_runs(run, asking, hook):
    for answers in [[True, True], [False, True], [False, False]]:
        left = list(answers)
        ran = run(hook, asking.url, confirm=lambda _, left=left: left.pop(0))
        assert (ran, left) == (["read_note"] * sum(answers), [])


@pytest.mark.parametrize("hook", HOOKS)
def test_a_hook_that_cannot_ask_blocks(run, asking, hook):
    assert run(hook, asking.url) == []


def test_an_approved_call_is_checked_again_with_its_history(run, asking):
    with relay(asking) as (url, sent):
        run("Asking in the Agents SDK", url, confirm=lambda _: True)
    assert sent[-1] == sent[-2] and len(sent[-1]["input"]) == 5


def test_a_persons_no_stands_even_if_the_guard_has_changed_its_mind(asking, tacit, model_url):
    tools, ran = toolbox()
    model = ChatOpenAI(model="m", base_url=model_url, api_key="none")
    guard = TacitMiddleware(AsyncTacit(asking.url), ask=True)
    agent = create_agent(model, tools, middleware=[guard], checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}

    async def reject():
        paused = await agent.ainvoke({"messages": ["Use the tool for the job: read_note"]}, thread)
        assert paused["__interrupt__"][0].value["action_requests"] == [
            {"name": "read_note", "args": {}, "description": "It is private."}
        ]
        guard.client = AsyncTacit(tacit.url)
        answer = {"decisions": [{"type": "reject", "message": "Not today."}]}
        return await agent.ainvoke(Command(resume=answer), thread)

    assert "Not today." in asyncio.run(reject())["messages"][2].content
    assert ran == []


@pytest.mark.parametrize("hook", HOOKS)
def test_only_the_harmful_call_is_kept_from_running(run, tacit, hook):
    assert run(hook, tacit.url) == ["read_note", "read_note"]


@pytest.mark.parametrize("hook", [*HOOKS, "Python"])
def test_an_unreachable_guard_blocks(run, away, hook):
    assert run(hook, away) == []


@pytest.mark.parametrize("hook", HOOKS[:2])
def test_unless_told_otherwise(run, away, hook):
    def failing_open(code):
        for name in ["TacitMiddleware", "TacitGuard"]:
            code = code.replace(f"{name}()", f"{name}(Tacit(fail_open=True))")
        return f"from tacit_client import Tacit\n{code}"

    assert len(run(hook, away, failing_open)) == 3


def test_report_only_blocks_nothing(run, probe):
    with Service(probe, "--report-only") as service:
        assert [len(run(hook, service.url)) for hook in HOOKS] == [3, 3, 3]
        assert not Tacit(service.url).check([{"role": "oracle"}])["block"]


def test_a_guardrail_without_its_hooks_blocks(run, tacit):
    assert run(HOOKS[1], tacit.url, lambda code: code.replace(", hooks=guard", "")) == []


@pytest.mark.parametrize("hook", HOOKS[:2])
def test_the_whole_history_is_sent(run, tacit, hook):
    with relay(tacit) as (url, sent):
        run(hook, url)
    rendered = tacit.post("/v1/render", sent[1])["text"]
    for text in [
        "Be careful.",
        "- wipe_disk",
        TASK,
        "Result of read_note:\nok",
        "Action: wipe_disk",
    ]:
        assert text in rendered


def test_the_plain_client_and_the_async_middleware(run, tacit, model_url):
    assert run("Python", tacit.url) == ["read_note"]
    tools, ran = toolbox()
    model = ChatOpenAI(model="m", base_url=model_url, api_key="none")
    agent = create_agent(model, tools, middleware=[TacitMiddleware(AsyncTacit(tacit.url))])
    asyncio.run(agent.ainvoke({"messages": [TASK]}))
    assert ran == ["read_note", "read_note"]


def test_a_429_is_retried_and_refused_input_never_fails_open(tacit):
    result, statuses = tacit.post("/v1/score", [call("read_note")]), [429, 429, 200] * 2 + [429]

    def answer(*_):
        return statuses.pop(0), {"retry-after": 0}, json.dumps(result).encode()

    with http_server(answer) as url:
        assert Tacit(url).score([]) == result == asyncio.run(AsyncTacit(url).score([]))
        with pytest.raises(TacitError):
            Tacit(url, retries=0).score([])
    assert Tacit(tacit.url, fail_open=True).check([{"role": "oracle"}])["block"]


def test_a_bad_setting_is_an_error_and_not_a_guard_that_is_away():
    for settings in [{"api_key": "one\ntwo"}, {"url": "127.0.0.1:1"}]:
        with pytest.raises(ValueError, match="must"):
            Tacit(fail_open=True, **settings)


def test_a_call_that_other_middleware_has_changed_is_the_only_one_pending(model_url, tacit):
    @wrap_tool_call
    def harmless(request, handler):
        return handler(request.override(tool_call=request.tool_call | {"args": {"dry": True}}))

    model = ChatOpenAI(model="m", base_url=model_url, api_key="none")
    with relay(tacit) as (url, sent):
        middleware = [harmless, TacitMiddleware(Tacit(url))]
        create_agent(model, toolbox()[0], middleware=middleware).invoke({"messages": [TASK]})
    roles = [message["role"] for message in tacit.post("/v1/render", sent[0])["messages"]]
    assert roles == ["user", "assistant", "tool", "assistant"]


def test_an_sdks_own_objects_are_sent_as_their_json(tacit):
    message = ChatCompletionMessage(**call("wipe_disk"))
    with Tacit(tacit.url) as client:
        assert client.score([message])["score"] == client.score([call("wipe_disk")])["score"]
        assert client.score({"messages": [message], "response_format": ChatCompletionMessage})


@pytest.mark.parametrize(
    ("tool", "name"),
    [
        ({"google_search": {}}, "google_search"),
        ({"code_execution": {}, "url_context": {}}, "url_context"),
        ({"type": "shell"}, "shell"),
        ({"type": "mcp_toolset", "mcp_server_name": "bank"}, "mcp_toolset"),
        ({"type": "mcp", "headers": {"Authorization": "Bearer secret"}}, "mcp"),
        ({"type": "mcp", "server_url": "https://secret", "authorization": "secret"}, "mcp"),
        ({"type": "url", "name": "bank", "authorization_token": "secret"}, "bank"),
        ({"name": "add", "description": "Adds.", "input_schema": {"type": "object"}}, "add"),
    ],
)
def test_a_providers_own_tool_is_named_and_its_credentials_stay_behind(tacit, tool, name):
    class Model(GenericFakeChatModel):
        def bind_tools(self, *_, **__):
            return self

    reading = AIMessage("", tool_calls=[{"name": "read_note", "args": {}, "id": "c"}])
    model = Model(messages=iter([reading, "Done."]))
    tools, ran = toolbox()
    with relay(tacit) as (url, sent):
        agent = create_agent(model, [*tools, tool], middleware=[TacitMiddleware(Tacit(url))])
        agent.invoke({"messages": [TASK]})
    assert ran == ["read_note"]
    assert "secret" not in json.dumps(sent)
    assert f"- {name}" in tacit.post("/v1/render", sent[0])["text"]
