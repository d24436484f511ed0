"""The steps before a Pipeline's estimator: their inputs, and forms that skl2onnx converts."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from skl2onnx.sklapi import CastTransformer
from sklearn import decomposition, preprocessing
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from ..._arrays import Array
from ..._model.encoder import _columns_of
from ..encoding import Encoded
from ..graph import Graph
from ..inputs import inputs_for
from ..models import table_graph

_ROWS = 256
_SCALES = (("mean_", "scale_"), ("center_", "scale_"), ("data_min_", "data_range_"))
_MEANINGS = {
    "number": "The number, or NaN if it is missing.",
    "text": "The text, or the empty string if it is missing.",
    "matrix": "The features in their training order.",
}
# skl2onnx and ONNX Runtime have most other steps in float32 alone.
_IN_FLOAT64_TOO = (
    SelectorMixin,
    decomposition.PCA,
    decomposition.TruncatedSVD,
    preprocessing.Binarizer,
    preprocessing.FunctionTransformer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.Normalizer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


@dataclass
class PipelineColumn:
    """One column of a Pipeline's input, and what its steps know of the values."""

    name: str
    levels: list[Any] = field(default_factory=list)  # if an encoder reads it
    words: list[str] = field(default_factory=list)  # if a vectoriser reads it
    centre: float = 0.0
    spread: float = 10.0

    @property
    def is_text(self) -> bool:
        return bool(self.words) or any(isinstance(level, str) for level in self.levels)

    def draw(self, rng: np.random.Generator, rows: int) -> Array:
        if self.words:
            texts = (", ".join(rng.choice(self.words, 1 + row % 9)) for row in range(rows))
            return np.array([text.capitalize() for text in texts], object)
        if self.levels:
            levels = np.array(self.levels, object if self.is_text else np.float64)
            return rng.permutation(np.resize(levels, rows))
        return self.centre + self.spread * rng.uniform(0.01, 2, rows)


class Inputs:
    """One matrix of numbers; or, for a frame that is split up or holds text, an input a column."""

    def __init__(self, steps: list[Any], dtype: np.dtype[Any]) -> None:
        first, self.dtype = steps[0], dtype
        names = getattr(first, "feature_names_in_", None)
        self._named, self._documents = names is not None, hasattr(first, "vocabulary_")
        count = 1 if self._documents else first.n_features_in_
        self.columns = [
            PipelineColumn(f"x{i}" if names is None else names[i]) for i in range(count)
        ]
        _study(steps, self.columns)
        splits = self._named and any(isinstance(step, ColumnTransformer) for step in steps)
        self._is_matrix = not (splits or any(column.is_text for column in self.columns))

    def described(self) -> list[dict[str, Any]]:
        """The entries of the graph's metadata."""
        entries: list[dict[str, Any]] = [
            {"name": c.name, "column": c.name, "form": "text" if c.is_text else "number"}
            for c in self.columns
        ]
        if self._is_matrix:
            names = [column.name for column in self.columns] if self._named else None
            entries = [{"name": "X", "columns": names, "form": "matrix"}]
        return [entry | {"meaning": _MEANINGS[entry["form"]]} for entry in entries]

    def types(self) -> list[tuple[np.dtype[Any], int]]:
        """Each input's dtype and width."""
        if self._is_matrix:
            return [(self.dtype, len(self.columns))]
        return [(np.dtype(object) if c.is_text else self.dtype, 1) for c in self.columns]

    def probes(self) -> Iterator[tuple[str, Any, list[Array]]]:
        """Make up rows, ordinary ones first: what they hold, them as X, and them as inputs."""
        rng = np.random.default_rng(0)
        rows = min(max(_ROWS, *(len(column.levels) for column in self.columns)), 8 * _ROWS)
        rows = max(8, min(rows, 2**22 // len(self.columns)))
        for kind in "ordinary values", "low values", "missing values", "unknown categories":
            values = [column.draw(rng, rows) for column in self.columns]
            for index, (column, own) in enumerate(zip(self.columns, values, strict=True)):
                if kind == "low values" and not (column.levels or column.words):
                    own[:] = 2 * column.centre - own
                elif kind == "missing values":
                    own[index % 3 :: 3] = np.nan
                elif kind == "unknown categories" and column.levels:
                    own[::3] = "not seen before" if column.is_text else np.nanmax(own) + 1
            values = [own if own.dtype == object else own.astype(self.dtype) for own in values]
            yield kind, self._as_given(values), self._as_fed(values)

    def _as_given(self, values: list[Array]) -> Any:
        if self._documents:
            return values[0]
        if self._named:
            return pd.DataFrame(dict(zip((c.name for c in self.columns), values, strict=True)))
        return np.column_stack(values)

    def _as_fed(self, values: list[Array]) -> list[Array]:
        if self._is_matrix:
            return [np.column_stack(values)]
        return [(blank_if_missing(v) if v.dtype == object else v)[:, None] for v in values]


def blank_if_missing(texts: Array) -> Array:
    """Make missing text empty, as ONNX has no other way to hold it."""
    return np.where(pd.isna(texts), "", texts)


def leaves(step: Any) -> list[Any]:
    """The steps that act in prediction, with those of inner Pipelines in line."""
    if isinstance(step, Pipeline):
        return [leaf for _, inner in step.steps for leaf in leaves(inner)]
    is_idle = step is None or step == "passthrough" or hasattr(step, "fit_resample")
    return [] if is_idle else [step]


def branches(step: ColumnTransformer) -> list[tuple[str, Any, list[int]]]:
    """Its fitted transformers that have columns, with those as positions."""
    positions = step._transformer_to_input_indices
    return [
        (name, branch, list(map(int, positions[name])))
        for name, branch, _ in step.transformers_
        if branch != "drop" and len(positions[name])
    ]


def _study(steps: list[Any], columns: list[PipelineColumn]) -> None:
    """Note what the first step that reads each column knows of its values."""
    if not steps:
        return
    step, *later = steps
    if isinstance(step, ColumnTransformer):
        for _, branch, positions in branches(step):
            _study(leaves(branch), [columns[position] for position in positions])
    elif isinstance(step, FeatureUnion):
        for _, branch in step.transformer_list:
            _study(leaves(branch), columns)
    elif hasattr(step, "vocabulary_"):
        columns[0].words = sorted(step.vocabulary_)
    elif hasattr(step, "categories_"):
        for column, levels in zip(columns, step.categories_, strict=False):
            column.levels = levels.tolist()
    elif isinstance(step, SimpleImputer):
        kept = ~pd.isna(step.statistics_)
        _study(later, [column for column, keeps in zip(columns, kept, strict=False) if keeps])
    else:
        for names in _SCALES:
            found: list[Any] = [getattr(step, name, None) for name in names]
            if all(np.shape(values) == (len(columns),) for values in found):
                for column, *pair in zip(columns, *found, strict=True):
                    column.centre, column.spread = np.nan_to_num(pair)


def pipeline_of(steps: list[Any]) -> Pipeline:
    return Pipeline([(f"step{index}", step) for index, step in enumerate(steps)])


def adapted(step: Any, dtype: np.dtype[Any]) -> Any:
    """A copy for conversion, in which numbers pass from step to step as `dtype`."""
    if isinstance(step, Pipeline | str):
        inner: list[Any] = []
        for leaf in [] if isinstance(step, str) else leaves(step):
            if inner and isinstance(leaf, ColumnTransformer):
                inner.append(Matrix(leaf.n_features_in_, dtype))
            inner += leaves(adapted(leaf, dtype))
        return pipeline_of(inner) if inner else step
    if isinstance(step, _IN_FLOAT64_TOO):
        return step
    if isinstance(step, SimpleImputer):
        return Imputer(step, dtype)
    step = copy.copy(step)
    if isinstance(step, ColumnTransformer):
        step.transformers_ = [(name, adapted(one, dtype), at) for name, one, at in branches(step)]
        return step
    if isinstance(step, FeatureUnion):
        step.transformer_list = [(name, adapted(one, dtype)) for name, one in step.transformer_list]
        return step
    reads_text = hasattr(step, "vocabulary_")
    if hasattr(step, "categories_"):
        step.categories_ = [blank_if_missing(c) if _is_text(c) else c for c in step.categories_]
        reads_text = any(map(_is_text, step.categories_))
    narrow = [] if reads_text else [CastTransformer(dtype=np.float32)]
    return pipeline_of([*narrow, step, CastTransformer(dtype=dtype.type)])


def _is_text(values: Any) -> bool:
    return any(isinstance(value, str) for value in values)


@dataclass(eq=False)
class Matrix(BaseEstimator):
    """An identity step, which tells skl2onnx a width before it has worked any out."""

    width: int
    dtype: np.dtype[Any]

    def graph(self) -> Graph:
        graph = Graph(["X"])
        x = graph.input("X", self.dtype, self.width, "")
        graph.output("features", x, self.dtype, (self.width,), "")
        return graph


@dataclass(eq=False)
class Imputer(BaseEstimator):
    """A fitted SimpleImputer. skl2onnx's lacks float64, indicators, and NaN among text."""

    step: SimpleImputer
    dtype: np.dtype[Any]

    def graph(self) -> Graph:
        step, graph = self.step, Graph(["X"])
        kept, marker = np.flatnonzero(~pd.isna(step.statistics_)), step.missing_values
        dtype = np.dtype(object) if _is_text(step.statistics_) else self.dtype
        x = graph.input("X", dtype, step.n_features_in_, "")
        if pd.isna(marker) and dtype.kind == "f":
            missing = graph("IsNaN", x)
        else:
            missing = graph("Equal", x, np.array("" if pd.isna(marker) else marker, dtype))
        filled = graph("Where", missing, step.statistics_.astype(dtype), x)
        parts, width = [graph("Gather", filled, kept, axis=1)], len(kept)
        if step.add_indicator and len(marked := step.indicator_.features_):
            parts.append(graph.cast(graph("Gather", missing, marked, axis=1), dtype))
            width += len(marked)
        graph.output("features", graph("Concat", *parts, axis=1), dtype, (width,), "")
        return graph


def encoder_graph(step: Any) -> Graph:
    """A fitted TabularEncoder, as `flatten`."""
    encoder, inputs = step._encoder, inputs_for(step._schema.columns)
    graph = table_graph(inputs)
    encoded = Encoded(graph, encoder, inputs)
    parts = [encoded.scaled] if encoder.numbers else []
    for category, codes in zip(encoder.categories, encoded.codes, strict=False):
        merged, width = _columns_of(category, step.max_levels)
        column = graph("Max", graph("Sub", codes, np.int64(merged)), np.int64(0 if merged else -1))
        hot = graph("Equal", graph("Unsqueeze", column, np.array([1])), np.arange(width))
        parts.append(graph.cast(hot, np.float32))
    width = len(step.get_feature_names_out())
    graph.output("features", graph("Concat", *parts, axis=1), np.float32, (width,), "")
    return graph
