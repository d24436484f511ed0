"""What is known about one column, and how columns are named and looked up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from .._errors import InputError
from .._messages import listing, quoted, suggestion

Kind = Literal["numeric", "categorical", "datetime", "text", "list", "ignored"]
DURATION = "duration"  # as a column's unit: spans of time, read as seconds

#: Missing in any column, unless training saw them as levels.
TEXT_MARKERS = frozenset(
    {"?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N"}
)
#: Missing among numbers and dates, in any case. Among words, "none" or "-" is an answer.
VALUE_MARKERS = frozenset(
    {marker.lower() for marker in TEXT_MARKERS}
    | {"", "-", "--", "---", "–", "—", ".", "..", "-nan", "n.a.", "n.a", "none", "nil", "missing"}
    | {"(null)", "(blank)", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#na"}
    | {":", "...", "…", "***"}  # as statistics offices write
)


@dataclass(frozen=True)
class Column:
    """How a column was read in training, which is how it is read at prediction."""

    name: str
    kind: Kind
    reason: str = ""
    #: Values that mean "missing" here, beyond the usual markers. Numbers match by value.
    missing: tuple[str, ...] = ()
    #: Usual markers that are real levels here, such as the region code NA.
    not_missing: tuple[str, ...] = ()
    #: The marks seen in numbers held as text ("" for none). They settle a later "1,234".
    decimal: str = ""
    thousands: str = ""
    #: Settles a later "03/04/2024". None when training saw no such dates.
    day_first: bool | None = None
    #: The values are times of day, which become times on 1970-01-01.
    time_of_day: bool = False
    #: The levels are true and false, so 1 and 0 mean the same.
    boolean: bool = False
    #: Digits in a zero-padded code, so that the number 2139 finds the level "02139".
    code_width: int = 0
    #: (0-based position, number of columns) in the training file, for files with no header.
    place: tuple[int, ...] = ()
    #: What follows each number, as in "142 min", or DURATION.
    unit: str = ""
    #: Whether time stamps had a zone. None when that is unknown, or only some had.
    zoned: bool | None = None
    #: Levels keep their digits, as 250.1 and 250.10 were both among them.
    verbatim: bool = False
    #: The numbers in each of the column's lists.
    length: int = 0
    #: `short_hash` of each stray value of training. Such values are missing, with no warning.
    stray_hashes: tuple[int, ...] = ()
    #: The currency and percent signs of training; no other is taken. None takes any.
    symbols: tuple[str, ...] | None = None
    #: K, M, B and the like multiply the number before them.
    abbreviated: bool = False
    #: The clock on which time stamps are read: "" for UTC, a zone's name, or `zones.LOCAL`.
    #: None asks the first reading to choose.
    zone: str | None = ""
    #: Training's offsets from UTC, in minutes.
    offsets: tuple[float, ...] = ()
    #: Training had dates before 1980, whose milliseconds since 1970 look like other numbers.
    early: bool = False
    #: Levels with a fraction are rounded to float32, so that a float of either width finds them.
    float32: bool = False
    #: The column is from a file of format 1 or 2, and takes only the spellings that those did.
    legacy: bool = False

    def __post_init__(self) -> None:
        if self.kind not in get_args(Kind):
            raise InputError(f"Column {self.name!r} has the unknown kind {self.kind!r}.")
        for field, value in list(vars(self).items()):
            if isinstance(value, list):  # as JSON gives
                object.__setattr__(self, field, tuple(value))

    def __hash__(self) -> int:
        return hash(self.name)  # far quicker than of every field

    def marks_as_missing(self, trimmed: str) -> bool:
        """Whether text in a column of numbers or dates stands for a missing value."""
        return trimmed.lower() in VALUE_MARKERS or trimmed in self.missing


@dataclass(frozen=True)
class Hints:
    """What is known of a table's text from outside any one column."""

    #: Stated by the user, and so never overruled.
    decimal: str = ""
    day_first: bool | None = None
    missing: tuple[str, ...] = ()
    #: A file is written in one convention, so what any of its values shows holds for all.
    is_file: bool = False
    file_decimal: str = ""
    file_day_first: bool | None = None
    #: Semicolons part the fields, as they do where decimal commas and day-first dates are usual.
    continental: bool = False
    #: The format has no null of its own, so that words such as NA stand in for it.
    marks_missing_in_text: bool = False


NO_HINTS = Hints()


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
