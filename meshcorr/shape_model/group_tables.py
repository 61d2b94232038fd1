"""Which group each mesh is in, as users give it."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from meshcorr._support.storage import PathLike
from meshcorr._support.tables import is_missing, plain_name, read_rows
from meshcorr.errors import InputError


def group_labels(groups: Any, names: Sequence[str]) -> list[str]:
    """The group of each of the named meshes, or "" for none, from a file, a dictionary or a list."""
    if isinstance(groups, str | os.PathLike):
        return _from_table(groups, names)
    if isinstance(groups, Mapping):
        return _by_name([(str(name), _text(label)) for name, label in groups.items()], names, "groups")
    if len(groups) != len(names):
        raise InputError(f"groups has {len(groups)} entries, and the model {len(names)} shapes")
    return [_text(label) for label in groups]


def _text(label: Any) -> str:
    return "" if label is None or label != label else str(label)  # NaN is how pandas marks an empty cell


def _from_table(path: PathLike, names: Sequence[str]) -> list[str]:
    """The column that names most of the meshes holds their names.

    The groups are in the only other column, or in the one headed "group".
    """
    rows, find = [cells for _, cells in read_rows(path)], _Finder(names)
    width = max(map(len, rows), default=0)
    rows = [cells + [""] * (width - len(cells)) for cells in rows]
    hits = [len({find(row[column]) for row in rows} - {None}) for column in range(width)]
    if not any(hits):
        raise InputError(f"{path}: names none of the meshes, such as {names[0]}")
    named = hits.index(max(hits))
    start = next(k for k, row in enumerate(rows) if find(row[named]) is not None)
    others = [
        column for column in range(width) if column != named and any(row[column] for row in rows[start:])
    ]
    headed = [column for column in others for row in rows[:start] if plain_name(row[column]) == "group"]
    if len(others) != 1 and len(headed) != 1:
        raise InputError(
            f'{path}: needs a column of meshes and one of groups; of several, head that one "group"'
        )
    column = (headed or others)[0]
    labels = {row[column] for row in rows[start:]}
    body = [row for k, row in enumerate(rows) if k >= start or row[column] in labels - {""}]
    # "none" and "absent" may be a treatment or a trait, so only the codes for a lack of data are no group.
    is_blank = {one for one in labels if is_missing(one) and one.lower() not in ("none", "absent")}
    pairs = [(row[named], "" if row[column] in is_blank else row[column]) for row in body if row[named]]
    return _by_name(pairs, names, str(path))


def _by_name(pairs: Iterable[tuple[str, str]], names: Sequence[str], origin: str) -> list[str]:
    """From pairs (mesh, group)."""
    find, strangers = _Finder(names), []
    groups: dict[int, str] = {}
    for name, label in pairs:
        if (k := find(name)) is None:
            strangers.append(name)
        elif groups.setdefault(k, label) != label:
            raise InputError(
                f"{origin}: {name} is in both {groups[k] or 'no group'} and {label or 'no group'}"
            )
    unlisted = [name for k, name in enumerate(names) if k not in groups]
    # AA and Aa are two genotypes, so spellings are never merged.
    spellings = Counter(plain_name(label) for label in set(groups.values()))
    alike = sorted(label for label in set(groups.values()) if spellings[plain_name(label)] > 1)
    for some, state in (
        (strangers, "not the name of one mesh"),
        (unlisted, "not listed, so in no group"),
        (alike, "spelt nearly alike, but taken as different groups"),
    ):
        if some:
            warnings.warn(
                f"{origin}: {state}: {', '.join(some[:10])}{', ...' * (len(some) > 10)}", stacklevel=2
            )
    return [groups.get(k, "") for k in range(len(names))]


class _Finder:
    """Gives the one mesh that a cell names, with or without its folder and suffix, or None."""

    def __init__(self, names: Sequence[str]) -> None:
        self.meshes: dict[str, set[int]] = {}
        for k, name in enumerate(names):
            for spelling in f"={name}", plain_name(name), plain_name(Path(name).stem):
                self.meshes.setdefault(spelling, set()).add(k)

    def __call__(self, cell: str) -> int | None:
        name = cell.replace("\\", "/").rpartition("/")[2]
        found = self.meshes.get(f"={cell}") or self.meshes.get(plain_name(name), set())
        return min(found) if len(found) == 1 else None
