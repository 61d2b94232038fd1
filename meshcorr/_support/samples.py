"""The generated meshes that come with every install."""

from pathlib import Path

from meshcorr.errors import InputError

_PACKAGE = Path(__file__).parents[1]
# setup.py copies them into a wheel; a clone has them in assets/.
_FOLDER = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parent / "assets"


def sample(name: str) -> Path:
    """The path of a bundled mesh. They are all CC0.

    Args:
        name: "dog", "horse", "giraffe", "elephant" or "person".
    """
    paths = {path.stem: path for path in sorted(_FOLDER.glob("*.ply"))}
    if name not in paths:
        raise InputError(f"there is no sample named {name!r}; choose from {', '.join(paths)}")
    return paths[name]
