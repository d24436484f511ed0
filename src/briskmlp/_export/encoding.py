"""`Encoder.encode` as a graph. All numbers go through it together, in float64 as in Python."""

import functools
from collections.abc import Sequence

import numpy as np

from .._model.encoder import CYCLES, HARD_LIMIT, SOFT_LIMIT, Category, Encoder
from .._table.kinds.numbers import missing_numbers
from .derived import derived_columns
from .graph import Graph, Value
from .inputs import Input
from .levels import level_codes
from .trimming import trimmed

_ZERO, _ONE = np.float64(0), np.float64(1)


class Encoded:
    """Each part joins the graph when a network first asks for it, and all networks share it."""

    def __init__(
        self,
        graph: Graph,
        encoder: Encoder,
        inputs: list[Input],
        computed: dict[str, Value] | None = None,
    ) -> None:
        """`computed` are further columns, as float64 (rows, 1)."""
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
        """float32 (rows, numbers)."""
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
        last = graph.constant(self._first_bins + self.bin_counts - 1)
        found = graph("Expand", self._first_bins, graph("Shape", u))
        # A binary search, as comparing with every knot would take rows × numbers × bins of memory.
        for power in reversed(range(max(1, int(self.bin_counts.max() - 1).bit_length()))):
            tried = graph("Min", graph("Add", found, np.int64(2**power)), last)
            found = graph("Where", graph("Less", u, graph("Gather", starts, tried)), found, tried)
        widths = graph("Gather", np.concatenate([np.diff(own) for own in knots]), found)
        through = graph("Div", graph("Sub", u, graph("Gather", starts, found)), widths)
        return found, graph.cast(graph("Clip", through, _ZERO, _ONE), np.float32)

    @functools.cached_property
    def codes(self) -> list[Value]:
        """int64 (rows,) for each category."""
        graph = self._graph
        if self._encoder.numbers or self._encoder.categories:
            return [self._codes(category) for category in self._encoder.categories]
        return [graph("Expand", np.int64(0), graph("Shape", self._first_input, end=1))]

    @functools.cached_property
    def matrix(self) -> Value:
        """float32 (rows, 2 · numbers + categories), for a network without an embedding."""
        graph, parts = self._graph, []
        if self._encoder.numbers:
            found, through = self.bins
            whole = graph.cast(graph("Sub", found, self._first_bins), np.float32)
            parts += [self.scaled, graph("Add", whole, through)]
        parts += [graph.cast(graph("Unsqueeze", c, np.array([1])), np.float32) for c in self.codes]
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
        """u, as float64 (rows, columns)."""
        graph = self._graph
        values = graph("Concat", *map(self._values, columns, parts), axis=1)
        u = graph("Div", graph("Sub", values, np.array(centres)), np.array(scales))
        u = graph("Where", graph("IsNaN", u), _ZERO, u)
        return graph("Clip", u, np.float64(-HARD_LIMIT), np.float64(HARD_LIMIT))

    def _values(self, column: str, part: str = "value") -> Value:
        """float64 (rows, 1), or (rows, length) for lists, with NaN where missing."""
        if column in self._computed:
            return self._computed[column]
        graph, entry = self._graph, self._inputs[column]
        values = entry.on_training_clock(graph)
        if entry.form in ("number", "list"):
            for marker in _missing_numbers(entry.column.missing):
                values = graph("Where", graph("Equal", values, marker), np.float64("nan"), values)
        if entry.form == "time":
            values = self._modulo(values, CYCLES["time_of_day"][1])
        if part == "value":
            return values
        shift, period, grain = CYCLES[part]
        phase = self._modulo(graph("Add", values, np.float64(shift)), period)
        return graph("Floor", graph("Div", phase, np.float64(grain)))

    def _modulo(self, values: Value, period: float) -> Value:
        """Never negative, whereas ONNX's remainder has the sign of a date before 1970."""
        graph = self._graph
        rest = graph("Mod", values, np.float64(period), fmod=1)
        return graph(
            "Where", graph("Less", rest, _ZERO), graph("Add", rest, np.float64(period)), rest
        )

    def _codes(self, category: Category) -> Value:
        graph, entry = self._graph, self._inputs[category.column]
        if category.part == "value":
            return level_codes(graph, self._trimmed[entry.name], category, entry.column)
        present = graph("Not", graph("IsNaN", self._values(category.column, "value")))
        return graph("Squeeze", graph.cast(present, np.int64), np.array([1]))


def _missing_numbers(markers: tuple[str, ...]) -> np.ndarray:
    """The numbers that `markers` stand for, also as a caller would widen them from float32."""
    numbers = np.array(missing_numbers(markers))
    with np.errstate(over="ignore"):
        return np.union1d(numbers, numbers.astype(np.float32))
