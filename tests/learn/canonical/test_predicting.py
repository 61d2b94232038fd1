"""Finding animals, and showing a photograph beside its mesh."""

import json
import multiprocessing
import os

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image
from pycocotools.coco import COCO
from transformers import AutoModelForObjectDetection, YolosConfig

from meshcorr import InputError, learn
from meshcorr.cli import main
from meshcorr.learn import detection
from meshcorr.learn.detection import Detector
from meshcorr.viewer.photograph import PhotographScene, draw
from meshcorr.viewer.window import window


def test_a_detector_finds_the_boxes(model, tmp_path):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    network = AutoModelForObjectDetection.from_config(
        YolosConfig(**sizes, image_size=[32, 32], num_detection_tokens=2, id2label={0: "car", 1: "cow"})
    )
    # Whatever it sees, it says that a cow fills the middle half.
    for layer, bias in ((network.class_labels_classifier, [0.0, 9, 0]), (network.bbox_predictor, [0.0] * 4)):
        layer.layers[-1].weight.data.zero_()
        layer.layers[-1].bias.data = torch.tensor(bias)
    network.save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text(
        '{"image_processor_type": "YolosImageProcessor", "size": {"shortest_edge": 32, "longest_edge": 64}}'
    )
    photograph = np.zeros((40, 80, 3))
    found = model.predict(photograph, detector=str(tmp_path))
    assert [each.box.tolist() for each in found] == [[20, 10, 60, 30]] * 2
    with pytest.raises(InputError, match="no animal"):
        list(learn.find_animals([photograph], Detector(str(tmp_path), labels=("car",))))
    with pytest.raises(InputError, match="detects none of: yak"):
        Detector(str(tmp_path), labels=("yak",))


def test_the_detector_of_photos_runs_on_the_chosen_device(files, trunk, tmp_path, monkeypatch):
    def spy(*_, device, **__):
        raise InputError(f"the detector is on {device!r}")

    monkeypatch.setattr(detection, "Detector", spy)
    arguments = ["train", files[0], "-o", tmp_path / "m.safetensors", "--photos", tmp_path, "--trunk", trunk]
    result = CliRunner().invoke(main, [*map(str, arguments), "--device", "cpu", "--up", "y"])
    assert "the detector is on device(type='cpu')" in result.output


def test_a_folder_gives_coco_results_in_spite_of_an_unreadable_photograph(model, meshes, renders, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for number in range(9):  # more than a batch, each of its own size
        Image.fromarray(renders[number % 4].image[number:]).save(folder / f"{10 + number}.png")
    (folder / "13.png").write_bytes((folder / "13.png").read_bytes()[:900])
    (folder / "19.png").write_bytes((folder / "10.png").read_bytes())
    model.save(saved := tmp_path / "model.safetensors")
    results = tmp_path / "results.json"
    run = CliRunner().invoke(
        main, ["predict", str(saved), str(folder), "-o", str(results), "--detector", "none"]
    )
    assert run.exit_code == 1 and "13.png: cannot be read" in run.output

    loaded = COCO(results).loadRes(json.loads(results.read_text())["annotations"])
    assert [each["image_id"] for each in loaded.anns.values()] == [10, 11, 12, 14, 15, 16, 17, 18, 19]
    for each in learn.read_densepose(results, meshes):
        alone = model.predict(each.image, each.box)[0]
        assert each.mesh == alone.mesh and len(each.points)
        assert (alone.vertex_at(each.points) == each.vertices).mean() > 0.98


def test_only_the_animal_is_painted(model):
    found = learn.Prediction(np.array([0.0, 0, 300, 300]), 1, 0, 1, np.array([[5, -1]]), *[None] * 3)
    figure = np.asarray(draw(model, np.zeros((300, 600, 3)), [found]))
    assert figure.shape == (300, 900, 3)
    assert figure[:, :150].any(-1).all() and not figure[:, 150:600].any()
    assert (figure[:, 600:] < 255).any()


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_click_on_the_photograph_selects_its_vertex(model, display):
    quarters = learn.Prediction(
        np.array([0.0, 0, 100, 100]), 1, 0, 0, np.array([[1, 2], [3, -1]]), *[None] * 3
    )

    def click(environment):
        os.environ.clear(), os.environ.update(environment)
        with window() as polyscope:
            scene = PhotographScene(model, np.zeros((100, 100, 3)), [quarters])
            polyscope.set_user_callback(scene.follow_clicks)
            polyscope.show(forFrames=2)
            pixels = (250, 230), (520, 230), (250, 490), (520, 490), (5, 5)
            assert list(map(scene.select, pixels)) == [1, 2, 3, None, None]

    # A process cannot outlive its X server, and a new one would have to import torch again.
    with display() as environment:
        child = multiprocessing.get_context("fork").Process(target=click, args=[environment], daemon=True)
        child.start()
        child.join(600)
    assert child.exitcode == 0
