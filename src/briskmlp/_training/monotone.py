"""Monotone constraints, held by the signs of a network's weights.

Every hidden unit rises with the constrained inputs (+1), falls with them (-1) or does not see them
(0). A weight between two signed units has the product of their signs. Rising ReLU units bend one
way and falling ones the other, so that any monotone shape can be made.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._arrays import Array
from .._engine.engine import Engine, Losses
from .._engine.rows import Rows
from .._errors import InputError
from .._kernels.codes import RAMP_OUTPUTS, WAVE_OUTPUTS
from .._messages import quoted
from .._network.architecture import Architecture, Network, Parameters
from .._table.inference import selected_column
from .._table.schema import Schema

MONOTONE_ACTIVATIONS = ("relu", "leaky_relu", "tanh", "logistic", "identity")
_STEPS_BETWEEN_PROJECTIONS = 2
_UNIT_SIGNS = (1, -1, 0, 0)


def directions_in(schema: Schema, given: Mapping[Any, Any] | None) -> dict[str, int]:
    """1 or -1 for each constrained column."""
    columns = {column.name: column for column in schema.columns}
    directions: dict[str, int] = {}
    for entry, direction in (given or {}).items():
        column = columns[selected_column(entry, list(columns), "monotone")]
        name = quoted(column.name)
        if isinstance(direction, bool) or direction not in (-1, 0, 1):
            raise InputError(f"monotone: give {name} 1 to rise or -1 to fall, not {direction!r}.")
        if direction and column.kind != "numeric" and column.reason != "constant":
            advice = " If it holds numbers, name it in numeric=." * (column.kind != "datetime")
            raise InputError(
                f"monotone: column {name} is {column.kind} ({column.reason}), and only a numeric "
                f"column can be constrained.{advice}"
            )
        if directions.setdefault(column.name, int(direction)) != direction:
            raise InputError(f"monotone: column {name} is given two directions.")
    return {name: direction for name, direction in directions.items() if direction}


def bounds(
    architecture: Architecture, directions: tuple[int, ...]
) -> tuple[Parameters, Parameters]:
    """The least and greatest value of each parameter. `directions` are of the first numbers."""
    embedding, shapes = architecture.embedding, architecture.shapes()
    assert embedding
    low = {name: np.full(shape, -np.inf, np.float32) for name, shape in shapes.items()}
    high = {name: -values for name, values in low.items()}
    numbers = np.pad(directions, (0, embedding.numeric - len(directions)))
    waves = np.zeros(WAVE_OUTPUTS * len(numbers) * bool(embedding.waves))
    ramps = np.repeat(numbers[np.flatnonzero(embedding.bins)], RAMP_OUTPUTS)
    signs = np.concatenate([numbers, waves, ramps])
    signs = np.pad(signs, (0, embedding.width - len(signs)))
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


def projected(network: Network, directions: tuple[int, ...]) -> Network:
    """The nearest network that keeps the constraints."""
    if not any(directions):
        return network
    low, high = bounds(network.architecture, directions)
    clipped = {n: np.clip(values, low[n], high[n]) for n, values in network.parameters.items()}
    return Network(network.architecture, clipped)


class ProjectedEngine(Engine):
    """Projected gradient descent: parameters are put back within bounds as they train."""

    def constrain(self, directions: tuple[int, ...]) -> "ProjectedEngine":
        self._low, self._high = map(self.packed, bounds(self.architecture, directions))
        return self

    def train(self, rows: Rows, order: Array, batch_size: int, schedule: Array) -> Losses:
        total, step = np.zeros(2), _STEPS_BETWEEN_PROJECTIONS
        for batch in range(0, -(-len(order) // batch_size), step):
            part = order[batch * batch_size : (batch + step) * batch_size]
            rates = schedule if len(schedule) == 1 else schedule[batch : batch + step]
            total += np.multiply(super().train(rows, part, batch_size, rates), len(part))
            np.minimum(np.maximum(self.flat, self._low, out=self.flat), self._high, out=self.flat)
        return Losses(*(total / len(order)).tolist())
