"""Results as a CSV file of pairs, a Markdown summary and PCK plots."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from benchmarks.results import Results
from benchmarks.trials import Record
from meshcorr._support.tables import write_rows
from meshcorr.evaluation.plots import DISTANCE_NAMES, THRESHOLDS, plot_pck

FAILED = 15.0
ACCURACY = ("error", "GErr", "GPS", "AUC")
QUALITY = ("coverage", "vertex_coverage", "dirichlet", "flipped", "collapsed", "round_trip", "score")
COLUMNS = ("source", "target", "seed", "held_out", *ACCURACY, *QUALITY, "seconds", "crash")

Rows = Mapping[str, Sequence[Record]]  # for each matcher's label, a record of each trial


def write_report(results: Results, rows: Rows, title: str) -> str:
    """Write pairs.csv, table.md and the PCK plots; returns the Markdown."""
    write_rows(
        results.folder / "pairs.csv",
        [
            ("matcher", "distance", *COLUMNS),
            *(
                (label, results.distance, *(_cell(record.get(name, np.nan)) for name in COLUMNS))
                for label, records in rows.items()
                for record in records
            ),
        ],
    )
    held_out = {
        label: [record for record in records if record["held_out"]] for label, records in rows.items()
    }
    for name, part, suffix in (("pck.png", rows, ""), ("pck_held_out.png", held_out, ", held out")):
        (results.folder / name).unlink(missing_ok=True)
        if curves := {label: _curve(records) for label, records in part.items() if records}:
            plot_pck(curves, results.folder / name, title=title + suffix, distance=results.distance)
    sections = [
        f"# {_plain(title)}",
        f"Distances are {DISTANCE_NAMES[results.distance]}. A pair has failed if its error is above "
        f"{FAILED:g} or it crashed. Crashed pairs are left out of the means, and are wrong everywhere in the "
        "PCK plots.",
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
    results.write_text("table.md", text)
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
        failed = sum(record.get("error", np.inf) > FAILED for record in records)
        tally = [len(records), failed, sum("crash" in record for record in records)]
        lines.append([label, *tally * counts, *(_mean(records, name) for name in names)])
    heading = ["matcher", *["pairs", "failed", "crashed"] * counts, *names]
    return markdown_table([name.replace("_", " ") for name in heading], lines)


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
