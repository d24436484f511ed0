"""The columns that are more than features, and the rows of a file that have a target."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from .. import _console as console
from .._arrays import Array
from .._errors import InputError
from .._messages import counted, quoted
from .._table.cells import Objects, RawTable, text_of
from .._table.columns import Column
from .._table.dataset import Dataset, group_keys
from .._table.inference import as_values
from .._table.kinds.categories import CategoryColumn
from .._table.kinds.numbers import NumberColumn
from .._table.schema import Schema, first_stray, read_column, read_strictly
from .inputs import warn_of_each

_MOST_NUMBERED_CLASSES = 10
_ROWS_A_CLASS = 2  # with fewer on average, the values are not classes
_WHOLE = re.compile(r"-?(0|[1-9][0-9]{0,17})")


@dataclass(frozen=True)
class Labels:
    """How a class is named: as the file writes it, so that predictions read like the file."""

    dtype: type = object
    forms: dict[str, str] = field(default_factory=dict)  # for a level, its commonest text

    @classmethod
    def of(cls, raw: RawTable, target: Column) -> "Labels":
        cells = raw[target.name].objects()
        levels = read_column(raw, raw.names.index(target.name), target).values.values
        present = [(level, v) for level, v in zip(levels, cells.values, strict=True) if level]
        if all(isinstance(value, bool | np.bool_) for _, value in present):
            return cls(bool)
        if not cells.declared and all(_WHOLE.fullmatch(level) for level, _ in present):
            return cls(int)
        if isinstance(target, CategoryColumn) and target.scalar:
            return cls()
        rows = cells.counts()
        present.sort(key=lambda pair: (rows[pair[1]], str(pair[1])))
        return cls(object, {level: str(text_of(value)).strip() for level, value in present})

    def named(self, levels: Objects) -> Array:
        if self.dtype is object or not all(
            _WHOLE.fullmatch(v) or self.dtype is bool for v in levels.values
        ):
            return levels.per_row(np.array([self.forms.get(v, v) for v in levels.values], object))
        values = [level == "true" if self.dtype is bool else int(level) for level in levels.values]
        return levels.per_row(np.array(values, self.dtype))


@dataclass(frozen=True)
class Roles:
    """How to read the columns that are more than features: target, weights, groups and times."""

    target: Column  # categorical for classification, numeric for regression
    labels: Labels = field(default_factory=Labels)
    weight: Column | None = None
    group: str | None = None
    time: Column | None = None

    @property
    def classifies(self) -> bool:
        return self.target.kind == "categorical"

    def within(self, raw: RawTable) -> "Roles":
        """The roles for another file, which needs the target and may lack the rest."""
        if self.target.name not in raw.names:
            raise InputError(
                f"{raw.source} lacks the target, {quoted(self.target.name)}, and scoring needs the "
                "true values. Add or rename the column; for predictions alone, use "
                "briskmlp predict."
            )
        weight, time = (c if c and c.name in raw.names else None for c in (self.weight, self.time))
        if self.weight and not weight:
            warn_of_each(
                [f"{raw.source} has no {quoted(self.weight.name)}, so its rows count equally."]
            )
        return Roles(
            self.target, self.labels, weight, self.group if self.group in raw.names else None, time
        )


def target_roles(raw: RawTable, name: str, task: str | None, loss: str | None = None) -> Roles:
    """How to read the target, here and in other files. Says so if the task is a guess.

    `loss` is the one that implied the task, if the user did not name it.
    """
    reading, cells = as_values(name, raw[name], raw.hints), raw[name]
    kind = reading.column.kind if reading else "categorical"
    if kind == "ignored" or (kind == "datetime" and task != "classification"):
        held = "lists or records" if kind == "ignored" else "dates or times"
        raise InputError(
            f"--target: column {quoted(name)} holds {held}, and a target must hold classes or "
            "numbers. Choose another."
        )
    if reading and kind == "numeric":
        if task != "classification" and reading.doubt:
            warn_of_each([reading.doubt.strip()])
        if (task or _task_for_numbers(name, reading.values)) == "regression":
            return Roles(reading.column)
    elif task == "regression":
        numbers = read_column(raw, raw.names.index(name), NumberColumn(name))
        if numbers.strays and np.isnan(numbers.values).all():
            raise InputError(
                f"{f'--loss {loss}' if loss else 'A regression'} predicts numbers, and column "
                f"{quoted(name)} has no numbers ({first_stray(numbers, raw)})."
            )
        return Roles(NumberColumn(name))
    target = CategoryColumn.of(name, cells, raw.hints)
    counts = read_column(raw, raw.names.index(name), target).values.counts()
    rows = raw.height - counts.pop(None, 0)
    if not counts:
        raise InputError(f"--target: column {quoted(name)} is empty. Choose another.")
    is_like_identifier = len(counts) > 20 and rows < _ROWS_A_CLASS * len(counts)
    if loss and is_like_identifier:
        raise InputError(
            f"--loss {loss} is for classes, and column {quoted(name)} has {len(counts):,} "
            f"different values in {rows:,} rows. If they are classes, pass --task classification."
        )
    if not task and is_like_identifier:
        raise InputError(
            f"--target: column {quoted(name)} has {len(counts):,} different texts in {rows:,} "
            "rows, like an identifier. If they are classes, pass --task classification; if "
            "they should be numbers, --task regression shows which are not."
        )
    return Roles(target, Labels.of(raw, target))


def _task_for_numbers(name: str, values: Array) -> str:
    present = values[~np.isnan(values)]
    distinct = len(np.unique(present))
    repeats = len(present) >= _ROWS_A_CLASS * distinct or distinct == 2
    if (present % 1).any() or distinct > _MOST_NUMBERED_CLASSES or not repeats:
        return "regression"
    if distinct not in (0, 2):
        console.note(
            f"{quoted(name)} holds only {counted(distinct, 'whole number')}, taken as classes. "
            "To predict a quantity, pass --task regression."
        )
    return "classification"


def value_column(raw: RawTable, name: str, option: str) -> Column:
    """How to read the weights or the times."""
    reading = as_values(name, raw[name], raw.hints)
    if reading and reading.column.kind in ("numeric", "datetime"):
        if reading.doubt:
            warn_of_each([reading.doubt.strip()])
        return reading.column
    if "weight" in option:
        return NumberColumn(name)
    periods = set(map(text_of, raw[name].objects().values)) - {None}
    shapes = {re.sub("[0-9]", "0", str(period)) for period in periods}
    if len(shapes) > 1 or not all(shape.startswith("0000") for shape in shapes):
        raise InputError(
            f"{option}: {quoted(name)} must hold dates, numbers or periods such as 2024-Q1, "
            f"but it holds values such as {quoted(min(map(str, periods)))}."
        )
    return CategoryColumn(name)  # the year first and one layout, so that they sort as text


def times_of(raw: RawTable, column: Column, option: str) -> Array:
    values = read_strictly(raw, column).values
    times = values.to_array() if isinstance(values, Objects) else values
    if count := int(np.count_nonzero((times != times) | np.equal(times, None))):  # type: ignore[call-overload]
        raise InputError(
            f"{option}: {quoted(column.name)} is missing in {counted(count, 'row')}, "
            "which could be past or future. Fill in or remove those rows."
        )
    return times


def usable_rows(raw: RawTable, roles: Roles) -> tuple[RawTable, Array]:
    """The rows with a target and a weight above 0, and how many lack the one and the other."""
    y = read_strictly(raw, roles.target).values
    is_present = (
        y.per_row(np.array([bool(v) for v in y.values], bool)) if roles.classifies else y == y
    )
    labelled = raw.take(np.flatnonzero(is_present))
    usable = labelled
    if roles.weight and labelled.height:
        weights = read_strictly(labelled, roles.weight).values
        if faults := int(np.count_nonzero(~(weights >= 0))):
            raise InputError(
                f"--weight: column {quoted(roles.weight.name)} is missing or negative in "
                f"{counted(faults, 'row')}. Give each row a weight of 0 or more."
            )
        usable = labelled.take(np.flatnonzero(weights))
    return usable, np.array([raw.height - labelled.height, labelled.height - usable.height])


def warn_of_dropped(dropped: Array, usable: int, roles: Roles, source: str) -> None:
    target, (unlabelled, weightless) = quoted(roles.target.name), dropped.tolist()
    if not usable:
        lack = "whose --weight is not zero" if weightless else f"with a value for {target}"
        raise InputError(f"{source} has no row {lack}.")
    if unlabelled:
        warn_of_each([f"Dropped {counted(unlabelled, 'row')} of {source} with no {target}."])
    if weightless:
        warn_of_each([f"Dropped {counted(weightless, 'row')} of {source} of weight 0."])


def dataset_of(usable: RawTable, schema: Schema, roles: Roles) -> Dataset:
    y, weight, time = read_strictly(usable, roles.target).values, roles.weight, roles.time
    return Dataset(
        schema.read(usable),
        roles.labels.named(y) if roles.classifies else y.astype(np.float64),
        read_strictly(usable, weight).values.astype(np.float64) if weight else None,
        group_keys(usable[roles.group]) if roles.group else None,
        times_of(usable, time, "--time") if time else None,
        usable.numbered_rows(),
    )


def labelled_rows(raw: RawTable, schema: Schema, roles: Roles) -> Dataset:
    """The rows that have a target and a weight above 0. Says how many others there were."""
    usable, dropped = usable_rows(raw, roles)
    warn_of_dropped(dropped, usable.height, roles, raw.source)
    return dataset_of(usable, schema, roles)


def placed(column: Column, raw: RawTable) -> Column:
    """Give a column its place in the file, by which a file with no header is read later."""
    return replace(column, place=(raw.names.index(column.name), len(raw.names)))


def in_file_order(schema: Schema, target: Column) -> list[Column]:
    """The features with the target in its place, as a file without a header has them."""
    place = target.place[0] if target.place else len(schema.columns)
    return [*schema.columns[:place], target, *schema.columns[place:]]
