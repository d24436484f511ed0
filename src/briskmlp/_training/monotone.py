"""Monotone constraints, held by the signs of a network's weights.

Every hidden unit rises with the constrained inputs (+1), falls with them (-1) or does not see them
(0). A weight between two signed units has the product of their signs. Rising ReLU units bend one
way and falling ones the other, so that any monotone shape can be made.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array
from .._engine.engine import Engine, Losses
from .._engine.rows import Rows
from .._errors import InputError
from .._kernels.codes import PERIODIC_OUTPUTS, PIECEWISE_OUTPUTS
from .._messages import quoted
from .._model.encoder import Encoder
from .._network.architecture import Architecture, Network, Parameters, level_width
from .._table.features import Category
from .._table.inference import selected_column
from .._table.schema import Schema

MONOTONE_ACTIVATIONS = ("relu", "leaky_relu", "tanh", "logistic", "identity")
_STEPS_BETWEEN_PROJECTIONS = 2
_UNIT_SIGNS = (1, -1, 0, 0)
_TRUTH_SIGNS = {"true": 1, "yes": 1, "y": 1, "t": 1, "false": -1, "no": -1, "n": -1, "f": -1}


class Signs(NamedTuple):
    """The direction in which a network's output must follow each input: 1, -1, or 0 for any."""

    numbers: tuple[int, ...]  # of the encoder's first numbers
    levels: tuple[int, ...]  # of the inputs that its categories take


def directions_in(
    schema: Schema, encoder: Encoder, given: Mapping[Any, Any] | None
) -> dict[str, int]:
    """Check the `monotone` parameter, and give 1 or -1 for each constrained column."""
    columns = {column.name: column for column in schema.columns}
    switches = {category.column for category in encoder.categories if _is_switch(category)}
    directions: dict[str, int] = {}
    for entry, direction in (given or {}).items():
        column = columns[selected_column(entry, list(columns), "monotone")]
        name = quoted(column.name)
        if isinstance(direction, bool) or direction not in (-1, 0, 1):
            raise InputError(f"monotone: give {name} 1 to rise or -1 to fall, not {direction!r}.")
        is_ordered = column.kind == "numeric" or column.name in switches
        if direction and not is_ordered and column.reason != "constant":
            advice = " If it holds numbers, name it in numeric=." * (column.kind != "datetime")
            raise InputError(
                f"monotone: column {name} is {column.kind} ({column.reason}), and only numbers, "
                f"true or false, and yes or no can be constrained.{advice}"
            )
        if directions.setdefault(column.name, int(direction)) != direction:
            raise InputError(f"monotone: column {name} is given two directions.")
    return {name: direction for name, direction in directions.items() if direction}


def _level_signs(category: Category) -> list[int]:
    return [_TRUTH_SIGNS.get((level or "").lower(), 0) for level in category.levels]


def _is_switch(category: Category) -> bool:
    """Whether it holds only a word for true, a word for false, and gaps."""
    known = zip(_level_signs(category), category.levels, strict=True)
    signs = sorted(sign for sign, level in known if level is not None)
    return signs == [-1, 1] and not category.pooled


def signs_of(encoder: Encoder, directions: dict[str, int]) -> Signs | None:
    """The constraints on columns as constraints on a network's inputs, or None if it is free."""
    levels = []
    for category in encoder.categories:
        width, direction = level_width(category.n_codes), directions.get(category.column, 0)
        own = _level_signs(category)[:width] if _is_switch(category) else [0] * width
        levels += [direction * sign for sign in own]
    numbers = tuple(directions.get(number.column, 0) for number in encoder.numbers)
    return Signs(numbers, tuple(levels)) if any(numbers) or any(levels) else None


def bounds(architecture: Architecture, constraints: Signs) -> tuple[Parameters, Parameters]:
    """The least and the greatest value that each parameter may take."""
    embedding, shapes = architecture.embedding, architecture.shapes()
    assert embedding
    low = {name: np.full(shape, -np.inf, np.float32) for name, shape in shapes.items()}
    high = {name: -values for name, values in low.items()}
    numbers = np.pad(constraints.numbers, (0, embedding.numeric - len(constraints.numbers)))
    waves = np.zeros(PERIODIC_OUTPUTS * len(numbers) * bool(embedding.waves))
    ramps = np.repeat(numbers[np.flatnonzero(embedding.bins)], PIECEWISE_OUTPUTS)
    signs = np.concatenate([numbers, waves, ramps, constraints.levels])
    low["scales"][signs != 0] = 0
    for index in np.flatnonzero(numbers):
        if embedding.bins[index]:
            low[f"ramps.{index}"][:] = 0
        if embedding.waves:
            low["wave_weights"][..., index] = high["wave_weights"][..., index] = 0
    pattern = _UNIT_SIGNS[: 2 if signs.all() else None]
    for layer, width in enumerate(architecture.widths[1:]):
        is_last = layer == architecture.n_layers - 1
        following = np.ones(width) if is_last else np.resize(pattern, width)
        product, is_signed = np.outer(signs, following), signs[:, None] != 0
        low[f"weights.{layer}"][is_signed & (product >= 0)] = 0
        high[f"weights.{layer}"][is_signed & (product <= 0)] = 0
        if not is_last:
            low[f"gains.{layer}"][following != 0], high[f"gains.{layer}"][following != 0] = 0, 1
        signs = following
    return low, high


def projected(network: Network, signs: Signs | None) -> Network:
    """The nearest network that keeps the constraints."""
    if signs is None:
        return network
    low, high = bounds(network.architecture, signs)
    clipped = {n: np.clip(values, low[n], high[n]) for n, values in network.parameters.items()}
    return Network(network.architecture, clipped)


class ProjectedEngine(Engine):
    """Projected gradient descent: parameters are put back within bounds as they train."""

    def constrain(self, signs: Signs) -> "ProjectedEngine":
        self._low, self._high = map(self.packed, bounds(self.architecture, signs))
        return self

    def train(self, rows: Rows, order: Array, batch_size: int, schedule: Array) -> Losses:
        total, step = np.zeros(2), _STEPS_BETWEEN_PROJECTIONS
        for batch in range(0, -(-len(order) // batch_size), step):
            part = order[batch * batch_size : (batch + step) * batch_size]
            rates = schedule if len(schedule) == 1 else schedule[batch : batch + step]
            total += np.multiply(super().train(rows, part, batch_size, rates), len(part))
            np.minimum(np.maximum(self.flat, self._low, out=self.flat), self._high, out=self.flat)
        return Losses(*(total / len(order)).tolist())
