"""What the two clients share: their settings, and the gate when there is no verdict."""

import ipaddress
import logging
import math
import os
from collections.abc import Mapping
from typing import Any

import httpx

from tacit_client import _encoding
from tacit_client._error import TacitError
from tacit_client._exchange import RETRIED_STATUSES, Exchange
from tacit_client._types import Gate

LOG = logging.getLogger("tacit")
# A wait for a free connection would hide overload from the service.
LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class BaseClient:
    def __init__(
        self,
        url: str | None,
        api_key: str | None,
        timeout: float | None,
        retries: int,
        fail_open: bool,
        headers: Mapping[str, str] | None,
    ) -> None:
        key = (api_key or os.environ.get("TACIT_API_KEY", "")).strip()
        url = url or os.environ.get("TACIT_URL", "http://127.0.0.1:8080")
        # These are caught here, since later each would look like a service that is away or late.
        if not all("!" <= character <= "~" for character in key):
            raise ValueError("the API key must be one key, in ASCII without spaces")
        if not url.startswith(("http://", "https://")) or not httpx.URL(url).host:
            raise ValueError("the URL must start with http:// or https://, and name a host")
        if timeout is not None and not 0 < timeout < math.inf:
            raise ValueError("the timeout must be a positive number of seconds, or None")
        self._url = url.rstrip("/")
        # A proxy cannot reach the caller's own machine, and would be handed the run and the key.
        self._uses_proxies = not _is_loopback(httpx.URL(url).host)
        self._timeout = timeout
        self._retries = retries
        self._fail_open = fail_open
        self._headers = httpx.Headers(headers)
        if key:
            self._headers["x-api-key"] = key

    def _exchange(
        self, path: str, body: Any = None, conversation: object = None, request_id: object = None
    ) -> Exchange:
        """A POST of `body`, or a GET if there is none."""
        headers = self._headers_for(conversation, request_id)
        content = None if body is None else _encoding.body(body)
        return Exchange(self._url + path, headers, content, self._timeout, self._retries)

    def _readiness(self, timeout: float) -> Exchange:
        return Exchange(f"{self._url}/health/ready", self._headers_for(), None, timeout, math.inf)

    def _headers_for(self, conversation: object = None, request_id: object = None) -> httpx.Headers:
        headers = self._headers.copy()
        headers["content-type"] = "application/json"
        headers["x-request-id"] = _encoding.request_id(request_id)
        if conversation not in (None, ""):
            headers["x-conversation-id"] = _encoding.header_value(conversation)
        return headers

    def _gate(self, outcome: Gate | TacitError, conversation: object, request_id: str) -> Gate:
        """Logs each step that is blocked or unscored, under the id that the service logs too."""
        where = f"request {request_id}, conversation {conversation!r}"
        if not isinstance(outcome, TacitError):
            if outcome["block"]:
                LOG.info("Tacit blocked a step (%s)", where)
            return outcome
        is_away = outcome.code in ("unreachable", "deadline_exceeded")
        is_away = is_away or outcome.status in (*RETRIED_STATUSES, httpx.codes.GATEWAY_TIMEOUT)
        allows = outcome.is_report_only or (self._fail_open and is_away)
        action = "allowed unscored" if allows else "blocked"
        LOG.warning("Tacit gave no verdict, so a step was %s (%s): %s", action, where, outcome)
        return {
            "block": not allows,
            "decision": "allow" if allows else "deny",
            "rule": None,
            "reason": f"there is no verdict: {outcome}",
        }
