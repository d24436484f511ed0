"""`to_onnx`, and the check of an exported file against its model."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing, gen_batches

from ..._arrays import Array
from ..._errors import InputError, import_extra
from ..._onnx import models
from ..._onnx.inputs import inputs_for
from ..._onnx.outputs import exported_labels
from ..._onnx.tables import write_table_model
from ..._table.table import Table
from ..mlp.base import BaseMLP
from ..tabular.base import outputs_of
from .kinds import fitted_kind

TOLERANCE = 1e-4  # of `onnx_difference`
_BATCH_CELLS = 2**18

Batch = tuple[dict[str, Array], Array]  # the graph's inputs, and the model's own answer


def to_onnx(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator as an ONNX graph, which ONNX Runtime serves without briskmlp.

    A tabular model's graph holds its encoding and takes one (rows, 1) input for each column: text
    for categories, float64 for numbers, and float64 seconds since 1970 for dates. MLPClassifier
    and MLPRegressor take one matrix, "X". The outputs are "label" and "probabilities", or
    "prediction". The graph's metadata describes each input and output.

    Parameters
    ----------
    model : MLPClassifier, MLPRegressor, TabularClassifier or TabularRegressor
    path : str or path-like
    """
    fitted_kind(model, "to_onnx")
    if not isinstance(model, BaseMLP):
        write_table_model(model._model, path, getattr(model, "threshold", None))
        return
    names = getattr(model, "feature_names_in_", None)
    plain = models.Plain(
        model._network(),
        None if names is None else names.tolist(),
        getattr(model, "classes_", None),
        getattr(model, "_label_form", "column") != "column",
    )
    models.write_plain_model(plain, path)


def onnx_difference(model: Any, path: str | os.PathLike[str], X: Any) -> float:
    """The largest difference on X between the model and an ONNX file run by ONNX Runtime.

    For classes it is in probability, and another label counts as the probability that it gives
    up. For a tabular regressor it is in standard deviations of the training target, and for
    MLPRegressor relative to the prediction where that exceeds 1. NaN counts as infinite.
    """
    fitted_kind(model, "onnx_difference")
    runtime = import_extra("onnxruntime", "onnx", "Checking an ONNX file")
    content = Path(path).read_bytes()
    session = _ask(path, runtime.InferenceSession, content, providers=["CPUExecutionProvider"])
    batches = _matrix_batches if isinstance(model, BaseMLP) else _table_batches
    gaps = [
        _largest_gap(model, expected, _ask(path, session.run, None, feeds))
        for feeds, expected in batches(model, X)
    ]
    return float(np.nan_to_num(gaps, nan=math.inf, posinf=math.inf).max())


def _ask(path: str | os.PathLike[str], function: Any, *arguments: Any, **options: Any) -> Any:
    try:
        return function(*arguments, **options)
    except Exception as error:  # ONNX Runtime's errors share no narrower class
        raise InputError(
            f"ONNX Runtime cannot run {os.fspath(path)} on this model's inputs: {error}"
        ) from None


def _table_batches(estimator: Any, X: Any) -> Iterator[Batch]:
    schema = estimator._model.schema
    table, inputs = (
        X if isinstance(X, Table) else estimator._read(schema, X),
        inputs_for(schema.columns),
    )
    for rows in _batches(table.height, len(inputs)):
        piece = table.take(rows)
        yield {entry.name: entry.feed(piece) for entry in inputs}, outputs_of(estimator, piece)


def _matrix_batches(model: Any, X: Any) -> Iterator[Batch]:
    matrix = model._check_features(X)
    answers = model.predict_proba(X) if is_classifier(model) else model._outputs(X)
    for rows in _batches(*matrix.shape):
        piece = _safe_indexing(matrix, rows)
        dense = piece.toarray() if scipy.sparse.issparse(piece) else piece
        yield {models.MATRIX_INPUT: dense.astype(model._weights_dtype())}, answers[rows]


def _batches(rows: int, columns: int) -> Iterator[slice]:
    return gen_batches(rows, min(4096, max(1, _BATCH_CELLS // columns)))


def _largest_gap(model: Any, expected: Array, outputs: list[Array]) -> float:
    if len(outputs) != 1 + is_classifier(model) or outputs[-1].shape != expected.shape:
        return math.inf
    gaps = np.abs(outputs[-1] - expected)
    if is_classifier(model):
        return np.maximum(gaps.max(), _probability_lost(model, expected, outputs[0]))
    if isinstance(model, BaseMLP):
        return (gaps / np.maximum(np.abs(expected), 1)).max()
    spread = np.array(model._model.target.scale)
    return (gaps / np.where(spread > 0, spread, 1)).max()


def _probability_lost(model: Any, probabilities: Array, labels: Array) -> float:
    if labels.ndim == 2:
        return np.abs(2 * probabilities - 1)[labels != (probabilities >= 0.5)].max(initial=0)
    known = {label: i for i, label in enumerate(exported_labels(model.classes_).tolist())}
    positions = np.array([known.get(label, -1) for label in labels.tolist()])
    if (positions < 0).any():
        return math.inf
    return (probabilities.max(axis=1) - probabilities[np.arange(len(labels)), positions]).max()
