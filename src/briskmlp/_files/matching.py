"""Match a file's columns to those of a trained model."""

import re
import unicodedata
from collections.abc import Sequence

from .._messages import listing
from .._table.columns import Column, default_names, unique_names
from .options import ReadContext


def folded(name: str) -> str:
    """A name without what an export may change: case, spacing and the form of its letters."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold())


def kept_names(names: Sequence[str], context: ReadContext) -> set[str]:
    """Those of a file's columns that `context.keep` may mean, by name or by position."""
    keep = set(map(folded, context.keep))
    return {name for place, name in enumerate(names, 1) if keep & {folded(name), str(place)}}


def names_by_position(fields: int, used: int, columns: Sequence[Column]) -> list[str] | None:
    """The model's names for the columns of a file with no header; None if their number differs.

    Fields past the first `used` are empty, so they may be columns or trailing separators.
    """
    names = [column.name for column in columns]
    placed = all(column.place for column in columns)
    for width in range(fields, max(used, 1) - 1, -1):
        if width == len(names):
            return names
        defaults = default_names(width)
        if placed and width == columns[0].place[1]:  # as in training, target and all
            at = {column.place[0]: column.name for column in columns}
            return unique_names([at.get(index, name) for index, name in enumerate(defaults)])
        if not placed and width == len(names) + 1 and set(names) <= set(defaults):
            return defaults
    return None


def match_names(names: Sequence[str], context: ReadContext) -> dict[str, str]:
    """The model's name for each column that the file calls something else."""
    present, trained = set(names), {column.name for column in context.columns}
    absent = [column.name for column in context.columns if column.name not in present]
    if not absent:
        return {}
    if not present & trained and all(re.fullmatch("x[0-9]+", name) for name in trained):
        by_position = names_by_position(len(names), len(names), context.columns)
        if by_position is not None and not {folded(name) for name in names} & trained:
            text = "The model's columns have no names, so the file's are taken in order."
            context.note("columns", text, warning=True)
            return dict(zip(names, by_position, strict=True))
    spare: dict[str, list[str]] = {}
    for name in present - trained:
        spare.setdefault(folded(name), []).append(name)
    renames = {found[0]: name for name in absent if len(found := spare.get(folded(name), [])) == 1}
    if renames:
        text = f"Matched to the model despite case or spacing: {listing([*renames])}."
        context.note("columns", text)
    return renames
