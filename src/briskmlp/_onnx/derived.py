"""Derived columns in the graph. `_model/derived` states the same in NumPy."""

from collections.abc import Callable

import numpy as np

from .._model.derived.base import Derivation
from .._model.derived.lists import Entries
from .._model.derived.pairs import Pairs
from .._model.derived.statistics import CODE_LIMIT, Codebook, Statistics
from .._model.encoder import Category
from .graph import Graph, Value

Numbers = Callable[[str], Value]  # a column's values as float64 (rows, 1 or length), NaN if missing
Codes = Callable[[Category], Value]  # int64 (rows,)

_LAST_AXIS = np.array([1])
_EXACT_INTEGERS = np.float64(2**53)


def derived_columns(graph: Graph, derivation: Derivation, numbers: Numbers, codes: Codes) -> Value:
    """float64 (rows, names)."""
    if isinstance(derivation, Pairs):
        return _pairs(graph, derivation, numbers)
    if isinstance(derivation, Entries):
        entries = graph.cast(graph.cast(numbers(derivation.column), np.float32), np.float64)
        gaps = graph("ReduceMean", graph.cast(graph("IsNaN", entries), np.float64), _LAST_AXIS)
        return graph(
            "Concat", entries, graph.cast(graph.cast(gaps, np.float32), np.float64), axis=1
        )
    assert isinstance(derivation, Statistics)
    own = [_codes(graph, book, numbers, codes) for book in derivation.codebooks]
    parts, values = [], graph.constant(derivation.values)
    for index, (first, second) in enumerate(derivation.crosses):
        start = index * CODE_LIMIT**2
        places = np.arange(*derivation.keys.searchsorted([start, start + CODE_LIMIT**2]))
        key = graph("Add", graph("Mul", own[first], np.int64(CODE_LIMIT)), own[second])
        found = _looked_up(graph, key, derivation.keys[places] - start, places, -1)
        parts.append(graph("Gather", values, found))
    return graph.cast(graph("Concat", *parts, axis=1), np.float64)


def _pairs(graph: Graph, pairs: Pairs, numbers: Numbers) -> Value:
    columns = (
        graph("Div" if is_ratio else "Sub", numbers(left), numbers(right))
        for (left, right), is_ratio in zip(pairs.sources, pairs.is_ratio, strict=True)
    )
    values = graph.cast(graph("Concat", *columns, axis=1), np.float32)
    return graph.cast(graph("Where", graph("IsInf", values), np.float32("nan"), values), np.float64)


def _codes(graph: Graph, book: Codebook, numbers: Numbers, codes: Codes) -> Value:
    if book.levels:
        return graph("Add", codes(Category(book.column, "value", book.levels)), np.int64(1))
    values = graph("Squeeze", numbers(book.column), _LAST_AXIS)
    is_whole = graph(
        "And",
        graph("Equal", graph("Floor", values), values),
        graph("Less", graph("Abs", values), _EXACT_INTEGERS),
    )
    whole = graph.cast(graph("Where", is_whole, values, _EXACT_INTEGERS), np.int64)
    known = np.array(book.whole).astype(np.int64)
    return _looked_up(graph, whole, known, np.arange(1, len(known) + 1), 0)


def _looked_up(graph: Graph, key: Value, keys: np.ndarray, values: np.ndarray, other: int) -> Value:
    return graph(
        "LabelEncoder",
        key,
        keys_int64s=keys.tolist(),
        values_int64s=values.tolist(),
        default_int64=other,
    )
