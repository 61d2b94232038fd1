"""The axes and units of a glTF file, which are noted in `asset.extras`.

glTF prescribes metres. A mesh in other units is written in metres, with a note by which it is read back.
"""

import numpy as np

from meshcorr.io.formats.frame import frame_comment, named_frame
from meshcorr.io.formats.gltf_document import Json
from meshcorr.mesh.mesh import METRES, Mesh

_FRAME, _OWN_UNITS = "coordinates", "convertedFrom"


def metres(units: str | None) -> float:
    """The length in a glTF scene of one unit of a mesh. One that names none is taken as it is."""
    return METRES[units or "m"]


def read_frame(asset: Json) -> tuple[dict[str, str | None], float]:
    """The mesh's `space` and `units`, and how long one of those units is in the file's scene."""
    extras = asset.get("extras")
    notes = extras if isinstance(extras, dict) else {}
    frame = named_frame(str(notes.get(_FRAME, extras)))
    if frame["units"] == "m" and (units := str(notes.get(_OWN_UNITS))) in METRES:
        return frame | {"units": units}, metres(units)
    return frame, 1.0


def write_frame(asset: Json, mesh: Mesh) -> None:
    """Note the frame of a mesh that is written in metres, beside the asset's other extras."""
    if read_frame(asset) == ({"space": mesh.space, "units": mesh.units}, metres(mesh.units)):
        return
    extras = asset.get("extras", {})
    asset["extras"] = extras = extras if isinstance(extras, dict) else {"notes": extras}
    extras[_FRAME] = frame_comment(Mesh(np.zeros((1, 3)), space=mesh.space, units=mesh.units and "m"))
    extras.pop(_OWN_UNITS, None)
    if metres(mesh.units) != 1:
        extras[_OWN_UNITS] = mesh.units
