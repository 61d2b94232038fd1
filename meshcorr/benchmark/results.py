"""The folder of results, which a run fills trial by trial and a later run continues."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import joblib

from meshcorr import InputError
from meshcorr._support.progress import progress
from meshcorr._support.storage import read_archive, write_archive
from meshcorr.benchmark.matchers import Matcher
from meshcorr.benchmark.trials import FORMAT_VERSION, SCORING_VERSION, Record, Trial


class Results:
    """A record's name is a digest of its settings, data and code, so no run can pick up another's."""

    def __init__(self, folder: Path, distance: str) -> None:
        self.folder, self.distance, self._records = folder, distance, folder / "records"
        if not self._records.is_dir() and folder.is_dir() and any(folder.iterdir()):
            raise InputError(f"{folder}: holds other files than benchmark results; choose a new folder")
        self._records.mkdir(parents=True, exist_ok=True)

    def register(self, matchers: Sequence[Matcher]) -> list[Matcher]:
        """These matchers and those of earlier runs here; a label that is used again changes its meaning."""
        path = self._records / "matchers.npz"
        earlier = json.loads(str(self._read(path).get("matchers", "[]")))
        rows = {matcher.label: matcher for matcher in [*(Matcher(**row) for row in earlier), *matchers]}
        self._write(path, {"matchers": json.dumps([asdict(matcher) for matcher in rows.values()])})
        return list(rows.values())

    def map(self, trial: Trial) -> Record:
        """What the matcher gave; empty if it has not run."""
        return self._read(self._records / f"{trial.key}.npz")

    def figures(self, trial: Trial) -> Record:
        """How that scored; empty if it has not been scored by this distance."""
        return self._read(self._figures_path(trial.key))

    def complete(self, trials: Sequence[Trial], jobs: int, timeout: float, retry_crashed: bool) -> None:
        """Run and score whichever of the trials have no record yet, on joblib's current backend."""
        for trial in trials:
            if retry_crashed and "crash" in self.map(trial):
                for path in self._records.glob(f"{trial.key}*"):
                    path.unlink()
        todo = {trial.key: trial for trial in trials if not (self.figures(trial) and self.map(trial))}
        calls = (
            joblib.delayed(_work)(trial, self.map(trial) or _from_file(trial), self.distance, timeout)
            for trial in todo.values()
        )
        done = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)(calls)
        for key, record, figures in progress(done, label="pairs", total=len(todo)):
            self._write(self._records / f"{key}.npz", record)
            self._write(self._figures_path(key), figures)

    def _figures_path(self, key: str) -> Path:
        return self._records / f"{key}-{SCORING_VERSION}-{self.distance}.npz"

    @staticmethod
    def _read(path: Path) -> Record:
        try:
            arrays = read_archive(path, "benchmark record", FORMAT_VERSION)
        except (FileNotFoundError, InputError):  # a damaged record is made again
            return {}
        return {name: array[()] for name, array in arrays.items() if name not in ("kind", "version")}

    @staticmethod
    def _write(path: Path, record: Record) -> None:
        write_archive(path, "benchmark record", FORMAT_VERSION, record)


def _from_file(trial: Trial) -> Record:
    """Read here, since a worker may not share this disk. A file that is no map costs only its own pair."""
    try:
        return trial.read() if trial.file else {}
    except InputError as error:
        return {"crash": str(error)}


def _work(trial: Trial, record: Record, distance: str, timeout: float) -> tuple[str, Record, Record]:
    record = record or trial.match(timeout)
    return trial.key, record, trial.score(record, distance)
