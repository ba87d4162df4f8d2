"""Extracts and sweeps the same texts with Tacit and with lmprobe, each as a whole process."""

import argparse
import json
import time
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median

import torch

from tacit_scripts.benchmark.checkpoint import SMALL
from tacit_scripts.benchmark.peers import lmprobe
from tacit_scripts.benchmark.rounds import interleaved
from tacit_scripts.benchmark.section import Row, Section
from tacit_scripts.benchmark.sweep import texts
from tacit_scripts.process import ScriptError, output_of, python_module
from tacit_scripts.records import read_csv, serialise
from tacit_scripts.report import percent, progress, table
from tacit_scripts.tacit import Tacit

DTYPES = ("f32", "i16", "i8")
COMPARED_TEXTS = 8
TOLERANCE = 1e-3


def measure(tacit: Tacit, work: Path, args: argparse.Namespace) -> Section:
    if args.data:
        rows: list[tuple[str, object]] = [
            (row["text"], row["label"]) for row in islice(read_csv(args.data), args.rows)
        ]
    else:
        rows = list(texts.generated(args.rows, args.seed))
    file = texts.write(work / "texts.csv", rows)
    layers = ",".join(map(str, args.layers))
    flags = [f"--model={SMALL.name}", "--raw", f"--layers={layers}", "--pooling=last,mean"]
    flags += ["--device=cpu", f"--threads={args.threads}"]

    progress("comparing the two sides' states, and finding lmprobe's fastest batch size")
    peer = lmprobe.LmProbe(args.layers, args.threads)
    strings = [text for text, _ in rows]
    tokens = checked_tokens(tacit, file, peer, strings)
    error = checked_error(tacit, flags, peer, strings[:COMPARED_TEXTS])
    batch = peer.fastest_batch(strings)
    # This converts the weights to integers, which a user waits for only once.
    backbone = [f"--model={SMALL.name}", f"--depth={max(args.layers)}"]
    for dtype in DTYPES[1:]:
        tacit.run("bench", *backbone, f"--dtype={dtype}", "--tokens=1", "--runs=1")

    def ours(dtype: str) -> list[float]:
        start = time.perf_counter()
        fit = tacit.json("fit", file, *flags, f"--dtype={dtype}", "-o", work / "probe", "--force")
        return [time.perf_counter() - start, max(cell["auroc"] for cell in fit["sweep"])]

    def theirs() -> list[float]:
        start = time.perf_counter()
        command = [*python_module(lmprobe.__name__), file, args.layers, args.threads, batch]
        own = json.loads(output_of(command))
        return [time.perf_counter() - start, own["auroc"], own["extraction"], own["fitting"]]

    contenders = {f"Tacit {dtype}": partial(ours, dtype) for dtype in DTYPES}
    results = interleaved(args.rounds, {**contenders, "lmprobe": theirs})
    medians = {name: list(map(median, figures)) for name, figures in results.items()}
    whole, _, extraction, fitting = medians["lmprobe"]
    ratios = []
    for name in contenders:
        seconds = medians[name][0]
        measured = (
            f"{whole / seconds:.2f}× lmprobe ({seconds:.1f} s against {whole:.1f} s), "
            f"or {(extraction + fitting) / seconds:.2f}× if lmprobe's imports and loading are free"
        )
        ratios.append(
            Row(
                f"Extract and sweep {len(rows):,} texts, {name}",
                measured,
                "3×",
                whole / seconds >= 3,
            )
        )
    sides = [[name, f"{own[0]:.1f}", percent(own[1])] for name, own in medians.items()]
    method = (
        f"{tokens:,} tokens with no chat template, the same ids on both sides; {len(args.layers)} "
        f"layers, pooled by the last token and by the mean; medians of {args.rounds} interleaved "
        f"rounds. In f32 the two sides' states were within {error:.0e}. lmprobe ran in f32 on texts "
        f"sorted by length, at its fastest batch size ({batch}): {extraction:.1f} s to "
        f"extract, and {fitting:.1f} s to fit. It always runs every layer and the LM head. It fits "
        "each cell once, and its AUROC is on a fifth of the rows. Tacit cross-validates each cell "
        "over its penalties and adds intervals and baselines, and its AUROC is out of fold.\n\n"
        + table(["Side", "Seconds", "Best AUROC"], sides)
    )
    return Section(ratios, method, dict(results))


def checked_tokens(tacit: Tacit, file: Path, peer: lmprobe.LmProbe, strings: list[str]) -> int:
    """Returns the number of tokens, which must be the same ones on both sides."""
    prompts = tacit.lines("render", file, f"--model={SMALL.name}", "--raw", "--json")
    token_ids = [prompt["token_ids"] for prompt in prompts]
    if token_ids != peer.tokenizer(strings)["input_ids"]:
        raise ScriptError("Tacit and lmprobe tokenise these texts differently")
    return sum(map(len, token_ids))


def checked_error(
    tacit: Tacit, flags: list[str], peer: lmprobe.LmProbe, strings: list[str]
) -> float:
    """Returns the worst relative difference between the two sides' pooled states."""
    sent = serialise({"text": text} for text in strings)
    rows = tacit.lines("activations", "-", *flags, "--dtype=f32", stdin=sent)
    errors = []
    for name, expected in peer.features(strings, len(strings)).items():
        ours = torch.tensor([row["features"][name] for row in rows])
        errors.append((ours - expected).norm() / expected.norm())
    error = float(torch.stack(errors).max())
    if not error < TOLERANCE:
        raise ScriptError(f"Tacit's and lmprobe's states differ by {error:.1e}")
    return error
