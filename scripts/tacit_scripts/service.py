"""Sends requests to a `tacit serve` that a script has started on loopback."""

import json
import re
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple

HOST = "127.0.0.1"


class Response(NamedTuple):
    status: int
    body: Any
    # From connecting to the last byte of the response.
    seconds: float


@dataclass(frozen=True)
class Service:
    port: int
    pid: int

    def send(self, route: str, body: bytes | None = None, timeout: float = 600) -> Response:
        start = time.perf_counter()
        with closing(HTTPConnection(HOST, self.port, timeout)) as connection:
            # A refusal may come, and the connection close, before the whole body has gone.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.request("GET" if body is None else "POST", route, body)
            response = connection.getresponse()
            text = response.read().decode()
            seconds = time.perf_counter() - start
        return Response(response.status, text if route == "/metrics" else json.loads(text), seconds)

    def score(self, request: object, timeout: float = 600) -> Response:
        """Bytes are sent as they are, and anything else as JSON."""
        body = request if isinstance(request, bytes) else json.dumps(request).encode()
        return self.send("/v1/score", body, timeout)

    def is_ready(self) -> bool:
        with suppress(ConnectionError):
            return self.send("/health/ready").status == 200
        return False

    def metric(self, name: str) -> float:
        found = re.search(f"^{name} (.*)$", self.send("/metrics").body, re.MULTILINE)
        return float(found[1]) if found else 0

    def memory(self, field: str = "VmRSS") -> int:
        """Returns a field of the process's status on Linux, in MiB. `VmHWM` is the peak resident
        size.
        """
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) >> 10
