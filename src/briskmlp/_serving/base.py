"""What all predictors share: their columns, and reading records by them."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from .._table.containers import is_sequence, raw_table, record_table
from .._table.schema import Schema
from .._table.table import Table


class Predictor:
    _estimator: ClassVar[str]  # the name of the one that was saved

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self.columns_, self.n_features_in_ = schema.columns, len(schema.columns)
        if schema.named:
            self.feature_names_in_ = np.array([column.name for column in schema.columns], object)
        # A list is one row's value in a column of lists or of text, but in no other.
        self._takes_only_lists = all(column.kind in ("list", "text") for column in schema.used)

    def __repr__(self) -> str:
        return f"<predictor of a {self._estimator}, {self.n_features_in_:,} columns>"

    def _read(self, X: Any) -> Table:
        is_record = isinstance(X, (dict, Mapping)) and (
            self._takes_only_lists or not all(map(is_sequence, X.values()))
        )
        return self._schema.read(record_table(X) if is_record else raw_table(X), self._estimator)
