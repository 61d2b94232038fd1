from dataclasses import replace

import numpy as np
import pytest

from meshcorr import Correspondence, InputError, Mesh, load, save
from meshcorr.correspondence import point_map
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.mesh.topology import unit
from meshcorr.transfer import (
    read_labels,
    transfer_colours,
    transfer_labels,
    transfer_texture,
    transfer_uv,
    write_labels,
)
from meshcorr.transfer.texture import sample, uv_at


def colour_of(points):
    return 127.5 * (1 + unit(points))


def two_discs(mesh):
    """Each hemisphere as a stereographic disc, coloured by position, with black between the discs."""
    corners = mesh.vertices[mesh.faces]
    north = corners[:, :, 2:].mean(axis=1, keepdims=True) > 0
    disc = corners[..., :2] / (1 + np.where(north, 1, -1) * corners[..., 2:])
    uv = disc / (6, 3) + np.where(north, (0.25, 0.5), (0.75, 0.5))
    v, u = (np.mgrid[63:-1:-1, :128] + 0.5) / [[[64]], [[128]]]
    x, y = (u % 0.5 - 0.25) * 6, (v - 0.5) * 3
    square = x**2 + y**2
    image = colour_of(np.dstack([2 * x, 2 * y, np.where(u < 0.5, 1, -1) * (1 - square)]))
    return replace(mesh, uv=uv, texture=(image * (square < 1.6)[..., None]).astype(np.uint8))


def globe(mesh):
    """One chart that meets itself along a meridian, coloured by longitude, and relying on repetition."""
    corners = mesh.vertices[mesh.faces]
    turns = np.arctan2(corners[..., 1], corners[..., 0]) / (2 * np.pi)
    turns -= np.round(turns - turns[:, :1])
    angle = 2 * np.pi * (np.arange(128) + 0.5) / 128
    height = np.linspace(1, -1, 128)[:, None]
    radius = np.sqrt(1 - height**2)
    image = colour_of(np.dstack([radius * np.cos(angle), radius * np.sin(angle), height + 0 * angle]))
    return replace(mesh, uv=np.dstack([turns, (1 + corners[..., 2]) / 2]), texture=image.astype(np.uint8))


def worst_colour_error(mesh, away_from_poles=False):
    faces = np.arange(len(mesh.faces)).repeat(30)
    weights = np.random.default_rng(0).dirichlet([0.5] * 3, len(faces))
    points = unit(uv_at(mesh.vertices[mesh.faces], faces, weights))
    errors = np.abs(sample(mesh.texture, uv_at(mesh.uv, faces, weights)) - colour_of(points))
    return errors[np.abs(points[:, 2]) < 0.8].max() if away_from_poles else errors.max()


@pytest.mark.parametrize("unwrap", [two_discs, globe])
@pytest.mark.parametrize("reverse", [False, True])
def test_every_point_of_every_face_shows_the_right_colour(spheres, unwrap, reverse):
    match = spheres.inverse if reverse else spheres
    painted = unwrap(replace(match.source, vertices=unit(match.source.vertices)))
    match = replace(match, source=replace(painted, vertices=match.source.vertices))
    result = transfer_texture(match)
    assert result.fingerprint == match.target.fingerprint
    assert worst_colour_error(result, unwrap is globe) < 10

    back = match.inverse
    smeared = replace(result, uv=uv_at(painted.uv, back.faces, back.barycentric), texture=painted.texture)
    assert worst_colour_error(smeared, unwrap is globe) > 100


def test_uv_transfer_keeps_the_layout_and_stretches_no_face_across_it(spheres):
    painted = two_discs(spheres.source)
    result = transfer_uv(replace(spheres, source=painted))
    assert result.texture is painted.texture
    assert np.ptp(result.uv, axis=1).max() < 0.15


def test_the_identity_changes_neither_uvs_nor_image(spheres):
    painted = two_discs(spheres.source)
    result = transfer_texture(
        Correspondence.from_vertex_map(painted, painted, np.arange(len(painted.vertices)))
    )
    assert np.allclose(result.uv, painted.uv)
    assert np.array_equal(result.texture, painted.texture)


def test_colours_come_from_vertices_or_else_the_texture(spheres):
    coloured = replace(spheres.source, colours=colour_of(spheres.source.vertices) / 255)
    for source in coloured, two_discs(spheres.source):
        result = transfer_colours(replace(spheres, source=source))
        assert np.abs(255 * result.colours - colour_of(result.vertices)).max() < 3


@pytest.mark.parametrize("transfer", [transfer_colours, transfer_texture, transfer_uv])
def test_a_bare_mesh_has_nothing_to_transfer(spheres, transfer):
    with pytest.raises(InputError, match="small: has n"):
        transfer(spheres)


def test_labels_are_never_blended(spheres):
    labels = transfer_labels(spheres, np.where(spheres.source.vertices[:, 0] > 0, 100, 0))
    x = spheres.target.vertices[:, 0]
    assert set(labels) == {0, 100}
    assert np.array_equal((labels == 100)[abs(x) > 0.3], (x > 0)[abs(x) > 0.3])


@pytest.mark.parametrize("suffix", [".txt", ".csv", ".npy"])
@pytest.mark.parametrize("classes", [[-1, 7], ["left leg", "=1+1", "#ff0000", "tête"], ["007", "7"]])
def test_labels_survive_their_files(tmp_path, spheres, suffix, classes):
    labels = np.resize(classes, len(spheres.target.vertices))
    write_labels(labels, tmp_path / f"a{suffix}")
    assert read_labels(tmp_path / f"a{suffix}", spheres.target).tolist() == labels.tolist()
    assert suffix != ".csv" or b"\n=" not in (tmp_path / "a.csv").read_bytes()


def test_label_tables_may_be_headed_and_numbered_but_must_be_complete(tmp_path, spheres):
    path, count = tmp_path / "a.csv", len(spheres.target.vertices)
    path.write_text("vertex;part\n" + "".join(f"{k + 1};{k % 3}\n" for k in range(count)))
    assert read_labels(path, spheres.target).tolist() == [k % 3 for k in range(count)]
    path.write_text("1\n" * (count + 1))
    with pytest.raises(InputError, match=f"{count + 1} labels, but large has {count} vertices"):
        read_labels(path, spheres.target)


def northern(match):
    """The map with no counterpart for the target's vertices below its equator."""
    confidence = 1.0 * (match.target.vertices[:, 2] > 0)
    return replace(match, backward=match.backward._replace(confidence=confidence))


def shown(mesh, height):
    """The colours at the centres of the faces near one height of the unit sphere, and those points."""
    centres = unit(mesh.vertices[mesh.faces].mean(axis=1))
    near = np.abs(centres[:, 2] - height) < 0.3
    return sample(mesh.texture, mesh.uv[near].mean(axis=1)), centres[near]


@pytest.mark.parametrize("coloured", [False, True])
def test_a_target_with_uvs_of_its_own_keeps_them_and_is_baked_into(spheres, coloured):
    source, target = globe(spheres.source), replace(spheres.target, vertices=spheres.target.vertices / 2)
    if coloured:
        source = replace(spheres.source, colours=colour_of(source.vertices) / 255)
    target = replace(spheres.target, uv=two_discs(target).uv)
    result = transfer_texture(replace(spheres, source=source, target=target))
    assert np.array_equal(result.uv, target.uv)
    assert worst_colour_error(result, away_from_poles=True) < 10


def test_uvs_that_overlap_are_baked_into_only_on_request(spheres):
    target = replace(spheres.target, uv=spheres.target.vertices[:, :2] / 4 + 0.5)
    match = replace(spheres, source=two_discs(spheres.source), target=target)
    assert worst_colour_error(transfer_texture(match)) < 10
    forced = transfer_texture(match, size=32)
    assert np.array_equal(forced.uv, target.uv)
    assert forced.texture.shape == (32, 32, 3)
    with pytest.raises(InputError, match="large: has no UVs to bake into"):
        transfer_texture(replace(match, target=spheres.target), bake=True)


@pytest.mark.parametrize("bake", [False, True])
@pytest.mark.parametrize("own", ["nothing", "colours", "texture"])
def test_what_has_no_counterpart_keeps_its_own_look_or_is_grey(spheres, bake, own):
    layout = two_discs(replace(spheres.target, vertices=spheres.target.vertices / 2)).uv
    looks = {
        "nothing": {},
        "colours": {"colours": np.tile([10, 200, 30], (len(spheres.target.vertices), 1))},
        "texture": {"texture": np.tile(np.uint8([10, 200, 30]), (4, 4, 1))},
    }
    target = replace(spheres.target, uv=layout, **looks[own])
    match = northern(replace(spheres, source=two_discs(spheres.source), target=target))
    expected = 168 if own == "nothing" else (10, 200, 30)
    result = transfer_texture(match, bake=bake)
    above, points = shown(result, 0.7)
    assert np.abs(above - colour_of(points)).max() < 10
    assert np.abs(shown(result, -0.7)[0] - expected).max() < 1
    assert np.abs(255 * transfer_colours(match).colours[target.vertices[:, 2] < 0] - expected).max() < 1


@pytest.mark.parametrize("transfer", [transfer_texture, transfer_uv])
def test_quads_stay_whole_across_seams(spheres, tmp_path, transfer):
    ring, step = np.mgrid[:8, :20].reshape(2, -1)
    height, angle = ring / 5 - 0.67, step * np.pi / 10
    points = np.column_stack(
        [np.sqrt(1 - height**2) * [np.cos(angle), np.sin(angle)][k] for k in (0, 1)] + [height]
    )
    first, second = (20 * ring + step)[:-20], (20 * ring + (step + 1) % 20)[:-20]
    quads = np.column_stack([first, second, second + 20, first + 20]) + 1
    lines = [f"v {x} {y} {z}" for x, y, z in points] + [f"f {a} {b} {c} {d}" for a, b, c, d in quads]
    (tmp_path / "band.obj").write_text("\n".join([*lines, ""]))
    source, band = two_discs(spheres.source), load(tmp_path / "band.obj")
    back = point_map(source, *ClosestPoints(source)(points), np.ones(len(points)))
    result = transfer(replace(spheres, source=source, target=band, backward=back))
    save(result, tmp_path / "out.obj")
    assert load(tmp_path / "out.obj").polygons.sizes.tolist() == [4] * len(quads)
    assert worst_colour_error(result) < 10 or transfer is transfer_uv


def test_colours_go_to_and_from_clouds(spheres):
    mesh = two_discs(spheres.source)
    cloud = Mesh(mesh.vertices[::-1])
    match = Correspondence.from_vertex_map(mesh, cloud, np.arange(len(mesh.vertices))[::-1])
    painted = transfer_colours(match)
    assert painted.is_cloud
    assert np.abs(255 * painted.colours - colour_of(cloud.vertices)).max() < 3
    assert (transfer_colours(northern(match)).colours[cloud.vertices[:, 2] < 0] == 0.66).all()
    back = replace(match.inverse, source=painted, target=replace(mesh, texture=None))
    assert np.allclose(transfer_colours(back).colours, painted.colours[::-1])
    assert worst_colour_error(transfer_texture(back, size=128)) < 16
    with pytest.raises(InputError, match="point cloud, which takes colours"):
        transfer_texture(match)
