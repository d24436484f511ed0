"""`columns_`: each input column, with what a fitted model made of it."""

from collections import defaultdict
from dataclasses import dataclass, fields

from ..._model.model import Model
from ..._table.columns import Column


@dataclass(frozen=True)
class FittedColumn(Column):
    #: The names of the derived columns that are made from it, and of any trend.
    derived: tuple[str, ...] = ()


def described_columns(model: Model) -> tuple[Column, ...]:
    made: dict[str, list[str]] = defaultdict(list)
    for part in model.parts:
        for source, name in part.derived_names():
            made[source].append(name)
    return tuple(
        FittedColumn(
            **{field.name: getattr(column, field.name) for field in fields(Column)},
            derived=() if column.kind in ("text", "list") else tuple(made[column.name]),
        )
        for column in model.schema.columns
    )
