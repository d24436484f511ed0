"""The columns that are more than features, and the rows of a file that have a target."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .. import _console as console
from .._arrays import Array
from .._errors import InputError
from .._messages import counted, listing, quoted
from .._table.cells import Objects, RawTable, text_of
from .._table.columns import Column
from .._table.dataset import Dataset, group_keys
from .._table.inference import as_values
from .._table.kinds.categories import CategoryColumn
from .._table.kinds.numbers import NumberColumn
from .._table.schema import Schema, first_stray, read_column, read_strictly
from .._table.times import times_of
from .._training.source import RowSource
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
        """Give each row's class, or None where it has none."""
        present = list(filter(None, levels.values))
        if self.dtype is bool:
            names: dict[str, Any] = {level: level == "true" for level in present}
        elif self.dtype is int and all(map(_WHOLE.fullmatch, present)):
            names = {level: int(level) for level in present}
        else:
            names = {level: self.forms.get(level, level) for level in present}
        values = [names.get(level) for level in levels.values]
        is_typed = len(present) == len(values) and not any(isinstance(v, str) for v in values)
        return levels.per_row(np.array(values, self.dtype if is_typed else object))


@dataclass(frozen=True)
class Roles:
    """How to read the columns that are more than features: targets, weights, groups and times."""

    targets: tuple[Column, ...]  # categorical for classification, numeric for regression
    labels: tuple[Labels, ...] = ()  # of each, for classification
    weight: Column | None = None
    group: str | None = None
    time: Column | None = None

    @classmethod
    def of(cls, raw: RawTable, targets: Sequence[Column]) -> "Roles":
        """Take these targets, which the table must have, and name their classes as it does."""
        roles = cls(tuple(targets)).within(raw)
        return replace(roles, labels=tuple(Labels.of(raw, t) for t in targets if roles.classifies))

    @property
    def names(self) -> list[str]:
        return [target.name for target in self.targets]

    @property
    def classifies(self) -> bool:
        return self.targets[0].kind == "categorical"

    def within(self, raw: RawTable) -> "Roles":
        """The roles for another file, which needs the targets and may lack the rest."""
        if absent := [name for name in self.names if name not in raw.names]:
            raise InputError(
                f"{raw.source} lacks the target, {listing(absent)}, and scoring needs the true "
                "values. Add or rename the column; for predictions alone, use briskmlp predict."
            )
        weight, time = (c if c and c.name in raw.names else None for c in (self.weight, self.time))
        if self.weight and not weight:
            text = f"{raw.source} has no {quoted(self.weight.name)}, so its rows count equally."
            warn_of_each([text])
        group = self.group if self.group in raw.names else None
        return replace(self, weight=weight, group=group, time=time)

    def named_in(self, source: RowSource) -> RowSource:
        """Tell a source of rows which columns these are, for the model to remember."""
        return replace(source, time=self.time, group=self.group, targets=tuple(self.names))


def target_roles(
    raw: RawTable, names: str | Sequence[str], task: str | None, loss: str | None = None
) -> Roles:
    """Settle how to read the targets, here and in other files. Says so if the task is a guess.

    `loss` is the one that implied the task, if the user did not name it.
    """
    names = [names] if isinstance(names, str) else names
    most_classes = _MOST_NUMBERED_CLASSES if len(names) == 1 else 2
    targets = [placed(_target(raw, name, task, loss, most_classes), raw) for name in names]
    numbers = [target.name for target in targets if target.kind == "numeric"]
    if numbers and (classes := [name for name in names if name not in numbers]):
        raise InputError(
            f"--target: one model cannot predict both numbers ({listing(numbers)}) and classes "
            f"({listing(classes)}). Train one for each kind; if all are numbers, pass --task "
            "regression."
        )
    return Roles.of(raw, targets)


def _target(
    raw: RawTable, name: str, task: str | None, loss: str | None, most_classes: int
) -> Column:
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
        if (task or _task_for_numbers(name, reading.values, most_classes)) == "regression":
            return reading.column
    elif task == "regression":
        numbers = read_column(raw, raw.names.index(name), NumberColumn(name))
        if numbers.strays and np.isnan(numbers.values).all():
            raise InputError(
                f"{f'--loss {loss}' if loss else 'A regression'} predicts numbers, and column "
                f"{quoted(name)} has no numbers ({first_stray(numbers, raw)})."
            )
        return NumberColumn(name)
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
    return target


def _task_for_numbers(name: str, values: Array, most_classes: int) -> str:
    present = values[~np.isnan(values)]
    distinct = len(np.unique(present))
    repeats = len(present) >= _ROWS_A_CLASS * distinct or distinct == 2
    if (present % 1).any() or distinct > most_classes or not repeats:
        return "regression"
    if distinct not in (0, 2):
        console.note(
            f"{quoted(name)} holds only {counted(distinct, 'whole number')}, taken as classes. "
            "To predict a quantity, pass --task regression."
        )
    return "classification"


def weight_column(raw: RawTable, name: str) -> Column:
    """Infer how to read the weights, which a table for scoring may lack."""
    reading = as_values(name, raw[name], raw.hints) if name in raw.names else None
    if not reading or reading.column.kind != "numeric":
        return NumberColumn(name)
    warn_of_each([reading.doubt.strip()] if reading.doubt else [])
    return reading.column


def usable_rows(raw: RawTable, roles: Roles) -> tuple[RawTable, Array]:
    """Keep the rows with a target and a weight above 0, and count those that lack each."""
    is_labelled = np.zeros(raw.height, bool)
    for y in (read_strictly(raw, target).values for target in roles.targets):
        is_labelled |= y.per_row(np.array(y.values, bool)) if roles.classifies else y == y
    labelled = raw.take(np.flatnonzero(is_labelled))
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
    target, (unlabelled, weightless) = " or ".join(map(quoted, roles.names)), dropped.tolist()
    if not usable:
        lack = "whose --weight is not zero" if weightless else f"with a value for {target}"
        raise InputError(f"{source} has no row {lack}.")
    if unlabelled:
        warn_of_each([f"Dropped {counted(unlabelled, 'row')} of {source} with no {target}."])
    if weightless:
        warn_of_each([f"Dropped {counted(weightless, 'row')} of {source} of weight 0."])


def dataset_of(usable: RawTable, schema: Schema, roles: Roles) -> Dataset:
    weight, time = roles.weight, roles.time
    y = [read_strictly(usable, target).values for target in roles.targets]
    if roles.classifies:
        y = [labels.named(own) for labels, own in zip(roles.labels, y, strict=True)]
    kind = object if roles.classifies else np.float64
    if len(y) > 1 or not roles.classifies:
        y = [own.astype(kind) for own in y]
    return Dataset(
        schema.read(usable),
        y[0] if len(y) == 1 else np.column_stack(y),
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


def in_file_order(schema: Schema, targets: Sequence[Column]) -> list[Column]:
    """Put the targets in their places among the features, as a file with no header has them."""
    columns = list(schema.columns)
    for target in sorted(targets, key=lambda target: target.place or ()):
        columns.insert(target.place[0] if target.place else len(columns), target)
    return columns
