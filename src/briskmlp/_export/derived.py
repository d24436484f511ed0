"""Derived columns in the graph. `_derived` states the same in NumPy."""

import itertools
from collections.abc import Callable
from functools import singledispatch

import numpy as np

from .._derived.pairs import Pairs
from .._derived.statistics import CODE_LIMIT, Codebook, Statistics
from .._errors import InputError
from .._table.features import Category, Derivation
from .._table.kinds.lists import Entries
from .graph import Graph, Value

Numbers = Callable[[str], Value]  # a column's values as float64 (rows, 1 or length), NaN if missing
Codes = Callable[[Category], Value]  # int64 (rows,)

_LAST_AXIS = np.array([1])


@singledispatch
def derived_columns(derivation: Derivation, graph: Graph, numbers: Numbers, codes: Codes) -> Value:
    """`Derivation.columns` as nodes, in float64 (rows, names). A kind with none is refused."""
    raise InputError(f"ONNX cannot compute derived columns of the kind {derivation.kind!r}.")


@derived_columns.register
def _entries(derivation: Entries, graph: Graph, numbers: Numbers, codes: Codes) -> Value:
    entries = _as_float32(graph, numbers(derivation.column))
    gaps = graph("ReduceMean", graph.cast(graph("IsNaN", entries), np.float64), _LAST_AXIS)
    return graph("Concat", entries, _as_float32(graph, gaps), axis=1)


@derived_columns.register
def _statistics(derivation: Statistics, graph: Graph, numbers: Numbers, codes: Codes) -> Value:
    own = [_neighbours(graph, book, numbers, codes) for book in derivation.codebooks]
    parts, values = [], graph.cast(graph.constant(derivation.values), np.float64)
    for index, (first, second) in enumerate(derivation.crosses):
        start = index * CODE_LIMIT**2
        places = np.arange(*derivation.keys.searchsorted([start, start + CODE_LIMIT**2]))
        corners = [(code, code, share) for code, share in own[first]]
        if first != second:
            pairs = itertools.product(own[first], own[second])
            corners = [(a[0], b[0], graph("Mul", a[1], b[1])) for a, b in pairs]
        a, b, shares = (graph("Concat", *each, axis=1) for each in zip(*corners, strict=True))
        key = graph("Add", graph("Mul", a, np.int64(CODE_LIMIT)), b)  # (rows, corners)
        found = _looked_up(graph, key, derivation.keys[places] - start, places, -1)
        terms = graph(
            "Mul", graph("Gather", values, found), graph("Unsqueeze", shares, np.array([2]))
        )
        parts.append(graph("ReduceSum", terms, _LAST_AXIS, keepdims=0))
    return _as_float32(graph, graph("Concat", *parts, axis=1))


@derived_columns.register
def _pairs(pairs: Pairs, graph: Graph, numbers: Numbers, codes: Codes) -> Value:
    left, right = (
        graph("Concat", *map(numbers, side), axis=1) for side in zip(*pairs.sources, strict=True)
    )
    floors = graph.constant(np.array(pairs.floors or (0.0,) * len(pairs.names)))
    faded = graph("Mul", graph("Div", left, floors), graph("Div", right, floors))
    is_small = graph("Less", graph("Abs", right), floors)
    ratios = graph("Where", is_small, faded, graph("Div", left, right))
    values = graph("Where", np.array(pairs.is_ratio), ratios, graph("Sub", left, right))
    values = graph.cast(values, np.float32)
    return graph.cast(graph("Where", graph("IsInf", values), np.float32("nan"), values), np.float64)


def _as_float32(graph: Graph, values: Value) -> Value:
    """float64 values, rounded as NumPy stores them."""
    return graph.cast(graph.cast(values, np.float32), np.float64)


def _neighbours(
    graph: Graph, book: Codebook, numbers: Numbers, codes: Codes
) -> list[tuple[Value, Value]]:
    """The codes that a row's value shares in, each with that share: both (rows, 1)."""
    if book.levels:
        code = graph("Add", codes(Category(book.column, "value", book.levels)), np.int64(1))
        code = graph("Unsqueeze", code, _LAST_AXIS)
        return [(code, graph("Expand", np.float64(1), graph("Shape", code)))]
    values, last, reach = numbers(book.column), np.int64(len(book.whole)), np.float64(book.reach)
    whole = graph.constant(np.r_[np.nan, book.whole, np.nan])
    below = graph("Expand", np.int64(0), graph("Shape", values))
    for power in reversed(range(len(book.whole).bit_length())):  # a binary search
        tried = graph("Min", graph("Add", below, np.int64(2**power)), last)
        below = graph("Where", graph("Less", values, graph("Gather", whole, tried)), below, tried)
    neighbours = []
    for code in below, graph("Add", below, np.int64(1)):
        distance = graph("Abs", graph("Sub", values, graph("Gather", whole, code)))
        distance = graph("Where", graph("Less", distance, reach), distance, reach)
        neighbours.append((code, graph("Sub", np.float64(1), graph("Div", distance, reach))))
    return neighbours


def _looked_up(graph: Graph, key: Value, keys: np.ndarray, values: np.ndarray, other: int) -> Value:
    return graph(
        "LabelEncoder",
        key,
        keys_int64s=keys.tolist() or [-1],  # ONNX takes no empty list
        values_int64s=values.tolist() or [other],
        default_int64=other,
    )
