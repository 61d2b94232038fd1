"""`meshcorr.track` against a map of each frame on its own, on sequences that are remeshed at every frame.

\b
  python -m benchmarks.tracking                        the generated walks
  python -m benchmarks.tracking --rigged FILE.glb      each animation of a skinned mesh
"""

import time
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

import meshcorr
from assets.quadrupeds import DOG, ELEPHANT, GIRAFFE, HORSE
from assets.walks import Frame, walk
from meshcorr import Mesh
from meshcorr.benchmark.damage import damage
from meshcorr.io.editing.gltf import GltfEditor
from meshcorr.io.editing.gltf_rig import read_rig
from meshcorr.mesh.topology import lengths, vertex_areas

# The species, how far its legs lean inwards, and the damage to each frame.
WALKS = {
    "whole": (DOG, 0, ""),
    "fusing": (HORSE, 24, "fused"),
    "one-sided": (GIRAFFE, 0, "view"),
    "clouds": (ELEPHANT, 0, "points"),
}
STRETCH = 6  # frames in a row that are also aligned on their own
FPS = 24
# A limb is astray in a frame if this share of the area is this many percent of √area from its place.
LIMB, ASTRAY = 0.02, 8.0
HEAD = (
    "| Sequence | Frames | Error, first quarter | Last quarter | Frames astray | Error | Of maps "
    "| Acceleration | Of maps | CPU s a frame | Of maps |\n|---" + "|--:" * 10 + "|"
)


def generated(name: str, count: int) -> tuple[Mesh, list[Frame]]:
    species, inwards, kind = WALKS[name]
    template, frames = walk(species, count, inwards=inwards)
    # One camera keeps its side for all the frames.
    return template.mesh, [_damaged(frame, kind, k * (kind != "view")) for k, frame in enumerate(frames)]


def played(path: Path, clips: tuple[str, ...], most: int) -> Iterator[tuple[str, Mesh, list[Frame]]]:
    """The animations of a glTF file as a scanner gives them, with limbs fused where they touch."""
    mesh = meshcorr.load(path)
    rig = read_rig(GltfEditor(mesh))
    for clip in (clip for clip in rig.animations if not clips or clip.name.endswith(clips)):
        times = np.arange(0, max(track.times[-1] for track in clip.tracks.values()), 1 / FPS)[:most]
        poses = (rig.posed(mesh.vertices, clip, moment) for moment in times)
        frames = [_damaged(Frame(Mesh(pose, mesh.faces), pose), "fused", k) for k, pose in enumerate(poses)]
        yield f"{path.stem}, {clip.name.rpartition('|')[2]}", mesh, frames


def _damaged(frame: Frame, kind: str, seed: int) -> Frame:
    damaged = damage(frame.mesh.vertices, frame.mesh.faces, kind, np.random.default_rng(seed))
    return frame._replace(mesh=Mesh(damaged.vertices, damaged.faces))


def row(name: str, template: Mesh, frames: list[Frame], stretches: int) -> str:
    """Errors are mean distances from the truth, in percent of √area, over what the maps find in a frame."""
    areas, truth = vertex_areas(template.vertices, template.faces), np.array([each.truth for each in frames])
    percent, prepared = 100 / np.sqrt(areas.sum()), meshcorr.prepare(template)
    meshcorr.track(prepared, [each.mesh for each in frames[:3]])  # loads the compiled kernels
    start = time.process_time()
    track = meshcorr.track(prepared, (each.mesh for each in frames))
    tracking, offsets = (time.process_time() - start) / len(frames), percent * (track.vertices - truth)

    firsts = np.linspace(0, len(frames) - STRETCH, min(stretches, len(frames) // STRETCH)).astype(int)
    numbers, start = firsts[:, None] + np.arange(STRETCH), time.process_time()
    maps = [meshcorr.align(prepared, frames[k].mesh, mirror=False) for k in numbers.ravel()]
    aligning = (time.process_time() - start) / len(maps)
    mapped = percent * (np.reshape([each.points for each in maps], truth[numbers].shape) - truth[numbers])
    found = np.reshape([each.overlap for each in maps], mapped.shape[:-1])
    thrice = found[:, :-2] & found[:, 1:-1] & found[:, 2:]

    def mean(vectors: np.ndarray, where: np.ndarray) -> str:
        return f"{np.average(lengths(vectors), weights=areas * where):.2f}"

    ends = [mean(offsets[part], track.seen[part]) for part in np.array_split(np.arange(len(frames)), 4)[::3]]
    astray = np.count_nonzero((lengths(offsets) > ASTRAY) @ areas > LIMB * areas.sum())
    errors = [mean(each, found) for each in (offsets[numbers], mapped)]
    jitters = [mean(np.diff(each, 2, axis=1), thrice) for each in (offsets[numbers], mapped)]
    cells = name, len(frames), *ends, astray, *errors, *jitters, f"{tracking:.2f}", f"{aligning:.2f}"
    return f"| {' | '.join(map(str, cells))} |"


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(WALKS)))
@click.option("--frames", "count", type=click.IntRange(STRETCH), default=200, help="At most so many frames.")
@click.option("--stretches", type=click.IntRange(1), default=5, help="How many stretches to align as well.")
@click.option("--rigged", type=click.Path(path_type=Path), multiple=True, help="A skinned glTF file.")
@click.option("--clip", "clips", multiple=True, help="Only the animations whose names end so.")
def main(
    names: tuple[str, ...], count: int, stretches: int, rigged: tuple[Path, ...], clips: tuple[str, ...]
) -> None:
    click.echo(HEAD)
    for name in names if names or rigged else WALKS:
        click.echo(row(name, *generated(name, count), stretches))
    for path in rigged:
        for sequence in played(path, clips, count):
            click.echo(row(*sequence, stretches))


if __name__ == "__main__":
    main()
