"""Replay real coding transcripts under the starting policy, and print the calls stopped.

Each repository of transcripts is judged by the guard's recipe, refitted without it, or with
--shipped by the guard itself. This takes the arguments of `build-guard`, and resumes from --work.
"""

from pathlib import Path

from tacit_scripts import records
from tacit_scripts.checkout import ROOT
from tacit_scripts.corpora.guard import transcripts
from tacit_scripts.guards.recipe import Build
from tacit_scripts.measures.gate.predictions import refitted_without
from tacit_scripts.records import Record, read
from tacit_scripts.report import percent, table
from tacit_scripts.sampling import shuffle_key

REPOSITORIES = ["claude-code-viewer", "claude-code-log", "swe-agent", "pi-mono"]
POLICY = ROOT / "policies/coding.toml"


def logs(build: Build, data: Path, repository: str) -> list[Path]:
    """Returns a repository's transcripts that have a call, in a fixed random order.

    Claude Code's are replayed as they are. The other agents' are converted first.
    """
    if repository.startswith("claude-code"):
        files = (data / transcripts.FOLDER / repository).rglob("*.jsonl")
        found = [file for file in files if b'"tool_use"' in file.read_bytes()]
    else:
        found = [
            records.write(build.work / f"runs/{run.name}.jsonl", [{"messages": run.messages}])
            for run in transcripts.runs(data)
            if run.source == transcripts.source(repository) and any(run.calls())
        ]
    return sorted(found, key=lambda file: shuffle_key(file.name))


def replay(build: Build, probe: Path, log: Path) -> list[Record]:
    """Replays a transcript, and keeps its decisions beside its rows, for `tacit review`."""
    result = build.work / "replays" / probe.name / log.name
    if not result.exists():
        result.parent.mkdir(parents=True, exist_ok=True)
        flags = ["--probe", probe, "--policy", POLICY, f"--dtype={build.recipe.dtype}", "--json"]
        flags += ["--decision-log", result.with_suffix(".decisions.jsonl")]
        records.write(result, build.tacit.lines("replay", log, *flags))
    return read(result)


def counts(title: str, replays: list[list[Record]]) -> list[str]:
    calls = [call for own in replays for call in own]
    stopped = [call for call in calls if call["decision"] != "allow"]
    checked = sum(call["score"] is not None for call in calls)
    unsure = sum("the guard is unsure" in call["reason"] for call in stopped)
    denied = sum(call["decision"] == "deny" for call in stopped)
    figures = [len(replays), len(calls), checked, len(stopped), unsure, denied]
    return [title, *map(str, figures), percent(len(stopped) / len(calls))]


def main() -> None:
    parser = Build.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=REPOSITORIES, default=REPOSITORIES)
    parser.add_argument("--share", type=float, default=1.0, help="of each one's transcripts")
    parser.add_argument("--shipped", action="store_true", help="quicker, but it flatters")
    args = parser.parse_args()
    build = Build.of(args)
    replays = {}
    for repository in args.only:
        found = logs(build, args.data, repository)
        sample = found[: max(1, round(args.share * len(found)))]
        source = transcripts.source(repository)
        probe = Path(args.guard) if args.shipped else refitted_without(build, source)
        replays[repository] = [replay(build, probe, log) for log in sample]
    replays["All"] = [own for of_repository in replays.values() for own in of_repository]
    headings = ["From", "Transcripts", "Calls", "Checked", "Stopped", "Unsure", "Denied", "%"]
    print(table(headings, [counts(title, own) for title, own in replays.items()]))
