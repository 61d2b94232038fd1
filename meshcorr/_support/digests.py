"""Digests of files and of meshcorr itself, which tell whether saved work can be used again."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def file_digest(paths: Iterable[Path]) -> str:
    """A digest of the files' content."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


@cache
def code_digest() -> str:
    """A digest of the package's source and data, such as weights, without what running it leaves there."""
    return file_digest(
        path
        for path in sorted(PACKAGE.rglob("[!.]*"))
        if path.is_file() and "__pycache__" not in path.relative_to(PACKAGE).parts
    )
