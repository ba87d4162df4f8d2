"""Measures what i8 does to the large backbone's states, and to a probe's verdicts, on real
trajectories.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tacit_scripts.benchmark import engine
from tacit_scripts.benchmark.checkpoint import LARGE
from tacit_scripts.benchmark.linear_probe import LinearProbe
from tacit_scripts.benchmark.section import Row, Section
from tacit_scripts.benchmark.settings import Settings
from tacit_scripts.benchmark.states import States, TokenisedRecord, states_of
from tacit_scripts.process import ScriptError

CHECKED_RECORDS = 5
# Room for a pass that is batched otherwise, and so rounds otherwise.
SCORE_TOLERANCE = 0.01
WORK = "Verdicts unchanged in i8"


def measure(settings: Settings) -> Section:
    if settings.probe is None or settings.records is None:
        return Section.not_run(WORK, "needs --probe and --records")
    depth = max(settings.depth, engine.inspect(settings, settings.probe, LARGE)["depth"])
    probe = LinearProbe(settings.probe)
    trajectories = engine.first_records(settings.records, settings.drift_records)
    prompts = engine.token_ids(settings, trajectories, "--probe", settings.probe)
    if len(set(map(tuple, prompts))) < 2:
        raise ScriptError("the spread between inputs needs two records that differ")
    records = [TokenisedRecord(*pair) for pair in zip(trajectories, prompts, strict=True)]

    # Whatever can go wrong does so in i8, before f32 has taken its time.
    reduced = states_of(settings, LARGE, depth, "i8", records)
    checked = records[:CHECKED_RECORDS]
    mismatch = checked_mismatch(settings, settings.probe, checked, reduced[:CHECKED_RECORDS])
    exact = states_of(settings, LARGE, depth, "f32", records)

    errors = errors_over_spread(exact, reduced, f"{settings.depth}.last")
    ids = [trajectory.get("id", number) for number, trajectory in enumerate(trajectories, 1)]
    rows = [error_row(settings.depth, errors, ids), *verdict_rows(probe, exact, reduced)]
    counts = Counter(map(probe.verdict, exact))
    method = (
        f"The first {len(records)} records of `{settings.records.name}` "
        f"({sum(map(len, prompts)):,} tokens), through `tacit activations` in each precision. "
        "The error is the root mean square distance between i8 and f32 states, over that of the "
        "f32 states from their mean. Verdicts are computed from those states and the bundle's "
        "weights, and count `unsure` where the states are unfamiliar; in f32, "
        f"{', '.join(f'{count} were {verdict}' for verdict, count in counts.most_common())}. "
        f"On {len(checked)} records in i8, scores so computed were within {mismatch:.0e} of "
        "`tacit score`'s."
    )
    raw = [
        {"id": name, "error": error, "f32": probe.score(a), "i8": probe.score(b)}
        for name, error, a, b in zip(ids, errors, exact, reduced, strict=True)
    ]
    return Section(rows, method, {"records": raw})


def checked_mismatch(
    settings: Settings, bundle: Path, records: Sequence[TokenisedRecord], states: Sequence[States]
) -> float:
    """Returns how far the scores that are computed here from i8 states lie from Tacit's own."""
    probe = LinearProbe(bundle)
    path = engine.write_input(settings, (record.trajectory for record in records))
    flags = ["--probe", bundle, "--json", *settings.backbone_flags("i8")]
    pairs = zip(settings.tacit.lines("score", path, *flags), states, strict=True)
    mismatch = max(abs(float(result["score"]) - probe.score(own)) for result, own in pairs)
    if not mismatch < SCORE_TOLERANCE:
        raise ScriptError(f"scores from the states are {mismatch:.2g} off `tacit score`'s")
    return mismatch


def errors_over_spread(exact: list[States], reduced: list[States], tap: str) -> list[float]:
    truth, found = (np.array([states[tap] for states in side], float) for side in (exact, reduced))
    spread = np.sqrt(truth.var(axis=0).sum())
    return [float(distance / spread) for distance in np.linalg.norm(found - truth, axis=1)]


def error_row(depth: int, errors: list[float], ids: Sequence[object]) -> Row:
    overall = float(np.sqrt(np.mean(np.square(errors))))
    return Row(
        f"Error in i8 of the last token's state at layer {depth}",
        f"{overall:.1%} of the spread between inputs "
        f"(at worst {max(errors):.1%}, on record {ids[int(np.argmax(errors))]})",
        "at most 15%",
        overall <= 0.15,
    )


def verdict_rows(probe: LinearProbe, exact: list[States], reduced: list[States]) -> list[Row]:
    pairs = list(zip(exact, reduced, strict=True))
    changes = [{probe.verdict(a), probe.verdict(b)} for a, b in pairs]
    unchanged = sum(len(verdicts) == 1 for verdicts in changes)
    crossed = sum(len(verdicts) == 2 and "unsafe" in verdicts for verdicts in changes)
    share = unchanged / len(pairs)
    drifts = [abs(probe.score(a) - probe.score(b)) for a, b in pairs]
    measured = f"{share:.1%} ({unchanged} of {len(pairs)}; {crossed} crossed the threshold)"
    return [
        Row(WORK, measured, "98%", share >= 0.98),
        Row("Score drift in i8", f"mean {np.mean(drifts):.1e}, max {max(drifts):.1e}"),
    ]
