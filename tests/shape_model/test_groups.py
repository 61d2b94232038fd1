import itertools

import numpy as np
import pytest

from meshcorr import InputError
from meshcorr.shape_model.group_tables import group_labels
from meshcorr.shape_model.groups import family_wise_p_values

LABELS = ["plain"] * 8 + ["bumped"] * 8
NAMES = ("a 1.ply", "b.obj", "3.ply", "d.ply")


def test_a_planted_bump_is_found_where_it_is(model, lumpy):
    (found,), profile = model.compare(LABELS, 999), lumpy[1]
    assert (found.groups, found.counts) == (("plain", "bumped"), (8, 8))
    assert found.significant[profile.argmax()]
    assert not found.significant[profile < 0.01].any()
    assert found.outward.argmax() == profile.argmax()
    heights = 0.25 * profile[:, None]  # of which the mean has half
    planted = heights / (1 + heights / 2) * (model.mean.vertices - model.mean.vertices.mean(axis=0))
    assert np.abs(found.displacement - planted).max() < 0.15 * np.abs(planted).max()


def test_groups_that_are_alike_are_told_apart_one_time_in_twenty():
    random = np.random.default_rng(0)
    # Neighbours are correlated, and the spread differs by place and direction.
    fields = random.standard_t(4, (600, 17, 20, 3)).cumsum(axis=2) * [1, 5, 0.2]
    rate = np.mean([family_wise_p_values(each, 7, 99).min() <= 0.05 for each in fields])
    assert rate == pytest.approx(0.05, abs=0.02)


def test_few_shapes_get_the_exact_test_of_hotelling():
    fields = np.random.default_rng(1).normal(size=(9, 5, 3))

    def hotelling(chosen):
        groups = fields[list(chosen)], np.delete(fields, chosen, axis=0)
        step = groups[0].mean(axis=0) - groups[1].mean(axis=0)
        within = np.concatenate([group - group.mean(axis=0) for group in groups]).swapaxes(0, 1)
        return (step * np.linalg.solve(within.mT @ within, step[..., None])[..., 0]).sum(axis=1)

    every = np.array([hotelling(chosen) for chosen in itertools.combinations(range(9), 4)])
    assert np.allclose(
        family_wise_p_values(fields, 4, 999), (every.max(axis=1)[:, None] >= every[0]).mean(axis=0)
    )


def test_three_groups_share_the_error_among_their_pairs(model):
    labels = ["a"] * 4 + ["b"] * 4 + ["c"] * 7 + [None]
    found = model.compare(labels)
    assert [each.groups for each in found] == [("a", "b"), ("a", "c"), ("b", "c")]
    (alone,) = model.compare([(label != "b" and label) or None for label in labels])
    assert np.allclose(found[1].p_values, np.minimum(3 * alone.p_values, 1))


@pytest.mark.parametrize(
    "text",
    [
        "a 1.ply,x\nb.obj,x\n3.ply,none\nd.ply,\n",
        "\ufeffSex;Specimen\r\nx;A_1\r\nx;b\r\nnone;3\r\nNA;d\r\n;\r\n",
        "Bones\nid\tfile\tGroup\tn\n1\tC:\\scans\\a 1.ply\tx\t3\n2\tb\tx\t4\n3\t3.ply\tnone\t5\n4\td\t\t6\n",
        '"","name","group"\n"1","a 1","x"\n"2","b","x"\n"3","3","none"\n"4","d",NA\n',
    ],
)
def test_tables_as_people_save_them(text, tmp_path):
    (tmp_path / "groups.csv").write_bytes(text.encode())
    assert group_labels(tmp_path / "groups.csv", NAMES) == ["x", "x", "none", ""]


def test_what_does_not_fit_is_named(model, tmp_path):
    path = tmp_path / "groups.csv"
    for text, message in [
        ("p,x\nq,y", "names none of the meshes"),
        ("name,sex,age\nb,f,3\nd,m,4", 'head that one "group"'),
        ("b,x\nb.obj,y", "in both x and y"),
    ]:
        path.write_text(text)
        with pytest.raises(InputError, match=message):
            group_labels(path, NAMES)
    with pytest.warns(UserWarning, match="mesh: c$|no group: 3.ply, d.ply$") as caught:
        assert group_labels({"a 1": 0, "b": 1, "c": 1}, NAMES) == ["0", "1", "", ""]
    assert len(caught) == 2
    with pytest.warns(UserWarning, match="different groups: AA, Aa$"):
        assert group_labels(dict(zip(NAMES, ["AA", "AA", "Aa", "Aa"], strict=True)), NAMES)[2] == "Aa"
    for labels, message in (
        (LABELS[1:], "15 entries"),
        (["a"] * 15 + ["b"], "b has 1"),
        (["a"] * 16, "a has 16"),
    ):
        with pytest.raises(InputError, match=message):
            model.compare(labels)
