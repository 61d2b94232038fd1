"""One set's results as a CSV file of pairs, tables in Markdown and LaTeX, and PCK curves."""

import textwrap
from collections.abc import Sequence

import numpy as np

from meshcorr._support.tables import write_rows, write_text
from meshcorr.benchmark.averages import HIGHER_IS_BETTER, Average, Rows, best_label
from meshcorr.benchmark.flaws import COUNTS, EXPLANATION, is_flawed, tally
from meshcorr.benchmark.markup import latex_table, latex_text, markdown_table, markdown_text
from meshcorr.benchmark.results import Results
from meshcorr.benchmark.trials import Record
from meshcorr.evaluation.plots import DISTANCE_NAMES, THRESHOLDS, plot_pck

ACCURACY = ("error", "GErr", "GPS", "AUC", "IoU", "astray")
QUALITY = ("coverage", "vertex_coverage", "dirichlet", "flipped", "collapsed", "round_trip", "score")
COLUMNS = ("source", "target", "seed", "held_out", *ACCURACY, *QUALITY, "seconds", "crash", "doubtful")


def write_report(results: Results, rows: Rows, title: str) -> str:
    """Write pairs.csv, table.md, table.tex and the PCK curves; returns the Markdown."""
    write_rows(
        results.folder / "pairs.csv",
        [
            ("matcher", "distance", *COLUMNS, "flawed", "weight"),
            *(
                (
                    label,
                    results.distance,
                    *(csv_cell(record.get(name, np.nan)) for name in COLUMNS),
                    is_flawed(record),
                    record["weight"],
                )
                for label, records in rows.items()
                for record in records
            ),
        ],
    )
    held_out = {
        label: [record for record in records if record["held_out"]] for label, records in rows.items()
    }
    for name, part, suffix in (("pck", rows, ""), ("pck_held_out", held_out, ", every third shape")):
        table, *plots = (results.folder / f"{name}.{kind}" for kind in ("csv", "png", "pdf"))
        for path in (table, *plots):
            path.unlink(missing_ok=True)
        if curves := {label: _curve(records) for label, records in part.items() if records}:
            write_rows(
                table,
                [("error", *curves), *np.column_stack([THRESHOLDS, *curves.values()]).round(4).tolist()],
            )
            for path in plots:
                plot_pck(curves, path, title=textwrap.fill(title + suffix, 60), distance=results.distance)
    sections = [
        f"# {markdown_text(title)}",
        f"Distances are {DISTANCE_NAMES[results.distance]}. {EXPLANATION} Crashed pairs are left out of the "
        "means, and are wrong everywhere in the PCK plots.",
        _table(rows, (*ACCURACY, "seconds"), counts=True),
        "## Pairs that touch every third shape",
        "These are held out only for a matcher that was tuned without them. meshcorr's own were tuned with "
        "the bundled animals and several public sets in view.",
        _table(held_out, ACCURACY, counts=True),
        "## Without ground truth",
        _table(rows, QUALITY, counts=False),
    ]
    crashes = [
        "- " + markdown_text(f"{label}, {record['source']} into {record['target']}: {record['crash']:.300}")
        for label, records in rows.items()
        for record in records
        if "crash" in record
    ]
    text = "\n\n".join(sections + (["## Crashes", "\n".join(crashes)] if crashes else [])) + "\n"
    write_text(results.folder / "table.md", text)
    write_text(results.folder / "table.tex", _latex(rows, f"{title}; {DISTANCE_NAMES[results.distance]}."))
    return text


def csv_cell(value: object) -> object:
    if isinstance(value, float):
        return "" if np.isnan(value) else round(float(value), 4)
    return value


def _table(rows: Rows, names: Sequence[str], counts: bool) -> str:
    lines = [
        [label, *[*tally(records).values()] * counts, *(Average.of(records, name).text() for name in names)]
        for label, records in rows.items()
    ]
    heading = ["matcher", *COUNTS * counts, *names]
    return markdown_table([name.replace("_", " ") for name in heading], lines)


def _latex(rows: Rows, note: str) -> str:
    """The accuracy, with the outright best of each column in bold."""
    best, counts = {name: best_label(rows, name) for name in ACCURACY}, ("failed", "flawed")
    lines = [
        [
            latex_text(label),
            *(Average.of(records, name).latex(label == best[name]) for name in ACCURACY),
            *(f"{tally(records)[name]}/{len(records)}" for name in counts),
        ]
        for label, records in rows.items()
    ]
    arrows = [rf"{name} $\{'up' if name in HIGHER_IS_BETTER else 'down'}arrow$" for name in ACCURACY]
    return latex_table("l" + "r" * (len(arrows) + len(counts)), [["Method", *arrows, *counts]], lines, [note])


def _curve(records: Sequence[Record]) -> np.ndarray:
    curves = [record.get("pck", 0 * THRESHOLDS) for record in records]
    return np.average(curves, axis=0, weights=[record["weight"] for record in records])
