"""What a Pipeline's graph takes, read from its fitted steps, and made-up rows to try it on."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from ..._arrays import Array

_ROWS = 256
_SCALES = (("mean_", "scale_"), ("center_", "scale_"), ("data_min_", "data_range_"))
_MEANINGS = {
    "number": "The number, or NaN if it is missing.",
    "text": "The text, or the empty string if it is missing.",
    "matrix": "The features in their training order.",
}


@dataclass
class Column:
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
        self.columns = [Column(f"x{i}" if names is None else names[i]) for i in range(count)]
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


def _study(steps: list[Any], columns: list[Column]) -> None:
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
