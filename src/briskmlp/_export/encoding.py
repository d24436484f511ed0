"""The encoder as ONNX nodes. All numbers go through them together, in float64 as in Python."""

import functools
from collections.abc import Sequence

import numpy as np

from .._model.encoder import SOFT_LIMIT, Encoder
from .._table.features import CYCLES, HARD_LIMIT, Category
from .derived import derived_columns
from .graph import Graph, Value
from .inputs import Input, modulo, searched
from .levels import level_codes, trimmed

_ZERO, _ONE = np.float64(0), np.float64(1)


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
        starts = np.concatenate([own[:-1] for own in knots])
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
        return graph("Squeeze", graph.cast(present, np.int64), np.array([1]))
