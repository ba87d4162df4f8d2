"""Starts a server with the benchmark's settings, and times the scores that it gives."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

from tacit_scripts.benchmark.settings import Settings
from tacit_scripts.process import ScriptError
from tacit_scripts.records import Json
from tacit_scripts.service import Service
from tacit_scripts.tacit import WHOLE_RUNS


@dataclass(frozen=True)
class Timing:
    seconds: float
    tokens: int
    cached_tokens: int


def serve(settings: Settings, *flags: str) -> AbstractContextManager[Service]:
    return settings.tacit.serve(WHOLE_RUNS, *settings.backbone_flags(), *flags)


def timed_score(server: Service, request: Json) -> Timing:
    status, result, seconds = server.score(request)
    if status != 200:
        raise ScriptError(f"/v1/score answered {status}: {result}")
    if request.get("steps") and not result.get("steps"):
        raise ScriptError("/v1/score was asked for steps and gave none")
    return Timing(seconds, result["usage"]["tokens"], result["usage"]["cached_tokens"])
