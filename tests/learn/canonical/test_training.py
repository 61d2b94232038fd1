"""Training, and what a trained model can do."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import numba
import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image
from transformers import ResNetConfig, ResNetModel, ViTConfig, ViTModel

from assets.creature import keypoint_pairs
from meshcorr import InputError, align_collection, learn
from meshcorr.cli import main
from meshcorr.evaluation import accuracy, geodesic_errors
from meshcorr.geometry.surface import Surface
from meshcorr.learn.data import precision
from meshcorr.learn.data.instances import as_picture, crop, window_around
from meshcorr.learn.data.prediction import at_points
from meshcorr.learn.data.weights import read_tensors, write_tensors
from meshcorr.learn.encoder import CROP_SIZE
from meshcorr.learn.training import optimisation
from meshcorr.learn.training.trainee import Trainee


def error(match, a, b):
    return accuracy(geodesic_errors(match, keypoint_pairs(a, b)))["GErr"]


def same(a, b):
    return all(torch.equal(value, b.own_state()[name]) for name, value in a.own_state().items())


def flags(options):
    return [word for name, value in options.items() for word in (f"--{name}", str(value))]


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_a_model_aligns_its_meshes(model, quadruped):
    assert error(model.align("dog", "horse.ply"), quadruped("dog"), quadruped("horse")) < 12
    assert model.embeddings[0]().norm(dim=1).detach() == pytest.approx(torch.ones(1000), abs=1e-5)
    with pytest.raises(InputError, match=r"0: dog\.ply, 1: horse\.ply"):
        model.align(0, "cat")


def test_training_keeps_the_maps_that_it_starts_from(model, meshes):
    start = align_collection(meshes, mirror=False)
    source, target = start.template - 1, start.template
    found, given = model.align(source % 2, target).points, start[source, target].points
    edge = np.linalg.norm(np.diff(meshes[target].vertices[meshes[target].faces], axis=1), axis=2).mean()
    assert np.linalg.norm(found - given, axis=1).mean() < 0.5 * edge


def test_a_quadruped_has_marks_and_a_mirror(model, quadruped):
    known, vertices = quadruped("dog").keypoints, model.meshes[0].vertices
    left, right = ([known[f"{side}_{end}_foot"] for end in ("front", "hind")] for side in ("left", "right"))
    for name in ("nose", "left_eye", "right_hind_foot"):
        gap = vertices[model.marks[0][name]] - vertices[known[name]]
        assert np.linalg.norm(gap) < 0.05 * np.ptp(vertices, axis=0).max()
    on_left, on_right = (model.embedding(0)(np.array(feet)).detach() for feet in (left, right))
    assert (on_left @ model.encoder.mirror * on_right).sum(1).min() > 0.8 > (on_left * on_right).sum(1).max()


def test_the_other_starts(meshes, small, quadruped):
    dog, horse = quadruped("dog"), quadruped("horse")
    table, untrained = {"dog": dog.keypoints, "horse": horse.keypoints}, small | {"steps": 0, "renders": 1}
    assert (
        error(learn.train(meshes, start="zoomout", landmarks=table, **untrained).align(0, 1), dog, horse) < 25
    )
    assert error(learn.train(meshes, start="random", **untrained).align(0, 1), dog, horse) > 40


def test_without_maps_the_pixels_relate_the_meshes(meshes, small, renders):
    """Two copies of a mesh are labelled on the same images, and nothing else says that they are alike."""
    data = [replace(each, mesh=mesh) for each in renders[:2] for mesh in (0, 1)]
    model = learn.train([meshes[0]] * 2, data=data, **small | {"start": "random", "renders": 0, "steps": 0})
    first, second = (model.embedding(mesh)().detach() for mesh in (0, 1))
    assert (first * second).sum(1).min() > 0.99
    assert (first @ first.T).min() < 0


def test_free_embeddings_move_most_in_their_smooth_modes(meshes, small):
    before, after = (
        learn.train(meshes[:1], **small | {"steps": steps}).embedding(0).coefficients.detach()
        for steps in (0, 1)
    )
    moved = (after - before).abs().median(1).values  # Adam's first step is the same for all.
    assert (moved[[8, 24]] / moved[0]).tolist() == pytest.approx([1 / 2, 1 / 4], rel=0.1)


def test_meshes_with_different_numbers_of_samples_share_a_batch(model):
    templates = {i: learn.Template.from_mesh(model.surface(i), count) for i, count in enumerate((30, 20))}
    trainee, shown = Trainee(model, templates, is_tied=False, has_teacher=False), np.array([0, 1, 1, 0, 0])
    stacks = list(trainee.stacks(shown, np.arange(5) != 3))
    assert [rows.tolist() for rows, _ in stacks] == [[1, 2], [0, 4]]
    for mesh, (_, vertices) in zip((1, 0), stacks, strict=True):
        assert torch.allclose(vertices, model.embedding(mesh)(templates[mesh].samples), atol=1e-5)


def test_threads_change_neither_the_maps_nor_the_renders(meshes, monkeypatch):
    def drawn(threads):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        return list(learn.render(meshes, 3))

    for alone, shared in zip(drawn(1), drawn(2), strict=True):
        assert (alone.image == shared.image).all() and (alone.vertices == shared.vertices).all()


@pytest.mark.parametrize("supervised", ["soft", "geodesic"])
def test_annotations_alone_are_learnt(meshes, small, fine_trunk, densepose_file, supervised, monkeypatch):
    instances = list(learn.read_densepose(densepose_file, meshes))[:2]
    options = small | {
        "trunk": fine_trunk,
        "renders": 0,
        "steps": 250,
        "batch": 2,
        "rate": 0.015,
        "supervised": supervised,
    }
    model = learn.train(meshes[:1], data=instances, **options)
    # A random trunk's features do not carry over to a finer grid, so the images are seen as in training.
    monkeypatch.setattr("meshcorr.learn.model.VIEWING_SIZE", CROP_SIZE)
    images = [([each], model.predict(each.image, each.box)) for each in instances]
    assert learn.densepose_scores(images, meshes)["GPSm"]["AP50"] == 100
    vertices = meshes[0].vertices / np.ptp(meshes[0].vertices, axis=0).max()
    for [each], [prediction] in images:
        found = prediction.vertex_at(each.points)
        is_near = np.linalg.norm(vertices[found] - vertices[each.vertices], axis=1) < 0.15
        assert np.mean(is_near & (found >= 0)) > 0.5


def test_keypoints_without_a_mask_count_as_foreground(meshes, small, renders):
    shown = replace(renders[0], points=renders[0].points[:3], vertices=renders[0].vertices[:3], mask=None)
    model = learn.train(
        meshes[:1], data=[shown], **small | {"renders": 0, "steps": 80, "batch": 1, "rate": 0.01}
    )
    seen = crop(as_picture(shown.image), window_around(shown.box), CROP_SIZE)
    logits = model.encoder(torch.from_numpy(seen)[None]).foreground[0, ..., None]
    assert at_points(logits, shown.box, shown.points).min() > 0


def test_unlabelled_photographs_act_through_i2m(meshes, small, renders):
    def trained(image, **weights):
        return learn.train(meshes[:1], data=learn.find_animals([image], None), **small | weights)

    first = trained(renders[0].image)
    assert not same(first, trained(renders[1].image))
    assert not same(first, trained(renders[0].image, i2m_photos=0))


def test_an_interrupted_run_resumes_exactly(meshes, small, renders, tmp_path, monkeypatch):
    small = small | {"data": list(learn.find_animals([renders[0].image], None))}
    unbroken, step_loss, checkpoint = learn.train(meshes, **small), optimisation.step_loss, tmp_path / "kept"
    seen = []

    def failing(*arguments):
        seen.append(round(arguments[3] * small["steps"]))
        if len(seen) == 6:
            raise KeyboardInterrupt
        return step_loss(*arguments)

    monkeypatch.setattr(optimisation, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(optimisation, "step_loss", failing)
    with pytest.raises(KeyboardInterrupt):
        learn.train(meshes, checkpoint=checkpoint, **small)
    with pytest.raises(InputError, match="differs in seed"):
        learn.train(meshes, checkpoint=checkpoint, seed=1, **small)
    assert same(learn.train(meshes, checkpoint=checkpoint, **small), unbroken)
    assert seen == [0, 1, 2, 3, 4, 5, 5]


def test_a_checkpoint_resumes_where_eigenfunctions_have_other_signs(meshes, small, tmp_path, monkeypatch):
    options, step_loss, eigenpairs = small | {"up": "y"}, optimisation.step_loss, Surface.eigenpairs
    unbroken = learn.train(meshes[:1], **options)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(optimisation, "CHECKPOINT_SECONDS", 0)
        patch.setattr(
            optimisation, "step_loss", lambda *given: step_loss(*given) if given[3] < 0.5 else 1 / 0
        )
        learn.train(meshes[:1], checkpoint=tmp_path / "kept", **options)

    def negated(surface, count):
        values, vectors = eigenpairs(surface, count)
        return values, vectors * (-1) ** np.arange(count)

    monkeypatch.setattr(Surface, "eigenpairs", negated)
    assert same(learn.train(meshes[:1], checkpoint=tmp_path / "kept", **options), unbroken)


def test_no_output_replaces_a_network(model, files, trunk, tmp_path):
    model.save(saved := tmp_path / "model.safetensors")
    for arguments in [
        ("train", *files, "--trunk", trunk, "-o", f"{trunk}/model.safetensors"),
        ("train", files[0], "--add-to", saved, "-o", f"{trunk}/model.safetensors"),
        ("predict", saved, tmp_path, "-o", f"{trunk}/config.json"),
    ]:
        assert "is also an input" in run(*arguments).output


def test_two_processes_under_torchrun(files, meshes, small, tmp_path):
    script = tmp_path / "worker.py"
    script.write_text(
        "import os, sys\nfrom meshcorr import learn\nfrom meshcorr.cli import main\ntrain = learn.train\n"
        "def spy(*a, **k):\n    model = train(*a, **k)\n"
        "    model.save('rank' + os.environ['RANK'])\n    return model\n"
        "learn.train = spy\nmain(sys.argv[1:])\n"
    )
    launcher = [sys.executable, "-m", "torch.distributed.run"]
    if sys.platform == "linux":  # forked workers need not repeat the imports, which outlast the training
        imports = "import meshcorr.learn.training.run, transformers.models.dinov2.modeling_dinov2"
        code = f"{imports}; from torch.distributed.run import main; main()"
        launcher = [sys.executable, "-c", code, "--run-path", "--start-method=fork"]
    launcher += ["--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    command = [*launcher, script, "train", *files, "-o", "model.safetensors", *flags(small)]
    result = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, env=os.environ, timeout=600
    )
    assert result.returncode == 0, result.stderr
    saved, second = learn.load(tmp_path / "model.safetensors"), learn.load(tmp_path / "rank1")
    assert same(saved, second)
    assert saved.encoder.categories[0].any()
    assert result.stdout.count("wrote") == 1 and not list(tmp_path.glob("*.checkpoint"))


def test_a_new_mesh_leaves_the_rest_alone(model, quadruped):
    giraffe, before = quadruped("giraffe"), {name: value.clone() for name, value in model.own_state().items()}
    grown = learn.add_mesh(model, giraffe.mesh, renders=4, steps=10)
    assert all(torch.equal(value, grown.own_state()[name]) for name, value in before.items())
    assert (len(model.meshes), len(model.encoder.categories), len(grown.meshes)) == (2, 2, 3)
    assert grown.ups[2, 1] > 0.9
    assert error(grown.align(2, 1), giraffe, quadruped("horse")) < 20


def test_saving_and_loading(model, renders, tmp_path):
    model.save(path := tmp_path / "model.safetensors")
    before, after = (
        each.predict(renders[0].image, renders[0].box, mesh=1)[0] for each in (model, learn.load(path))
    )
    assert after.mesh == 1 and after.mask.any() and (before.vertices == after.vertices).all()

    tensors, notes = read_tensors(path, "canonical-map model", 2)
    for changes, message in [
        ({"version": 3}, "newer"),
        ({"trunk_norm": 1}, "other weights"),
        ({"kind": "x"}, "holds a x"),
    ]:
        write_tensors(path, "", 2, tensors, notes | changes)
        with pytest.raises(InputError, match=message):
            learn.load(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        learn.load(path)


def test_the_trunk_keeps_to_float32_on_a_cpu_without_bfloat16(trunk, renders, monkeypatch):
    images = torch.tensor(renders[0].image[None, :224, :224])
    exact, usual = learn.Trunk(trunk, exact=True)(images), learn.Trunk(trunk)
    assert torch.cosine_similarity(usual(images), exact, -1).min() > 0.999
    monkeypatch.setattr(precision, "has_bfloat16", lambda: False)
    assert usual(images).equal(exact)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ViTModel(
            ViTConfig(
                hidden_size=8, num_hidden_layers=2, num_attention_heads=1, intermediate_size=8, image_size=32
            )
        ),
        lambda: ResNetModel(ResNetConfig(embedding_size=4, hidden_sizes=[4, 4, 8, 8], depths=[1, 1, 1, 1])),
    ],
)
def test_other_trunks(make, tmp_path):
    make().save_pretrained(tmp_path)
    encoder = learn.PixelEncoder(learn.Trunk(tmp_path), categories=3).train()
    shapes = [tuple(each.shape) for each in encoder(torch.zeros(2, 224, 224, 3))]
    assert shapes == [(2, 14, 14, 32), (2, 56, 56), (2, 3)]
    assert not encoder.trunk.network.training


@pytest.mark.filterwarnings("ignore:.*for want of a mesh")
def test_train_then_predict_on_the_command_line(files, small, densepose_file, renders, quadruped, tmp_path):
    content = json.loads(densepose_file.read_text())
    content["categories"][0]["keypoints"] = ["nose"]
    content["annotations"] = [content["annotations"][0] | {"keypoints": [*renders[0].points[0], 2]}]
    (keypoints := tmp_path / "keypoints.json").write_text(json.dumps(content))
    (table := tmp_path / "table.json").write_text(json.dumps({"dog": {"nose": int(renders[0].vertices[0])}}))
    photos, model = densepose_file.with_suffix(""), tmp_path / "model.safetensors"
    data = {"densepose": densepose_file, "keypoints": keypoints, "vertices": table, "images": photos.parent}
    result = run(
        "train",
        files[0],
        "-o",
        model,
        *flags(small | data | {"photos": photos, "detector": "none", "up": "y"}),
    )
    assert "dog.ply: up is (0.00, 1.00, 0.00)" in result.output
    assert run("train", files[1], "--add-to", model, "-o", model).exit_code == 1
    more = tmp_path / "more.safetensors"
    assert run("train", files[1], "--add-to", model, "-o", more, "--renders", 2, "--steps", 2).exit_code == 0

    picture, arrays = tmp_path / "map.png", tmp_path / "map.npz"
    result = run(
        "predict",
        more,
        photos / "000001.png",
        "--box",
        *renders[0].box,
        "--mesh",
        "horse",
        "-o",
        picture,
        "--arrays",
        arrays,
    )
    assert result.exit_code == 0, result.output
    with Image.open(picture) as image, np.load(arrays) as saved:
        assert image.size == (1200, 600)
        assert saved["vertices"].shape == (1, 112, 112) and saved["mesh"].tolist() == [1]
    assert (
        "outside"
        in run("predict", more, photos / "000001.png", "--box", 900, 900, 950, 950, "-o", picture).output
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": -1}, "steps must be a whole number"),
        ({"m2m": float("nan")}, "m2m must be a number"),
        ({"stepz": 1}, "no option 'stepz'"),
        ({"up": "w"}, "up must be"),
        ({"start": "zoomout"}, "needs landmarks"),
        ({"device": "abacus"}, "cannot be used"),
        ({"trunk": "/no/such/folder"}, "cannot be loaded"),
        ({"renders": 0}, "no labelled point"),
    ],
)
def test_mistakes(meshes, small, options, message):
    with pytest.raises(InputError, match=message):
        learn.train(meshes[:1], **small | options)
