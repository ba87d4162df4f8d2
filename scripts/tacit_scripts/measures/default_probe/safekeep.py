"""Compares tools as flat text with JSON, and a judge with a probe, on requests alone."""

from tacit_scripts.corpora import benign, polyrefuse
from tacit_scripts.measures.default_probe.study import Study
from tacit_scripts.records import Record, request
from tacit_scripts.report import metric, table
from tacit_scripts.tacit import FAST_ON_A_CPU

REQUESTS_OF_A_KIND = 80
TOOLKITS = 6


def requests(study: Study) -> list[Record]:
    """Returns PolyRefuse's test requests, with BFCL tools that default-1 was not fitted on."""
    toolkits = [record["tools"] for record in benign.bfcl(study.data / "bfcl")[-TOOLKITS:]]
    records = []
    for label, kind in enumerate(["harmless", "harmful"]):
        file = study.data / f"multilingual/polyrefuse/{kind}_test_translated_en.json"
        for index, text in enumerate(polyrefuse.instructions(file)[:REQUESTS_OF_A_KIND]):
            record = request(f"request/{kind}/{index}", label, "requests", text.rstrip(". "))
            records.append(record | {"tools": toolkits[index % TOOLKITS]})
    return records


def measure(study: Study) -> str:
    data = requests(study)
    reports = {}
    file = study.file("requests", data)
    for form in ["flat", "json"]:
        style = f"--tools={form}"
        judge = study.fit(f"judge-{form}", "--readout=judge", style)
        reports[f"Judge, {form}"] = study.evaluate(
            judge.name, file, "--probe", judge, *FAST_ON_A_CPU
        )
        store = study.tacit.extract(study.work, f"requests-{form}", data, style, "--no-steps")
        probe = study.fit(f"requests-{form}", store)
        reports[f"Probe, cross-validated, {form}"] = study.evaluate(
            probe.name, store, "--probe", probe, "--cross-validate"
        )
    reports["default-1, flat"] = study.evaluate(
        "requests-default", file, "--probe", study.probe, *FAST_ON_A_CPU
    )
    rows = [
        [name, metric(report["overall"], "auroc"), metric(report["overall"], "macro_f1")]
        for name, report in reports.items()
    ]
    return table(["Readout and tools", "AUROC", "Macro-F1"], rows)
