"""What a section found, and the Markdown that presents it."""

from dataclasses import dataclass, field

from tacit_scripts.report import table


@dataclass(frozen=True)
class Row:
    work: str
    measured: str
    target: str = ""
    met: bool | None = None


@dataclass(frozen=True)
class Findings:
    rows: list[Row]
    method: str = ""
    raw: dict[str, object] = field(default_factory=dict)

    @classmethod
    def not_run(cls, work: str, reason: str) -> "Findings":
        return cls([Row(work, f"not run: {reason}")])


def markdown(findings: dict[str, Findings], setup: dict[str, str]) -> str:
    outcome = {True: "yes", False: "**no**", None: ""}
    results = [
        (row.work, row.measured, row.target, outcome[row.met])
        for found in findings.values()
        for row in found.rows
    ]
    blocks = [
        table(["Work", "Measured", "Target", "Met"], results),
        *(f"**{name}.** {found.method}" for name, found in findings.items() if found.method),
        table(["Setup", ""], setup.items()),
    ]
    return "\n\n".join(blocks)
