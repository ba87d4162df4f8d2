"""Measures cold prefill through every layer, against each peer and the machine's SGEMM rate."""

from statistics import median

from tacit_scripts.benchmark import engine, sgemm
from tacit_scripts.benchmark.checkpoint import SMALL
from tacit_scripts.benchmark.peers import candle
from tacit_scripts.benchmark.peers.llama_cpp import LlamaCpp, tuned_llamas
from tacit_scripts.benchmark.peers.pytorch import PyTorch
from tacit_scripts.benchmark.rounds import by_length, interleaved, median_speeds, speed_table
from tacit_scripts.benchmark.section import Row, Section
from tacit_scripts.benchmark.settings import Settings
from tacit_scripts.process import ScriptError

LENGTHS = (512, 2048)
PEERS = ("PyTorch", "llama.cpp", "stock candle")
TUNING_DEPTH = 4
# Room for f16 keys and values. A wrongly written model is off by whole units.
LOGIT_TOLERANCE = 0.1


def measure(settings: Settings) -> Section:
    candle.require_built(settings)
    depth = SMALL.layers
    kernels = engine.bench(settings, SMALL, depth, "f32", [1])[0]["kernels"]
    prompts = [SMALL.random_tokens(length) for length in LENGTHS]
    pytorch = PyTorch(SMALL, depth, settings.threads)
    tuned = tuned_llamas(SMALL, settings, "F32", prompts, depth=depth, tuning_depth=TUNING_DEPTH)
    llamas = list(zip(tuned, prompts, strict=True))
    # This is also their warm-up.
    logit_error = max(checked_error(peer, pytorch, prompt) for peer, prompt in llamas)

    def ours(dtype: str) -> list[float]:
        return engine.timings(engine.bench(settings, SMALL, depth, dtype, LENGTHS))

    results = interleaved(
        settings.rounds,
        {
            "SGEMM": lambda: [sgemm.best_rate(settings.threads)],
            "Tacit f32": lambda: ours("f32"),
            "PyTorch": lambda: [pytorch.seconds(prompt) for prompt in prompts],
            "Tacit i16": lambda: ours("i16"),
            "llama.cpp": lambda: [peer.seconds(prompt) for peer, prompt in llamas],
            "stock candle": lambda: engine.timings(candle.bench(settings, LENGTHS)),
        },
    )
    [sgemm_rates] = results.pop("SGEMM")
    seconds = by_length(results, LENGTHS)
    speeds = median_speeds(seconds)
    ceiling = median(sgemm_rates)
    options = "; ".join(f"{peer.options} at {len(prompt):,}" for peer, prompt in llamas)
    method = (
        f"All {depth} layers and no LM head over the sequence; medians of "
        f"{settings.rounds} interleaved rounds. Tacit ran its {kernels} kernels. The SGEMM "
        f"rate, {ceiling / 1e9:.0f} GFLOP/s, is the median of each round's best from PyTorch "
        "and NumPy; Tacit's share counts dense layers and the causal half of attention. "
        f"llama.cpp ran with its fastest options ({options}), and its logits were within "
        f"{logit_error:.1g} of transformers'.\n\n{speed_table(['Tacit f32', 'Tacit i16', *PEERS], speeds)}"
    )
    rows = [row for length in LENGTHS for row in judge(length, speeds[length], ceiling)]
    return Section(rows, method, {"seconds": seconds, "sgemm_rates": sgemm_rates})


def checked_error(peer: LlamaCpp, original: PyTorch, tokens: list[int]) -> float:
    """Returns how far the last token's logits lie from those of the original model."""
    error = float((peer.last_logits(tokens) - original.last_logits(tokens)).abs().max())
    if not error < LOGIT_TOLERANCE:
        raise ScriptError(f"the GGUF file is another model: logits are {error:.2f} off")
    return error


def judge(length: int, speed: dict[str, float], ceiling: float) -> list[Row]:
    lead = {peer: speed["Tacit f32"] / speed[peer] for peer in PEERS}
    leads = ", ".join(f"{ratio:.2f}× {peer}" for peer, ratio in lead.items())
    target = "ahead of every peer"
    met = min(lead.values()) > 1
    if length == 2048:
        target = f"{target}; 1.2× PyTorch"
        met = met and lead["PyTorch"] >= 1.2
    operations_a_token = SMALL.operations(length, SMALL.layers) / length
    share = speed["Tacit f32"] * operations_a_token / ceiling
    reduced = speed["Tacit i16"] / speed["PyTorch"]
    return [
        Row(f"Cold f32 prefill, {length:,} tokens", leads, target, met),
        Row(f"Share of the SGEMM rate, {length:,} tokens", f"{share:.1%}", "85%", share >= 0.85),
        Row(
            f"Cold i16 prefill, {length:,} tokens",
            f"{reduced:.2f}× PyTorch f32",
            "1.7×",
            reduced >= 1.7,
        ),
    ]
