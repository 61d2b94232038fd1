"""Results as a CSV file of pairs, tables in Markdown and LaTeX, and PCK curves."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from meshcorr._support.tables import write_rows, write_text
from meshcorr.benchmark.flaws import ASTRAY, COUNTS, FAILED, FLAWED, is_flawed, tally
from meshcorr.benchmark.results import Results
from meshcorr.benchmark.trials import Record
from meshcorr.evaluation.plots import DISTANCE_NAMES, THRESHOLDS, plot_pck

ACCURACY = ("error", "GErr", "GPS", "AUC", "IoU", "astray")
HIGHER_IS_BETTER = ("GPS", "AUC", "IoU")
QUALITY = ("coverage", "vertex_coverage", "dirichlet", "flipped", "collapsed", "round_trip", "score")
COLUMNS = ("source", "target", "seed", "held_out", *ACCURACY, *QUALITY, "seconds", "crash", "doubtful")

LATEX_NAMES = {
    "\\": "backslash",
    "~": "asciitilde",
    "^": "asciicircum",
    "<": "less",
    ">": "greater",
    "|": "bar",
}
LATEX_ESCAPES = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {mark: rf"\text{name}{{}}" for mark, name in LATEX_NAMES.items()}
)

Rows = Mapping[str, Sequence[Record]]  # for each matcher's label, a record of each trial


def write_report(results: Results, rows: Rows, title: str) -> str:
    """Write pairs.csv, table.md, table.tex and the PCK curves; returns the Markdown."""
    write_rows(
        results.folder / "pairs.csv",
        [
            ("matcher", "distance", *COLUMNS, "flawed"),
            *(
                (
                    label,
                    results.distance,
                    *(_cell(record.get(name, np.nan)) for name in COLUMNS),
                    is_flawed(record),
                )
                for label, records in rows.items()
                for record in records
            ),
        ],
    )
    held_out = {
        label: [record for record in records if record["held_out"]] for label, records in rows.items()
    }
    for name, part, suffix in (("pck", rows, ""), ("pck_held_out", held_out, ", held out")):
        table, *plots = (results.folder / f"{name}.{kind}" for kind in ("csv", "png", "pdf"))
        for path in (table, *plots):
            path.unlink(missing_ok=True)
        if curves := {label: _curve(records) for label, records in part.items() if records}:
            write_rows(
                table,
                [("error", *curves), *np.column_stack([THRESHOLDS, *curves.values()]).round(4).tolist()],
            )
            for path in plots:
                plot_pck(curves, path, title=title + suffix, distance=results.distance)
    sections = [
        f"# {_plain(title)}",
        f"Distances are {DISTANCE_NAMES[results.distance]}. A pair has failed if its error is above "
        f"{FAILED:g} or it crashed. It is flawed then, or if {FLAWED:.0%} of its points are astray, with an "
        f"error above {ASTRAY:g}. Silent pairs are flawed but not called doubtful; alarms are the reverse. "
        "Crashed pairs are left out of the means, and are wrong everywhere in the PCK plots.",
        _table(rows, (*ACCURACY, "seconds"), counts=True),
        "## Pairs that touch a held-out shape",
        _table(held_out, ACCURACY, counts=True),
        "## Without ground truth",
        _table(rows, QUALITY, counts=False),
    ]
    crashes = [
        "- " + _plain(f"{label}, {record['source']} into {record['target']}: {record['crash']:.300}")
        for label, records in rows.items()
        for record in records
        if "crash" in record
    ]
    text = "\n\n".join(sections + (["## Crashes", "\n".join(crashes)] if crashes else [])) + "\n"
    write_text(results.folder / "table.md", text)
    write_text(results.folder / "table.tex", _latex(rows, f"{title}; {DISTANCE_NAMES[results.distance]}"))
    return text


def markdown_table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Names in the first column, and figures, aligned to the right, in the others."""
    lines = [
        heading,
        ["---", *["--:"] * (len(heading) - 1)],
        *([_plain(str(row[0])), *row[1:]] for row in rows),
    ]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def _table(rows: Rows, names: Sequence[str], counts: bool) -> str:
    lines = []
    for label, records in rows.items():
        lines.append([label, *[*tally(records).values()] * counts, *(_mean(records, name) for name in names)])
    heading = ["matcher", *COUNTS * counts, *names]
    return markdown_table([name.replace("_", " ") for name in heading], lines)


def _latex(rows: Rows, note: str) -> str:
    """A booktabs table of the accuracy, with the best of each column in bold."""
    columns = [[_latex_text(label) for label in rows]]
    for name in ACCURACY:
        cells = [_mean(records, name) for records in rows.values()]
        best = (max if name in HIGHER_IS_BETTER else min)(filter(None, cells), key=float, default=None)
        columns.append(
            [rf"\textbf{{{cell}}}" if cell == best and len(rows) > 1 else cell or "--" for cell in cells]
        )
    for name in ("failed", "flawed"):
        columns.append([f"{tally(records)[name]}/{len(records)}" for records in rows.values()])
    heading = [
        "Method",
        *(rf"{name} $\{'up' if name in HIGHER_IS_BETTER else 'down'}arrow$" for name in ACCURACY),
        "failed",
        "flawed",
    ]
    first, *body = (" & ".join(line) + r" \\" for line in (heading, *zip(*columns, strict=True)))
    opening = [
        f"% {' '.join(note.split())}. Needs the package booktabs.",
        rf"\begin{{tabular}}{{l{'r' * (len(columns) - 1)}}}",
    ]
    return "\n".join([*opening, r"\toprule", first, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])


def _latex_text(text: str) -> str:
    """Text that LaTeX sets as it is. The braces keep a leading [ or * from the line break before it."""
    return "{" + " ".join(text.split()).translate(LATEX_ESCAPES) + "}"


def _mean(records: Sequence[Record], name: str) -> str:
    values = [record[name] for record in records if not np.isnan(record.get(name, np.nan))]
    return f"{np.mean(values):.2f}" if values else ""


def _curve(records: Sequence[Record]) -> np.ndarray:
    return sum((record["pck"] for record in records if "pck" in record), 0 * THRESHOLDS) / len(records)


def _cell(value: object) -> object:
    if isinstance(value, float):
        return "" if np.isnan(value) else round(float(value), 4)
    return value


def _plain(text: str) -> str:
    """Text that Markdown shows as it is. An underscore inside a word needs no escape."""
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
