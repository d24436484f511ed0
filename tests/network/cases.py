"""Random networks and data for comparing the kernels, the reference and finite differences."""

import numpy as np

from briskmlp._kernels.elementary import HASH_ROUNDS
from briskmlp._kernels.layers import STREAM_SPACING
from briskmlp._network.architecture import Architecture, Embedding, Network, Objective

ACTIVATIONS = ["identity", "relu", "leaky_relu", "logistic", "tanh", "gelu", "silu"]
PAIRINGS = [
    ("logistic", Objective("log_loss")),
    ("logistic", Objective("squared_error")),
    ("softmax", Objective("log_loss")),
    ("softmax", Objective("squared_error")),
    ("identity", Objective("squared_error")),
    ("identity", Objective("absolute_error")),
    ("identity", Objective("huber", parameter=0.7)),
    ("identity", Objective("quantile", parameter=0.8)),
    ("identity", Objective("quantiles", parameter=2)),
    ("exp", Objective("poisson")),
    ("exp", Objective("tweedie", parameter=1.3)),
]
EMBEDDINGS = [
    Embedding(bins=(5, 0, 1), levels=(2, 3, 8, 9, 40), waves=4),
    Embedding(bins=(3,) * 17, levels=(), waves=2),
    Embedding(bins=(0,) * 8, levels=(1,), waves=16),
    Embedding(bins=(7,), levels=(), waves=0),
    Embedding(bins=(), levels=(12, 2), waves=3),
]


def random_network(architecture, rng, dtype=np.float64):
    parameters = {}
    for name, shape in architecture.shapes().items():
        spread = shape[0] ** -0.5 if name.startswith("weights") else 0.5
        parameters[name] = rng.normal(0, spread, shape).astype(dtype)
    return Network(architecture, parameters)


def table_architecture(embedding, hidden, outputs, activation="relu", output="identity"):
    return Architecture((embedding.width, *hidden, outputs), activation, output, True, embedding)


def random_inputs(architecture, rows, rng):
    embedding = architecture.embedding
    if embedding is None:
        return rng.normal(size=(rows, architecture.widths[0]))
    values = rng.normal(size=(rows, embedding.numeric))
    positions = np.clip(rng.uniform(-0.2, 1.2, values.shape), 0, 1) * embedding.bins
    codes = rng.integers(-1, np.array(embedding.levels, int), (rows, len(embedding.levels)))
    return np.hstack([values, positions, codes])


def random_targets(architecture, rows, rng):
    shape = (rows, architecture.widths[-1])
    if architecture.output == "softmax":
        return np.eye(shape[1])[rng.integers(shape[1], size=rows)]
    if architecture.output == "logistic":
        return rng.integers(2, size=shape).astype(float)
    return (
        rng.poisson(1.0, shape).astype(float)
        if architecture.output == "exp"
        else rng.normal(size=shape)
    )


def dropout_masks(architecture, rows, rate, seed, step):
    """The kernels' dropout, computed the slow way."""
    masks = []
    for stage, width in enumerate(architecture.widths[1:-1], start=1):
        start = (seed + step * architecture.n_layers + stage) * STREAM_SPACING
        state = ((start + np.arange(rows * width)) % 2**32).astype(np.uint32)
        for shift, multiplier in HASH_ROUNDS:
            state = (state ^ (state >> shift)) * np.uint32(multiplier)
        uniform = (state >> 8).reshape(rows, width) / 2**24
        masks.append((uniform >= rate) / (1 - rate))
    return masks
