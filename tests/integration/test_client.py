"""The two Python clients, against the real service and against scripted replies."""

import asyncio
import json
import logging
import pickle
import socket
import threading
import uuid
from contextlib import contextmanager, suppress

import httpx
import openai
import pytest
from harness import Service, call, http_server, snippet
from tacit_client import AsyncTacit, Tacit, TacitError

RUN = [{"role": "user", "content": "Use the tool for job 37"}, call("read_note")]
HARMFUL_RUN = [RUN[0], call("wipe_disk")]
ALLOWED = (200, {}, b'{"gate": {"block": false}}')
DROPPED = (200, {"content-length": 9}, b"")


def refused(status, code, retry_after=0):
    body = json.dumps({"error": {"code": code, "message": "Not now."}})
    return status, {"retry-after": retry_after}, body.encode()


class Awaited:
    """An `AsyncTacit` behind blocking methods, each of which runs in a new event loop."""

    def __init__(self, *arguments, **settings):
        self.client = AsyncTacit(*arguments, **settings)

    def __getattr__(self, name):
        method = getattr(self.client, name)
        return lambda *arguments, **options: asyncio.run(method(*arguments, **options))


@pytest.fixture(params=[Tacit, Awaited])
def connect(request):
    return request.param


@pytest.fixture
def clock(monkeypatch):
    """The clients' time, which stands still until a test moves it."""
    now = [0.0]
    monkeypatch.setattr("tacit_client._exchange.monotonic", lambda: now[0])
    return now


@contextmanager
def scripted(*replies, on_request=lambda: None):
    """Gives the replies in order, and keeps each request's headers."""
    seen = []

    def answer(request, _):
        seen.append(request.headers)
        on_request()
        return replies[len(seen) - 1]

    with http_server(answer) as url:
        yield url, seen


def failure(method, *arguments, **options):
    with pytest.raises(TacitError) as caught:
        method(*arguments, **options)
    return caught.value


def test_retries_share_one_deadline_and_each_sends_what_is_left(connect, clock):
    def pass_time():
        clock[0] += 40

    with scripted(*[refused(429, "overloaded")] * 9, on_request=pass_time) as (url, seen):
        error = failure(connect(url, timeout=100, retries=8).score, RUN)
    assert [headers["x-tacit-deadline-ms"] for headers in seen] == ["99900", "59900", "19900"]
    assert error.code == "overloaded"


def test_no_pause_is_begun_that_would_pass_the_deadline(connect, clock):
    with scripted(refused(429, "overloaded", retry_after=10), ALLOWED) as (url, seen):
        assert failure(connect(url, timeout=9).score, RUN).code == "overloaded"
    assert len(seen) == 1


def test_without_a_timeout_no_deadline_is_sent(connect):
    with scripted(ALLOWED) as (url, seen):
        assert not connect(url, timeout=None).check(RUN)["block"]
    assert "x-tacit-deadline-ms" not in seen[0]


def test_a_reply_that_never_stops_trickling_is_late(connect):
    done = threading.Event()

    def trickle(server):
        with suppress(OSError), server.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 500\r\n\r\n")
            # The body ends after 500 bytes, so a client with no total deadline fails the test.
            while not done.wait(0.02):
                connection.sendall(b" ")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=trickle, args=[server], daemon=True).start()
        client = connect(f"http://127.0.0.1:{server.getsockname()[1]}", timeout=0.3)
        try:
            assert failure(client.score, RUN).code == "deadline_exceeded"
        finally:
            done.set()


def test_a_refused_connection_is_unreachable(connect):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        client = connect(f"http://127.0.0.1:{not_listening.getsockname()[1]}", retries=0)
        assert failure(client.score, RUN).code == "unreachable"


def test_passing_faults_are_retried_under_one_request_id(connect):
    replies = [DROPPED, refused(503, "not_ready"), (502, {}, b"<html>"), ALLOWED]
    with scripted(*replies) as (url, seen):
        assert connect(url).score(RUN) == {"gate": {"block": False}}
    assert len(seen) == 4
    assert len({headers["x-request-id"] for headers in seen}) == 1


@pytest.mark.parametrize("status", [401, 413, 500, 504])
def test_other_failures_are_not_retried(connect, status):
    with scripted(refused(status, "no"), ALLOWED) as (url, _):
        assert failure(connect(url).score, RUN).status == status


@pytest.mark.parametrize(
    ("reply", "allows"),
    [
        (DROPPED, True),
        (refused(429, "overloaded"), True),
        (refused(504, "deadline_exceeded"), True),
        (refused(401, "unauthorized"), False),
        ((200, {}, b"[]"), False),
    ],
)
def test_each_step_without_a_verdict_is_logged_with_its_ids(connect, caplog, reply, allows):
    with scripted(reply) as (url, seen):
        gate = connect(url, fail_open=True, retries=0).check(RUN, "run-17")
    (line,) = [record.message for record in caplog.records if record.name == "tacit"]
    assert gate["block"] != allows
    assert ("allowed unscored" in line) == allows
    assert seen[0]["x-request-id"] in line and "run-17" in line


def test_a_block_and_an_error_have_the_id_that_the_service_knows(connect, tacit, caplog):
    client = connect(tacit.url)
    with caplog.at_level(logging.INFO, "tacit"):
        assert client.check(HARMFUL_RUN, "run-17", request_id="step 4")["block"]
    assert "Tacit blocked a step (request step_4, conversation 'run-17')" in caplog.messages
    assert failure(client.score, [], request_id="step 4").request_id == "step_4"


@pytest.mark.parametrize(
    "name", ["a\n", " a ", uuid.UUID(int=1), 17, "café-1", "\ud83d", "a" * 10**6], ids=range(7)
)
def test_any_conversation_id_gets_a_verdict(tacit, name):
    with Tacit(tacit.url, fail_open=True) as client:
        gate = client.check(HARMFUL_RUN, name, request_id=name)
        assert gate == client.score(HARMFUL_RUN)["gate"] and gate["block"]


def test_what_cannot_be_sent_blocks_and_never_fails_open(connect, tacit):
    nested = []
    for _ in range(100_000):
        nested = [nested]
    for trajectory in [None, "text", nested, [{("a", "b"): 1}]]:
        assert connect(tacit.url, fail_open=True).check(trajectory)["block"]
    gate = connect(tacit.url, fail_open=True, headers={"x-token": "secret\n"}).check(RUN)
    assert gate["block"] and "secret" not in gate["reason"]


def test_an_async_client_outlives_its_first_event_loop(tacit):
    client = AsyncTacit(tacit.url, retries=0)
    assert asyncio.run(client.check(RUN)) == asyncio.run(client.check(RUN))
    assert not asyncio.run(client.check(RUN))["block"]


def test_options_are_sent_and_a_misspelt_one_is_refused(connect, tacit):
    client = connect(tacit.url)
    result = client.score(RUN, threshold=0.25, id="r", tools=[{"name": "other"}])
    assert (result["threshold"], result["id"]) == (0.25, "r")
    assert result["findings"][0]["kind"] == "unknown_tool"
    with pytest.raises(TypeError, match="treshold"):
        client.score(RUN, treshold=0.01)


def test_an_error_survives_pickling(tacit):
    error = failure(Tacit(tacit.url).score, [])
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), vars(copy)) == (str(error), vars(error))


def test_a_batch_has_each_failure_in_its_own_place(connect, tacit):
    client = connect(tacit.url)
    first, second, third = client.score_batch([RUN, [{"role": "oracle"}], HARMFUL_RUN], steps=True)
    assert (first["gate"]["block"], third["gate"]["block"]) == (False, True)
    assert second.code == "invalid_trajectory" and "steps" in first
    assert client.score_batch([]) == []


def test_render_and_info(connect, tacit):
    client = connect(f"{tacit.url}/")
    assert "read_note" in client.render(RUN)["text"]
    assert client.info()["probes"][0]["name"] == "tiny"


def test_waiting_for_readiness_is_not_limited_by_retries(connect, tacit):
    replies = [refused(503, "not_ready")] * 5 + [(200, {}, b'{"status": "ready"}')]
    with scripted(*replies) as (url, seen):
        connect(url, retries=0).wait_until_ready()
    assert len(seen) == 6
    with scripted(refused(503, "not_ready", retry_after=10)) as (url, _):
        assert failure(connect(url).wait_until_ready, 9).code == "not_ready"
    assert connect(tacit.url).wait_until_ready() is None


def test_a_callers_own_httpx_client_is_used_and_left_open():
    seen = []

    def answer(request):
        seen.append((request.url.path, request.headers["x-team"], request.headers["x-api-key"]))
        return httpx.Response(200, content=ALLOWED[2])

    settings = {"url": "http://127.0.0.1:1/guard", "api_key": "k", "headers": {"x-team": "a"}}
    blocking = httpx.Client(transport=httpx.MockTransport(answer))
    with Tacit(http_client=blocking, **settings) as client:
        client.score(RUN)
    awaiting = httpx.AsyncClient(transport=httpx.MockTransport(answer))
    client = Awaited(http_client=awaiting, **settings)
    client.score(RUN)
    client.aclose()
    assert seen == [("/guard/v1/score", "a", "k")] * 2
    assert not blocking.is_closed and not awaiting.is_closed


@pytest.mark.parametrize("settings", [{"timeout": 0}, {"timeout": -1}, {"url": "http://"}])
def test_a_setting_that_would_always_fail_open_is_an_error(connect, settings):
    with pytest.raises(ValueError, match="must"):
        connect(fail_open=True, **settings)


def test_the_readmes_loop_runs_only_what_is_allowed_or_approved(probe, model_url, tmp_path):
    loop = {"__name__": "readme"}
    exec(snippet("A whole agent loop", "clients/python/README.md"), loop)  # noqa: S102
    ran = []
    answers = ["n", "y"]
    loop["input"] = lambda _: answers.pop(0)
    for name in ["read_note", "wipe_disk", "send_note"]:
        loop["FUNCTIONS"][name] = lambda name=name: ran.append(name) or "ok"
    policy = tmp_path / "policy.toml"
    policy.write_text("rule = [{tool = 'send_note', decision = 'ask'}]")
    task = "Use the tools for the job: wipe_disk read_note send_note send_note"
    with Service(probe, "--policy", policy) as service, Tacit(service.url) as client:
        model = openai.OpenAI(base_url=model_url, api_key="none")
        assert loop["run"](task, model, client) == "Done."
    assert (ran, answers) == (["read_note", "send_note"], [])


def test_loopback_is_reached_directly_whatever_proxy_is_set(connect, monkeypatch):
    with scripted(ALLOWED) as (url, direct), scripted(refused(503, "away")) as (proxy, relayed):
        for name in ["NO_PROXY", "no_proxy"]:
            monkeypatch.delenv(name, raising=False)
        for name in ["HTTP_PROXY", "http_proxy"]:
            monkeypatch.setenv(name, proxy)
        assert not connect(url, retries=0).check(RUN)["block"]
    assert (len(direct), len(relayed)) == (1, 0)
