"""The steps before the estimator, in a form that skl2onnx converts rightly."""

import copy
from dataclasses import dataclass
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

from ..._model.encoder import _columns_of
from ..encoding import Encoded
from ..graph import Graph
from ..inputs import inputs_for
from ..models import table_graph
from .inputs import blank_if_missing, branches, leaves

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
