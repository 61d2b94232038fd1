from dataclasses import replace

import numpy as np
import pytest

from meshcorr import Correspondence, InputError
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
