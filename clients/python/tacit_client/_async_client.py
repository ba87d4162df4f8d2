"""The client for asyncio."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self, TypeVar, Unpack

import httpx

from tacit_client import _encoding, _replies
from tacit_client._base import LIMITS, BaseClient
from tacit_client._error import TacitError
from tacit_client._exchange import Exchange
from tacit_client._types import Gate, Options, Result, Trajectory

T = TypeVar("T")


class AsyncTacit(BaseClient):
    """As `Tacit`, for asyncio. Several event loops may share one, unless you pass `http_client`."""

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        timeout: float | None = 60.0,
        retries: int = 3,
        fail_open: bool = False,
        headers: Mapping[str, str] | None = None,
        http_client: httpx.AsyncClient | None = None,
    ) -> None:
        super().__init__(url, api_key, timeout, retries, fail_open, headers)
        self._given_http = http_client
        # A connection works only in the loop that opened it.
        self._http_by_loop: dict[asyncio.AbstractEventLoop, httpx.AsyncClient] = {}
        # Loading certificates blocks, so it is done here and not in a loop's first request.
        self._tls = httpx.create_ssl_context()

    async def score(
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
        return await self._complete(exchange, _replies.result)

    async def check(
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
            result = await self.score(trajectory, conversation, request_id=request_id, **options)
        except TacitError as error:
            return self._gate(error, conversation, request_id)
        return self._gate(result["gate"], conversation, request_id)

    async def score_batch(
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
        return await self._complete(exchange, _replies.results)

    async def render(self, trajectory: Trajectory, **options: Unpack[Options]) -> dict[str, Any]:
        """The `text`, `views` and `messages` that the service would read."""
        exchange = self._exchange("/v1/render", _encoding.record(trajectory, options))
        return await self._complete(exchange, _replies.having("text"))

    async def info(self) -> dict[str, Any]:
        """The service's version, probes and limits."""
        return await self._complete(self._exchange("/v1/info"), _replies.having("probes"))

    async def wait_until_ready(self, timeout: float = 300.0) -> None:
        """Raises the last `TacitError` if the service cannot score within `timeout` seconds."""
        await self._complete(self._readiness(timeout), _replies.having("status"))

    async def aclose(self) -> None:
        """Closes the connections of the running loop."""
        if http := self._http_by_loop.pop(asyncio.get_running_loop(), None):
            await http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _complete(self, exchange: Exchange, parse: Callable[[Any], T]) -> T:
        while True:
            response = None
            try:
                async with asyncio.timeout(exchange.seconds_left()):
                    response = await self._http().request(**exchange.attempt())
                return _replies.read(response, parse)
            except (TacitError, TimeoutError, httpx.RequestError) as problem:
                await asyncio.sleep(exchange.pause_after(problem, response))

    def _http(self) -> httpx.AsyncClient:
        if self._given_http:
            return self._given_http
        loop = asyncio.get_running_loop()
        if loop not in self._http_by_loop:
            for ended in filter(lambda each: each.is_closed(), list(self._http_by_loop)):
                self._http_by_loop.pop(ended, None)
            self._http_by_loop[loop] = httpx.AsyncClient(
                verify=self._tls, limits=LIMITS, trust_env=self._uses_proxies
            )
        return self._http_by_loop[loop]
