"""What all predictors share: their columns, and reading records by them."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from .._errors import InputError
from .._table.containers import as_record, is_sequence, raw_table, record_table
from .._table.schema import Schema
from .._table.table import Table


class Predictor:
    _estimator: ClassVar[str]  # the name of the one that was saved

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self.columns_, self.n_features_in_ = schema.columns, len(schema.columns)
        if schema.named:
            self.feature_names_in_ = np.array([column.name for column in schema.columns], object)

    def __repr__(self) -> str:
        return f"<predictor of a {self._estimator}, {self.n_features_in_:,} columns>"

    def _read(self, X: Any) -> Table:
        record = X if type(X) is dict else None if hasattr(X, "columns") else as_record(X)
        if record is None or self._holds_columns(record):
            return self._schema.read(raw_table(X), self._estimator)
        return self._schema.read(record_table(record), self._estimator)

    def _holds_columns(self, X: Mapping[Any, Any]) -> bool:
        """Lists under every key are columns, unless each could be one row's value."""
        if not all(map(is_sequence, X.values())):
            return False
        kinds = {column.name: column.kind for column in self._schema.used}
        if set(kinds.values()) == {"text"}:
            raise InputError(
                "A dict of lists could be one record of tags, or a table of texts. Pass a list of "
                "records, or a frame."
            )
        if not set(kinds.values()) <= {"text", "list"}:
            return True
        entries = (entry for name in X if kinds.get(name) == "list" for entry in X[name])
        return any(is_sequence(entry) or str(entry).startswith("[") for entry in entries)
