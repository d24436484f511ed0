"""The options for reading a file, the notes that reading makes, and its limits."""

from collections import Counter
from dataclasses import dataclass, field
from numbers import Integral
from typing import TYPE_CHECKING

from .._errors import InputError

if TYPE_CHECKING:  # it loads NumPy, which `--help` does without
    from .._table.columns import Column

MAX_CELL_CHARACTERS = 1_000_000
MAX_LINE_BYTES = 32_000_000
MAX_WORKBOOK_BYTES = 2_000_000_000  # unpacked; a workbook is read whole
MAX_JSON_BYTES = 500_000_000  # a document is read whole, unlike JSON Lines

WHITESPACE = " "  # as a separator, any run of spaces and tabs
SEPARATOR_NAMES = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", " ": "whitespace"}
_SEPARATOR_SPELLINGS = {name: mark for mark, name in SEPARATOR_NAMES.items()} | {
    "\\t": "\t",
    "space": WHITESPACE,
    "\\s+": WHITESPACE,
}


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about a file. Whatever is left unsaid is worked out from the file."""

    #: One character, or "comma", "semicolon", "tab", "pipe" or "whitespace".
    sep: str | None = None
    #: "." or ",".
    decimal: str | None = None
    #: Any of Python's text encodings.
    encoding: str | None = None
    #: More markers of a missing value, for every column. Numbers match by value.
    na_values: tuple[str, ...] = ()
    #: Whether the first row holds the names, whatever it looks like.
    header: bool | None = None
    #: The rows above the table, blank ones included.
    skip_rows: int | None = None
    #: The rows below the table that are not blank. If given, no other row is taken for a total.
    skip_footer: int | None = None
    #: A worksheet's name or, failing that, its 1-based position.
    sheet: str | int | None = None
    #: True reads 03/04/2024 as 3 April, and False as 4 March.
    day_first: bool | None = None

    def __post_init__(self) -> None:
        given = self.na_values
        markers = [given] if isinstance(given, str | int | float) else given or ()
        object.__setattr__(self, "na_values", tuple(str(marker).strip() for marker in markers))
        if self.sep is not None:
            object.__setattr__(self, "sep", _separator(self.sep))
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        for flag, rows in ("--skip-rows", self.skip_rows), ("--skip-footer", self.skip_footer):
            if rows is not None and not (isinstance(rows, Integral) and rows >= 0):
                raise InputError(f"{flag} must be a number of rows, 0 or more, not {rows!r}.")
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding {self.encoding!r} is unknown. Try utf-8, utf-16 or windows-1252."
            ) from None


def _separator(given: str) -> str:
    mark = _SEPARATOR_SPELLINGS.get(given.lower(), given.strip(" ") or given[:1])
    if len(mark) != 1 or mark in '"\r\n':
        raise InputError(
            f"--sep must be one character, or tab or whitespace, and {given!r} cannot be used."
        )
    return mark


@dataclass(frozen=True)
class Note:
    """One decision about a file, as a sentence for its owner."""

    #: "format", "encoding", "separator", "header", "rows", "columns" or "values".
    topic: str
    text: str
    #: A guess, or something odd: show it even when the other notes are not wanted.
    warning: bool = False

    def __str__(self) -> str:
        return self.text


@dataclass
class ReadContext:
    """One reading of one source: what was asked, and what the format's reader has found."""

    options: ReadOptions
    #: A trained model's columns, or () when types are to be inferred.
    columns: tuple["Column", ...]
    #: Names, or 1-based positions, of the columns whose text must reach the caller as written.
    keep: tuple[str, ...]
    batch_bytes: int
    notes: list[Note] = field(default_factory=list)
    #: The format has no null of its own, so that words such as NA stand in for it.
    marks_missing_in_text: bool = False
    #: Each row names its own columns, and may leave some out.
    columns_vary: bool = False
    continental: bool = False
    #: Columns that nobody named, and that are dropped if they are empty.
    unnamed: set[str] = field(default_factory=set)
    #: How many rows of each kind were skipped, such as "blank row".
    skipped: Counter[str] = field(default_factory=Counter)

    def note(self, topic: str, text: str, *, warning: bool = False) -> None:
        """Record a decision, once however many files or batches share it."""
        if (note := Note(topic, text, warning)) not in self.notes:
            self.notes.append(note)


def check_width(width: int, source: str) -> None:
    """Refuse a table with too many columns."""
    from .._table.containers import MAX_COLUMNS  # loads NumPy, which `--help` does without

    if width > MAX_COLUMNS:
        raise InputError(
            f"{source} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Each row should be one line, and each column one feature."
        )
