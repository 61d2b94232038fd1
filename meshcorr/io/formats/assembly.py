"""A scene of placed parts as one mesh, and the zip packages that such scenes come in."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from lzma import LZMAError
from posixpath import normpath
from typing import IO, Any
from urllib.parse import unquote
from xml.etree.ElementTree import ParseError

import numpy as np

from meshcorr.errors import InputError
from meshcorr.io.formats.atlas import GREY, Paint, single_texture
from meshcorr.io.formats.polygons import own_polygons, ranges, triangulate
from meshcorr.mesh.mesh import MAX_FILE_BYTES, check_size

_MOST_NODES = 1_000_000
_MALFORMED = (
    *(LookupError, ValueError, TypeError, AttributeError, ArithmeticError, ParseError),
    *(zipfile.BadZipFile, zlib.error, LZMAError, EOFError, RuntimeError),
)


@dataclass(frozen=True, eq=False)
class Part:
    """Polygons, with k corners in all, on vertices of their own.

    Attributes:
        vertices: (n, 3).
        indices, sizes: The corners' vertices (k,), and how many corners each polygon has (p,).
        material: (p,) which of `paints` each polygon has.
        uv, colours: (k, 2) and (k, 3) in 0..1, with NaN at corners that have none; or None.
    """

    vertices: np.ndarray
    indices: np.ndarray
    sizes: np.ndarray
    material: np.ndarray
    paints: Sequence[Paint]
    uv: np.ndarray | None = None
    colours: np.ndarray | None = None

    def __post_init__(self) -> None:
        check_indices(self.indices, len(self.vertices), "vertex")

    @property
    def face_count(self) -> int:
        return int(np.maximum(self.sizes - 2, 0).sum())


@dataclass(frozen=True, eq=False)
class Node:
    """Parts and other nodes, which other nodes may share, and the matrix (4, 4) that places them."""

    children: Sequence["Node | Part"]
    matrix: np.ndarray = field(default_factory=lambda: np.eye(4))


def check_indices(indices: np.ndarray, count: int, what: str) -> np.ndarray:
    if len(outside := indices[(indices < 0) | (indices >= count)]):
        raise InputError(f"a face uses {what} {outside[0]}, outside 0..{count - 1}")
    return indices


def transformed(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Points (n, 3) under an affine matrix (4, 4). The identity leaves even non-finite ones as they are."""
    return points if np.array_equal(matrix, np.eye(4)) else points @ matrix[:3, :3].T + matrix[:3, 3]


def assembled(scene: Node) -> dict[str, Any]:
    """The keyword arguments of a Mesh, with the parts depth first. Those without faces count only alone."""
    _check_extent(scene)
    parts = list(_placed(scene, np.eye(4)))
    parts = [part for part in parts if part.face_count] or parts
    if not parts:
        raise InputError("has no faces or points in its scene")
    firsts = np.cumsum([0, *(len(part.vertices) for part in parts)])
    vertices = np.vstack([part.vertices for part in parts])
    indices = np.concatenate([part.indices + first for part, first in zip(parts, firsts, strict=False)])
    sizes = np.concatenate([part.sizes for part in parts])
    corners, polygon = triangulate(vertices, indices, sizes)
    fields = {"vertices": vertices, "faces": indices[corners]}
    if not len(corners):
        return fields

    paints = [paint for part in parts for paint in part.paints]
    firsts = np.cumsum([0, *(len(part.paints) for part in parts)])
    material = np.concatenate([part.material + first for part, first in zip(parts, firsts, strict=False)])
    counts = [len(part.indices) for part in parts]
    uv, colours = (joined([getattr(part, name) for part in parts], counts) for name in ("uv", "colours"))
    texture = None
    if uv is not None:
        fields["uv"], texture = single_texture(np.nan_to_num(uv[corners]), material[polygon], paints)
    # A texture has the colours of the plain materials in it already.
    plain = np.array([image if image.ndim == 1 else GREY for image, _ in paints])
    plain = plain if texture is None else np.ones_like(plain)
    if colours is not None or np.ptp(plain[np.unique(material)], axis=0).any():
        fields["colours"] = np.ones_like(vertices)
        fields["colours"][indices] = plain[np.repeat(material, sizes)]
    if colours is not None:
        given = ~np.isnan(colours[:, 0])
        fields["colours"][indices[given]] = colours[given]
    return fields | {"texture": texture, "polygons": own_polygons(indices, sizes, corners)}


def joined(blocks: Sequence[np.ndarray | None], counts: Sequence[int]) -> np.ndarray | None:
    """Tables of these many rows end to end, with NaN for those that are None; None if all are."""
    if (width := next((block.shape[1] for block in blocks if block is not None), None)) is None:
        return None
    pairs = zip(blocks, counts, strict=True)
    return np.vstack([np.full((count, width), np.nan) if block is None else block for block, count in pairs])


def _check_extent(scene: Node) -> None:
    """Count before anything is copied: a few nodes that share their children can stand for billions."""

    @cache
    def extent(one: Node | Part) -> tuple[int, ...]:
        if isinstance(one, Part):
            return len(one.vertices), one.face_count, 0
        return tuple(map(sum, zip((0, 0, 1), *map(extent, one.children), strict=True)))

    vertex_count, face_count, node_count = extent(scene)
    check_size(vertex_count, face_count)
    if node_count > _MOST_NODES:
        raise InputError(f"its scene has {node_count:,} nodes, over the limit of {_MOST_NODES:,}")


def _placed(one: Node | Part, matrix: np.ndarray) -> Iterator[Part]:
    if isinstance(one, Node):
        for child in one.children:
            yield from _placed(child, matrix @ one.matrix)
        return
    changes = {"vertices": transformed(one.vertices, matrix)}
    if np.linalg.det(matrix[:3, :3]) < 0:  # a reflection would turn it inside out
        first, size = (np.repeat(own, one.sizes) for own in (np.cumsum(one.sizes) - one.sizes, one.sizes))
        backwards = first + -ranges(np.zeros_like(one.sizes), one.sizes) % size
        on_corners = {"indices": one.indices, "uv": one.uv, "colours": one.colours}
        changes |= {name: values[backwards] for name, values in on_corners.items() if values is not None}
    yield replace(one, **changes)  # type: ignore[arg-type]


class Package:
    """The files in a zip archive, by URIs in any letter case."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_FILE_BYTES:
            raise InputError(f"unpacked, it is over the limit of {MAX_FILE_BYTES // 2**30} GiB; decimate it")
        self._archive = archive
        self.entries = {self.name(entry.filename): entry for entry in archive.infolist()}

    @staticmethod
    def name(uri: str) -> str:
        return normpath(unquote(uri.strip()).replace("\\", "/")).lstrip("/").casefold()

    def open(self, uri: str) -> IO[bytes]:
        if self.name(uri) not in self.entries:
            raise InputError(f"lacks its part {uri}")
        return self._archive.open(self.entries[self.name(uri)])

    def read(self, uri: str) -> bytes | None:
        """A file that may be absent."""
        return self._archive.read(self.entries[self.name(uri)]) if self.name(uri) in self.entries else None


@contextmanager
def malformed_as_input_error(format_name: str) -> Iterator[None]:
    try:
        yield
    except (InputError, PermissionError):
        raise
    except RecursionError:
        raise InputError("its objects contain themselves, or are nested too deeply") from None
    except (*_MALFORMED, OSError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"truncated or not valid {format_name} ({cause!s:.200})") from None
