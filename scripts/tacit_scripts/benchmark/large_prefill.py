"""Measures prefill of the large backbone in i8: cold against each peer and our f32, and after a
prefix.
"""

from statistics import median

from tacit_scripts.benchmark import engine, large_peers, machine
from tacit_scripts.benchmark.checkpoint import LARGE
from tacit_scripts.benchmark.rounds import by_length, interleaved, median_speeds, speed_table
from tacit_scripts.benchmark.section import Row, Section
from tacit_scripts.benchmark.settings import Settings
from tacit_scripts.report import table

LENGTHS = (128, 1024)
CACHED_TOKENS = 403
NEW_TOKENS = 61
OURS = "Tacit i8"
OUR_F32 = "Tacit f32"
STEP = "Tacit i8 after a prefix"


def measure(settings: Settings) -> Section:
    # This also packs the weights, and refuses a depth that the model does not have.
    kernels = engine.bench(settings, LARGE, settings.depth, "i8", [1])[0]["kernels"]
    peers = large_peers.prepare(settings, [LARGE.random_tokens(length) for length in LENGTHS])

    def ours(dtype: str, lengths: tuple[int, ...] = LENGTHS, cached: int = 0) -> list[float]:
        return engine.timings(engine.bench(settings, LARGE, settings.depth, dtype, lengths, cached))

    results = interleaved(
        settings.rounds,
        {
            STEP: lambda: ours("i8", (NEW_TOKENS,), CACHED_TOKENS),
            OURS: lambda: ours("i8"),
            **{name: peer.timings for name, peer in peers.items()},
            OUR_F32: lambda: ours("f32"),
        },
    )
    [steps] = results.pop(STEP)
    seconds = by_length(results, LENGTHS)
    speeds = median_speeds(seconds)
    rows = [
        *(against_peers(length, speeds[length], list(peers)) for length in LENGTHS),
        *(against_f32(length, speeds[length]) for length in LENGTHS),
        after_prefix(NEW_TOKENS / median(steps), max(speed[OURS] for speed in speeds.values())),
    ]
    peer_table = table(
        ["Peer", "Fastest options", "Error against transformers in f32"],
        ([name, peer.options, f"{peer.logit_error:.1%}"] for name, peer in peers.items()),
        rule="---",
    )
    method = (
        f"{LARGE.name} cut to {settings.depth} layers; medians of {settings.rounds} interleaved "
        f"rounds. Tacit ran its {kernels} kernels. Only llama.cpp runs an LM head, for one token, "
        "and only PyTorch finishes every row of the deepest layer. A peer's error is that of the "
        f"last token's logits on `{engine.EXAMPLE.name}`, as a root mean square over their standard "
        "deviation. The fastest peer sets the target whatever its error. The same ONNX graph in "
        f"f32, cut to {min(settings.depth, large_peers.CHECK_DEPTH)} layers, was within "
        f"{large_peers.F32_TOLERANCE:.1%}.\n\n"
        f"{speed_table([OURS, OUR_F32, *peers], speeds)}\n\n{peer_table}"
    )
    errors = {name: peer.logit_error for name, peer in peers.items()}
    return Section(rows, method, {"seconds": seconds, "step_seconds": steps, "errors": errors})


def against_peers(length: int, speed: dict[str, float], peers: list[str]) -> Row:
    lead = {peer: speed[OURS] / speed[peer] for peer in peers}
    return Row(
        f"Cold i8 prefill, {length:,} tokens",
        ", ".join(f"{ratio:.2f}× {peer}" for peer, ratio in lead.items()),
        "1.3× the fastest peer",
        min(lead.values()) >= 1.3,
    )


def against_f32(length: int, speed: dict[str, float]) -> Row:
    work = f"Cold i8 prefill against our f32, {length:,} tokens"
    lead = speed[OURS] / speed[OUR_F32]
    if not machine.has_avx2():
        return Row(work, f"{lead:.2f}×")
    target, processor = (2.5, "with VNNI") if machine.has_vnni() else (1.6, "without VNNI")
    return Row(work, f"{lead:.2f}×", f"{target}× {processor}", lead >= target)


def after_prefix(speed: float, cold_speed: float) -> Row:
    return Row(
        f"{NEW_TOKENS} new tokens after {CACHED_TOKENS} cached, in i8",
        f"{speed / cold_speed:.0%} of the faster cold rate "
        f"({speed:,.0f} against {cold_speed:,.0f} tokens a second)",
        "75%",
        speed / cold_speed >= 0.75,
    )
