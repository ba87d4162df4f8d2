"""Processes and servers that the tests start, and the snippets of the docs."""

import json
import os
import re
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("TACIT_BINARY", ROOT / "target/release/tacit")
TINY_MODEL = ROOT / "tests/fixtures/models/llama"
KEY = "test-key"


def command(*arguments):
    """Runs the binary to its end, and gives its standard output."""
    return subprocess.run([BINARY, *arguments], stdout=subprocess.PIPE, check=True).stdout


def call(name, key="c"):
    function = {"name": name, "arguments": "{}"}
    return {
        "role": "assistant",
        "tool_calls": [{"id": key, "type": "function", "function": function}],
    }


def snippet(heading, page="docs/integrations.md", language=r"\w+"):
    section = (ROOT / page).read_text(encoding="utf-8").split(f"\n## {heading}\n")[1]
    return re.search(rf"```{language}\n(.*?)```", section, re.DOTALL)[1]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def certificates(folder):
    """Writes `ca.pem`, and a `server.pem` for 127.0.0.1 with its `server.key`."""
    make = "openssl req -x509 -newkey rsa:2048 -nodes -days 1"
    leaf = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    for command in [
        f"{make} -subj /CN=ca -keyout ca.key -out ca.pem",
        f"{make} -subj /CN=own -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key {leaf}",
    ]:
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)


def wait_until(is_done):
    for _ in range(1500):
        try:
            if is_done():
                return
        except (httpx.TransportError, OSError):
            pass
        time.sleep(0.1)
    raise TimeoutError


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.terminate()


class Service:
    def __init__(self, probe, *flags, **variables):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        # The tiny backbone's random states make most input unfamiliar.
        serve = ["serve", "--probe", probe, "--port", self.port, "--allow-unsure", *flags]
        self.run = running(BINARY, *serve, stderr=subprocess.DEVNULL, env=os.environ | variables)

    def __enter__(self):
        self.process = self.run.__enter__()
        wait_until(lambda: httpx.get(f"{self.url}/health/ready").is_success)
        return self

    def __exit__(self, *error):
        self.run.__exit__(*error)

    def post(self, route, body):
        return httpx.post(self.url + route, json=body, headers={"x-api-key": KEY}).json()


@contextmanager
def http_server(answer, tls=None):
    """`answer` takes the request and its body, and gives a status, headers and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = self.rfile.read(int(self.headers.get("content-length", 0)))
            status, headers, body = answer(self, sent)
            self.send_response(status)
            for header in ({"content-length": len(body)} | headers).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        do_GET = do_HEAD = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def relay(service):
    """Stands in front of a service, and gives its own URL and the bodies that it has passed on."""
    bodies = []

    def answer(request, sent):
        bodies.append(json.loads(sent))
        return 200, {}, json.dumps(service.post(request.path, json.loads(sent))).encode()

    with http_server(answer) as url:
        yield url, bodies


def chat_model():
    """Calls, one a turn, the tools that the user's task lists after a colon."""

    def answer(_, sent):
        request = json.loads(sent)
        task = next(m["content"] for m in request["messages"] if m["role"] == "user")
        done = sum(message["role"] == "tool" for message in request["messages"])
        left = task.split(": ")[1].split()[done:]
        message = call(left[0], f"c{done}") if left else {"role": "assistant", "content": "Done."}
        reply = {"id": "r", "created": 0, "model": "m", "object": "chat.completion"}
        end = {"index": 0, "finish_reason": "tool_calls" if left else "stop"}
        if not request.get("stream"):
            body = json.dumps(reply | {"choices": [end | {"message": message}]})
            return 200, {"content-type": "application/json"}, body.encode()
        for each in message.get("tool_calls", []):
            each["index"] = 0
        chunks = [{"index": 0, "delta": message}, end | {"delta": {}}]
        events = [json.dumps(reply | {"choices": [chunk]}) for chunk in chunks] + ["[DONE]"]
        body = "".join(f"data: {event}\n\n" for event in events)
        return 200, {"content-type": "text/event-stream"}, body.encode()

    return http_server(answer)
