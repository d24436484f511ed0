"""Files of every format version open whole. A failure here is never fixed by remaking them."""

import io
import json
import warnings
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_equal

from briskmlp import load, save
from briskmlp._saving import container
from briskmlp._saving.container import VERSION
from briskmlp._saving.estimators import get_metadata
from briskmlp._table.features import Derivation
from tests.fixtures.make_model_files import attributes, further_answers
from tests.saving.cases import answers

FILES = sorted((Path(__file__).parents[1] / "fixtures").glob("version_*/*.mlp"))


def test_every_version_has_files():
    assert {path.parent.name for path in FILES} == {f"version_{i + 1}" for i in range(VERSION)}


def test_the_files_hold_every_kind_of_derived_column_and_a_trend():
    models = [load(path)._model for path in FILES if path.stem.startswith("table")]
    kinds = {type(each) for model in models for each in model.ensemble.encoder.derived}
    assert kinds == set(Derivation.__subclasses__())
    assert any(model.trend for model in models)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_file(path):
    model, expected = load(path), json.loads(path.with_suffix(".json").read_text())
    assert type(model).__name__ == expected["estimator"]
    for name, text in expected["parameters"].items():
        assert repr(getattr(model, name)) == text
    found = attributes(model)
    assert_equal({name: found[name] for name in expected["attributes"]}, expected["attributes"])
    assert get_metadata(model) == {"fixture": path.stem}
    if "label_dtype" in expected:
        assert model.classes_.dtype == expected["label_dtype"]
    rows = pl.DataFrame(expected["rows"])
    assert_allclose(answers(model, rows), expected["answers"], atol=2e-5, rtol=0)
    further = further_answers(model, rows)
    for name, values in expected.get("further", {}).items():
        assert_allclose(further[name], values, atol=2e-5, rtol=1e-5)
    if later := expected.get("continued"):
        getattr(model, later["method"])(rows, later["y"])
        assert_allclose(answers(model, rows), later["answers"], atol=1e-8, rtol=0)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_saving_a_released_file_again_loses_nothing(path):
    save(model := load(path), file := io.BytesIO())
    again = load(io.BytesIO(file.getvalue()))
    assert_equal(attributes(again), attributes(model))
    assert get_metadata(again) == get_metadata(model)
    kept, stored = (container.read(each)[2] for each in (io.BytesIO(file.getvalue()), path))
    assert sum(array.size for array in kept.values()) == sum(a.size for a in stored.values())
    rows = pl.DataFrame(json.loads(path.with_suffix(".json").read_text())["rows"])
    with warnings.catch_warnings(action="ignore"):
        assert_equal(answers(again, rows), answers(model, rows))
