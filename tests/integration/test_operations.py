"""Replicas behind nginx, a collector, and a hub with a private CA."""

import hashlib
import json
import os
import re
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
from harness import (
    BINARY,
    KEY,
    ROOT,
    Service,
    call,
    certificates,
    free_port,
    http_server,
    running,
    wait_until,
)
from tacit_client import Tacit


@contextmanager
def proxy(folder, first, second):
    """A client of deploy/nginx.conf, in front of two URLs."""
    url, site = f"http://127.0.0.1:{free_port()}", (ROOT / "deploy/nginx.conf").read_text()
    urls = {"tacit-0:8080": first, "tacit-1:8080": second, "127.0.0.1:8080": url}
    site = re.sub("|".join(urls), lambda found: urls[found[0]].removeprefix("http://"), site)
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    folders = "".join(f"{kind}_temp_path {folder};" for kind in kinds)
    config = folder / "nginx.conf"
    config.write_text(
        f"daemon off; pid pid; events {{}} http {{ access_log off; {folders} {site} }}"
    )
    with running("nginx", "-p", folder, "-e", "stderr", "-c", config):
        wait_until(lambda: httpx.get(f"{url}/health/live").is_success)
        yield Tacit(url, retries=0)


def test_replicas_keep_conversations_warm_and_losing_one_loses_no_request(probe, tmp_path):
    def converse(number):
        messages = [{"role": "user", "content": f"Job {number}, " + "and so on, " * 20}]
        if number == 60:
            first.process.kill()
        turns = [[*messages, call("read_note")], [*messages, call("wipe_disk")]]
        return [client.score(turn, str(number))["usage"]["cached_tokens"] for turn in turns][1]

    with (
        Service(probe) as first,
        Service(probe) as second,
        proxy(tmp_path, first.url, second.url) as client,
        ThreadPoolExecutor(8) as pool,
    ):
        assert min(pool.map(converse, range(30))) > 200
        for replica in (first, second):
            assert 'route="/v1/score"' in httpx.get(f"{replica.url}/metrics").text
        assert len(list(pool.map(converse, range(30, 200)))) == 170


def test_a_replica_that_is_still_loading_loses_no_request(tacit, tmp_path):
    asked = []

    def not_ready(request, _):
        asked.append(request.path)
        return 503, {}, b""

    with http_server(not_ready) as loading, proxy(tmp_path, loading, tacit.url) as client:
        assert all("gate" in client.score([call("read_note")], str(n)) for n in range(30))
    assert "/v1/score" in asked


def test_a_span_reaches_the_collector_under_the_callers_trace(probe):
    exports, trace = [], "0af7651916cd43dd8448eb211c80319c"

    def collect(request, sent):
        exports.append((request.path, sent))
        return 200, {}, b""

    with http_server(collect) as url, Service(probe, "--otlp-endpoint", url) as service:
        headers = {"x-api-key": KEY, "traceparent": f"00-{trace}-b7ad6b7169203331-01"}
        httpx.post(f"{service.url}/v1/score", json=[call("read_note")], headers=headers)
    assert any(path == "/v1/traces" and bytes.fromhex(trace) in sent for path, sent in exports)
    assert not any(b"read_note" in sent for _, sent in exports)


@pytest.mark.parametrize("is_disabled", [False, True])
def test_the_standard_variables_say_where_spans_go_and_whether(probe, is_disabled):
    exports = []

    def collect(request, sent):
        exports.append((request.path, sent))
        return 200, {}, b""

    with http_server(collect) as url:
        variables = {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{url}/own"}
        with Service(probe, **variables, OTEL_SDK_DISABLED=str(is_disabled)) as service:
            service.post("/v1/score", [call("read_note")])
    assert {path for path, _ in exports} == (set() if is_disabled else {"/own"})
    words = [b"POST /v1/score", b"http.request.method", b"url.path", b"tacit"]
    assert is_disabled or any(all(word in sent for word in words) for _, sent in exports)


def hub(cut):
    """Serves the tiny Llama. While `cut` holds anything, its weights stop halfway."""

    def answer(request, _):
        file = ROOT / "tests/fixtures/models/llama" / request.path.rsplit("/", 1)[1]
        if not file.exists():
            return 404, {}, b""
        body = file.read_bytes()
        headers = {"etag": f'"{hashlib.sha256(body).hexdigest()}"', "x-repo-commit": "1" * 40}
        is_cut = cut and file.suffix == ".safetensors"
        return (
            200,
            headers | {"content-length": len(body)},
            body[: len(body) // 2] if is_cut else body,
        )

    return answer


def fetch(url, cache, *command, **variables):
    kept = {
        name: value for name, value in os.environ.items() if not name.startswith(("HF_", "SSL_"))
    }
    env = kept | {"HF_ENDPOINT": url, "HF_HOME": str(cache), **variables}
    sent = json.dumps([call("read_note")])
    line = [BINARY, *command, "--model=open/llama"]
    return subprocess.run(line, env=env, input=sent, capture_output=True, text=True, check=False)


def test_an_interrupted_download_is_never_used(tmp_path):
    cut = ["on"]
    with http_server(hub(cut)) as url:
        assert "cannot fetch model.safetensors" in fetch(url, tmp_path, "pull").stderr
        assert fetch(url, tmp_path, "activations", "-", HF_HUB_OFFLINE="1").returncode == 1
        cut.clear()
        assert fetch(url, tmp_path, "pull").returncode == 0
        assert fetch(url, tmp_path, "activations", "-", HF_HUB_OFFLINE="1").returncode == 0


def test_a_hub_with_a_private_ca_needs_ssl_cert_file_and_says_so(tmp_path):
    certificates(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    with http_server(hub([]), tls) as url:
        assert "SSL_CERT_FILE" in fetch(url, tmp_path, "pull").stderr
        assert fetch(url, tmp_path, "pull", SSL_CERT_FILE=str(tmp_path / "ca.pem")).returncode == 0
