"""Tables in Markdown and LaTeX, in which the user's text stays text."""

import re
from collections.abc import Iterable, Sequence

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


def markdown_table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Names in the first column, and figures, aligned to the right, in the others."""
    lines = [
        heading,
        ["---", *["--:"] * (len(heading) - 1)],
        *([markdown_text(str(row[0])), *row[1:]] for row in rows),
    ]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def markdown_text(text: str) -> str:
    """Text that Markdown shows as it is. An underscore inside a word needs no escape."""
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def latex_table(
    columns: str, headings: Sequence[Sequence[str]], rows: Iterable[Sequence[str]], notes: Sequence[str]
) -> str:
    """A booktabs `tabular` with this column specification, below the notes as comments."""
    head, body = ([" & ".join(line) + r" \\" for line in lines] for lines in (headings, rows))
    comments = [f"% {' '.join(note.split())}" for note in [*notes, "Needs the package booktabs."]]
    opening, closing = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule"], [r"\bottomrule", r"\end{tabular}"]
    return "\n".join([*comments, *opening, *head, r"\midrule", *body, *closing, ""])


def latex_text(text: str) -> str:
    """Text that LaTeX sets as it is. The braces keep a leading [ or * from the line break before it."""
    return "{" + " ".join(text.split()).translate(LATEX_ESCAPES) + "}"
