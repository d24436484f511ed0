"""Looking up a category's code in the graph, under the spellings that prediction accepts."""

import unicodedata
from collections.abc import Iterator

from .._model.encoder import Category
from .._table.cells import Objects
from .._table.columns import TEXT_MARKERS, Column, Hints
from .._table.kinds import categories
from .._table.kinds.numbers import TRUTH
from .graph import Graph, Value


def level_codes(graph: Graph, text: Value, category: Category, column: Column) -> Value:
    """int64 (rows,) from trimmed text (rows,)."""
    table = _code_table(category, column)
    return graph(
        "LabelEncoder",
        text,
        keys_strings=list(table),
        values_int64s=list(table.values()),
        default_int64=category.unseen_code,
    )


def _code_table(category: Category, column: Column) -> dict[str, int]:
    """ONNX cannot rewrite text, so likely spellings are listed with the encoder's codes."""
    own = {level: code for level, code in category.code_of.items() if level is not None}
    seeds = [*own, *TEXT_MARKERS, *column.missing, *(("0", "1") if column.boolean else ())]
    others = sorted({other for seed in seeds for other in _spellings(seed, column)} - own.keys())
    codes = category.codes(categories.read(Objects(others), column, Hints()).values)
    table = dict(zip(others, codes.tolist(), strict=True)) | own
    known = {text: code for text, code in table.items() if code != category.unseen_code}
    return known | {"": category.code_of.get(None, category.unseen_code)}


def _spellings(level: str, column: Column) -> Iterator[str]:
    yield level
    if level.lower() in TRUTH:
        yield from (level.lower(), level.upper(), level.title())
    if " " in level:
        yield level.replace(" ", "\xa0")
    yield unicodedata.normalize("NFD", level)
    whole, _, fraction = level.partition(".")
    if (whole.removeprefix("-") + fraction).isdecimal():
        for start in {whole, whole.lstrip("0") or "0"}:
            for decimals in range(len(fraction), max(len(fraction), 2) + 1):
                number = f"{start}.{fraction.ljust(decimals, '0')}".removesuffix(".")
                yield from (number, number.replace(".", column.decimal or "."))
