"""The compiled loops that large files take give what the plain ones do."""

import io

import numpy as np
import pytest

from meshcorr import InputError, Mesh, load, save
from meshcorr.io.formats import compiled, text
from meshcorr.io.formats.polygons import own_polygons, triangulate


@pytest.fixture(params=["plain", "compiled"])
def either_way(request, monkeypatch):
    if request.param == "compiled":
        monkeypatch.setattr(text, "_COMPILED_FROM", 0)
        monkeypatch.setattr(text, "_BLOCK", 2**10)
        monkeypatch.setattr(compiled, "_WORTH_COMPILING", 0)


def parse(content, joiner=b""):
    return text.parse_words(text.content_lines(content.encode()), "row", joiner)


def test_numbers_are_rounded_as_python_rounds_them(either_way):
    random = np.random.default_rng(0)
    numbers = (random.normal(size=3000) * 10.0 ** random.integers(-30, 30, 3000)).tolist()
    words = [form % x for form in ("%r", "%.6f", "%.18e", "%.30g", "%.7G") for x in numbers]
    words += ["9007199254740993", "9007199254740993.0000000000000000000001", "1e23", "5e-324", "1e400"]
    words += [
        "-0",
        "+.5",
        "5.",
        "1E+05",
        "-inf",
        "NaN",
        "0" * 40 + "1",
        "0." + "0" * 40 + "1",
        "1e" + "9" * 30,
    ]
    rows, _ = parse("\n".join(words))
    assert rows.values.tobytes() == np.array([float(word) for word in words]).tobytes()


def test_words_comments_and_indents(either_way):
    rows, words = parse("  1/2/3\t4//5 6/ #7\r\n\n \t\n # 8\n1.#IND 9#0\r" * 200, b"/")
    assert np.array_equal(rows.values, [1, 2, 3, 4, 0, 5, 6, 0, np.nan, 9] * 200, equal_nan=True)
    assert (rows.counts.tolist(), words.tolist()) == ([8, 2] * 200, [3, 2] * 200)


@pytest.mark.parametrize("word", ["-", ".", "e5", "1e", "1e+", "1.2.3", "--1", "1,5", "0x10", "1/2"])
def test_what_is_not_a_number_is_named(either_way, word):
    with pytest.raises(InputError, match="row 500 has") as caught:
        parse("1 2\n" * 500 + f"3 {word}\n")
    assert repr(word) in str(caught.value)


def test_written_numbers_read_back_exactly():
    table = np.array([[1 / 3, -0.0, 1e22], [np.nan, -np.inf, 5e-324], [10, 100.5, np.float32(0.1)]])
    file = io.BytesIO()
    text.write_rows(file, table)
    assert np.loadtxt(io.BytesIO(file.getvalue())).tobytes() == table.tobytes()
    assert file.getvalue().splitlines()[2].startswith(b"10 100.5 ")


@pytest.mark.parametrize("suffix", [".obj", ".ply", ".off"])
def test_concave_polygons_of_mixed_sizes_survive(either_way, tmp_path, suffix):
    random = np.random.default_rng(0)
    sizes = np.append(random.integers(3, 9, 40), 130)
    vertices = random.normal(size=(sizes.sum(), 3))
    indices = random.permutation(len(vertices))
    corners, _ = triangulate(vertices, indices, sizes)
    mesh = Mesh(vertices, indices[corners], polygons=own_polygons(indices, sizes, corners))
    save(mesh, tmp_path / f"a{suffix}")
    again = load(tmp_path / f"a{suffix}")
    assert again.fingerprint == mesh.fingerprint
    assert np.array_equal(again.polygons.indices, indices)
