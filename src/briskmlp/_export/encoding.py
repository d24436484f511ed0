"""The encoder and its derived columns as ONNX nodes, in float64 as in Python."""

import functools
import itertools
from collections.abc import Callable, Sequence
from functools import singledispatch

import numpy as np

from .._derived.pairs import Pairs
from .._derived.statistics import CODE_LIMIT, Codebook, Statistics
from .._errors import InputError
from .._model.encoder import SOFT_LIMIT, Encoder
from .._table.features import CYCLES, HARD_LIMIT, Category, Derivation
from .._table.kinds.lists import Entries
from .graph import Graph, Value
from .inputs import Input, level_codes, modulo, searched, trimmed

_ZERO, _ONE = np.float64(0), np.float64(1)
Numbers = Callable[[str], Value]  # a column's values as float64 (rows, 1 or length), NaN if missing
Codes = Callable[[Category], Value]  # int64 (rows,)

_LAST_AXIS = np.array([1])


class Encoded:
    """The encoded table in a graph. A piece joins it when first asked for, and is then shared."""

    def __init__(
        self,
        graph: Graph,
        encoder: Encoder,
        inputs: list[Input],
        computed: dict[str, Value] | None = None,
    ) -> None:
        """Add the derived columns. `computed` are further ones, as float64 (rows, 1)."""
        self._graph, self._encoder, self._computed = graph, encoder, dict(computed or {})
        self._inputs = {entry.column.name: entry for entry in inputs}
        self._first_input = inputs[0].name
        # Every number's bins lie in one list. A number without any gets one that never rises.
        self.bin_counts = np.array([max(1, number.bins) for number in encoder.numbers], np.int64)
        self._first_bins = np.cumsum(self.bin_counts) - self.bin_counts
        for derivation in encoder.derived:
            values = derived_columns(derivation, graph, self._values, self._codes)
            for index, name in enumerate(derivation.names):
                self._computed[name] = graph("Gather", values, np.array([index]), axis=1)

    @functools.cached_property
    def scaled(self) -> Value:
        """The scaled values, as float32 (rows, numbers)."""
        graph, u = self._graph, self._standardised
        share = graph("Div", u, np.float64(SOFT_LIMIT))
        softener = graph("Sqrt", graph("Add", graph("Mul", share, share), _ONE))
        return graph.cast(graph("Div", u, softener), np.float32)

    @functools.cached_property
    def bins(self) -> tuple[Value, Value]:
        """Each number's bin in the one list (int64), and how far through it (float32)."""
        graph, u = self._graph, self._standardised
        knots = [number.knots or (0.0, np.inf) for number in self._encoder.numbers]
        starts = graph.constant(np.concatenate([own[:-1] for own in knots]))
        found = searched(graph, u, starts, self._first_bins, self.bin_counts)
        widths = graph("Gather", np.concatenate([np.diff(own) for own in knots]), found)
        through = graph("Div", graph("Sub", u, graph("Gather", starts, found)), widths)
        return found, graph.cast(graph("Clip", through, _ZERO, _ONE), np.float32)

    @functools.cached_property
    def codes(self) -> list[Value]:
        """Each category's codes, as int64 (rows,)."""
        graph = self._graph
        if self._encoder.numbers or self._encoder.categories:
            return [self._codes(category) for category in self._encoder.categories]
        return [graph("Expand", np.int64(0), graph("Shape", self._first_input, end=1))]

    @functools.cached_property
    def matrix(self) -> Value:
        """What `Encoder.encode` gives, for a network without an embedding."""
        graph, parts = self._graph, []
        if self._encoder.numbers:
            found, through = self.bins
            whole = graph.cast(graph("Sub", found, self._first_bins), np.float32)
            parts += [self.scaled, graph("Add", whole, through)]
        parts += [graph.cast(graph("Unsqueeze", c, _LAST_AXIS), np.float32) for c in self.codes]
        return graph("Concat", *parts, axis=1)

    @functools.cached_property
    def _trimmed(self) -> dict[str, Value]:
        names = [entry.name for entry in self._inputs.values() if entry.form == "text"]
        return dict(zip(names, trimmed(self._graph, names), strict=True))

    @functools.cached_property
    def _standardised(self) -> Value:
        fields = ((n.column, n.part, n.centre, n.scale) for n in self._encoder.numbers)
        return self.standardised(*zip(*fields, strict=True))

    def standardised(
        self,
        columns: Sequence[str],
        parts: Sequence[str],
        centres: Sequence[float],
        scales: Sequence[float],
    ) -> Value:
        """The centred and scaled values of some columns, as float64 (rows, columns)."""
        graph = self._graph
        values = graph("Concat", *map(self._values, columns, parts), axis=1)
        u = graph("Div", graph("Sub", values, np.array(centres)), np.array(scales))
        u = graph("Where", graph("IsNaN", u), _ZERO, u)
        return graph("Clip", u, np.float64(-HARD_LIMIT), np.float64(HARD_LIMIT))

    def _values(self, column: str, part: str = "value") -> Value:
        """A column's values as float64 (rows, 1 or length), with NaN where missing."""
        if column in self._computed:
            return self._computed[column]
        graph, values = self._graph, self._inputs[column].values(self._graph)
        if part == "value":
            return values
        shift, period, grain = CYCLES[part]
        phase = modulo(graph, graph("Add", values, np.float64(shift)), period)
        return graph("Floor", graph("Div", phase, np.float64(grain)))

    def _codes(self, category: Category) -> Value:
        graph, entry = self._graph, self._inputs[category.column]
        if category.part == "value":
            return level_codes(graph, self._trimmed[entry.name], category, entry.column)
        present = graph("Not", graph("IsNaN", self._values(category.column, "value")))
        return graph("Squeeze", graph.cast(present, np.int64), _LAST_AXIS)


@singledispatch
def derived_columns(derivation: Derivation, graph: Graph, numbers: Numbers, codes: Codes) -> Value:
    """Add the nodes that compute derived columns, as float64 (rows, names), or refuse the kind."""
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
        table = dict(zip((derivation.keys[places] - start).tolist(), places.tolist(), strict=True))
        found = graph.looked_up(key, "int64s", table or {-1: -1}, -1)  # ONNX takes no empty table
        shares = graph("Unsqueeze", shares, np.array([2]))
        terms = graph("Mul", graph("Gather", values, found), shares)
        parts.append(graph("ReduceSum", terms, _LAST_AXIS, keepdims=0))
    return _as_float32(graph, graph("Concat", *parts, axis=1))


@derived_columns.register
def _pairs(pairs: Pairs, graph: Graph, numbers: Numbers, codes: Codes) -> Value:
    sides = zip(*pairs.sources, strict=True)
    left, right = (graph("Concat", *map(numbers, side), axis=1) for side in sides)
    floors = graph.constant(np.array(pairs.floors or (0.0,) * len(pairs.names)))
    faded = graph("Mul", graph("Div", left, floors), graph("Div", right, floors))
    is_small = graph("Less", graph("Abs", right), floors)
    ratios = graph("Where", is_small, faded, graph("Div", left, right))
    values = graph("Where", np.array(pairs.is_ratio), ratios, graph("Sub", left, right))
    values = graph.cast(values, np.float32)
    return graph.cast(graph("Where", graph("IsInf", values), np.float32("nan"), values), np.float64)


def _as_float32(graph: Graph, values: Value) -> Value:
    """Round float64 values to float32, in which NumPy holds derived columns, and widen them."""
    return graph.cast(graph.cast(values, np.float32), np.float64)


def _neighbours(
    graph: Graph, book: Codebook, numbers: Numbers, codes: Codes
) -> list[tuple[Value, Value]]:
    """The codes that a row's value shares in, each with that share: both (rows, 1)."""
    if book.levels:
        code = graph("Add", codes(Category(book.column, "value", book.levels)), np.int64(1))
        code = graph("Unsqueeze", code, _LAST_AXIS)
        return [(code, graph("Expand", np.float64(1), graph("Shape", code)))]
    values, reach = numbers(book.column), np.float64(book.reach)
    whole = graph.constant(np.r_[np.nan, book.whole, np.nan])
    below = searched(graph, values, whole, 0, len(book.whole) + 1)
    neighbours = []
    for code in below, graph("Add", below, np.int64(1)):
        distance = graph("Abs", graph("Sub", values, graph("Gather", whole, code)))
        distance = graph("Where", graph("Less", distance, reach), distance, reach)
        neighbours.append((code, graph("Sub", np.float64(1), graph("Div", distance, reach))))
    rest = graph("Sub", np.float64(1), graph("Add", neighbours[0][1], neighbours[1][1]))
    return [*neighbours, (graph("Mul", below, np.int64(0)), rest)]
