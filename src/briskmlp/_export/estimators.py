"""`to_onnx`, and the check of an exported file against its model."""

import json
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, gen_batches

from .._arrays import Array
from .._atomic import replacing
from .._errors import InputError, import_extra
from .._estimators.mlp.base import BaseMLP
from .._estimators.tabular.base import outputs_of, quantiles_of
from .._saving.estimators import fitted_kind
from .._table.table import Table
from .inputs import inputs_for
from .models import MATRIX_INPUT, estimator_graph, exported_labels

TOLERANCE = 1e-4  # of `onnx_difference`
_BATCH_CELLS = 2**18

Batch = tuple[dict[str, Array], list[Array]]  # the graph's inputs, and the model's own numbers


def to_onnx(
    model: Any, path: str | os.PathLike[str], *, quantiles: Sequence[float] | None = None
) -> None:
    """Write a fitted estimator as an ONNX graph, which ONNX Runtime serves without briskmlp.

    A tabular model's graph holds its encoding and takes one (rows, 1) input for each column: text
    for categories, float64 for numbers, and float64 seconds since 1970 for dates. MLPClassifier
    and MLPRegressor take one matrix, "X". The outputs are "label" and "probabilities", or
    "prediction". The graph's metadata describes each input and output.

    A Pipeline that ends in one of these takes "X" too, or an input for each column if it splits a
    frame's columns or reads text. skl2onnx converts its other steps, which are then compared with
    scikit-learn's on made-up rows. If they differ, no file is written.

    Parameters
    ----------
    model : MLPClassifier, MLPRegressor, TabularClassifier, TabularRegressor or Pipeline
    path : str or path-like
    quantiles : sequence of float, default=None
        The levels of the second output, "quantiles", of a regressor with `intervals=True`.
        None is 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95 and 0.975.
    """
    if isinstance(model, Pipeline):
        from .pipelines.export import pipeline_graph

        graph = pipeline_graph(model, quantiles)
    else:
        fitted_kind(model, "to_onnx")
        graph = estimator_graph(model, quantiles).finished()
    with replacing(path) as scratch:
        scratch.write_bytes(graph.SerializeToString())


def onnx_difference(model: Any, path: str | os.PathLike[str], X: Any) -> float:
    """The largest difference on X between the model and an ONNX file run by ONNX Runtime.

    For classes it is in probability, and another label counts as the probability that it gives
    up, or its distance from the threshold. For a tabular regressor and its quantiles it is in
    standard deviations of the training target, and for MLPRegressor relative to the prediction
    where that exceeds 1. NaN counts as infinite.
    """
    fitted_kind(model, "onnx_difference")
    runtime = import_extra("onnxruntime", "onnx", "Checking an ONNX file")
    content = Path(path).read_bytes()
    session = _ask(path, runtime.InferenceSession, content, providers=["CPUExecutionProvider"])
    levels = json.loads(session.get_modelmeta().custom_metadata_map.get("levels", "[0.5]"))
    is_plain = isinstance(model, BaseMLP)
    batches = _matrix_batches(model, X) if is_plain else _table_batches(model, X, levels)
    gaps = [
        _largest_gap(model, expected, _ask(path, session.run, None, feeds))
        for feeds, expected in batches
    ]
    return float(np.nan_to_num(gaps, nan=math.inf, posinf=math.inf).max())


def _ask(path: str | os.PathLike[str], function: Any, *arguments: Any, **options: Any) -> Any:
    try:
        return function(*arguments, **options)
    except Exception as error:  # ONNX Runtime's errors share no narrower class
        raise InputError(
            f"ONNX Runtime cannot run {os.fspath(path)} on this model's inputs: {error}"
        ) from None


def _table_batches(estimator: Any, X: Any, levels: list[float]) -> Iterator[Batch]:
    schema = estimator._model.schema
    table = X if isinstance(X, Table) else estimator._read(schema, X)
    inputs = inputs_for(schema.columns)
    for rows in _batches(table.height, len(inputs)):
        piece = table.take(rows)
        expected = [outputs_of(estimator, piece)]
        if estimator._model.intervals:
            expected.append(quantiles_of(estimator, piece, np.array(levels)))
        yield {entry.name: entry.feed(piece) for entry in inputs}, expected


def _matrix_batches(model: Any, X: Any) -> Iterator[Batch]:
    matrix = model._check_features(X)
    answers = model.predict_proba(X) if is_classifier(model) else model._outputs(X)
    for rows in _batches(*matrix.shape):
        piece = _safe_indexing(matrix, rows)
        dense = piece.toarray() if scipy.sparse.issparse(piece) else piece
        yield {MATRIX_INPUT: dense.astype(model._weights_dtype())}, [answers[rows]]


def _batches(rows: int, columns: int) -> Iterator[slice]:
    return gen_batches(rows, min(4096, max(1, _BATCH_CELLS // columns)))


def _largest_gap(model: Any, expected: list[Array], outputs: list[Array]) -> float:
    numbers = outputs[is_classifier(model) :]
    if [found.shape for found in numbers] != [own.shape for own in expected]:
        return math.inf
    gaps = [np.abs(found - own) for found, own in zip(numbers, expected, strict=True)]
    if is_classifier(model):
        return np.maximum(gaps[0].max(), _probability_lost(model, expected[0], outputs[0]))
    if isinstance(model, BaseMLP):
        return (gaps[0] / np.maximum(np.abs(expected[0]), 1)).max()
    spread = np.array(model._model.target.scale)[:, None]
    by_target = np.concatenate([gap.reshape(len(gap), len(spread), -1) for gap in gaps], axis=2)
    return (by_target / np.where(spread > 0, spread, 1)).max()


def _probability_lost(model: Any, probabilities: Array, labels: Array) -> float:
    threshold = getattr(model, "threshold", None)
    if labels.ndim == 2:
        excess = probabilities - (0.5 if threshold is None else threshold)
        return 2 * np.abs(excess)[labels != (excess >= 0)].max(initial=0)
    known = {label: i for i, label in enumerate(exported_labels(model.classes_).tolist())}
    positions = np.array([known.get(label, -1) for label in labels.tolist()])
    if (positions < 0).any():
        return math.inf
    if threshold is not None:
        excess = probabilities[:, 1] - threshold
        return np.abs(excess)[positions != (excess >= 0)].max(initial=0)
    return (probabilities.max(axis=1) - probabilities[np.arange(len(labels)), positions]).max()
