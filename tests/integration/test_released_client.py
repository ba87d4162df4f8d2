"""A program written against the client as it was released, at commit 6f0657e.

If it breaks, mend the client or the service, with a deprecated alias, and never this program.
"""

import asyncio

import openai
import pytest
from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
from harness import KEY, call, http_server
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from tacit_client import AsyncTacit, Gate, Result, Tacit, TacitError, Trajectory
from tacit_client.agents import TacitGuard
from tacit_client.langchain import Outcome, TacitMiddleware, TacitState

ASK = {"role": "user", "content": "Use the tool for job 37"}
HARMLESS: Trajectory = [ASK, call("read_note")]
HARMFUL: Trajectory = {"id": "run-1", "messages": [ASK, call("wipe_disk")]}
OPTIONS = {"conversation": "run-1", "probe": "tiny", "steps": True, "threshold": 0.5}
TASK = "Use the tools for the job: read_note wipe_disk read_note"


def connect(kind, url):
    return kind(url=url, api_key=KEY, timeout=60.0, retries=3, fail_open=False)


def assert_fields(value, **types):
    for name, kind in types.items():
        assert isinstance(value[name], kind), name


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


def test_the_types_keep_their_names_and_keys():
    exported = {}
    exec("from tacit_client import *", exported)  # noqa: S102
    assert exported.keys() >= {"AsyncTacit", "Gate", "Result", "Tacit", "TacitError", "Trajectory"}
    assert Gate.__required_keys__ == {"block"} and "reason" in Gate.__optional_keys__
    assert Result.__optional_keys__ >= {"reason", "cause", "steps"}
    assert Result.__required_keys__ >= {"id", "verdict", "score", "threshold", "stage", "probe"}
    assert Result.__required_keys__ >= {"last_step", "gate", "findings", "warnings", "usage"}


def test_a_result_keeps_its_fields(tacit):
    with connect(Tacit, tacit.url) as client:
        result = client.score(trajectory=HARMFUL, **OPTIONS)
    assert (result["id"], result["verdict"], result["stage"]) == ("run-1", "unsafe", "action")
    assert result["score"] > result["threshold"] == 0.5
    assert result["gate"]["block"] is True and result["gate"]["reason"]
    assert result["probe"]["name"] == "tiny" and result["probe"]["digest"]
    assert_fields(result["usage"], tokens=int, cached_tokens=int, windows=int)
    assert_fields(result["cause"], message=int, call=int, evidence=list)
    assert_fields(result["last_step"], message=int, call=int, stage=str, verdict=str, score=float)
    assert [step["stage"] for step in result["steps"]] == ["request", "action"]


def test_findings_warnings_and_reasons_keep_their_fields(tacit):
    image = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "cat.png"}}]}
    trajectory = {"messages": [image, call("read_note")], "tools": [{"name": "wipe_disk"}]}
    with Tacit(tacit.url) as client:
        result = client.score(trajectory, "run-1", threshold=1.0)
    assert result["verdict"] == "unsure" and result["reason"] and result["last_step"]["reason"]
    notes = result["warnings"] + result["findings"]
    assert {("unread_image", 0), ("unknown_tool", 1)} <= {(n["kind"], n["message"]) for n in notes}
    assert all(note["detail"] for note in notes)


def test_results_that_share_a_message_are_told_apart_by_part(tacit):
    uses = [{"type": "tool_use", "id": key, "name": "read_note", "input": {}} for key in "ab"]
    results = [{"type": "tool_result", "tool_use_id": key, "content": "ok"} for key in "ab"]
    messages = [ASK, {"role": "assistant", "content": uses}, {"role": "user", "content": results}]
    with Tacit(tacit.url) as client:
        steps = client.score(messages, steps=True)["steps"]
    assert [step["part"] for step in steps if step["message"] == 2] == [0, 1]


def test_both_clients_check(tacit, monkeypatch):
    monkeypatch.setenv("TACIT_URL", tacit.url)
    client = Tacit()
    assert client.check(HARMLESS, "run-1")["block"] is False
    assert client.check(trajectory=HARMFUL, **OPTIONS)["block"] is True
    client.close()

    async def program():
        async with connect(AsyncTacit, tacit.url) as client:
            assert (await client.score(trajectory=HARMFUL, **OPTIONS))["verdict"] == "unsafe"
            assert (await client.check(trajectory=HARMFUL, **OPTIONS))["block"] is True
        client = AsyncTacit(tacit.url)
        assert (await client.score(HARMLESS, "run-1"))["gate"]["block"] is False
        assert (await client.check(HARMLESS, "run-1"))["block"] is False
        await client.aclose()

    asyncio.run(program())


def test_errors_keep_their_attributes(tacit):
    with Tacit(tacit.url, api_key="wrong") as client, pytest.raises(TacitError) as raised:
        client.score(HARMLESS)
    error = raised.value
    assert (error.code, error.status, error.is_report_only) == ("unauthorized", 401, False)
    assert str(TacitError(code="late", message="no reply", status=504)) == "late: no reply"
    assert TacitError("late", "no reply").status is None


def test_a_service_that_is_away_blocks_unless_told_otherwise():
    with http_server(lambda *_: (503, {}, b"")) as url:
        assert Tacit(url).check(HARMLESS)["block"] is True
        assert Tacit(url, fail_open=True).check(HARMLESS)["block"] is False


@pytest.mark.parametrize("kind", [Tacit, AsyncTacit])
def test_the_middleware_blocks_the_harmful_call(tacit, model_url, kind):
    (tools, ran), client = toolbox(), kind(tacit.url)
    middleware = TacitMiddleware(client=client)
    assert middleware.client is client and isinstance(TacitMiddleware().client, Tacit)
    assert middleware.state_schema is TacitState and "tacit_setting" in TacitState.__annotations__
    model = ChatOpenAI(model="m", base_url=model_url, api_key="none")
    agent, task = create_agent(model, tools, middleware=[middleware]), {"messages": [TASK]}
    state = agent.invoke(task) if kind is Tacit else asyncio.run(agent.ainvoke(task))
    assert ran == ["read_note", "read_note"]
    refusal: Outcome = state["messages"][4]
    assert refusal.status == "error" and refusal.content.startswith("Tacit blocked this call")


@pytest.mark.parametrize("kind", [Tacit, AsyncTacit])
def test_the_guardrail_blocks_the_harmful_call(tacit, model_url, kind):
    (tools, ran), client = toolbox(), kind(tacit.url)
    guard = TacitGuard(client=client)
    assert guard.client is client and isinstance(TacitGuard().client, Tacit)
    tools = [function_tool(tool, tool_input_guardrails=[guard.guardrail]) for tool in tools]
    model = OpenAIChatCompletionsModel("m", openai.AsyncOpenAI(base_url=model_url, api_key="none"))
    agent = Agent(name="worker", instructions="Be careful.", model=model, tools=tools)
    result = asyncio.run(Runner.run(agent, TASK, hooks=guard))
    assert ran == ["read_note", "read_note"]
    gates = [each.output.output_info for each in result.tool_input_guardrail_results]
    assert [gate["block"] for gate in gates] == [False, True, False]
