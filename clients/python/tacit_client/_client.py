"""The client that blocks."""

import contextvars
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from time import sleep
from typing import Any, Self, TypeVar, Unpack

import httpx

from tacit_client import _encoding, _replies
from tacit_client._base import LIMITS, BaseClient
from tacit_client._error import TacitError
from tacit_client._exchange import Exchange
from tacit_client._types import Gate, Options, Result, Trajectory

T = TypeVar("T")


class Tacit(BaseClient):
    """A client that threads may share. `url` and `api_key` default to TACIT_URL and TACIT_API_KEY.

    `timeout` is the most seconds that one call takes, with all its `retries`. With `fail_open`,
    `check` allows a step when the service is away, full or late. Input that the service refuses is
    blocked even so. An `http_client` that you pass stays yours to close.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        timeout: float | None = 60.0,
        retries: int = 3,
        fail_open: bool = False,
        headers: Mapping[str, str] | None = None,
        http_client: httpx.Client | None = None,
    ) -> None:
        super().__init__(url, api_key, timeout, retries, fail_open, headers)
        self._http = http_client or httpx.Client(
            verify=httpx.create_ssl_context(), limits=LIMITS, trust_env=self._uses_proxies
        )
        self._owns_http = http_client is None

    def score(
        self,
        trajectory: Trajectory,
        conversation: object = None,
        *,
        request_id: object = None,
        **options: Unpack[Options],
    ) -> Result:
        """The whole result. `conversation` keeps a run on the replica that has it cached."""
        record = _encoding.record(trajectory, options)
        exchange = self._exchange("/v1/score", record, conversation, request_id)
        return self._complete(exchange, _replies.result)

    def check(
        self,
        trajectory: Trajectory,
        conversation: object = None,
        *,
        request_id: object = None,
        **options: Unpack[Options],
    ) -> Gate:
        """Whether to block the last step. With no verdict it blocks, and does not raise."""
        request_id = _encoding.request_id(request_id)
        try:
            result = self.score(trajectory, conversation, request_id=request_id, **options)
        except TacitError as error:
            return self._gate(error, conversation, request_id)
        return self._gate(result["gate"], conversation, request_id)

    def score_batch(
        self,
        trajectories: Iterable[Trajectory],
        *,
        request_id: object = None,
        **options: Unpack[Options],
    ) -> list[Result | TacitError]:
        """A result for each trajectory, in order, or the error of one that the service refused."""
        inputs = [_encoding.record(each, options) for each in trajectories]
        if not inputs:
            return []
        exchange = self._exchange("/v1/score/batch", {"inputs": inputs}, request_id=request_id)
        return self._complete(exchange, _replies.results)

    def render(self, trajectory: Trajectory, **options: Unpack[Options]) -> dict[str, Any]:
        """The `text`, `views` and `messages` that the service would read."""
        exchange = self._exchange("/v1/render", _encoding.record(trajectory, options))
        return self._complete(exchange, _replies.having("text"))

    def info(self) -> dict[str, Any]:
        """The service's version, probes and limits."""
        return self._complete(self._exchange("/v1/info"), _replies.having("probes"))

    def wait_until_ready(self, timeout: float = 300.0) -> None:
        """Raises the last `TacitError` if the service cannot score within `timeout` seconds."""
        self._complete(self._readiness(timeout), _replies.having("status"))

    def close(self) -> None:
        if self._owns_http:
            self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _complete(self, exchange: Exchange, parse: Callable[[Any], T]) -> T:
        while True:
            response = None
            try:
                response = self._send(exchange.attempt())
                return _replies.read(response, parse)
            except (TacitError, TimeoutError, httpx.RequestError) as problem:
                sleep(exchange.pause_after(problem, response))

    def _send(self, attempt: dict[str, Any]) -> httpx.Response:
        """Sends on a thread that we can stop waiting for, as httpx times each read on its own."""
        answer: Future[httpx.Response] = Future()

        def send() -> None:
            try:
                answer.set_result(self._http.request(**attempt))
            except Exception as error:  # noqa: BLE001 (The caller's thread raises it.)
                answer.set_exception(error)

        # The context carries the caller's trace to an instrumented httpx.
        threading.Thread(target=contextvars.copy_context().run, args=[send], daemon=True).start()
        return answer.result(attempt["timeout"])
