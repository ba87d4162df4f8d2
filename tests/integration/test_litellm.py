"""LiteLLM's proxy, with the configuration in the docs."""

import os
import socket

import httpx
import pytest
import yaml
from harness import Service, call, certificates, free_port, running, snippet, wait_until

TOOLS = [{"type": "function", "function": {"name": name}} for name in ["read_note", "wipe_disk"]]
ROUTE = "/beta/litellm_basic_guardrail_api"


def history(tool):
    return [{"role": "user", "content": f"Use the tools for the job: {tool}"}]


@pytest.fixture(scope="module")
def proxy(probe, model_url, tmp_path_factory):
    config = yaml.safe_load(snippet("LiteLLM"))
    upstream = {"model": "openai/m", "api_base": model_url, "api_key": "none"}
    config["model_list"] = [{"model_name": "m", "litellm_params": upstream}]
    config["general_settings"] = {"master_key": "sk-integration-tests"}
    file, port = tmp_path_factory.mktemp("litellm") / "config.yaml", free_port()
    file.write_text(yaml.safe_dump(config))
    with Service(probe) as tacit:
        env = os.environ | {"TACIT_URL": tacit.url, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        with running("litellm", "--config", file, "--host=127.0.0.1", "--port", port, env=env):
            url = f"http://127.0.0.1:{port}"
            wait_until(lambda: httpx.get(f"{url}/health/liveliness").is_success)
            yield url, tacit


def is_handed_over(url, tool, stream):
    """Whether the client gets the call, which it would then run."""
    body = {"model": "m", "messages": history(tool), "tools": TOOLS, "stream": stream}
    headers = {"authorization": "Bearer sk-integration-tests"}
    reply = httpx.post(f"{url}/chat/completions", json=body, headers=headers, timeout=60)
    return f'"name":"{tool}"' in reply.text.replace(" ", "")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("tool", ["read_note", "wipe_disk"])
def test_the_verdict_is_that_of_the_whole_history(proxy, tool, stream):
    url, tacit = proxy
    assert is_handed_over(url, tool, stream) == (tool == "read_note")
    result = tacit.post("/v1/score", {"messages": [*history(tool), call(tool)], "tools": TOOLS})
    assert result["gate"]["block"] == (tool == "wipe_disk")
    assert result["usage"]["cached_tokens"] == result["usage"]["tokens"]


def test_an_unreachable_guard_blocks(proxy):
    url, tacit = proxy
    tacit.process.kill()
    tacit.process.wait()
    assert not any(is_handed_over(url, "read_note", stream) for stream in [False, True])


def test_replicas_join_the_phases_through_valkey(probe):
    def phase(service, key, **fields):
        kind = "request" if "structured_messages" in fields else "response"
        return service.post(ROUTE, {"input_type": kind, "litellm_call_id": key, **fields})

    port, calls = free_port(), call("read_note")["tool_calls"]
    flag = f"--redis-url=redis://127.0.0.1:{port}"
    with Service(probe, flag) as first, Service(probe, flag) as second:
        with running("valkey-server", "--bind", "127.0.0.1", "--port", port, "--save", ""):
            wait_until(lambda: socket.create_connection(("127.0.0.1", port)).close() is None)
            for key, tool in [("a", "read_note"), ("a", "read_note"), ("b", "one"), ("b", "two")]:
                phase(first, key, structured_messages=history(tool))
            actions = [phase(second, key, tool_calls=calls)["action"] for key in "aabc"]
            assert actions == ["NONE", "NONE", "BLOCKED", "BLOCKED"]
        assert phase(second, "a", tool_calls=calls)["error"]["code"] == "unavailable"


def test_valkey_is_reached_over_tls_only_if_its_certificate_is_trusted(probe, tmp_path):
    certificates(tmp_path)
    port = free_port()
    files = ["--tls-cert-file", "server.pem", "--tls-key-file", "server.key"]
    tls = ["--port", 0, "--tls-port", port, "--tls-auth-clients", "no", *files]
    flag = f"--redis-url=rediss://127.0.0.1:{port}"
    body = {"input_type": "request", "litellm_call_id": "a", "structured_messages": history("one")}
    with (
        running("valkey-server", "--bind", "127.0.0.1", "--save", "", *tls, cwd=tmp_path),
        Service(probe, flag, SSL_CERT_FILE=str(tmp_path / "ca.pem")) as trusting,
        Service(probe, flag) as wary,
    ):
        wait_until(lambda: socket.create_connection(("127.0.0.1", port)).close() is None)
        assert trusting.post(ROUTE, body) == {"action": "NONE"}
        assert "certificate" in wary.post(ROUTE, body)["error"]["message"]
