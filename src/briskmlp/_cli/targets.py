"""The target column of a file: which task it sets, and the rows that have one."""

from dataclasses import dataclass, replace

import polars as pl

from .._arrays import Array
from .._errors import InputError
from .._estimators.checks import checked_weights
from .._evaluation.dataset import Dataset, group_values, time_values
from .._files import Table
from .._messages import counted, quoted
from .._table.columns import Column
from .._table.conversion import typed_series
from .._table.levels import TEXT_MARKERS, as_text, canonical, map_text
from . import console

_MOST_NUMBERED_CLASSES = 10
_ROWS_A_CLASS = 2  # with fewer on average, the values are not classes


@dataclass(frozen=True)
class Roles:
    """The columns that are more than features."""

    target: Column  # categorical for classification, numeric for regression
    weight: str | None = None
    group: str | None = None
    time: str | None = None

    @property
    def classifies(self) -> bool:
        return self.target.kind == "categorical"

    def within(self, frame: pl.DataFrame, source: str) -> "Roles":
        """The roles for another file, which may lack their columns."""
        if self.weight is not None and self.weight not in frame:
            console.warn(f"{source} has no {quoted(self.weight)}, so its rows count equally.")
        names = (self.weight, self.group, self.time)
        return Roles(self.target, *(name if name in frame.columns else None for name in names))


def target_column(table: Table, name: str, task: str | None) -> Column:
    """How to read the target, here and in other files. Says so if the task is a guess."""
    values = table.frame[name].drop_nulls()
    if values.is_empty():
        raise InputError(f"--target: column {quoted(name)} is empty. Choose another.")
    if values.dtype.is_nested() or (values.dtype.is_temporal() and task != "classification"):
        held = "lists or records" if values.dtype.is_nested() else "dates or times"
        raise InputError(
            f"--target: column {quoted(name)} holds {held}, and a target must hold classes or "
            "numbers. Choose another."
        )
    if (task or _suited_task(values)) == "regression":
        return table.with_spelling([Column(name, "numeric")])[0]
    labels = set(as_text(values.unique()).drop_nulls().to_list())
    column = Column(name, "categorical", not_missing=tuple(sorted(labels & TEXT_MARKERS)))
    return table.with_spelling([column])[0]


def _suited_task(values: pl.Series) -> str:
    distinct, name = values.n_unique(), quoted(values.name)
    repeats = len(values) >= _ROWS_A_CLASS * distinct
    if not values.dtype.is_numeric():
        if distinct > 20 and not repeats:
            raise InputError(
                f"--target: column {name} has {distinct:,} different texts in {len(values):,} "
                "rows, like an identifier. If they are classes, pass --task classification; if "
                "they should be numbers, --task regression shows which are not."
            )
        return "classification"
    if not (
        _is_whole(values) and distinct <= _MOST_NUMBERED_CLASSES and (repeats or distinct == 2)
    ):
        return "regression"
    if distinct != 2:
        console.note(
            f"{name} holds only {counted(distinct, 'whole number')}, taken as classes. "
            "To predict a quantity, pass --task regression."
        )
    return "classification"


def _is_whole(values: pl.Series) -> bool:
    if values.dtype.is_integer():
        return True
    numbers = values.cast(pl.Float64)
    return bool(((numbers % 1 == 0) & (numbers.abs() < 2**53)).all())


def labelled_rows(frame: pl.DataFrame, roles: Roles, source: str) -> Dataset:
    """The rows that have a target and a weight above 0. Says how many others there were."""
    name = roles.target.name
    values = frame[name]
    if not roles.classifies:
        values = typed_series(values, roles.target)
    present = values.is_not_null() & typed_series(values, roles.target).is_not_null()
    if not present.any():
        raise InputError(f"{source} has no row with a value for {quoted(name)}.")
    if not present.all():
        console.warn(
            f"Dropped {counted(int((~present).sum()), 'row')} of {source} with no {quoted(name)}."
        )
        frame, values = frame.filter(present), values.filter(present)
    data = Dataset(
        pl.DataFrame([series for series in frame if series.name != name]),
        labels_of(values) if roles.classifies else values.cast(pl.Float64).to_numpy(),
        weights_of(frame[roles.weight]) if roles.weight else None,
        group_values(frame[roles.group]) if roles.group else None,
        time_values(frame[roles.time], "--time") if roles.time else None,
    )
    weighty = data.without_weightless_rows()
    if len(weighty) < len(data):
        console.warn(f"Dropped {counted(len(data) - len(weighty), 'row')} of {source} of weight 0.")
    return weighty


def labels_of(values: pl.Series) -> Array:
    """As the file writes them, so that predictions read like it."""
    if values.dtype == pl.Boolean or values.dtype.is_integer():
        return values.to_numpy()
    if values.dtype.is_numeric() and _is_whole(values):
        return values.cast(pl.Int64).to_numpy()
    text = as_text(values)
    spelling: dict[str, str] = {}  # "TRUE" and "true" are one class, under the commoner spelling
    for label, _ in text.alias("label").value_counts().sort("count", "label").iter_rows():
        spelling[canonical(label)] = label
    return map_text(text, lambda label: spelling[canonical(label)]).to_numpy()


def weights_of(cells: pl.Series) -> Array | None:
    numbers = typed_series(cells, Column(cells.name, "numeric"))
    if faults := numbers.null_count() + int((numbers < 0).sum()):
        raise InputError(
            f"--weight: column {quoted(cells.name)} is missing or negative in "
            f"{counted(faults, 'row')}. Give each row a weight of 0 or more."
        )
    return checked_weights(numbers.to_numpy(), len(numbers), f"--weight {quoted(cells.name)}")


def with_roles(columns: tuple[Column, ...], roles: Roles) -> tuple[Column, ...]:
    """Say why the weights and the groups are no features."""
    reasons = {roles.group: "the groups of the split", roles.weight: "the rows' weights"}
    return tuple(
        replace(column, reason=reasons[column.name])
        if column.kind == "ignored" and column.name in reasons
        else column
        for column in columns
    )


def in_file_order(columns: tuple[Column, ...], target: Column) -> list[Column]:
    """The features with the target in its place, as a file without a header has them."""
    place = target.place[0] if target.place else len(columns)
    return [*columns[:place], target, *columns[place:]]
