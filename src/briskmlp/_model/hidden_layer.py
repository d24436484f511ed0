"""`embed`: each row's place in a hidden layer of a fitted model."""

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._network.reference import forward_from
from .._table.table import Table, mixed
from .ensemble import Ensemble, network_inputs
from .stacked_embedding import StackedEmbedding, StackedPeriodic

_MOST_NUMBERS = 128  # for a row
_BLOCK_NUMBERS = 1 << 20  # in a layer at a time


def embed(ensemble: Ensemble, table: Table) -> Array:
    """Each row's last hidden layer in the network with the largest share, as float32.

    A wider layer is folded into 128 numbers: every 128th unit is added up, with random signs.
    That keeps distances on average, as in feature hashing (Weinberger et al., 2009).
    """
    network = ensemble.networks[int(np.argmax(ensemble.shares))]
    require_hidden_layer(network.architecture.n_layers)
    widths, embedding = network.architecture.widths, StackedEmbedding([network])
    layers: list[StackedEmbedding | StackedPeriodic] = [embedding]
    if "wave_weights" in network.parameters:
        layers.append(StackedPeriodic([network]))
    weights = embedding.first_weights(network).astype(np.float64)  # so that batches agree
    signs = np.where(mixed(mixed(np.arange(widths[-2], dtype=np.uint64))) & np.uint64(1), -1, 1)
    signs[:_MOST_NUMBERS] = 1
    out = np.zeros((table.height, min(widths[-2], _MOST_NUMBERS)), np.float32)
    step = max(1, _BLOCK_NUMBERS // max(widths))
    for start in range(0, table.height, step):
        x = network_inputs(ensemble.encoder, table.take(rows := slice(start, start + step)))
        sums = np.hstack([layer.inputs(x)[0] for layer in layers]) @ weights + network.biases[0]
        h = signs * forward_from(network, sums).h[-1]
        for fold in np.hsplit(h, range(_MOST_NUMBERS, widths[-2], _MOST_NUMBERS)):
            out[rows, : fold.shape[1]] += fold
    return out


def require_hidden_layer(layers_of_weights: int) -> None:
    if layers_of_weights < 2:
        raise InputError("embed (--embed) needs a hidden layer, and this model has none.")
