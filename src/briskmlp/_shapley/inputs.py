"""A network's embedded inputs: which feature gives each, and their values."""

from dataclasses import replace

import numpy as np

from .._arrays import Array
from .._kernels.codes import RAMP_OUTPUTS, WAVE_OUTPUTS
from .._network.architecture import Embedding, Network, level_width
from .._network.reference_embedding import embed


def features_of_inputs(embedding: Embedding) -> Array:
    """(embedding.width,): the feature, of numbers and then categories, behind each input."""
    numbers = np.arange(embedding.numeric)
    widths = [level_width(levels, embedding.one_hot_limit) for levels in embedding.levels]
    return np.concatenate([
        np.tile(numbers, 1 + WAVE_OUTPUTS if embedding.waves else 1),
        np.repeat(np.flatnonzero(embedding.bins), RAMP_OUTPUTS),
        np.repeat(embedding.numeric + np.arange(len(widths)), np.array(widths, np.intp)),
    ])  # fmt: skip


def embedded(network: Network, encoded: Array, numbers: Array | None = None) -> Array:
    """The inputs before scaling: all, or those of some numbers if `encoded` holds just these.

    They are made in float64, and so are the same among any other rows.
    """
    embedding, parameters = network.architecture.embedding, network.parameters
    assert embedding
    if numbers is not None:
        embedding = replace(embedding, bins=tuple(embedding.bins[at] for at in numbers), levels=())
        waves = {name: own[..., numbers] for name, own in parameters.items() if "wave_" in name}
        ramped = (at for at, bins in enumerate(embedding.bins) if bins)
        parameters = waves | {f"ramps.{at}": parameters[f"ramps.{numbers[at]}"] for at in ramped}
    flat = encoded.reshape(-1, encoded.shape[-1]).astype(np.float64)
    return embed(embedding, parameters, flat).astype(np.float32).reshape(*encoded.shape[:-1], -1)
