"""Optional dependencies, and how to get one that is missing."""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from meshcorr.errors import InputError


class MissingExtra(InputError, ModuleNotFoundError):
    """An optional package is not installed. The message ends with the command that installs it."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Wraps the imports of an extra's packages: `with needs_extra("cluster", "--scheduler"): import ...`."""
    try:
        yield
    except MissingExtra:
        raise
    except ModuleNotFoundError as error:
        raise missing_extra(extra, purpose, error) from None


def missing_extra(extra: str, purpose: str, error: ModuleNotFoundError) -> MissingExtra:
    """The error to show in place of a failed import."""
    package = (error.name or "a package").partition(".")[0]
    missing = MissingExtra(
        f"{purpose} needs {package}, from meshcorr's `{extra}` extra: {install_command(extra)}"
    )
    missing.name = error.name
    return missing


def install_command(extra: str) -> str:
    """A command that adds the extra to the running Python, from any folder."""
    import importlib.metadata

    root = Path(__file__).parents[2]
    if (root / "pyproject.toml").is_file() and (root / "assets").is_dir():
        wanted = ["--editable", f"{root}[{extra}]"]
    else:  # The wheel may be gone by now, so name the packages themselves.
        needs = importlib.metadata.requires("meshcorr") or []
        wanted = [need.partition(";")[0] for need in needs if re.search(f"extra == .{extra}.$", need)]
    if find_spec("pip"):
        words = [sys.executable, "-m", "pip", "install", *wanted]
    else:  # uv's environments come without pip
        words = ["uv", "pip", "install", "--python", sys.executable, *wanted]
    if os.name == "nt":  # cmd.exe reads a bare ">" as a redirection
        return " ".join(f'"{word}"' if re.search("[ <>]", word) else word for word in words)
    return shlex.join(words)
