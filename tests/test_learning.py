"""Tiny networks on drawn images. Nothing is downloaded."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
import xarray
from helpers import read, write
from PIL import Image
from safetensors.torch import save_file
from tissue_drawings import dice, stained, with_polyp
from torch.nn import functional
from typer.testing import CliRunner

import fieldwise as fw
from fieldwise.cli import app
from fieldwise.nn.examples import Budget, Example
from fieldwise.nn.training import augmentation, encoders
from fieldwise.tasks.learning import operators
from fieldwise.tasks.learning.network import sealed

DATA = Path(__file__).parent / "data/network-v1"
QUICK = {"steps": 1, "encoder": "none"}


def bands_and_classes(rng, side=96):
    """Five bands of measurements, in which class 7 and class 3 differ only by their spectra."""
    truth = np.array([3, 7, 9])[(np.indices((side, side)) // 24).sum(axis=0) % 3]
    spectra = {3: [1, 2, 3, 2, 1], 7: [3, 2, 1, 2, 1], 9: [2, 2, 2, 1, 3]}
    clean = np.moveaxis(np.array([spectra.get(n, [0] * 5) for n in range(10)])[truth], -1, 0)
    return (1000 * rng.normal(clean, 0.4)).astype(np.float32), truth


@pytest.fixture(scope="module")
def mapper():
    image, truth = bands_and_classes(np.random.default_rng(0))
    return fw.train_network(image, truth * (np.arange(96) % 4 == 0), steps=30, encoder="none")


@pytest.fixture(scope="module")
def frames():
    rng = np.random.default_rng(0)
    return tuple(map(list, zip(*(with_polyp(rng) for _ in range(8)), strict=True)))


def transformer_weights(width=64):
    shapes = {"embeddings.cls_token": (1, 1, width), "embeddings.position_embeddings": (1, 1 + 18**2, width)}
    layers = {"embeddings.patch_embeddings.projection": (width, 3, 2, 2), "layernorm": (width,)}
    block = {f"attention.attention.{role}": (width, width) for role in ("query", "key", "value")}
    block |= {"attention.output.dense": (width, width), "mlp.fc1": (8, width), "mlp.fc2": (width, 8)}
    layers |= {
        f"encoder.layer.0.{name}": shape for name, shape in (block | {"norm1": (width,), "norm2": (width,)}).items()
    }
    shapes |= {f"encoder.layer.0.layer_scale{n}.lambda1": (width,) for n in (1, 2)}
    shapes |= {f"{name}.weight": shape for name, shape in layers.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in layers.items()}
    generator = torch.Generator().manual_seed(0)
    weights = {name: 0.3 * torch.randn(shape, generator=generator) for name, shape in shapes.items()}
    weights["embeddings.position_embeddings"] *= 0.1
    return weights


def folder_of(weights, folder):
    save_file(weights, folder / "model.safetensors")
    return folder


@pytest.fixture(scope="module")
def teacher(frames, tmp_path_factory):
    return fw.train_network(*frames, steps=25, encoder=folder_of(transformer_weights(), tmp_path_factory.mktemp("vit")))


def test_scribbles_on_any_number_of_bands_map_another_scene(mapper, rng):
    image, truth = bands_and_classes(rng, 100)
    image[2, :5, :5] = np.nan
    result = fw.classify(image, training=mapper, validation=truth)
    assert result.accuracy.overall > 0.9 and result.classes.tolist() == [3, 7, 9] and not mapper.side
    assert not result.labels[:5, :5].any() and np.isnan(result.probability[:, :5, :5]).all()
    np.testing.assert_allclose(result.probability[:, 5:].sum(axis=0), 1, atol=1e-5)
    np.testing.assert_array_equal(result.classes[result.probability[:, 5:].argmax(axis=0)], result.labels[5:])
    assert 0 < mapper.scores.confusion.sum() < 96**2 / 4 / 3


def test_tiles_do_not_show(mapper, teacher, rng):
    for network, image in ((mapper, bands_and_classes(rng, 260)[0][:, :90]), (teacher, with_polyp(rng, (150, 201))[0])):
        whole, tiled = (fw.classify(image, network, tile=tile).probability for tile in (None, 70))
        np.testing.assert_allclose(tiled, whole, atol=1e-4)


def test_chunked_input_gives_a_lazy_map(mapper, rng):
    image = bands_and_classes(rng)[0]
    lazy = fw.classify(xarray.DataArray(image, dims=("band", "y", "x")).chunk(50), mapper).labels
    assert lazy.chunks and np.array_equal(lazy, fw.classify(image, mapper).labels)


def test_large_things_are_seen_whole_at_any_size(teacher, rng):
    assert teacher.side == 36 and teacher.scores.dice[1] > 0.8
    for shape in ((48, 60), (300, 380)):
        frame, truth = with_polyp(rng, shape)
        assert dice(fw.classify(frame, teacher).labels == 2, truth == 2) > 0.8


def test_a_student_learns_from_markup_alone(teacher, frames, rng):
    student = fw.train_network(frames[0], None, teacher=teacher, steps=25, encoder="none")
    frame, truth = with_polyp(rng)
    assert dice(fw.classify(frame, student).labels == 2, truth == 2) > 0.8
    assert student.legend == teacher.legend and "too few labels" in str(student.scores)


def test_a_function_may_teach(rng):
    image, truth = stained(rng, 96)
    labels = np.zeros_like(truth)
    labels[0, 0], labels[tuple(np.argwhere(truth)[0])] = 1, 2
    network = fw.train_network(image, labels, teacher=lambda x: [x[0] > 170, x[0] <= 170], steps=20, encoder="none")
    assert dice(fw.classify(image, network).labels == 2, truth > 0) > 0.85
    with pytest.raises(fw.InputError, match="no probabilities of shape"):
        fw.train_network(image, labels, teacher=lambda x: x, **QUICK)


def test_a_training_area_of_each_class_is_held_out_whole(rng):
    image, truth = bands_and_classes(rng)
    areas = truth * np.all(np.indices(truth.shape) % 24 // 8 == 1, axis=0)
    assert fw.train_network(image, areas, **QUICK).scores.confusion.sum(axis=1).tolist() == [64, 64, 64]


def test_a_network_of_version_1_maps_as_it_did():
    stored = np.load(DATA / "expected.npz")
    found = fw.classify(stored["image"], fw.Network.load(DATA / "network.onnx"))
    np.testing.assert_allclose(found.probability, stored["probability"], atol=2e-3)


def test_steps_repeat_and_leave_the_program_alone(frames):
    state, threads, told = torch.get_rng_state(), torch.get_num_threads(), []
    one, again, other = (
        fw.train_network(*frames, steps=2, encoder="none", seed=seed, progress=lambda *done: told.append(done))
        for seed in (0, 0, 1)
    )
    assert one.graph.model == again.graph.model != other.graph.model
    assert torch.equal(state, torch.get_rng_state()) and threads == torch.get_num_threads() and told[-1] == (100, 100)


def test_a_budget_of_time_counts_the_processor(monkeypatch, frames):
    ticks = iter(range(10**6))
    monkeypatch.setattr("time.process_time", lambda: next(ticks))
    budget = Budget(10, None, None)
    assert [budget.spent(), budget.spent(99)] == [0.1, 0.2]
    assert 10 <= fw.train_network(*frames, minutes=16 / 60, encoder="none").steps < 16
    with pytest.raises(fw.InputError, match="raise minutes"):
        fw.train_network(*frames, minutes=0.01, encoder="none")


def test_a_saved_network_is_plain_onnx_and_needs_no_pytorch(mapper, tmp_path, rng):
    mapper.save(path := tmp_path / "mapper.onnx")
    onnx.checker.check_model(model := onnx.load(path))
    assert json.loads(model.metadata_props[0].value)["version"] == 1
    scene = write(tmp_path / "scene.tif", image := bands_and_classes(rng)[0])
    script = "import sys; sys.modules['torch'] = sys.modules['onnx'] = None; from fieldwise.cli import main; main()"
    command = [sys.executable, "-c", script]
    subprocess.run([*command, "classify", scene, tmp_path / "map.tif", "--classifier", path, "-q"], check=True)
    np.testing.assert_array_equal(
        read(tmp_path / "map.tif"), fw.classify(image, pickle.loads(pickle.dumps(mapper))).labels
    )
    train = [*command, "train", scene, tmp_path / "new.onnx", "--labels", tmp_path / "map.tif"]
    assert "pip install 'fieldwise[learn]'" in subprocess.run(train, capture_output=True, text=True).stderr
    with pytest.raises(fw.OutputExistsError):
        mapper.save(path)


def test_damaged_and_later_networks_are_refused(mapper, tmp_path):
    good, path = mapper.graph.model, tmp_path / "network.onnx"
    for content in (b"", good[:-100], good[:5000] + bytes([good[5000] ^ 1]) + good[5001:], sealed(b"x" * 200)):
        path.write_bytes(content)
        with pytest.raises(fw.ReadError, match="damaged"):
            fw.Network.load(path)
    path.write_bytes(sealed(good.replace(b'"version": 1', b'"version": 2')))
    with pytest.raises(fw.ReadError, match="later fieldwise"):
        fw.Network.load(path)


def test_another_kind_of_image_is_refused(mapper, rng):
    image = bands_and_classes(rng)[0]
    for other, message in ((image[:3], "5 band"), (image / 1e4, "another scale"), (image * 1e3, "another scale")):
        with pytest.raises(fw.InputError, match=message):
            fw.classify(other, mapper)


def test_bad_training_is_refused(frames, tmp_path):
    (image, *_), (labels, *_) = frames
    save_file({"other": torch.zeros(1)}, tmp_path / "model.safetensors")
    for images, given, options, message in (
        (image, labels - 1, {}, "only one class"),
        (image, 0 * labels, {}, "mark no pixel"),
        ([image, image], [labels], {}, "2 image"),
        ([image, image[:1]], [labels, labels], {}, "same 3 band"),
        (image, labels[1:], {}, "differ in"),
        (image, labels, {"steps": 0}, "steps"),
        (image, labels, {"teacher": 3}, "teacher must be"),
        (image, labels, {"encoder": tmp_path}, "unknown kind"),
    ):
        with pytest.raises(fw.InputError, match=message):
            fw.train_network(images, given, **QUICK | options)


def test_the_verb_matches_qupath_files_to_images_and_their_classes_by_name(frames, tmp_path):
    def annotation(name, left):
        ring = [[left, 5], [left + 9, 5], [left + 9, 20], [left, 20], [left, 5]]
        properties = {"objectType": "annotation", "classification": {"name": name, "color": [1, 2, left]}}
        return {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}, "properties": properties}

    (folder := tmp_path / "slides").mkdir()
    for name, frame, classes in zip("abc", frames[0], (["Tumour", "Stroma"], ["Tumour"], []), strict=False):
        Image.fromarray(np.moveaxis(frame, 0, 2)).save(folder / f"{name}.png")
        features = [annotation(each, 10 + 20 * n) for n, each in enumerate(classes)]
        if features:
            (folder / f"{name}.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    command = ["train", str(folder), str(tmp_path / "n.onnx"), "--labels", str(folder), "--steps=1", "--encoder=none"]
    found = json.loads(CliRunner().invoke(app, [*command, "--json"], catch_exceptions=False).stdout)
    assert [tuple(entry.values()) for entry in found["classes"]] == [
        (1, "Stroma", [1, 2, 30]),
        (2, "Tumour", [1, 2, 10]),
    ]
    assert isinstance(CliRunner().invoke(app, command).exception, fw.OutputExistsError)
    assert CliRunner().invoke(app, [*command, "--overwrite"]).exit_code == 0


def test_the_transformer_block_is_that_of_pytorch():
    weights, name = transformer_weights(128), "encoder.layer.0"
    part = lambda layer: (weights[f"{name}.{layer}.weight"], weights[f"{name}.{layer}.bias"])  # noqa: E731
    attention, tokens = torch.nn.MultiheadAttention(128, 2, batch_first=True), torch.linspace(-9, 9, 1280).sin()
    roles = zip(*(part(f"attention.attention.{role}") for role in ("query", "key", "value")), strict=True)
    values = *map(torch.cat, roles), *part("attention.output.dense")
    attention.load_state_dict(dict(zip(attention.state_dict(), values, strict=True)))
    normed = functional.layer_norm(tokens := tokens.reshape(2, 5, 128), (128,), *part("norm1"), 1e-6)
    middle = tokens + weights[f"{name}.layer_scale1.lambda1"] * attention(normed, normed, normed)[0]
    wide = functional.gelu(
        functional.linear(functional.layer_norm(middle, (128,), *part("norm2"), 1e-6), *part("mlp.fc1"))
    )
    expected = middle + weights[f"{name}.layer_scale2.lambda1"] * functional.linear(wide, *part("mlp.fc2"))
    torch.testing.assert_close(encoders.TransformerBlock(weights, name)(tokens), expected, atol=1e-3, rtol=1e-3)


def test_a_mobilenet_halves_five_times():
    shapes = {"conv_stem": (4, 3, 3, 3), "blocks.0.0.conv_dw": (4, 1, 3, 3), "blocks.0.0.conv_pw": (2, 4, 1, 1)}
    for block in (f"blocks.{group}.{place}" for group in range(1, 6) for place in range(2)):
        shapes |= {
            f"{block}.conv_pw": (6, 2, 1, 1),
            f"{block}.conv_dw": (6, 1, 3, 3),
            f"{block}.conv_pwl": (2, 6, 1, 1),
        }
    stages = encoders.convolutional_stages({f"{name}.weight": torch.ones(shape) for name, shape in shapes.items()}, 7)
    x = torch.ones(1, 7, 64, 64)
    assert [(x := stage(x)).shape[-1] for stage in stages] == [32, 16, 8, 4, 2]


@pytest.mark.parametrize("side", [0, 40])
def test_a_view_moves_its_labels_with_its_image(side, rng):
    mask = (stained(rng)[1] > 0).astype(np.float32)
    views = augmentation.Views([Example(2 * mask[None] - 1, np.stack([1 - mask, mask]), mask < 0)], side, True, rng)
    images, targets = views.batch(4)
    assert min(np.corrcoef(x.ravel(), y[1].ravel())[0, 1] for x, y in zip(images, targets, strict=True)) > 0.98
    assert not torch.equal(targets[0], targets[1])


def test_the_post_filter_fills_holes_and_drops_weak_pieces():
    truth = np.zeros((64, 64), bool)
    truth[10:40, 10:40] = True
    found = truth.copy()
    found[20:24, 20:24], found[50:55, 50:55] = False, True
    np.testing.assert_array_equal(operators.frame_map(np.float32([~found, found]), 0).argmax(axis=0), truth)
