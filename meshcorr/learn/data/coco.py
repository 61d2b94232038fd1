"""COCO-style annotation files: DensePose with `dp_vertex`, and keypoints."""

import json
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image
from pycocotools import mask as coco_mask

from meshcorr._support.storage import PathLike, atomic_path, check_writable
from meshcorr.errors import InputError
from meshcorr.io import MeshLike, as_mesh
from meshcorr.learn.data.instances import Instance, as_picture, cell_centres, look_up
from meshcorr.mesh import Mesh

FRAME = 256  # DensePose's points and masks lie on a grid of this side over the box.
# κ for DensePose-COCO's body parts 1 to 24: torso, hands, feet, upper and lower legs and arms, head.
_PART_TOLERANCES = np.repeat(
    [0.255, 0.351, 0.107, 0.126, 0.237, 0.173, 0.142, 0.128, 0.15], [1, 2, 2, 2, 4, 4, 4, 4, 2]
)

VertexTable = PathLike | Mapping[str, Mapping[str, Any]]


def read_densepose(
    path: PathLike, meshes: Sequence[MeshLike], images: PathLike | None = None
) -> Iterator[Instance]:
    """The instances of a DensePose-COCO or DensePose-LVIS file, one at a time.

    `ref_model` is matched to the meshes' file names, without their suffixes. An instance with no points takes
    the mesh of its category, and crowds are kept for `densepose_scores`.

    Args:
        path: The JSON file.
        meshes: The meshes, in the order that the model has them.
        images: The folder of images; by default the file's own.
    """
    loaded, content = [as_mesh(mesh) for mesh in meshes], read_json(path)
    with _blame(path):
        names = {entry["id"]: entry["name"] for entry in content["categories"]}
        names |= {
            each["category_id"]: each["ref_model"] for each in content["annotations"] if "ref_model" in each
        }
        if not any("dp_vertex" in each for each in content["annotations"]):
            raise InputError("no annotation has dp_vertex")

    def label(entry: dict, box: np.ndarray) -> tuple[str, np.ndarray, Any]:
        points = box[:2] + np.c_[entry.get("dp_x", []), entry.get("dp_y", [])] / FRAME * (box[2:] - box[:2])
        vertices = np.maximum(entry.get("dp_vertex", []), -1)
        return entry.get("ref_model") or names[entry["category_id"]], points, vertices

    return _instances(path, content, loaded, images, label)


def read_keypoints(
    path: PathLike, meshes: Sequence[MeshLike], table: VertexTable, images: PathLike | None = None
) -> Iterator[Instance]:
    """The instances of a COCO keypoint file, labelled at their visible keypoints.

    Keypoints marked as hidden (1, in a file that also uses 2) are left out, since their pixels show something
    else.

    Args:
        path: The JSON file.
        meshes: The meshes, in the order that the model has them.
        table: {category: {keypoint: vertex}}, or a JSON file that holds it. A category's mesh is the one of
            the same name, unless its entry has a "mesh" that names another.
        images: The folder of images; by default the file's own.
    """
    loaded, content, vertices = [as_mesh(mesh) for mesh in meshes], read_json(path), read_vertex_table(table)
    with _blame(path):
        categories = {entry["id"]: entry for entry in content["categories"]}
        shown = max(
            (flag for each in content["annotations"] for flag in each.get("keypoints", [])[2::3]), default=0
        )
        if not shown:
            raise InputError("no annotation has keypoints")
        for entry in categories.values():
            if unknown := vertices.get(entry["name"], {}).keys() - {"mesh", *entry.get("keypoints", [])}:
                raise InputError(
                    f"{entry['name']} has no keypoint {min(unknown)!r}, as the table of vertices has"
                )

    def label(entry: dict, box: np.ndarray) -> tuple[str, np.ndarray, Any]:
        category = categories[entry["category_id"]]
        row, names = vertices.get(category["name"], {}), category.get("keypoints", [])
        keypoints = np.reshape(entry.get("keypoints", np.zeros(3 * len(names))), (len(names), 3))
        used = [k for k, name in enumerate(names) if name in row and keypoints[k, 2] >= min(shown, 2)]
        if any(row[names[k]] < 0 for k in used):
            raise InputError(f"the table of vertices has a negative vertex for {category['name']}")
        return row.get("mesh", category["name"]), keypoints[used, :2], [row[names[k]] for k in used]

    return (each for each in _instances(path, content, loaded, images, label) if not each.is_crowd)


def write_densepose(path: PathLike, instances: Iterable[Instance], meshes: Sequence[MeshLike]) -> None:
    """Write labelled instances as a DensePose file, with their images in a new folder of the same stem.

    Args:
        path: The JSON file.
        instances: Such as those of `render`.
        meshes: The meshes that the instances refer to. They must have different names.
    """
    path, names = Path(path), [Path(as_mesh(mesh).name).stem for mesh in meshes]
    folder = path.with_suffix("")
    if len(set(names)) < len(names):
        raise InputError(f"the meshes need different names, not {', '.join(names)}")
    if folder == path or folder.exists():
        raise InputError(f"{folder}: the images need a new folder; give a new name that ends in .json")
    check_writable(path)
    folder.mkdir()
    images, annotations = [], []
    for number, instance in enumerate(instances, 1):
        picture, name = as_picture(instance.image), f"{folder.name}/{number:06}.png"
        images.append({"id": number, "file_name": name, "width": picture.width, "height": picture.height})
        annotations.append(annotation(instance, images[-1], names))
        picture.save(path.parent / name)
    write_coco(path, images, annotations, names)


def annotation(instance: Instance, image: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """An instance in DensePose's form, given its entry among the "images" and the meshes' names."""
    if instance.mesh is None or instance.mask is None:
        raise InputError("an instance in a DensePose file needs a mesh and a mask")
    box, whole = instance.box, np.zeros((image["height"], image["width"]), bool)
    x0, y0, x1, y1 = covered = (
        np.r_[np.floor(box[:2]), np.ceil(box[2:])].clip(0, whole.shape[::-1] * 2).astype(int)
    )
    whole[y0:y1, x0:x1] = look_up(instance.mask, box, cell_centres(covered, y1 - y0, x1 - x0))
    entry = {
        "image_id": image["id"],
        "category_id": instance.mesh + 1,
        "iscrowd": int(instance.is_crowd),
        "bbox": [*box[:2], *(box[2:] - box[:2])],
        "area": int(whole.sum()) if instance.area is None else instance.area,
        "segmentation": _encode(whole),
        "ref_model": names[instance.mesh],
        "dp_masks": _encode(look_up(instance.mask, box, cell_centres(box, FRAME, FRAME))),
    }
    if len(instance.points) or instance.is_annotated:
        x, y = ((instance.points - box[:2]) / (box[2:] - box[:2]) * FRAME).T.round(3).tolist()
        entry |= {"dp_x": x, "dp_y": y, "dp_vertex": instance.vertices.tolist()}
    return entry


def write_coco(
    path: PathLike, images: list[dict], annotations: list[dict], names: Sequence[str], **info: Any
) -> None:
    """Write a COCO file with a category for each of the `names`, numbering the annotations."""
    content = {
        "info": {"version": 1, **info},
        "images": images,
        "annotations": [{"id": number} | each for number, each in enumerate(annotations, 1)],
        "categories": [{"id": number, "name": name} for number, name in enumerate(names, 1)],
    }
    with atomic_path(path) as scratch:
        scratch.write_text(json.dumps(content), encoding="utf-8")


def read_json(path: PathLike) -> Any:
    try:
        return json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not JSON ({error})") from None


def read_vertex_table(table: VertexTable) -> Mapping[str, Mapping[str, Any]]:
    """{name: {keypoint: vertex}}, itself or from a JSON file."""
    content = table if isinstance(table, Mapping) else read_json(table)
    if not isinstance(content, Mapping) or not all(isinstance(row, Mapping) for row in content.values()):
        raise InputError('a table of vertices must have the form {"dog": {"nose": 120, ...}, ...}')
    return content


def _instances(
    path: PathLike,
    content: dict,
    meshes: list[Mesh],
    images: PathLike | None,
    label: Callable[[dict, np.ndarray], tuple[str, np.ndarray, Any]],
) -> Iterator[Instance]:
    """The walk that both formats share. `label` gives an annotation's mesh name, points and vertices."""
    folder, names = Path(images or Path(path).parent), [Path(mesh.name).stem for mesh in meshes]
    with _blame(path):
        listed = {entry["id"]: entry for entry in content["images"]}
    skipped, used = set(), False
    for number, entry in enumerate(content["annotations"]):
        with _blame(f"{path}: annotation {number}"):
            x, y, width, height = entry["bbox"]
            if min(width, height) == 0:
                continue
            box = np.array([x, y, x + width, y + height], dtype=float)
            name, points, vertices = label(entry, box)
            name = name if name in names else Path(name).stem
            if name not in names:
                skipped.add(name)
                continue
            if names.count(name) > 1:
                raise InputError(f"two meshes are called {name}")
            mesh, parts = names.index(name), np.array(entry.get("dp_I", []), dtype=int)
            file, size = _image_file(listed[entry["image_id"]], folder)
            tolerances = _PART_TOLERANCES[parts] if len(parts) == len(points) > 0 else _PART_TOLERANCES[0]
            instance = Instance(
                file,
                box,
                mesh,
                points,
                vertices,
                _mask(entry, box, size),
                tolerances,
                area=float(entry["area"]) if "area" in entry else None,
                is_crowd=bool(entry.get("iscrowd")),
                is_annotated="dp_x" in entry,
            )
            instance.check_vertices(meshes)
        used = True
        yield instance
    if not used:
        raise InputError(
            f"{path}: labels {', '.join(sorted(skipped))}, but the meshes are {', '.join(names)}"
        )
    if skipped:
        warnings.warn(f"{path}: left out, for want of a mesh: {', '.join(sorted(skipped))}", stacklevel=2)


def _image_file(entry: dict, folder: Path) -> tuple[Path, tuple[int, int]]:
    """An image's path, and its height and width, given that they are the annotated ones."""
    file = folder / (entry.get("file_name") or "/".join(entry["coco_url"].split("/")[-2:]))
    if not file.is_file():
        raise InputError(f"{file} does not exist; name the folder of images")
    with Image.open(file) as image:
        turned = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        height, width = image.size if turned else image.size[::-1]
    if (entry.get("width", width), entry.get("height", height)) != (width, height):
        raise InputError(
            f"{file} is {width} by {height}, but is listed as {entry['width']} by {entry['height']}"
        )
    return file, (height, width)


def _mask(entry: dict, box: np.ndarray, size: tuple[int, int]) -> np.ndarray | None:
    """The foreground over the box, from `dp_masks` or else `segmentation`."""
    parts = entry.get("dp_masks") or []
    if parts := [part for part in ([parts] if isinstance(parts, dict) else parts) if part]:
        return np.any([_decode(part, (FRAME, FRAME)) for part in parts], axis=0)
    outline = entry.get("segmentation")
    if isinstance(outline, list):
        polygons = [polygon for polygon in outline if len(polygon) >= 6]
        outline = polygons and coco_mask.merge(coco_mask.frPyObjects(polygons, *size))
    if not outline:
        return None
    return look_up(_decode(outline, size), np.array([0, 0, *size[::-1]]), cell_centres(box, FRAME, FRAME))


def _decode(runs: dict, size: tuple[int, int]) -> np.ndarray:
    if tuple(runs["size"]) != size:
        raise InputError(f"a mask's size is {runs['size']}, not {list(size)}")
    if isinstance(runs["counts"], list):
        runs = coco_mask.frPyObjects(runs, *size)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # pycocotools predates NumPy 2's __array__
        return coco_mask.decode(runs).astype(bool)


def _encode(mask: np.ndarray) -> dict:
    runs = coco_mask.encode(np.asfortranarray(mask, dtype=np.uint8))
    return {"size": runs["size"], "counts": runs["counts"].decode("ascii")}


@contextmanager
def _blame(place: PathLike) -> Iterator[None]:
    """Report whatever is missing or malformed as a fault at this place in the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except KeyError as error:
        raise InputError(f"{place}: not in COCO's format: {error} is missing") from None
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
        raise InputError(f"{place}: not in COCO's format ({error})") from None
