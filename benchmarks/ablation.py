"""What each move, term and stage of the default matcher adds: `python -m benchmarks.ablation DATA CACHE`.

Each pair is searched once without stopping, and the choice is then replayed without a move or a term. The
stages after the search are run from its winner. DATA holds the sets of docs/benchmarks.md under their names.
"""

from pathlib import Path

import click
import numpy as np

from benchmarks.judge.cases import POINTS, Case, generated, true_distances
from benchmarks.judge.records import Record, cached, columns, outcome, record
from meshcorr import Mesh, Settings
from meshcorr._support.jobs import run_jobs
from meshcorr.benchmark.datasets import Dataset
from meshcorr.benchmark.flaws import ASTRAY, FAILED, FLAWED
from meshcorr.benchmark.matchers import Matcher
from meshcorr.benchmark.trials import Protocol, Trial
from meshcorr.matching.auto.energy.score import chance
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.pipeline import conclude, with_cuts
from meshcorr.matching.auto.prepare.shape import working_copy
from meshcorr.matching.auto.refine.detail import with_detail
from meshcorr.matching.auto.search import MOVES, problems, search
from meshcorr.matching.auto.settings import DEFAULT
from meshcorr.matching.lifting import lift

# A set, and perhaps its list of pairs and the damage to each shape.
GROUPS = {
    "Poses": ["faust_r", "tosca_r", "smal_r", "opposed", "people"],
    "Species": ["shrec20,all", "shrec20,partial"],
    "Parts": [
        "shrec16_cuts",
        "shrec16_holes",
        "shrec16_overlap",
        "smal_r,,cut,cut",
        "smal_r,,view",
        "smal_r,,capped",
    ],
    "Bones, faces": ["teeth", "vertebrae", "femur_fragments", "skulls", "ict_faces,all"],
    "Fused": ["topkids"],
}
UNFAMILIAR_SEEDS = range(100_001, 200_000, 4)  # of families that the prior never saw, clear of the judge's
STAGES = {
    "nothing": DEFAULT,
    **{
        move: Settings(moves=tuple(set(DEFAULT.moves) - {move}))
        for move in ("cutting", "stiffening", "twisting", "correcting")
    },
    "polishing": Settings(polish=(0,), slide=(0,)),
    "grain": Settings(grain_weight=0),
    "detail": Settings(detail_regions=0),
}


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("cache", type=click.Path(file_okay=False, path_type=Path))
@click.option("--pairs", "count", default=12, show_default=True, help="From each set.")
@click.option("--jobs", default=-1, help="Worker processes.")
def main(data: Path, cache: Path, count: int, jobs: int) -> None:
    """Print how the error and the count of flawed pairs change without each part. CACHE keeps records."""
    cache.mkdir(parents=True, exist_ok=True)
    calls: dict[str, list[tuple]] = {
        group: [(cache, data, name, pair) for name in names for pair in _pairs(data, name, count)]
        for group, names in GROUPS.items()
    }
    calls["Unfamiliar"] = [(cache, data, "unfamiliar", (seed,)) for seed in UNFAMILIAR_SEEDS[: 3 * count]]
    found = {group: run_jobs(_outcomes, some, label=group, jobs=jobs) for group, some in calls.items()}
    click.echo("| Without | " + " | ".join(f"{group}, {len(rows)}" for group, rows in found.items()) + " |")
    click.echo("|---|" + "--:|" * len(found))
    for name in found["Poses"][0]:
        base, cells = "nothing" if name in STAGES else "search", []
        for rows in found.values():
            error, flawed = np.sum([row[name] - row[base] * (name != base) for row in rows], axis=0)
            sign = "+" * (name != base)
            is_same = abs(error) < 0.005 * len(rows) and not flawed
            cells.append("" if is_same else f"{error / len(rows):{sign}.2f} ({flawed:{sign}.0f})")
        click.echo(f"| {name} | {' | '.join(cells)} |")


def replayed(found: Record, settings: Settings) -> int:
    """The hypothesis that a search with these moves and weights would have ended on."""
    is_allowed = (columns(found, ["cuts"])[:, 0] == 0) | ("opening" in settings.moves)
    made = [0]
    best, evidence = outcome(found, is_allowed & (found["rounds"] == 0), settings.weights)
    for number, move in enumerate(MOVES, 1):
        if move in settings.moves and chance(evidence, settings.score_weights) <= settings.sure:
            made.append(number)
            best, evidence = outcome(found, is_allowed & np.isin(found["rounds"], made), settings.weights)
    return best


def _pairs(data: Path, name: str, count: int) -> list[tuple[str, str]]:
    folder, listing, *_ = f"{name},".split(",")
    return Dataset(data / folder).pairs(listing or None, count)


def _outcomes(cache: Path, data: Path, name: str, pair: tuple) -> dict[str, np.ndarray]:
    """For each thing that is left out, the error and whether the map is flawed."""
    path = cache / f"ablation-{name}-{'-'.join(map(str, pair))}.npz"
    found = cached(
        path, lambda: _measured(generated(pair[0], cache) if len(pair) == 1 else _case(data, name, pair))
    )
    searches = {
        "search": DEFAULT,
        "stopping early": Settings(sure=1),
        **{move: Settings(moves=tuple(set(DEFAULT.moves) - {move})) for move in ("opening", *MOVES)},
        **{f"`{term}`": Settings(weights={**DEFAULT.weights, term: 0}) for term in DEFAULT.weights},
    }
    rows = dict(zip(STAGES, found["stages"], strict=True))
    for label, settings in searches.items():
        best = replayed(found, settings)
        rows[label] = found["errors"][best], found["astray"][best]
    return {
        label: np.array([error, error > FAILED or astray >= FLAWED])
        for label, (error, astray) in rows.items()
    }


def _case(data: Path, name: str, pair: tuple[str, str]) -> Case:
    folder, _, damage, damage_target, *_ = f"{name},,,".split(",")
    dataset = Dataset(data / folder)
    a, b = map(dataset.mesh, pair)
    protocol = Protocol(damage=damage, damage_target=damage_target, points=POINTS)
    trial = Trial(Matcher.parse("auto"), pair, a, b, dataset.truth(pair), 0, protocol)
    source, target = trial.scans
    points, true = trial.sample[trial.halves[1]].T
    distances = true_distances((b.vertices, b.faces), true, target.origin)
    copies = working_copy(Mesh(*source[:2])), working_copy(Mesh(*target[:2]))
    return Case(*copies, source.stand_in[points], distances)


def _measured(case: Case) -> Record:
    problem, stages = case.problem, []
    pair = Pair.of(problem.a, problem.b)
    pool = search(problems(pair.ordered(), None))
    for settings in STAGES.values():
        found = conclude(
            with_cuts([each._replace(pair=each.pair._replace(settings=settings)) for each in pool])
        )
        match = lift(case.a, case.b, with_detail(case.a, case.b, pair._replace(settings=settings), found))
        errors = case.distances[np.arange(len(case.points)), match.vertex_map[case.points]]
        stages.append((errors.mean(), np.mean(errors > ASTRAY)))
    return {**record(problem, DEFAULT), "stages": np.array(stages)}


if __name__ == "__main__":
    main()
