"""Reading a file for a command, and finding the columns that its flags name."""

import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from .. import _console as console
from .._errors import DataWarning, InputError
from .._files.options import Note, ReadOptions
from .._files.reading import FileCells, name_of, read_cells
from .._messages import Redactor, listing, quoted
from .._table.cells import RawTable
from .._table.columns import Column, find_column
from .._table.inference import ways_to_use
from .._table.kinds.categories import CategoryColumn
from .._table.schema import Schema
from .._table.table import Table


def read(
    source: str,
    options: ReadOptions,
    columns: Sequence[Column] = (),
    keep: Sequence[str] = (),
) -> FileCells:
    with console.working(f"Reading {name_of(source)}"):
        cells = read_cells(source, options, columns, keep)
    warn_of_notes(cells.notes)
    return cells


def warn_of_notes(notes: Iterable[Note]) -> None:
    warn_of_each(note for note in notes if note.warning)


def warn_of_each(findings: Iterable[object]) -> None:
    for finding in findings:
        warnings.warn(str(finding), DataWarning, stacklevel=3)


def redactor_for(cells: FileCells, names: Iterable[str], *paths: str | None) -> Redactor:
    """Make a redactor that keeps `names`, and those of the file's columns, sheets and separator."""
    layout = (note.text for note in cells.notes if note.topic in ("format", "separator", "columns"))
    sheets = re.findall(r"(?<!\w)'(.*?)'(?!\w)", "\n".join(layout))
    return Redactor([*cells.raw.names, *names, *sheets], paths)


def listed_names(lists: Iterable[str], known: Sequence[str]) -> list[str]:
    """The entries of "A,B". A column's whole name is not split, though it has a comma."""
    split = ([text] if text in known else text.split(",") for text in lists)
    return [name for names in split for name in names if name.strip()]


def column_named(name: str | None, names: Sequence[str], flag: str) -> str | None:
    return None if name is None else find_column(name, names, option=flag, positions=True)


@dataclass(frozen=True)
class ColumnFlags:
    """The columns whose kind the user has settled, as lists such as "A,B"."""

    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    text: Sequence[str] = ()

    def as_written(self) -> list[str]:
        """List what may name a column whose text must reach the schema as the file has it."""
        both = [*self.categorical, *self.text]
        return [*both, *listed_names(both, ())]

    def resolved(self, names: Sequence[str]) -> dict[str, str]:
        """For each column that is named, the estimator's parameter that is to name it."""
        flags: dict[str, str] = {}
        for flag, lists in vars(self).items():
            for given in listed_names(lists, names):
                name = find_column(given, names, option=f"--{flag}", positions=True)
                if flags.setdefault(name, flag) != flag:
                    raise InputError(
                        f"Column {quoted(name)} is in both --{flags[name]} and --{flag}. "
                        "Choose one."
                    )
        return {name: "ignore" if flag == "drop" else flag for name, flag in flags.items()}


def as_parameters(asked: dict[str, str]) -> dict[str, list[str]]:
    """Turn the result of `ColumnFlags.resolved` into the estimator's lists of columns."""
    return {option: [n for n in asked if asked[n] == option] for option in set(asked.values())}


def notes_on(schema: Schema) -> list[str]:
    """How the numbers and dates were found to be written."""
    return list(dict.fromkeys(column.note for column in schema.used if column.note))


def missing_counts(raw: RawTable, schema: Schema) -> dict[str, int]:
    """Count the values that a model takes as missing, in each of its columns that a table has."""
    counts, positions = {}, {name: at for at, name in enumerate(raw.names)}
    for column in (column for column in schema.columns if column.name in positions):
        cells = raw.cells_at(positions[column.name])
        if column.kind == "ignored" and hasattr(cells, "array"):
            counts[column.name] = int(np.count_nonzero(cells.array != cells.array))
            continue
        if column.kind == "ignored":
            column = CategoryColumn.of(column.name, cells, raw.hints)
        values = column.read(cells, raw.hints).values
        counts[column.name] = int(Table({"": values}, raw.height).missing("").sum())
    return counts


def note_columns(schema: Schema) -> None:
    for title in dict.fromkeys(column.title for column in schema.used):
        names = [column.name for column in schema.used if column.title == title]
        console.note(f"{title}: {listing(names, 12)}.")
    ignored = [column for column in schema.columns if column.kind == "ignored"]
    for column in ignored[:12]:
        console.note(f"Ignored: {quoted(column.name)} ({column.reason}).")
    if len(ignored) > 12:
        console.note(f"Ignored: {len(ignored) - 12:,} more. `briskmlp inspect` lists them.")
    if usable := [c for c in ignored if "free text" in c.reason or c.reason == "lists of numbers"]:
        console.note(ways_to_use(usable, "--{}"))
    if not schema.used:
        warn_of_each(["No column can be used as a feature, so the model is a constant."])
