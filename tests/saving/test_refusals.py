"""Files that `load` must refuse, with the reason."""

import contextlib
import copy
import gzip
import json
import pickle
import random
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from briskmlp import InputError, load, load_predictor, save
from briskmlp._saving import container
from tests.saving.cases import answers

FIXTURES = Path(__file__).parents[1] / "fixtures" / "version_1"
GOOD = (FIXTURES / "values_lbfgs.mlp").read_bytes()
HOSTILE = [None, True, -1, 0, 1, 2**62, 10**400, 0.5, "nan", "x", [], [0], {}, {"tuple": 3}]


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)  # thousands of files are written
    return tmp_path / "model.mlp"


def assert_refused(path, content, reason):
    path.write_bytes(content)
    with pytest.raises(InputError, match=rf"model\.mlp cannot be loaded: .*({reason})"):
        load(path)


def test_cuts(path):
    for length in [*range(9, 140), *range(140, len(GOOD), 13), len(GOOD) - 1]:
        assert_refused(path, GOOD[:length], "cut short")


def test_a_changed_byte(path):
    for index in [*range(140), *range(140, len(GOOD), 7), len(GOOD) - 1]:
        altered = GOOD[:index] + bytes([GOOD[index] ^ 1]) + GOOD[index + 1 :]
        assert_refused(path, altered, "checksum|damaged|not a briskmlp model")
    assert_refused(path, GOOD + b"\n", "altered")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"a,b\n1,2\n", "not a briskmlp model"),
        (pickle.dumps([1]), "pickle"),
        (gzip.compress(GOOD), "gzip"),
        (safetensors.numpy.save({"weight": np.ones(3)}), "not a briskmlp model"),
        (GOOD.replace(b"version=1", b"version=9"), "version 9.*newer.*Upgrade"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_foreign_and_newer_files(content, reason, path):
    assert_refused(path, content, reason)


@pytest.mark.parametrize("limit", ["MOST_FILE_BYTES", "MOST_DESCRIPTION_BYTES"])
def test_oversized_files(limit, path, monkeypatch):
    monkeypatch.setattr(container, limit, 500)
    assert_refused(path, GOOD, "the limit is 500")


@pytest.fixture
def old_format(monkeypatch):
    """What is written claims format 1, as the fixtures' layout is that."""
    write = container.write

    def write_old(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(container, "VERSION", 1)
            write(*arguments)

    monkeypatch.setattr(container, "write", write_old)


def changed(description, place, value):
    description = parent = copy.deepcopy(description)
    for key in place[:-1]:
        parent = parent[key]
    parent[place[-1]] = value
    return description


@pytest.mark.parametrize(
    ("name", "place", "value", "reason"),
    [
        ("table_classes", "fitted model networks 0 widths 1", 10**12, "has shape"),
        ("table_classes", "fitted model networks 0 embedding levels 2", 9000, "embedding"),
        ("table_classes", "fitted model networks 0 embedding bins 0", 100, "has shape"),
        ("table_classes", "fitted model networks 1 embedding waves", 10**9, "waves|embedding"),
        ("table_classes", "fitted model networks 0 output", "exp", "what the target needs"),
        ("table_classes", "fitted model encoder numbers 0 knots", [0, 1], "what the encoder"),
        ("table_classes", "fitted model encoder numbers 0 knots", [1, 0], "do not rise"),
        ("table_classes", "fitted model encoder numbers 0 scale", 0, "no usable scale"),
        ("table_classes", "fitted model encoder numbers 0 column", "town", "no column"),
        ("table_classes", "fitted model encoder categories 1 levels", ["a"], "what the encoder"),
        ("table_classes", "fitted model classes values", ["a", "b"], "what the target needs"),
        ("table_classes", "fitted model classes values", ["b", "a", "c"], "in order"),
        ("table_classes", "fitted model shares 0", 5, "sum to 1"),
        ("table_classes", "estimator", "os.system", "not one of"),
        ("table_values", "fitted model quantities low", [0], "lists differ"),
        ("classes_adam", "fitted classes dtype", "U500000000", "no stored value"),
        ("classes_adam", "fitted classes dtype", "U1", "no stored value"),
        ("classes_adam", "fitted feature_names", ["one"], "one name for each"),
        ("classes_adam", "fitted optimiser moments", 1, "update rule"),
        ("classes_adam", "fitted optimiser moments", 0, "nothing uses"),
        ("table_values", "fitted model quantities loss", {"name": "new"}, "'new', not one of"),
        ("classes_adam", "fitted warning", 1, "unknown field"),
        ("classes_adam", "parameters later", 1, "newer release"),
        ("counts_dropout", "parameters random_state random_state position", 700, "no stored"),
    ],
)
def test_inconsistent_descriptions_with_a_right_checksum(
    name, place, value, reason, path, old_format
):
    _, description, tensors = container.read(FIXTURES / f"{name}.mlp")
    keys = [int(key) if key.isdigit() else key for key in place.split()]
    container.write(path, changed(description, keys, value), tensors)
    assert_refused(path, path.read_bytes(), reason)


@pytest.mark.parametrize("name", ["table_binary", "classes_adam"])
def test_any_array_missing_reshaped_or_retyped(name, path, old_format):
    _, description, tensors = container.read(FIXTURES / f"{name}.mlp")
    for key, array in tensors.items():
        rest = {other: tensors[other] for other in tensors.keys() - {key}}
        for wrong in None, array[1:], array[None], array.astype(np.uint8), array.astype(np.int32):
            container.write(path, description, rest if wrong is None else rest | {key: wrong})
            with pytest.raises(InputError, match=r"inconsistent|not laid out"):
                load(path)


def places(value, start=()):
    items = value.items() if isinstance(value, dict) else enumerate(value[:3])
    for key, item in items:
        yield (*start, key)
        if isinstance(item, dict | list):
            yield from places(item, (*start, key))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", ["binary_early", "classes_adam", "counts_dropout", "table_classes", "table_values"]
)
def test_any_field_changed_is_refused_or_still_predicts(name, path, old_format):
    _, description, tensors = container.read(FIXTURES / f"{name}.mlp")
    rows = json.loads((FIXTURES / f"{name}.json").read_text())["rows"]
    rng, refused = random.Random(0), 0
    for place in places(description):
        container.write(path, changed(description, place, rng.choice(HOSTILE)), tensors)
        try:
            model = load(path)
            data = rows if name.startswith("table") else np.ones((20, 2))
            assert np.isfinite(answers(model, data)).all(), place
        except InputError:
            refused += 1
    assert refused > 30


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["table_derived", "table_text", "table_counts"])
def test_so_is_any_field_of_the_present_format(name, path, monkeypatch):
    source = FIXTURES.with_name("version_2") / name
    save(load(source.with_suffix(".mlp")), path)
    (version, description, tensors), rng = container.read(path), random.Random(0)
    rows = json.loads(source.with_suffix(".json").read_text())["rows"]
    for place in rng.sample(list(places(description["model"], ("model",))), 120):
        damaged = changed(description, place, rng.choice(HOSTILE))
        monkeypatch.setattr(container, "read", lambda _, own=damaged: (version, own, dict(tensors)))
        with contextlib.suppress(InputError):
            assert np.isfinite(answers(load_predictor(path), rows)).all(), place
