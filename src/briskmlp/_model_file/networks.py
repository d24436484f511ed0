"""A network in the model file: its shape in the description, and its parameters as arrays."""

from typing import Any

import numpy as np

from .._kernels.codes import Activation, Output
from .._network.architecture import Architecture, Embedding, Network, Parameters
from .container import Tensors
from .fields import OrNull, require

_MOST_WAVES = 4096

EMBEDDING = {"bins": [int], "levels": [int], "waves": int, "one_hot_limit": int}
ARCHITECTURE = {
    "widths": [int],
    "activation": {code.name.lower() for code in Activation},
    "output": {code.name.lower() for code in Output},
    "learned_gains": bool,
    "embedding": OrNull(EMBEDDING),
}


def prefixed(prefix: str, parameters: Parameters) -> Tensors:
    return {f"{prefix}/{name}": array for name, array in parameters.items()}


def take_parameters(tensors: Tensors, prefix: str, architecture: Architecture) -> Parameters:
    """Remove an array for each parameter from `tensors`; what is left at the end is a fault."""
    parameters = {}
    for name, shape in architecture.shapes().items():
        where = f"{prefix}/{name}"
        require(where in tensors, f"the array {where} is missing")
        array = tensors.pop(where)
        require(array.shape == shape, f"the array {where} has shape {array.shape}, not {shape}")
        parameters[name] = np.array(array, array.dtype.newbyteorder("="))  # writable and aligned
    dtypes = {array.dtype.name for array in parameters.values()}
    require(dtypes in ({"float32"}, {"float64"}), f"the arrays of {prefix} are {sorted(dtypes)}")
    return parameters


def read_network(record: dict[str, Any], tensors: Tensors, prefix: str) -> Network:
    """`record` has been checked against ARCHITECTURE."""
    embedding = record["embedding"] and Embedding(**record["embedding"])
    if embedding:
        require(all(embedding.levels), f"{prefix} has a category without levels")
        require(embedding.waves <= _MOST_WAVES, f"{prefix} has over {_MOST_WAVES:,} waves")
    widths = record["widths"]
    require(len(widths) > 1 and all(widths), f"{prefix} has an empty layer, or no layers")
    require(not embedding or embedding.width == widths[0], f"{prefix} misfits its embedding")
    fields: dict[str, Any] = {**record, "embedding": embedding}
    architecture = Architecture(**fields)
    parameters = take_parameters(tensors, prefix, architecture)
    for name, array in parameters.items():
        require(np.isfinite(array).all(), f"the array {prefix}/{name} holds NaN or infinity")
    return Network(architecture, parameters)
