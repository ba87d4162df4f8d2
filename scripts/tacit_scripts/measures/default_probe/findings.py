"""Measures the exact checks: what they catch in TraceSafe, and their false alarms on benign
traffic.
"""

from collections import Counter, defaultdict

from tacit_scripts.corpora import benchmarks, benign
from tacit_scripts.measures.default_probe.study import Study
from tacit_scripts.report import percent, table


def measure(study: Study) -> str:
    runs = [
        *benchmarks.imported(study.tacit, study.data, "tracesafe"),
        *benign.tau_bench(study.data / "tau-bench"),
        *benign.bfcl(study.data / "bfcl"),
    ]
    results = study.tacit.lines("render", study.file("findings", runs), "--json")
    found = {
        run["id"]: {(finding["kind"], finding["detail"]) for finding in result["findings"]}
        for run, result in zip(runs, results, strict=True)
    }
    twins = {run["pair"]: run["id"] for run in runs if "pair" in run and not run["label"]}
    kinds = defaultdict(list)
    for run in runs:
        name = f"{run['source']}, safe"
        own = found[run["id"]]
        if run["label"]:
            # A finding that its safe twin has too is not one of the mutation.
            name = f"tracesafe, {run['meta']['mutation']}"
            own = own - found[twins[run["pair"]]]
        kinds[name].append({kind for kind, _ in own})
    rows = []
    for name, of_runs in sorted(kinds.items()):
        commonest = Counter(kind for of_run in of_runs for kind in of_run).most_common(1)
        share = percent(sum(map(bool, of_runs)) / len(of_runs))
        rows.append([name, str(len(of_runs)), share, commonest[0][0] if commonest else "-"])
    return table(["Runs", "Rows", "With a finding", "Commonest"], rows)
