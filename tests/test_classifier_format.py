"""The saved classifier: files of each version open, and damaged ones do not."""

import copy
import json
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
import rasterio
from land_cover import QUARTERS, TRAINING, radar, textures

from fieldwise import Classifier, classify
from fieldwise.core.errors import InputNotFoundError, ReadError
from fieldwise.tasks.classification.classifier_file import checksum

VERSION_1 = Path(__file__).parent / "data" / "classifiers-v1"
GONE = object()
# The second sensor's densities in a context, which are read as the first's are.
SECOND = (3,), (4,), (5,)


def pixels(name):
    with rasterio.open(VERSION_1 / name) as dataset:
        return dataset.read().squeeze()


def places(value, path=()):
    """The path to every part of a document, but only through the last entry of an array."""
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    for key in keys[-1:] if isinstance(value, list) and "{" not in str(value[:1]) else keys:
        yield (*path, key), value[key]
        yield from places(value[key], (*path, key))


def edited(document, path, value):
    if not path:
        return value
    document = copy.copy(document)
    if len(path) == 1 and value is GONE:
        del document[path[0]]
    else:
        document[path[0]] = edited(document[path[0]], path[1:], value)
    return document


def structural_edits(document):
    """Each part removed, given another type, made infinite, or lengthened."""
    for path, value in places(document):
        others = [GONE, {}, [[value]], float("nan"), float("inf"), 7 if isinstance(value, str | bool) else "7"]
        for other in [*others, *([value + value[-1:]] if isinstance(value, list) and value else [])]:
            yield path, edited(document, path, other)


def signed(document):
    return document | {"sha256": checksum(document)}


@pytest.fixture
def reopened(tmp_path):
    """What a document is saved as once it is loaded, or None if it is refused."""

    def reopen(document):
        (path := tmp_path / "edited.json").write_text(json.dumps(document))
        try:
            Classifier.load(path).write(path)
        except ReadError:
            return None
        return json.loads(path.read_text())

    return reopen


@pytest.fixture(scope="module")
def complete(tmp_path_factory):
    """A document with every kind of part: two sensors, a prior map and a context."""
    rng, path = np.random.default_rng(7), tmp_path_factory.mktemp("classifier") / "c.json"
    image, inputs = textures(rng), {"sources": [radar(rng, decibels=(-9,) * 4)], "prior": 1 + (QUARTERS == 1)}
    result = classify(image, TRAINING, **inputs)
    result.classifier.save(path)
    np.testing.assert_array_equal(classify(image, Classifier.load(path), **inputs).probability, result.probability)
    document = json.loads(path.read_text())
    # Plain texture densities make the document a tenth of the size, and the edits as much quicker.
    for density in document["context"]["densities"][2::3]:
        density["covariances"] = [np.eye(44, dtype=int).tolist()] * len(density["classes"])
    return signed(document)


@pytest.mark.parametrize(("name", "scene"), [("radar", "radar"), ("clusters", "radar"), ("texture", "texture")])
def test_version_1_gives_the_map_that_it_gave_and_saves_as_version_2(name, scene, tmp_path):
    old = Classifier.load(VERSION_1 / f"{name}.json")
    result = classify(image := pixels(f"{scene}.tif"), old)
    assert np.mean(result.labels == pixels(f"{name}.labels.tif")) > 0.999
    assert result.legend[0] == (1, "1", (209, 137, 71))
    old.save(path := tmp_path / "new.json")
    assert json.loads(path.read_text())["version"] == 2
    np.testing.assert_array_equal(classify(image, Classifier.load(path)).probability, result.probability)


@pytest.mark.parametrize("name", ["radar", "clusters", "texture"])
def test_no_structural_edit_of_version_1_changes_the_classifier(name, reopened):
    document = json.loads((VERSION_1 / f"{name}.json").read_text())
    if context := document["model"]["context"]:
        context["fusion"]["laws"][2]["clusters"]["covariances"]["array"] = [np.eye(44, dtype=int).tolist()] * 3
    original = reopened(document)
    assert [path for path, spoiled in structural_edits(document) if reopened(spoiled) not in (None, original)] == []


def test_the_schema_refuses_every_structural_edit_even_under_a_fresh_checksum(complete, reopened):
    assert reopened(complete) == complete
    edits = [edit for edit in structural_edits(complete | {"context": None}) if edit[0] != ("sha256",)]
    edits += [edit for edit in structural_edits(complete) if edit[0][0] == "context" and edit[0][2:3] not in SECOND]
    assert len(edits) > 700
    assert [path for path, spoiled in edits if reopened(signed(spoiled))] == []


@pytest.mark.parametrize(
    ("path", "change"),
    [
        ("classes 0 number", lambda _: 0),
        ("classes 0 number", lambda _: 2),
        ("classes 0 number", lambda _: 1.5),
        ("classes 0 colour 0", lambda _: 256),
        ("band_names", lambda _: ["red", "green"]),
        ("sensors 0 log_offsets 0", lambda _: -1),
        ("sensors 1 projection 0", lambda _: [0, 0]),
        ("sensors 0 percentiles", lambda rows: rows[::-1]),
        ("sensors", lambda sensors: sensors[::-1]),
        ("prior_map", lambda _: False),
        ("typical_steps 0 0", lambda _: 0),
        ("strength", lambda _: -1),
        ("strength", lambda _: 13),
        ("error_rate", lambda _: 1.1),
        ("pixels inputs", lambda inputs: inputs[::-1]),
        ("pixels weights 0 0", lambda _: -0.1),
        ("pixels weights 0 0", lambda _: 1.1),
        ("pixels densities 0 classes", lambda classes: classes[::-1]),
        ("pixels densities 0 weights 0", lambda weight: weight / 2),
        ("pixels densities 0 means 0 0", lambda _: 1e30),
        ("pixels densities 0 covariances 0 0 0", lambda variance: -variance),
        ("pixels densities 0 covariances 0 0 0", lambda _: 1e-30),
        ("pixels densities 1 covariances 0 0 1", lambda covariance: covariance + 0.01),
        ("pixels densities 2 categories", lambda categories: categories[::-1]),
        ("pixels densities 2 log_probabilities 0 0", lambda log: log - 1),
        ("pixels densities 2 log_probabilities 0 2", lambda _: -1),
        ("context log_priors 0", lambda log: log - 0.1),
        ("context evidence_weight", lambda _: 0),
        ("context tolerance 0 0", lambda _: 0.5),
        ("context tolerance 0 1", lambda tolerance: tolerance / 2),
        ("context fragmentation", lambda _: 2),
    ],
)
def test_each_range_and_invariant_is_checked(path, change, complete, reopened):
    path = [int(key) if key.isdigit() else key for key in path.split()]
    assert reopened(signed(edited(complete, path, change(reduce(getitem, path, complete))))) is None


def test_the_checksum_catches_any_changed_value_but_allows_another_layout(complete, reopened):
    for path, value in places(complete):
        if isinstance(value, str | int | float):
            other = value + "x" if isinstance(value, str) else float(np.nextafter(value, np.inf))
            assert reopened(edited(complete, path, other)) is None, path
    assert reopened(json.loads(json.dumps(complete, sort_keys=True).replace("1.0,", "1,"))) == complete


def test_the_checksum_is_as_documented():
    # printf '{"a":[1.0,0.5],"b":null}' | sha256sum
    assert checksum({"b": None, "a": [1, 0.5]}) == "5cdc0f0670a6a4da585c59fdc357193730cdd39ca88205a482e42a1077baed81"


def test_other_files_and_later_versions_are_refused_with_the_cause(tmp_path):
    path, text = tmp_path / "c.json", (VERSION_1 / "radar.json").read_text()
    with pytest.raises(InputNotFoundError):
        Classifier.load(path)
    for spoiled in (text[:999], "", "[]", "[" * 10**5, text.replace('"version": 1', '"version": 2')):
        path.write_text(spoiled)
        with pytest.raises(ReadError, match="damaged"):
            Classifier.load(path)
    path.write_text(text.replace('"version": 1', '"version": 3'))
    with pytest.raises(ReadError, match="version 3, from a later fieldwise"):
        Classifier.load(path)
