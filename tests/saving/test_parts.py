"""A new part needs no code in the file, `inspect` or ONNX, or is refused there by name."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

import briskmlp
from briskmlp._arrays import Array
from briskmlp._model.model import Model
from briskmlp._model.part import ModelPart
from briskmlp._records.codec import from_record, to_record

FILE = Path(__file__).parents[1] / "fixtures" / "version_2" / "table_values.mlp"


@dataclass(frozen=True)
class Offset(ModelPart):
    amounts: Array
    notes: dict[str, tuple[float | None, ...]]

    def transform(self, g, table, model):
        return g + self.amounts


@dataclass(frozen=True)
class Extended(Model):
    offset: Offset | None = None


@pytest.fixture
def estimator():
    estimator = briskmlp.load(FILE)
    own = {name: getattr(estimator._model, name) for name in ("schema", "ensemble", "target")}
    estimator._model = Extended(**own, offset=Offset(np.ones(2), {"a/b": (np.inf, None)}))
    return estimator


def test_a_new_part_is_stored_and_applied(estimator):
    model, tensors = estimator._model, {}
    read = from_record(to_record(model, Extended, tensors, "model"), Extended, tensors, "model")
    assert (read.offset.notes, tensors) == (model.offset.notes, {})
    g, rows = np.zeros((1, 2)), model.missing_rows(1)
    assert (read.decoded(g, rows) == replace(model, offset=None).decoded(g + 1, rows)).all()
    assert (read.decoded(g, rows) != replace(model, offset=None).decoded(g, rows)).any()


def test_onnx_refuses_a_part_without_nodes_by_name(estimator, tmp_path):
    pytest.importorskip("onnx", reason="the onnx extra is not installed")
    with pytest.raises(briskmlp.InputError, match="Offset"):
        briskmlp.to_onnx(estimator, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
