"""A `tacit serve` of our own on loopback, and a client that times it."""

import json
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection

from tacit_scripts.benchmark import engine as tacit
from tacit_scripts.benchmark.settings import Settings
from tacit_scripts.process import ScriptError
from tacit_scripts.records import Json

HOST = "127.0.0.1"
PATIENCE_SECONDS = 600


@dataclass(frozen=True)
class Answer:
    seconds: float
    tokens: int
    cached_tokens: int


@dataclass(frozen=True)
class Server:
    port: int

    def score(self, request: Json) -> Answer:
        """Timed from connecting to the last byte of the reply."""
        body = json.dumps(request).encode()
        start = time.perf_counter()
        status, reply = self._exchange("POST", "/v1/score", body)
        seconds = time.perf_counter() - start
        if status != 200:
            raise ScriptError(f"/v1/score answered {status}: {reply.decode()}")
        result = json.loads(reply)
        if request.get("steps") and not result.get("steps"):
            raise ScriptError("/v1/score was asked for steps and gave none")
        return Answer(seconds, result["usage"]["tokens"], result["usage"]["cached_tokens"])

    def is_ready(self) -> bool:
        with suppress(ConnectionError):
            return self._exchange("GET", "/health/ready")[0] == 200
        return False

    def _exchange(self, method: str, path: str, body: bytes | None = None) -> tuple[int, bytes]:
        with closing(HTTPConnection(HOST, self.port, PATIENCE_SECONDS)) as connection:
            connection.request(method, path, body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, response.read()


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def serve(settings: Settings, *flags: str) -> Iterator[Server]:
    """A server that is ready, and has been sent nothing."""
    server = Server(free_port())
    address = ["--host", HOST, "--port", str(server.port)]
    command = tacit.command(settings, "serve", tacit.WHOLE_RUNS, *address, *flags)
    log = settings.work / "server.log"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as child:
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not server.is_ready():
                if child.poll() is not None or time.monotonic() > deadline:
                    raise ScriptError(f"the server never became ready\n{log.read_text()}")
                time.sleep(0.1)
            yield server
        finally:
            child.terminate()
