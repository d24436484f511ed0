"""How the tabular estimators and the encoder meet a user's table, at fit and afterwards."""

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from ..._errors import DataWarning, InputError
from ..._messages import quoted
from ..._model.encoder import Encoder
from ..._table.columns import Column
from ..._table.conversion import typed_frame
from ..._table.frames import has_names, to_frame
from ..._table.inference import infer_columns

Selection = Sequence[str | int] | str | None


class ReadsTables(BaseEstimator):
    _column_constraints: ClassVar[dict[str, list[Any]]] = {
        name: [None, str, "array-like"] for name in ("categorical", "numeric", "ignore")
    }
    categorical: Selection
    numeric: Selection
    ignore: Selection
    columns_: tuple[Column, ...]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _infer_columns(self, frame: pl.DataFrame) -> tuple[Column, ...]:
        columns = infer_columns(
            frame, categorical=self.categorical, numeric=self.numeric, ignore=self.ignore
        )
        unasked = [
            f"{quoted(column.name)} ({column.reason})"
            for column in columns
            if column.kind == "ignored"
            and column.reason != "as asked"
            and frame[column.name].drop_nulls().n_unique() > 1
        ]
        if unasked:
            message = (
                f"Ignoring the columns {', '.join(unasked)}. To use one, name it in categorical= "
                "or numeric=; to silence this, name it in ignore=."
            )
            warnings.warn(message, DataWarning, stacklevel=4)
        return columns

    def _remember_columns(self, columns: Sequence[Column], named: bool) -> None:
        self.columns_, self.n_features_in_ = tuple(columns), len(columns)
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array([column.name for column in columns], object)

    def _typed(self, X: Any) -> pl.DataFrame:
        """Columns are matched by name; by position if either side has no names."""
        frame, names = to_frame(X), [column.name for column in self.columns_]
        if not (has_names(X) and hasattr(self, "feature_names_in_")):
            if frame.width != len(names):
                raise InputError(
                    f"X has {frame.width} features, but {type(self).__name__} is expecting "
                    f"{len(names)} features as input."
                )
            frame = frame.rename(dict(zip(frame.columns, names, strict=True)))
        return typed_frame(frame, self.columns_)


def warn_of_surprises(encoder: Encoder, typed: pl.DataFrame) -> None:
    if surprises := encoder.surprises(typed):
        warnings.warn(" ".join(map(str, surprises)), DataWarning, stacklevel=4)
