"""Starting values for a plain network's parameters."""

import itertools
import math

import numpy as np
from numpy.typing import DTypeLike

from .architecture import Architecture, Network


def glorot(architecture: Architecture, rng: np.random.RandomState, dtype: DTypeLike) -> Network:
    """Uniform weights and biases, drawn in scikit-learn's order so that a seed means the same."""
    spread = 2.0 if architecture.activation == "logistic" else 6.0
    parameters = {}
    for layer, fans in enumerate(itertools.pairwise(architecture.widths)):
        bound = math.sqrt(spread / sum(fans))
        for name, shape in ("weights", fans), ("biases", fans[1:]):
            drawn = rng.uniform(-bound, bound, shape)
            parameters[f"{name}.{layer}"] = drawn.astype(dtype, copy=False)
    return Network(architecture, parameters)
