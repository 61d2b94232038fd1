"""Landmark files, by the suffix of their names."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from meshcorr._support.storage import PathLike
from meshcorr._support.tables import plain_name, write_text
from meshcorr.errors import InputError
from meshcorr.io import mesh_files
from meshcorr.transfer.landmark_formats import MALFORMED, Specimens, editors, one_word, rohlf, slicer, tables
from meshcorr.transfer.landmark_set import Landmarks

_READERS = {
    ".json": (slicer.read_markups, "a 3D Slicer point list"),
    ".fcsv": (slicer.read_fcsv, "a 3D Slicer point list"),
    ".tps": (rohlf.read_tps, "a TPS file of 3D landmarks"),
    **dict.fromkeys((".nts", ".dta"), (rohlf.read_nts, "an NTS file of 3D landmarks")),
    ".pts": (editors.read_idav, "an IDAV Landmark file"),
    **dict.fromkeys((".landmarkascii", ".landmarkbin", ".am"), (editors.read_avizo, "an Avizo landmark set")),
    ".pp": (editors.read_picked_points, "a MeshLab file of picked points"),
    ".ljson": (editors.read_ljson, "an LJSON file of 3D landmarks"),
}
_WRITERS = {
    ".json": slicer.markups_text,
    ".fcsv": slicer.fcsv_text,
    ".csv": tables.positions_text,
    ".pts": editors.idav_text,
    ".pp": editors.picked_points_text,
    ".ljson": editors.ljson_text,
}
_STUDY_WRITERS = {".tps": rohlf.tps_text, ".nts": rohlf.nts_text}
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
READ_SUFFIXES = (*_READERS, *TABLE_SUFFIXES)
WRITTEN_SUFFIXES = (*_WRITERS, *_STUDY_WRITERS, ".txt")


def read_landmarks(path: PathLike, base: int = 0, specimen: str | None = None) -> Landmarks:
    """The landmarks in a file of any format that docs/tables.md lists.

    Args:
        path: The file to read. Its suffix chooses the format.
        base: Whether vertices count from 0 or 1, unless the file says.
        specimen: Which to read, if the file holds a whole study: its name there, or that of its mesh file.
    """
    specimens = read_specimens(path, base)
    if len(specimens) == 1:
        return specimens[0][1]
    if (found := find_specimen(specimens, specimen or "")) is None:
        names = ", ".join(name for name, _ in specimens if name) or "none has a name"
        problem = f"{specimen} is not one of them" if specimen else "say which with specimen="
        raise InputError(f"{path}: holds {len(specimens)} specimens ({names:.100}), and {problem}")
    return found


def read_specimens(path: PathLike, base: int = 0) -> Specimens:
    """Each specimen in a file as (name, landmarks). The name is empty if the file gives none."""
    path = Path(path)
    if (found := _format_of(path)) is None:
        return tables.read_landmark_table(path, base)
    reader, kind = found
    try:
        return reader(path)
    except InputError:
        raise
    except MALFORMED as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: not {kind} ({cause})") from None


def _format_of(path: Path) -> tuple[Callable[[Path], Specimens], str] | None:
    """A file's reader and what its format is called, or None for a table."""
    suffix = path.suffix.lower()
    if suffix == ".json" and editors.is_scalismo(path):
        return editors.read_scalismo, "a Scalismo file of 3D landmarks"
    if suffix not in _READERS and editors.is_morphologika(path):
        return editors.read_morphologika, "a Morphologika file of 3D landmarks"
    return None if suffix == ".pts" and not editors.is_idav(path) else _READERS.get(suffix)


def find_specimen(specimens: Specimens, name: str) -> Landmarks | None:
    """The one specimen of this name, with or without a file's suffix, and as TPS and NTS must spell it."""
    for spelling in str, lambda text: plain_name(one_word(text)):
        for wanted, has_suffix in (
            (name, False),
            (Path(name).stem, False),
            (name, True),
            (Path(name).stem, True),
        ):
            found = [
                one
                for own, one in specimens
                if own and spelling(Path(own).stem if has_suffix else own) == spelling(wanted)
            ]
            if len(found) == 1:
                return found[0]
    return None


def specimen_name(path: Path) -> str:
    """The name of the specimen that a landmark file is named after."""
    return path.stem[:-4] if path.stem.lower().endswith(".mrk") else path.stem


def landmark_files(folder: Path) -> list[Path]:
    """The files in a folder that may hold landmarks. Tables count only if it has none of any other format."""
    paths = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    # A cloud may be a .pts or .txt file too, and then its landmarks have the same name.
    meshes = set(mesh_files(folder))
    marked = {
        specimen_name(path) for path in paths if path not in meshes and path.suffix.lower() in READ_SUFFIXES
    }
    return _preferred([path for path in paths if path not in meshes or path.stem not in marked])


def landmark_file(folder: Path, mesh_name: str) -> Path:
    """The file in a folder that is named after a mesh file, with or without that one's suffix."""
    names = mesh_name.casefold(), Path(mesh_name).stem.casefold()
    found = _preferred(
        [
            path
            for path in sorted(folder.iterdir())
            if specimen_name(path).casefold() in names and path.name != mesh_name
        ]
    )
    if not found:
        raise InputError(
            f"{mesh_name}: has no landmark file, such as {Path(mesh_name).stem}.mrk.json, in {folder}; "
            "name it with --landmarks"
        )
    if len(found) > 1:
        raise InputError(
            f"{mesh_name}: has both {found[0].name} and {found[1].name}; choose with --landmarks"
        )
    return found[0]


def _preferred(paths: list[Path]) -> list[Path]:
    own = [path for path in paths if path.suffix.lower() in _READERS]
    return own or [path for path in paths if path.suffix.lower() in TABLE_SUFFIXES]


def read_index_pairs(path: PathLike, base: int = 0) -> np.ndarray:
    """The 0-based pairs (L, 2) in a table whose rows are a vertex of A and a vertex of B, perhaps named."""
    if Path(path).suffix.lower() in _READERS:
        raise InputError(f"{path}: has no index pairs; give the option twice, with one file for each mesh")
    return tables.read_pair_table(Path(path), base)


def write_landmarks(landmarks: Landmarks, path: PathLike, base: int = 0) -> None:
    """Write positions in the format that the suffix names, or as .txt the vertices, counted from `base`.

    For Slicer, positions in no named space are called LPS, which is how it reads a mesh that names none.

    Args:
        landmarks: They must have vertices for .txt, and positions for any other format.
        path: The file to write.
        base: 0 or 1.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in WRITTEN_SUFFIXES:
        raise InputError(f"{path}: landmarks are written as .mrk{', '.join(WRITTEN_SUFFIXES)}")
    if (landmarks.indices if suffix == ".txt" else landmarks.points) is None:
        raise InputError(f"{path}: these landmarks have no {'vertices' if suffix == '.txt' else 'positions'}")
    if suffix == ".txt":
        write_text(path, tables.vertices_text(landmarks, base))
    elif suffix in _STUDY_WRITERS:
        write_text(path, _STUDY_WRITERS[suffix]({Path(path).stem: landmarks}))
    else:
        write_text(path, _WRITERS[suffix](landmarks))
