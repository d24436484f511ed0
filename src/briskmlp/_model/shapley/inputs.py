"""A network's embedded inputs: which feature gives each, and their values."""

from dataclasses import replace

import numpy as np

from ..._arrays import Array
from ..._kernels.codes import RAMP_OUTPUTS, WAVE_OUTPUTS
from ..._network.architecture import Embedding, Network, Parameters, level_width
from ..._network.reference_embedding import embed


def features_of_inputs(embedding: Embedding) -> Array:
    """(embedding.width,): the feature, of numbers and then categories, behind each input."""
    numbers = np.arange(embedding.numeric)
    widths = [level_width(levels, embedding.one_hot_limit) for levels in embedding.levels]
    return np.concatenate([
        np.tile(numbers, 1 + WAVE_OUTPUTS if embedding.waves else 1),
        np.repeat(np.flatnonzero(embedding.bins), RAMP_OUTPUTS),
        np.repeat(embedding.numeric + np.arange(len(widths)), np.array(widths, np.intp)),
    ])  # fmt: skip


def _embedding_of(network: Network, features: Array | None = None) -> tuple[Embedding, Parameters]:
    """The part of a network's embedding that reads these features, in ascending order."""
    whole, parameters = network.architecture.embedding, network.parameters
    assert whole
    if features is None:
        return whole, parameters
    numbers = features[features < whole.numeric]
    categories = features[len(numbers) :] - whole.numeric
    part = replace(
        whole,
        bins=tuple(whole.bins[at] for at in numbers),
        levels=tuple(whole.levels[at] for at in categories),
    )
    own = {}
    for name in part.shapes().keys() - {"scales"}:
        kind, _, index = name.partition(".")
        among = numbers if kind == "ramps" else categories
        own[name] = (
            parameters[f"{kind}.{among[int(index)]}"] if index else parameters[name][..., numbers]
        )
    return part, own


def embedded(network: Network, encoded: Array, features: Array | None = None) -> Array:
    """Inputs before scaling. Made in float64, so that they are the same among any other rows."""
    flat = encoded.reshape(-1, encoded.shape[-1]).astype(np.float64)
    inputs = embed(*_embedding_of(network, features), flat)
    return inputs.astype(np.float32).reshape(*encoded.shape[:-1], -1)
