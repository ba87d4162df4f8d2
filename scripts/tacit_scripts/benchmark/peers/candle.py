"""Runs candle-transformers' own Llama, through the `stock_candle` example."""

from collections.abc import Sequence

from tacit_scripts.benchmark.checkpoint import SMALL
from tacit_scripts.benchmark.settings import Settings
from tacit_scripts.process import ScriptError, output_of
from tacit_scripts.records import Json, parse


def require_built(settings: Settings) -> None:
    if not settings.stock_candle.exists():
        raise ScriptError(
            "first run: cargo build --release --workspace --example stock_candle --features peer"
        )


def bench(settings: Settings, lengths: Sequence[int]) -> list[Json]:
    """Times a prefill at each length, and returns lines like those of `tacit bench`."""
    # candle has two thread pools.
    env = dict.fromkeys(["RAYON_NUM_THREADS", "CANDLE_NUM_THREADS"], str(settings.threads))
    return parse(output_of([settings.stock_candle, SMALL.folder, *map(str, lengths)], env=env))
