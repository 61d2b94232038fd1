"""From the command's folders and options to what is run on each set."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from meshcorr.benchmark.categories import open_dataset
from meshcorr.benchmark.datasets import Dataset, selection
from meshcorr.benchmark.published import DISTANCE, PROTOCOLS, Published
from meshcorr.benchmark.trials import Protocol
from meshcorr.benchmark.true_maps import Pair
from meshcorr.errors import InputError


class Plan(NamedTuple):
    """What is run on one set. The title says so in words, for the reports."""

    name: str
    title: str
    dataset: Dataset
    pairs: list[Pair]
    protocol: Protocol
    distance: str
    is_published: bool


@dataclass(frozen=True)
class Request:
    """The command's options. Those that are None are left to the protocol."""

    listing: str | None
    count: int | None
    reverse: bool
    seeds: tuple[int, ...]
    distance: str | None
    truth: str | None
    truth_base: int | None
    changes: dict[str, Any]
    """The fields of `Protocol` that were given."""

    def plans(self, folders: Sequence[Path], names: Sequence[str]) -> list[Plan]:
        """One for each named protocol or, if none is named, for each folder."""
        plans = self._published(folders, names) if names else [self._plain(folder) for folder in folders]
        if len({plan.name.casefold() for plan in plans}) < len(plans):
            raise InputError("two sets have folders of one name, so their results would mix; rename one")
        return plans

    def _plain(self, folder: Path) -> Plan:
        dataset, protocol = open_dataset(folder, self.truth_base, self.truth), Protocol(**self.changes)
        pairs = dataset.pairs(self.listing, self.count, self.reverse)
        title = self._title(dataset.name, len(pairs), protocol)
        return Plan(folder.resolve().name, title, dataset, pairs, protocol, self.distance or "exact", False)

    def _published(self, folders: Sequence[Path], names: Sequence[str]) -> list[Plan]:
        if self.listing or self.truth or self.truth_base is not None:
            raise InputError("a protocol settles the pairs and their truth: leave out --list and --truth")
        if unknown := [name for name in names if name not in (*PROTOCOLS, "all")]:
            raise InputError(
                f"no protocol is called {unknown[0]!r}; choose all, or from {', '.join(PROTOCOLS)}"
            )
        plans = []
        for name in PROTOCOLS if "all" in names else dict.fromkeys(names):
            published, is_wanted = PROTOCOLS[name], name in names
            folder = published.folder_among(folders) or (
                folders[0] if is_wanted and len(folders) == 1 else None
            )
            try:
                if folder is None:
                    raise InputError(f"no set's folder is called {' or '.join(published.folders)}")
                plans.append(self._following(published, folder))
            except InputError as error:
                if is_wanted:
                    raise InputError(f"protocol {name}: {error}") from None
                print(f"{name} is left out: {error}", file=sys.stderr)
        if not plans:
            raise InputError("no published protocol fits these folders; name one with --protocol")
        return plans

    def _following(self, published: Published, folder: Path) -> Plan:
        dataset, protocol = published.open(folder), replace(published.protocol, **self.changes)
        if not (listed := published.pairs(dataset)):
            raise InputError(f"{folder}: has none of its pairs")
        pairs, distance = selection(listed, self.count, self.reverse), self.distance or DISTANCE
        total = published.count or len(listed)
        departures = [
            *[f"{len(pairs)} pairs in place of {total}"] * (len(pairs) != total),
            *["direction"] * self.reverse,
            *[f"{distance} distances"] * (distance != DISTANCE),
            *(
                field.removeprefix("keep_").replace("_", " ")
                for field, value in self.changes.items()
                if value != getattr(published.protocol, field)
            ),
        ]
        title = self._title(f"{published.name} on {dataset.name}", len(pairs), protocol)
        title += f"; NOT AS PUBLISHED: {', '.join(departures)}" * bool(departures)
        return Plan(published.name, title, dataset, pairs, protocol, distance, True)

    def _title(self, name: str, count: int, protocol: Protocol) -> str:
        opening = f"{name}: {count}{' reversed' * self.reverse} pairs, seed {', '.join(map(str, self.seeds))}"
        return "; ".join([opening, *protocol.changes])
