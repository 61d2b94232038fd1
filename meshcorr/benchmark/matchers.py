"""Matchers as the command line names them: NAME or module:function, then any ,key=value options."""

import inspect
import json
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import meshcorr
from meshcorr import Correspondence, InputError
from meshcorr._support.digests import code_digest, file_digest
from meshcorr.api import METHODS
from meshcorr.correspondence import PointMap

FILES = "maps in files"

Arrays = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Matcher:
    """One row of the table. `version` is a digest of its code and of the files that its options name."""

    label: str
    name: str
    options: dict[str, Any]
    half_keypoints: bool
    version: str

    @classmethod
    def parse(cls, text: str, set_name: str = "") -> "Matcher":
        """The options `label` and `keypoints=half` are the benchmark's; the matcher gets the rest.

        In those, {set} stands for `set_name`, so that each set can have its own weights.
        """
        name, given = _split(text)
        label, keypoints = given.pop("label", text), given.pop("keypoints", None)
        if keypoints not in (None, "half"):
            raise InputError(f"matcher {text!r}: keypoints can only be 'half'")
        given = {key: value.replace("{set}", set_name) for key, value in given.items()}
        files = [path for value in given.values() if value for path in _files(Path(value))]
        options = {key: _value(value) for key, value in given.items()}
        if name in METHODS:
            known = list(inspect.signature(import_module(METHODS[name]).match).parameters)[2:]
            for key in (key for key in [*options, *["landmarks"] * bool(keypoints)] if key not in known):
                raise InputError(f"matcher {text!r}: {name} does not use {key!r}")
        return cls(label, name, options, bool(keypoints), _code(name) + file_digest(files) * bool(files))

    @classmethod
    def of_files(cls, text: str, base: int | None, inner: str = "") -> "Matcher":
        """Another program's maps: a folder, then any ,label=NAME and ,base=0 or 1 in place of `base`.

        Where several sets are run, the maps of this one are in the subfolder `inner`.
        """
        folder, given = _split(text)
        if not (place := Path(folder, inner)).is_dir():
            raise InputError(f"{place}: is not a folder of maps")
        label, base = (
            given.pop("label", Path(folder).resolve().name),
            _value(given.pop("base", json.dumps(base))),
        )
        if given:
            raise InputError(f"maps {text!r}: the options are label and base")
        return cls(label, FILES, {"folder": str(place.resolve()), "base": base}, False, "")

    @property
    def folder(self) -> Path | None:
        """Where the maps are, if they are in files."""
        return Path(self.options["folder"]) if self.name == FILES else None

    def __call__(self, a: Arrays, b: Arrays, landmarks: np.ndarray | None) -> Any:
        options: dict[str, Any] = self.options | ({} if landmarks is None else {"landmarks": landmarks})
        if self.name in METHODS:
            return meshcorr.align(a, b, method=self.name, **options)
        module, _, function = self.name.partition(":")
        return getattr(import_module(module), function)(a, b, **options)


def as_point_maps(result: Any, a: Arrays, b: Arrays) -> list[PointMap]:
    """The one or two directions in a Correspondence, a vertex map, or a tuple of two vertex maps."""
    if isinstance(result, Correspondence):
        result.check_meshes(meshcorr.Mesh(*a), meshcorr.Mesh(*b))
        return [result.forward, result.backward]
    maps = result if isinstance(result, tuple) and len(result) == 2 else (result,)
    match = Correspondence.from_vertex_map(a, b, *maps)
    return [match.forward, match.backward][: len(maps)]


def _split(text: str) -> tuple[str, dict[str, str]]:
    name, *settings = (part.strip() for part in text.split(","))
    if not all("=" in setting for setting in settings):
        raise InputError(f"{text!r}: options are written as ,key=value")
    return name, {key: value for key, _, value in (setting.partition("=") for setting in settings)}


def _code(name: str) -> str:
    """A digest of what, if changed, makes a matcher's old results stale: meshcorr's, or its own module."""
    if name in METHODS:
        return code_digest()
    module, _, function = name.partition(":")
    if not function or not module:
        raise InputError(f"unknown matcher {name!r}: give {', '.join(METHODS)} or module:function")
    try:
        spec = find_spec(module)
    except (ImportError, ValueError):
        spec = None
    if spec is None or spec.origin is None:
        raise InputError(f"matcher {name!r}: there is no module {module!r} here or on PYTHONPATH")
    origin = Path(spec.origin)
    return file_digest(
        sorted(origin.parent.rglob("*.py")) if spec.submodule_search_locations else _files(origin)
    )


def _files(path: Path) -> list[Path]:
    return [path] if path.is_file() else []


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
