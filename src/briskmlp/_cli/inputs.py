"""Reading a file for a verb, and finding the columns that its flags name."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from .._errors import InputError
from .._files import Note, ReadOptions, Table, read_table
from .._messages import quoted
from .._report.paths import check_writable
from .._table.columns import Column, find_column
from .._table.inference import infer_columns
from . import console


def source_name(source: str) -> str:
    return "standard input" if source == "-" else source


def read(source: str, options: ReadOptions, columns: Sequence[Column] | None = None) -> Table:
    with console.working(f"Reading {source_name(source)}"):
        table = read_table(source, options, columns)
    warn_of(table.notes)
    return table


def read_with_target(
    source: str, options: ReadOptions, columns: Sequence[Column], target: str
) -> Table:
    """`columns` include the target, which unlike a feature cannot be made up for by a blank."""
    try:
        return read(source, options, columns)
    except InputError as error:
        if f"lacks 1 column that the model was trained on: {quoted(target)}" not in str(error):
            raise
    raise InputError(
        f"{source_name(source)} lacks the target, {quoted(target)}, and scoring needs the true "
        "values. Add or rename the column; for predictions alone, use briskmlp predict."
    )


def warn_of(notes: Iterable[Note]) -> None:
    for note in notes:
        if note.warning:
            console.warn(note.text)


def check_outputs(outputs: Mapping[str, str | None], *inputs: str | None) -> None:
    """Each output, by its flag, can be written and would replace no input or other output."""
    taken = {os.path.realpath(name): "an input" for name in inputs if name and name != "-"}
    for flag, name in outputs.items():
        if name is None:
            continue
        if name == "-":
            raise InputError(f"{flag} needs the name of a file, not standard output.")
        check_writable(name, flag)
        place = os.path.realpath(name)
        if place in taken and (Path(place).is_file() or not Path(place).exists()):
            raise InputError(f"{flag}: {name} is also {taken[place]}. Choose another name.")
        taken[place] = f"the file of {flag}"


def listed_names(lists: Iterable[str], known: Sequence[str]) -> list[str]:
    """The entries of "A,B". A column's whole name is not split, though it has a comma."""
    split = ([text] if text in known else text.split(",") for text in lists)
    return [name for names in split for name in names if name.strip()]


def column_named(name: str | None, names: Sequence[str], flag: str) -> str | None:
    return None if name is None else find_column(name, names, option=flag, positions=True)


@dataclass(frozen=True)
class Overrides:
    """The columns whose kind the user has settled."""

    kinds: dict[str, str]  # name: the flag that named it

    @classmethod
    def of(
        cls, names: Sequence[str], drop: list[str], categorical: list[str], numeric: list[str]
    ) -> "Overrides":
        kinds: dict[str, str] = {}
        for flag, lists in ("--drop", drop), ("--categorical", categorical), ("--numeric", numeric):
            for given in listed_names(lists, names):
                name = find_column(given, names, option=flag, positions=True)
                if kinds.setdefault(name, flag) != flag:
                    raise InputError(
                        f"Column {quoted(name)} is in both {kinds[name]} and {flag}. Choose one."
                    )
        return cls(kinds)

    def infer(self, table: Table, rows: pl.DataFrame) -> tuple[Column, ...]:
        """The types of some rows and columns of `table`, with their spelling in its file."""
        drop, categorical, numeric = (
            [name for name in rows.columns if self.kinds.get(name) == flag]
            for flag in ("--drop", "--categorical", "--numeric")
        )
        columns = infer_columns(rows, categorical=categorical, numeric=numeric, ignore=drop)
        return table.with_spelling(columns)
