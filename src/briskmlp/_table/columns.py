"""The interface of a column kind, and how columns are named and looked up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from .._arrays import Array
from .._errors import InputError, require
from .._messages import listing, quoted, suggestion
from . import disclosure
from .cells import Cells, Hints, Objects
from .features import Derivation, Features

#: Turns the names that are wanted for derived columns into names that no other column has.
Namer = Callable[[list[str]], tuple[str, ...]]

#: Missing in any column, unless training saw them as levels.
TEXT_MARKERS = frozenset(
    {"?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N"}
)


@dataclass(frozen=True)
class Column:
    """How a column was read in training, which is how it is read at prediction.

    Each kind of column is a subclass in `kinds`, whose fields are saved with the model. Its values
    are floats with NaN, (rows,) or (rows, length), or `Objects` of texts with None.
    """

    tagged_by: ClassVar[str] = "kind"
    kind: ClassVar[str]
    title: ClassVar[str]  # of a list of such columns
    holds_lists: ClassVar[bool] = False  # one cell may be a list
    refuses_strays: ClassVar[bool] = False  # else a cell of another kind is read as missing
    measure: ClassVar[str] = ""  # what `measured` gives, unless it is the values themselves

    name: str
    reason: str = ""  # why it is of its kind
    #: Values that mean "missing" here, beyond the usual markers. Numbers match by value.
    missing: tuple[str, ...] = ()
    #: (0-based position, number of columns) in the training file, for files with no header.
    place: tuple[int, ...] = ()
    #: The column is from a file of format 1 or 2, and takes only the spellings that those did.
    legacy: bool = False
    #: In an estimator's `columns_`, the names of the derived columns and trends that use it.
    derived: tuple[str, ...] = ()

    def read(self, cells: Cells, hints: Hints) -> "Reading":
        """Turn cells into values, and find the cells that are not of this kind."""
        raise NotImplementedError

    def read_one(self, value: Any) -> Array | Objects | None:
        """Read a table of one row quickly, or give None if `read` might remark on the value."""
        return None

    def summary(self, values: Any) -> Any:
        """What a sample of these rows would miss and `features` needs, in bounded memory."""
        return None

    def merged(self, summaries: Sequence[Any]) -> Any:
        """The summary of all rows, from those of their parts."""
        return None

    def features(self, sample: Any, summary: Any, named: Namer) -> Features:
        """Fit the numbers and categories by which a network sees this column."""
        return Features()

    def suits(self, feature: object) -> bool:
        """Whether a feature that a model file holds can be made of this column."""
        return isinstance(feature, Derivation)

    def averaged(self, values: Any, groups: Array, rng: "np.random.Generator") -> Any:
        """One value for each group of rows, which shows no single row's."""
        return disclosure.averaged(values, groups, rng)

    def measured(self, values: Any) -> Array | Objects:
        """What is watched for drift: a float or a level for each row. `measure` names it."""
        return values

    def shown(self, values: Any) -> Array:
        """The values as a person would read them: floats, or objects that are text or NaN."""
        if not isinstance(values, Objects):
            return values.astype(np.float64)
        return Objects([np.nan if v is None else v for v in values.values], values.codes).to_array()

    @property
    def contents(self) -> str:
        """What the column should hold, for a message about a stray value."""
        return self.title.lower()

    @property
    def note(self) -> str:
        """A sentence on how training's values were written, if that is worth saying."""
        return ""

    def validate(self) -> None:
        is_placed = not self.place or (len(self.place) == 2 and self.place[0] < self.place[1])
        require(is_placed, f"column {quoted(self.name)} has an impossible place")


@dataclass(frozen=True)
class IgnoredColumn(Column):
    """A column that the model does not read."""

    kind: ClassVar[str] = "ignored"


@dataclass(slots=True)
class Reading:
    """A column's values, and what reading its cells found."""

    column: Any  # with the decimal mark, date order or zone that was used
    values: Any
    #: The values that are not of the column's kind, each with its number of rows.
    strays: dict[str, int] = field(default_factory=dict)
    first_stray: int = 0  # a position
    #: A guess that was made, or a change since training; "" if there was none.
    doubt: str = ""
    #: If some values show or need a decimal mark or date order: that, and whether any needs it.
    convention: tuple[object, bool] | None = None
    #: Trimmed texts that show every way in which the column is written.
    texts: list[str] = field(default_factory=list)


def default_names(count: int) -> list[str]:
    """Names for columns that have none."""
    return [f"x{position}" for position in range(count)]


def unique_names(names: Sequence[str]) -> list[str]:
    """Number the repeats as pandas does: a, a.1, a.2."""
    taken = set(names)
    if len(taken) == len(names):
        return list(names)
    repeats: dict[str, int] = {}
    result = []
    for name in names:
        chosen = name
        if name in repeats:
            while chosen in taken:
                repeats[name] += 1
                chosen = f"{name}.{repeats[name]}"
            taken.add(chosen)
        repeats.setdefault(name, 0)
        result.append(chosen)
    return result


def find_column(
    name: str, names: Sequence[str], *, option: str = "", positions: bool = False
) -> str:
    """Return the one of `names` that the user means by `name`, or raise with a suggestion.

    `option` is the parameter or flag that gave the name, for the message. With `positions`,
    a whole number that is no column's name is a 1-based position.
    """
    for spelling in (name, name.strip()):
        if spelling in names:
            return spelling
    prefix = f"{option}: there" if option else "There"
    if positions and name.strip().isdecimal() and len(name) < 12:
        if 1 <= int(name) <= len(names):
            return names[int(name) - 1]
        raise InputError(
            f"{prefix} is no column {name.strip()}. Positions run from 1 to {len(names)}."
        )
    advice = suggestion(name, names) or f"The columns are {listing(names, 20)}."
    raise InputError(f"{prefix} is no column named {quoted(name)}. {advice}")
