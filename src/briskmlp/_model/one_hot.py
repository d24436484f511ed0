"""An encoded table with its categories one-hot, for models that have no embeddings."""

from collections.abc import Mapping

import numpy as np

from .._arrays import Array
from .._table.columns import unique_names
from .._table.features import Category
from .._table.table import Table
from .encoder import Encoder


def _columns_of(category: Category, max_levels: int) -> tuple[int, int]:
    """(codes that are merged into code 0, output columns). Two levels need only one column."""
    merged = max(0, category.n_codes - max_levels)
    return merged, 1 if category.n_codes == 2 else category.n_codes - merged


def flatten(encoder: Encoder, table: Table, max_levels: int) -> Array:
    """float32 (rows, features): the scaled numbers, then the indicators."""
    encoded, start = encoder.encode(table), len(encoder.numbers)
    shapes = [_columns_of(category, max_levels) for category in encoder.categories]
    out = np.zeros((len(encoded), start + sum(width for _, width in shapes)), np.float32)
    out[:, :start] = encoded[:, :start]
    for codes, (merged, width) in zip(encoded[:, 2 * start :].T, shapes, strict=True):
        columns = np.maximum(codes.astype(np.intp) - merged, 0)
        rows = np.flatnonzero(((codes >= 0) | (merged > 0)) & (columns < width))
        out[rows, start + columns[rows]] = 1.0
        start += width
    return out


def flat_names(encoder: Encoder, max_levels: int, renamed: Mapping[str, str]) -> list[str]:
    def named(column: str, part: str) -> str:
        return renamed.get(column, column) + ("" if part == "value" else f":{part}")

    names = [named(number.column, number.part) for number in encoder.numbers]
    for category in encoder.categories:
        merged, width = _columns_of(category, max_levels)
        column = named(category.column, "value")
        levels = category.levels[merged - category.n_codes :][:width]
        own = [f"{column}:missing" if level is None else f"{column}={level}" for level in levels]
        if merged or category.pooled > 1 or category.rare_hashes:
            own[0] = f"{column}:other"
        names += own
    return unique_names(names)
