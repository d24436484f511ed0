"""Starting values for a tabular network's parameters, set on a sample of its rows."""

from dataclasses import replace

import numpy as np

from .._arrays import Array
from .._engine.prediction import predict
from .._network.architecture import Architecture, Network, Parameters
from .monotone import projected
from .recipe import Recipe

_FIRST_OUTPUT_SPREAD = 0.1  # a network that starts with opinions must first unlearn them


def from_data(
    recipe: Recipe, architecture: Architecture, sample: Array, rng: np.random.Generator
) -> Network:
    """A float32 tabular network whose units all vary, and bend, within `sample` (encoded rows)."""
    parameters: Parameters = {}
    for name, shape in architecture.shapes().items():
        kind = name.partition(".")[0]
        if kind in ("scales", "gains"):
            values = np.ones(shape)
        elif kind == "wave_frequencies":
            values = rng.normal(0, recipe.frequency_scale, shape)
        elif kind == "wave_phases":
            values = rng.uniform(-np.pi, np.pi, shape)
        elif kind in ("wave_weights", "wave_offsets"):
            values = rng.uniform(-0.25, 0.25, shape)
        elif kind == "weights":
            values = rng.normal(0, shape[0] ** -0.5, shape)
        elif kind == "levels":
            values = rng.normal(0, 0.06, shape)
        elif kind == "ramps":
            values = rng.normal(0, 0.5 * shape[0] ** -0.5, shape)
            values[:, 0] = 3 / shape[0]  # the number's rank, from -1.5 to 1.5
        else:
            values = np.zeros(shape)
        parameters[name] = values.astype(np.float32)
    parameters = projected(Network(architecture, parameters), recipe.signs).parameters
    for layer in range(architecture.n_layers):
        upto = replace(architecture, widths=architecture.widths[: layer + 2], output="identity")
        z = predict(Network(upto, {name: parameters[name] for name in upto.shapes()}), sample)
        spread = z.std(axis=0)
        spread[spread < 1e-3] = 1.0
        if layer == architecture.n_layers - 1:
            spread /= _FIRST_OUTPUT_SPREAD
        # Each unit bends at a random point among five of the rows.
        mix = rng.dirichlet(np.ones(5), z.shape[1]).T
        corners = np.take_along_axis(z, rng.integers(len(z), size=mix.shape), axis=0)
        parameters[f"weights.{layer}"] /= spread
        parameters[f"biases.{layer}"][:] = -(mix * corners).sum(axis=0) / spread
    return Network(architecture, parameters)
