"""Files of every format version open whole. A failure here is never fixed by remaking them."""

import dataclasses
import json
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_equal

from briskmlp import load
from briskmlp._estimators.persistence import mlp
from briskmlp._estimators.persistence.files import get_metadata
from briskmlp._model.encoder import Category, Encoder, Number
from briskmlp._model.target import RegressionTarget
from briskmlp._model_file import derived, networks, tables
from briskmlp._model_file.container import VERSION
from briskmlp._network.architecture import Architecture, Embedding
from briskmlp._table.columns import Column
from briskmlp._training.schedules import EpochSchedule
from tests.fixtures.make_model_files import attributes, further_answers
from tests.formats.cases import answers

FILES = sorted((Path(__file__).parents[1] / "fixtures").glob("version_*/*.mlp"))


def test_every_earlier_version_has_files():
    assert {path.parent.name for path in FILES} >= {f"version_{i}" for i in range(1, VERSION)}


def test_the_files_hold_every_kind_of_derived_column_and_a_trend():
    models = [load(path)._model for path in FILES if path.stem.startswith("table")]
    kinds = {type(each) for model in models for each in model.ensemble.encoder.derived}
    assert kinds == {kind[0] for kind in derived._KINDS.values()}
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


@pytest.mark.parametrize(
    ("structure", "fields"),
    [
        (Architecture, networks.ARCHITECTURE),
        (Embedding, networks.EMBEDDING),
        (Column, tables.COLUMN),
        (Number, tables.NUMBER),
        (Category, tables.CATEGORY),
        (Encoder, tables.ENCODER.keys() - {"columns"}),
        (RegressionTarget, tables.REGRESSION_TARGET),
        (EpochSchedule, mlp.SCHEDULE),
    ],
)
def test_the_format_holds_every_field(structure, fields):
    """A new field needs a new format version, and a default for the files that lack it."""
    assert {field.name for field in dataclasses.fields(structure)} == set(fields)
