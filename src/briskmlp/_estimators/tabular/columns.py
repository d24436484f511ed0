"""How the tabular estimators and the encoder meet a user's table, at fit and afterwards."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils._param_validation import StrOptions

from ..._errors import InputError
from ..._messages import quoted
from ..._table.cells import RawTable
from ..._table.columns import Column
from ..._table.containers import raw_table
from ..._table.inference import AS_ASKED, infer_schema, resolve_overrides, ways_to_use
from ..._table.schema import Schema
from ..._table.table import Table, warn_of
from ..._table.times import time_column

Selection = Sequence[str | int] | str | None
Markers = Sequence[str | float] | str | float | None

_GROUPS = "the rows' groups"
_OVERRIDES = ("categorical", "numeric", "text", "ignore")


class ReadsTables(BaseEstimator):
    _column_constraints: ClassVar[dict[str, list[Any]]] = {
        **{name: [None, str, "array-like"] for name in _OVERRIDES},
        "na_values": [None, str, Real, "array-like"],
        "decimal": [None, StrOptions({".", ","})],
        "day_first": [None, "boolean"],
    }
    categorical: Selection
    numeric: Selection
    text: Selection = None
    ignore: Selection
    na_values: Markers
    decimal: str | None
    day_first: bool | None

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's `locals()` unchanged, as scikit-learn requires."""
        for name, value in arguments.items():
            if name not in ("self", "__class__"):
                setattr(self, name, value)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _remember(self, schema: Schema) -> None:
        self.columns_, self.n_features_in_ = schema.columns, len(schema.columns)
        self.__dict__.pop("feature_names_in_", None)
        if schema.named:
            self.feature_names_in_ = np.array([column.name for column in schema.columns], object)

    def _read(self, schema: Schema, X: Any) -> Table:
        return schema.read(raw_table(X), type(self).__name__)


def with_hints(estimator: ReadsTables, raw: RawTable) -> RawTable:
    """The table with what the estimator's parameters say of how its text is written."""
    given: Any = estimator.na_values
    markers = () if given is None else [given] if isinstance(given, str | Real) else given
    hints = replace(
        raw.hints,
        missing=tuple(dict.fromkeys([*raw.hints.missing, *(str(m).strip() for m in markers)])),
        decimal=estimator.decimal or raw.hints.decimal,
        day_first=raw.hints.day_first if estimator.day_first is None else bool(estimator.day_first),
    )
    return replace(raw, hints=hints)


def schema_for(
    estimator: ReadsTables, raw: RawTable, group: str | None = None, time: str | None = None
) -> Schema:
    """The schema of `raw` under the estimator's parameters, and with its columns of these roles."""
    overrides = {name: getattr(estimator, name) for name in _OVERRIDES}
    asked = resolve_overrides(raw.names, overrides)
    if group is not None:
        if asked.get(group, "ignore") != "ignore":
            raise InputError(
                f"Column {quoted(group)} holds the groups, so it is no feature and cannot be in "
                f"{asked[group]}=. To have it as both, pass its values as groups=."
            )
        overrides["ignore"] = [group, *(name for name in asked if asked[name] == "ignore")]
    schema = infer_schema(raw := with_hints(estimator, raw), **overrides)

    def in_its_role(column: Column) -> Column:
        if column.name == group:
            return replace(column, reason=_GROUPS)
        # A counter looks like a key, and a container may call dates categories.
        if column.name == time and column.kind in ("ignored", "categorical") and time not in asked:
            with contextlib.suppress(InputError):  # whoever reads the times names the option
                if (own := time_column(raw, time, "time")).kind != "categorical":
                    return replace(own, reason="the rows' times")
        return column

    return replace(schema, columns=tuple(map(in_its_role, schema.columns)))


def warn_of_ignored(schema: Schema) -> None:
    if unasked := [
        column
        for column in schema.columns
        if column.kind == "ignored"
        and column.reason not in (AS_ASKED, _GROUPS, "constant", "empty")
    ]:
        names = ", ".join(f"{quoted(column.name)} ({column.reason})" for column in unasked)
        warn_of([
            f"Ignoring the columns {names}. {ways_to_use(unasked)} To silence this, name them in "
            "ignore=."
        ])  # fmt: skip
