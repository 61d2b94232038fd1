"""An output folder for a long run that may be killed and started again."""

import hashlib
import itertools
import json
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from meshcorr._support.storage import check_version, check_writable
from meshcorr._support.tables import write_text
from meshcorr.errors import InputError

FORMAT_VERSION = 1


class Workspace:
    """The hidden part of an output folder: finished jobs, files being written, and a record of what was.

    Attributes:
        checkpoint: The folder for `run_jobs`.
        staging: Where to write the results, which `publish` moves into the output folder.
    """

    def __init__(self, output: Path, name: str) -> None:
        self.output, self.hidden = output, output / name
        self.checkpoint, self.staging = self.hidden / "jobs", self.hidden / "staging"
        self._record = self.hidden / "written.json"

    @property
    def _written(self) -> dict[str, list[str]]:
        """The digests that each published file may have, by its path within the output folder."""
        try:
            record = json.loads(self._record.read_bytes())
            check_version(self.output, record["version"], FORMAT_VERSION)
            return dict(record["files"])
        except (FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
            return {}

    def is_foreign(self, path: Path) -> bool:
        """Whether a file is in the output folder that no run wrote, or that has been changed since."""
        return path.exists() and _digest(path) not in self._written.get(self._key(path), [])

    def check_own(self, path: Path) -> None:
        if self.is_foreign(path):
            raise InputError(
                f"{path}: has been changed or is not meshcorr's, so it is not replaced; move it away"
            )

    def publish(self) -> None:
        """Move the staged files into place, and remove earlier runs' others. Foreign files always stay."""
        staged = {path.relative_to(self.staging).as_posix(): path for path in _files(self.staging)}
        before, digests = self._written, {key: _digest(path) for key, path in staged.items()}
        present = (path for path in _files(self.output) if self._key(path) in before)
        ours = {self._key(path) for path in present if _digest(path) in before[self._key(path)]}
        for key in staged.keys() - ours:
            self.check_own(self.output / key)
        for key in staged.keys() & ours:
            check_writable(self.output / key)
        # Until all are moved, either version of a file is ours.
        self._note(before | {key: [digest, *before.get(key, [])] for key, digest in digests.items()})
        for key, path in staged.items():
            (self.output / key).parent.mkdir(exist_ok=True)
            if key in ours:
                shutil.copymode(self.output / key, path)
            path.replace(self.output / key)
        for key in ours - staged.keys():
            (self.output / key).unlink()
        self._note({key: [digest] for key, digest in digests.items()})

    def _key(self, path: Path) -> str:
        return path.relative_to(self.output).as_posix()

    def _note(self, files: dict[str, list[str]]) -> None:
        write_text(self._record, json.dumps({"version": FORMAT_VERSION, "files": files}))


@contextmanager
def workspace(output: Path, name: str, *, keep: bool) -> Iterator[Workspace]:
    """The Workspace `name` in a folder that is new, empty, or has one. It is published if the block succeeds.

    After a success it stays only with `keep`, and after a failure only if it has any work in it.
    """
    work, existed = Workspace(output, name), output.exists()
    if existed and not work.hidden.is_dir() and (not output.is_dir() or any(output.iterdir())):
        raise InputError(f"{output}: already exists; give a new or empty folder")
    if not output.parent.is_dir():
        raise InputError(f"{output}: the folder {output.parent} does not exist")
    work.hidden.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(work.hidden / "lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"{output}: another run is writing into it") from None
    is_wanted = True
    try:
        with lock:
            shutil.rmtree(work.staging, ignore_errors=True)
            work.staging.mkdir()
            yield work
            work.publish()
            is_wanted = keep
    finally:
        shutil.rmtree(work.staging, ignore_errors=True)
        if not is_wanted or {path.name for path in _files(work.hidden)} <= {"lock"}:
            shutil.rmtree(work.hidden)
        if not existed:
            with suppress(OSError):
                output.rmdir()


def distinct_names(files: Sequence[str], spelling: Callable[[str], str] = str) -> list[str]:
    """A name for each file's outputs: its stem or, if that is taken, its whole name or a numbered one.

    No two are the same in any case of letters, even when written in another `spelling`.
    """
    stems = Counter(spelling(Path(file).stem).casefold() for file in files)
    names: dict[str, str] = {}
    for file in files:
        name = Path(file).stem if stems[spelling(Path(file).stem).casefold()] == 1 else file
        numbered = (name if k == 1 else f"{name}-{k}" for k in itertools.count(1))
        free = next(one for one in numbered if spelling(one).casefold() not in names)
        names[spelling(free).casefold()] = free
    return list(names.values())


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
