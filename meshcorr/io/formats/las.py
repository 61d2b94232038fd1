"""Lidar's LAS and its compressed form LAZ, through laspy."""

import re
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from meshcorr._support.extras import needs_extra
from meshcorr.errors import InputError
from meshcorr.io.formats.frame import frame_comment, named_frame
from meshcorr.io.formats.isolation import isolated
from meshcorr.mesh.mesh import Mesh, check_cloud_size

_NORMAL = "NormalX", "NormalY", "NormalZ"  # extra fields, as PDAL and CloudCompare name them
_RECORD_HEADER = 54  # bytes
_UNIT_KEY, _UNIT_CODES = 3076, {9001: "m", 9002: "ft"}  # GeoTIFF's


def read(path: Path, textures: bool) -> dict[str, Any]:
    with path.open("rb") as file:
        head = file.read(255)
    if len(head) < 227 or not head.startswith(b"LASF"):
        raise InputError("truncated or not a LAS file: it must start with LASF and a whole header")
    # laspy trusts these counts, and allocates or loops by them.
    start, records, layout, width, count = struct.unpack_from("<IIBHI", head, 96)
    count = int.from_bytes(head[247:], "little") if head[25] >= 4 else count
    check_cloud_size(count)
    compressed = layout >= 128
    if records * _RECORD_HEADER > start or start + (0 if compressed else count * width) > path.stat().st_size:
        raise InputError(f"truncated or damaged: it lacks some of the {count:,} points that it promises")
    need_libraries(compressed)
    return isolated(_read, path, "LAZ") if compressed else _read(path)


def need_libraries(compressed: bool) -> None:
    with needs_extra("laz", "a compressed LAS file") if compressed else needs_extra("formats", "a LAS file"):
        import laspy  # noqa: F401

        if compressed:
            import lazrs  # noqa: F401


def _read(path: Path) -> dict[str, Any]:
    import laspy

    try:
        with laspy.open(path, laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False) as reader:
            header, points = reader.header, reader.read_points(-1)
        fields: dict[str, Any] = {"vertices": np.column_stack([points.x, points.y, points.z])}
        named = {re.sub(r"[ _]", "", name.lower()): name for name in points.point_format.dimension_names}
        for wanted in ("normalx", "normaly", "normalz"), ("nx", "ny", "nz"):
            if set(wanted) <= set(named):
                fields["normals"] = np.column_stack([points[named[name]] for name in wanted])
        if "red" in named and (colours := np.column_stack([points.red, points.green, points.blue])).any():
            fields["colours"] = colours / (65535 if colours.max() > 255 else 255)  # many keep to 8 bits
        frame = named_frame(str(header.system_identifier))
        return fields | frame | {"units": frame["units"] or _projected_units(header)}
    except Exception as error:  # laspy lets through whatever a damaged field causes
        raise InputError(f"truncated or not valid LAS ({type(error).__name__}: {error})") from None


def _projected_units(header: Any) -> str | None:
    for record in header.vlrs:
        for key in getattr(record, "geo_keys", []):
            if key.id == _UNIT_KEY:
                return _UNIT_CODES.get(key.value_offset)
        plane = re.split(r"VERT", getattr(record, "string", ""))[0]
        if "PROJC" in plane and (units := re.findall(r'UNIT\["([^"]*)"', plane)):
            return named_frame(f"units={units[-1]}")["units"]
    return None


def write(mesh: Mesh, file: BinaryIO, paths: list[Path]) -> None:
    import laspy

    compressed = paths[0].suffix.lower() == ".laz"
    low, high = np.array([(axis.min(), axis.max()) for axis in mesh.vertices.T]).T
    if not np.isfinite(high - low).all():
        raise InputError(f"{mesh.name}: has points that are not finite, which LAS cannot hold; use .ply")
    header = laspy.LasHeader(version="1.2", point_format=0 if mesh.colours is None else 2)
    header.system_identifier, header.generating_software = frame_comment(mesh) or "OTHER", "meshcorr"
    # Coordinates are 32-bit multiples of a step: the finest power of ten with which they all fit.
    step = 10.0 ** np.ceil(np.log10(((high - low).max() or 1) / 4e9))
    header.scales, header.offsets = np.full(3, step), np.round((low + high) / 2 / step) * step
    if mesh.normals is not None:
        header.add_extra_dims([laspy.ExtraBytesParams(name, "f4") for name in _NORMAL])
    cloud = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(mesh.vertices), header=header))
    cloud.X, cloud.Y, cloud.Z = np.round((mesh.vertices - header.offsets) / step).astype(np.int32).T
    if mesh.colours is not None:
        cloud.red, cloud.green, cloud.blue = np.round(mesh.colours * 65535).astype(np.uint16).T
    if mesh.normals is not None:
        for name, column in zip(_NORMAL, mesh.normals.T, strict=True):
            cloud[name] = column
    cloud.write(file, do_compress=compressed, laz_backend=laspy.LazBackend.Lazrs)
