"""Holds the results of a section of the benchmark, and presents them as Markdown."""

from dataclasses import dataclass, field

from tacit_scripts.report import table


@dataclass(frozen=True)
class Row:
    work: str
    measured: str
    target: str = ""
    met: bool | None = None


@dataclass(frozen=True)
class Section:
    rows: list[Row]
    method: str = ""
    raw: dict[str, object] = field(default_factory=dict)

    @classmethod
    def not_run(cls, work: str, reason: str) -> "Section":
        return cls([Row(work, f"not run: {reason}")])


def markdown(sections: dict[str, Section], setup: dict[str, str]) -> str:
    outcome = {True: "yes", False: "**no**", None: ""}
    results = [
        (row.work, row.measured, row.target, outcome[row.met])
        for section in sections.values()
        for row in section.rows
    ]
    blocks = [
        table(["Work", "Measured", "Target", "Met"], results, rule="---"),
        *(f"**{name}.** {section.method}" for name, section in sections.items() if section.method),
        table(["Setup", ""], setup.items(), rule="---"),
    ]
    return "\n\n".join(blocks)
