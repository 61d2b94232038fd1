"""Many photographs through a model, into one COCO-style file."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from meshcorr._support.progress import progress
from meshcorr._support.storage import PathLike, check_writable
from meshcorr.errors import InputError
from meshcorr.learn.data.coco import annotation, write_coco
from meshcorr.learn.data.instances import Instance, as_picture, cell_centres, photographs_in
from meshcorr.learn.data.pretrained import DEFAULT_DETECTOR
from meshcorr.learn.detection import Detection, Detector, detect
from meshcorr.learn.model import CanonicalMaps


def predict_folder(
    model: CanonicalMaps,
    photographs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    mesh: int | str | None = None,
    detector: str | Detector | None = DEFAULT_DETECTOR,
) -> list[str]:
    """Write every animal in a folder or list of photographs to `output`, as a DensePose file with scores.

    The result has a message for each photograph that could not be read; the file lists them too, under
    "info".

    Args:
        model: A trained model.
        photographs: A folder, or a list of files and folders.
        output: The JSON file to write.
        mesh: The name or position of the mesh to map onto; by default the one that each animal looks most
            like.
        detector: The detector, or its hub name or folder. With None, each photograph is taken to be cropped
            to one animal.
    """
    given = [photographs] if isinstance(photographs, str | os.PathLike) else photographs
    files, output = [file for entry in given for file in photographs_in(entry)], Path(output)
    if not files:
        raise InputError(f"{photographs}: holds no photograph")
    if output.exists() and any(file.exists() and output.samefile(file) for file in files):
        raise InputError(f"{output}: is also an input; choose another name for the output")
    check_writable(output)
    onto = None if mesh is None else model.index(mesh)
    find = model.detector(detector) if isinstance(detector, str) else detector
    images: list[dict] = []
    unreadable: list[str] = []
    waiting: deque[dict] = deque()

    def sightings() -> Iterator[tuple[Image.Image, Detection]]:
        for file, number in zip(progress(files, label="photographs"), _image_ids(files), strict=True):
            try:
                picture = as_picture(file)
            except (InputError, OSError) as error:
                unreadable.append(str(error))
                continue
            name = Path(os.path.relpath(file, output.parent)).as_posix()
            images.append({"id": number, "file_name": name, "width": picture.width, "height": picture.height})
            for detection in detect(picture, find):
                waiting.append(images[-1])
                yield picture, detection

    names, annotations = [Path(each.name).stem for each in model.meshes], []
    for found in model.predict_each(sightings(), onto):
        cells, vertices = cell_centres(found.box, *found.vertices.shape)[::2, ::2], found.vertices[::2, ::2]
        on_animal = vertices >= 0
        instance = Instance(
            np.empty(0), found.box, found.mesh, cells[on_animal], vertices[on_animal], found.mask
        )
        annotations.append(annotation(instance, waiting.popleft(), names) | {"score": found.score})
    write_coco(output, images, annotations, names, unreadable=unreadable)
    return unreadable


def _image_ids(files: list[Path]) -> list[int]:
    """The files' names, where those are different numbers as in COCO; otherwise 1, 2, 3..."""
    numbers = [int(file.stem) for file in files if file.stem.isdecimal()]
    return numbers if len(set(numbers)) == len(files) else list(range(1, len(files) + 1))
