"""Starting values for a network's parameters."""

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
        parameters[f"weights.{layer}"] = rng.uniform(-bound, bound, fans).astype(dtype)
        parameters[f"biases.{layer}"] = rng.uniform(-bound, bound, fans[1]).astype(dtype)
    return Network(architecture, parameters)
