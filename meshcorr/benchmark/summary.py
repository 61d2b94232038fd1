"""One table across several sets, with what papers report in a column of its own."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from meshcorr._support.tables import write_rows, write_text
from meshcorr.benchmark.averages import Average, Rows, best_label
from meshcorr.benchmark.flaws import COUNTS, EXPLANATION, tally
from meshcorr.benchmark.markup import latex_table, latex_text, markdown_table, markdown_text
from meshcorr.benchmark.reported import REPORTED
from meshcorr.benchmark.tables import ACCURACY, csv_cell
from meshcorr.benchmark.trials import Record

PER_MATCHER = ("error", "flawed", "seconds")
REPORTED_HEADING = "error as reported, not measured here"


class Outcome(NamedTuple):
    """What the matchers did on one set."""

    name: str
    title: str
    rows: Rows
    is_published: bool
    """Whether `name` is that of a published protocol."""


def write_summary(folder: Path, outcomes: Sequence[Outcome]) -> str:
    """Write summary.md, summary.tex and summary.csv; returns the Markdown."""
    labels = list(dict.fromkeys(label for outcome in outcomes for label in outcome.rows))
    reported, sources = _reported(outcomes)
    notes = [
        "Errors are times 100, and ± is the standard deviation over seeds. Seconds are for one pair. "
        + EXPLANATION,
        *(outcome.title for outcome in outcomes),
        *["A reported method with a star was trained on such shapes."] * bool(sources),
        *sources,
    ]

    def lines(text: Callable[[str], str], average: Callable[[Average, bool], str]) -> list[list[str]]:
        """The cells after each set's name."""
        return [
            [
                cell
                for label in labels
                for cell in _cells(
                    outcome.rows.get(label), label == best_label(outcome.rows, "error"), average
                )
            ]
            + [text(quoted)] * bool(sources)
            for outcome, quoted in zip(outcomes, reported, strict=True)
        ]

    last = [REPORTED_HEADING] * bool(sources)
    heading = ["set", *(f"{markdown_text(label)}: {name}" for label in labels for name in PER_MATCHER), *last]
    cells = lines(markdown_text, lambda own, is_best: f"**{own.text()}**" if is_best else own.text())
    table = markdown_table(heading, [[own.name, *line] for own, line in zip(outcomes, cells, strict=True)])
    text = table + "\n\n" + "".join(f"- {markdown_text(note)}\n" for note in notes)
    write_text(folder / "summary.md", text)

    spans = [rf"\multicolumn{{{len(PER_MATCHER)}}}{{c}}{{{latex_text(label)}}}" for label in labels]
    headings = [["", *spans, *[""] * len(last)], ["Set", *PER_MATCHER * len(labels), *last]]
    columns = "l" + "r" * len(PER_MATCHER) * len(labels) + r"|p{0.3\linewidth}" * len(last)
    cells = lines(latex_text, Average.latex)
    body = [[latex_text(own.name), *line] for own, line in zip(outcomes, cells, strict=True)]
    write_text(folder / "summary.tex", latex_table(columns, headings, body, notes))

    _write_figures(folder / "summary.csv", outcomes)
    return text


def _cells(
    records: Sequence[Record] | None, is_best: bool, average: Callable[[Average, bool], str]
) -> list[str]:
    """One matcher's PER_MATCHER on one set."""
    if not records:
        return [""] * len(PER_MATCHER)
    counts = tally(records)
    flawed = f"{counts['flawed']}/{counts['pairs']}" + f" ({counts['crashed']} crashed)" * bool(
        counts["crashed"]
    )
    return [
        average(Average.of(records, "error"), is_best),
        flawed,
        average(Average.of(records, "seconds"), False),
    ]


def _reported(outcomes: Sequence[Outcome]) -> tuple[list[str], list[str]]:
    """For each set the reported errors, with the numbers of their sources; and those sources, numbered."""
    quoted = [
        [paper for paper in REPORTED if own.is_published and own.name in paper.errors] for own in outcomes
    ]
    cited = dict.fromkeys(paper.source for papers in quoted for paper in papers)
    sources = {source: number for number, source in enumerate(cited, 1)}
    cells = [
        ", ".join(
            f"{paper.method}{'*' * paper.trained} {paper.errors[own.name]} [{sources[paper.source]}]"
            for paper in papers
        )
        for own, papers in zip(outcomes, quoted, strict=True)
    ]
    return cells, [f"[{number}] {source}" for source, number in sources.items()]


def _write_figures(path: Path, outcomes: Sequence[Outcome]) -> None:
    names = (*ACCURACY, "seconds")
    heading = ["set", "matcher", *COUNTS, *(name + ending for name in names for ending in ("", "_spread"))]
    rows = [
        [
            outcome.name,
            label,
            *tally(records).values(),
            *(csv_cell(value) for name in names for value in Average.of(records, name)[:2]),
        ]
        for outcome in outcomes
        for label, records in outcome.rows.items()
    ]
    write_rows(path, [heading, *rows])
