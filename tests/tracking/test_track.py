import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import Delaunay

import meshcorr
from meshcorr import InputError, Mesh
from meshcorr.benchmark.damage import damage
from meshcorr.mesh.topology import lengths
from meshcorr.tracking import following
from meshcorr.tracking.scan import surface_of
from meshcorr.tracking.subject import Subject
from meshcorr.tracking.timing import bridge, steady


def damaged(frame, kind):
    return damage(frame.vertices, frame.faces, kind, np.random.default_rng(1))[:2]


def test_a_walk_is_followed_better_and_more_smoothly_than_by_independent_maps(dog_walk, tracked):
    assert tracked.vertices.shape == dog_walk.truth.shape
    assert not tracked.bad and tracked.seen.mean() > 0.97 and tracked.scores.min() > 0.8
    assert dog_walk.errors(tracked.vertices).max() < 5
    maps = [meshcorr.align(dog_walk.template, frame).points for frame in dog_walk.frames[5:8]]
    ours, theirs = tracked.vertices[5:8] - dog_walk.truth[5:8], maps - dog_walk.truth[5:8]
    assert lengths(ours).mean() < lengths(theirs).mean()
    assert lengths(np.diff(ours, 2, axis=0)).mean() < lengths(np.diff(theirs, 2, axis=0)).mean() / 3


def test_frames_are_let_go_and_only_the_first_is_aligned(dog_walk, monkeypatch):
    aligned, read, most_alive = [], [], 0

    def align(a, b, **options):
        aligned.append(b.name)
        return meshcorr.align(a, b, **options)

    def surface(mesh, supported):
        read.append(weakref.ref(mesh))
        return surface_of(mesh, supported)

    def frames():
        nonlocal most_alive
        for frame in dog_walk.frames[:5]:
            gc.collect()
            most_alive = max(most_alive, sum(each() is not None for each in read))
            yield frame.vertices, frame.faces

    monkeypatch.setattr(following, "align", align)
    monkeypatch.setattr(following, "surface_of", surface)
    assert len(meshcorr.track(dog_walk.template, frames())) == 5
    assert aligned == ["frame 0"] and most_alive == 1


def test_parts_clouds_and_fused_frames_mix_and_the_unseen_moves_along(dog_walk):
    kinds = ["", "", "view", "cut", "cut", "points", "fused"]
    track = meshcorr.track(dog_walk.template, map(damaged, dog_walk.frames, kinds))
    errors = dog_walk.errors(track.vertices)
    assert not track.bad and errors[track.seen].mean() < 1
    assert (track.seen[2:5].mean(axis=1) < 0.8).all() and track.seen[5:].mean() > 0.9
    left_behind = dog_walk.errors(np.broadcast_to(dog_walk.truth[1], track.vertices.shape))
    assert errors[4, ~track.seen[4]].mean() < left_behind[4, ~track.seen[4]].mean() / 2


def test_a_floor_does_not_draw_the_subject(dog_walk):
    track = meshcorr.track(dog_walk.template, [damaged(frame, "floor") for frame in dog_walk.frames[:3]])
    assert dog_walk.errors(track.vertices).mean() < 1


def test_bad_frames_are_named_and_spoil_no_other(dog_walk, tracked, quadruped, tmp_path):
    frames = list(dog_walk.frames[:8])
    frames[0], frames[3] = quadruped("giraffe", vertices=800).mesh, tmp_path / "lost.ply"
    frames[5] = replace(frames[5], vertices=frames[5].vertices * np.nan)
    with pytest.warns(UserWarning) as caught:
        track = meshcorr.track(dog_walk.template, frames)
    assert list(track.bad) == [0, 3, 5] and len(caught) == 3
    assert "giraffe" in track.bad[0] and "lost.ply: no such file" in str(caught[1].message)
    assert not track.seen[[0, 3, 5]].any() and not track.scores[[0, 3, 5]].any()
    errors, usual = (dog_walk.errors(each.vertices[:8]).mean(axis=1) for each in (track, tracked))
    assert (errors[1:] < usual[1:] + 0.3).all()


def test_another_body_with_loose_and_lost_vertices_follows_a_jump_in_other_units(dog_walk, quadruped):
    horse = quadruped("horse", vertices=800)
    horn = horse.vertices[horse.vertices[:, 1].argmax()] + 0.02 * np.eye(3)
    template = Mesh([*horse.vertices, *horn, [np.nan] * 3], [*horse.faces, [800, 801, 802]])
    frames = [1000 * each.vertices for each in dog_walk.frames[:3]]
    frames[2] = frames[2][:, [1, 2, 0]] + 1e7
    with pytest.warns(UserWarning, match="not finite"):
        track = meshcorr.track(template, zip(frames, (each.faces for each in dog_walk.frames), strict=False))
    assert not track.bad and not track.seen[:, -1].any() and np.isfinite(track.vertices[:, :-1]).all()
    places = np.array([*track.vertices[:2, :800], (track.vertices[2, :800] - 1e7)[:, [2, 0, 1]]]) / 1000
    under = lengths(places[0, :, None] - dog_walk.truth[0]).argmin(axis=1)
    slip = places - places[0] - (dog_walk.truth[:3] - dog_walk.truth[0])[:, under]
    assert lengths(slip[1:]).mean() < 0.01 * dog_walk.size


def test_a_waving_cloth_does_not_slide_along_its_wave():
    def cloth(count, phase):
        grid = np.indices((count, count)).reshape(2, -1).T / (count - 1)
        way = np.linspace(0, 1, 200)
        curve = np.cumsum(np.exp(0.8j * np.sin(7 * way - phase))) / len(way)
        at = np.interp(grid[:, 0], way, curve)
        return Mesh(np.c_[at.real, grid[:, 1], at.imag], Delaunay(grid).simplices)

    rest = cloth(24, 0)
    subject = Subject(rest)
    pose = subject.pressed(surface_of(cloth(27, 0), False), *subject.laid(rest.vertices, np.ones(576, bool)))
    before = pose
    for phase in 0.2, 0.5, 0.8:
        frame, start = surface_of(cloth(29, phase), False), subject.predicted(before, pose, 1)
        before, pose = pose, subject.pressed(frame, start, pose.size, pose.hemmed)
    assert lengths(subject.vertices(frame, pose)[0] - cloth(24, 0.8).vertices).mean() < 0.01


def test_steadying_keeps_cubic_motion_and_moves_nothing_far():
    random = np.random.default_rng(0)
    cubic = np.polynomial.polynomial.polyval(np.arange(12), random.normal(size=(4, 3, 50))).T
    for noise in 0, 1e-3, 1:
        given = cubic + noise * random.normal(size=cubic.shape)
        steady(result := given.copy(), 0.01)
        assert lengths(result - given).max() <= (0.01 if noise else 1e-9)
        if noise == 1e-3:
            before, after = (np.diff(each - cubic, 2, axis=0)[2:-2].std() for each in (given, result))
            assert after < before / 2


def test_gaps_are_bridged_at_the_speed_around_them():
    line = np.arange(8.0)[:, None, None] * np.ones((2, 3))
    gapped = line * np.isin(np.arange(8), [1, 2, 5, 6])[:, None, None]
    bridge(gapped, np.array([1, 2, 5, 6]))
    np.testing.assert_allclose(gapped, line.clip(1, 6))


def test_bad_input_is_refused(dog_walk, tmp_path):
    template, frames = dog_walk.template, dog_walk.frames
    for arguments, options, message in [
        ((template, []), {}, "there are no frames"),
        ((template, tmp_path), {}, "has no mesh files"),
        ((template, tmp_path / "walk.glb"), {}, "is not a folder"),
        ((template, frames[0]), {}, "a folder or a sequence of shapes, not a Mesh"),
        ((template, [None]), {}, "no frame could be tracked; frame 0: a mesh is a path"),
        ((dog_walk.mesh.vertices, frames), {}, "the template must be a mesh"),
        ((template, frames), {"mirror": "yes"}, "mirror must be"),
        ((template, frames), {"landmarks": [(0, 900)]}, "out of range"),
    ]:
        with pytest.raises(InputError, match=message):
            meshcorr.track(*arguments, **options)
