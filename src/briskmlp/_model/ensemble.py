"""An encoder and the networks that read it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._network.architecture import Embedding, Network
from .._table.table import Table
from .encoder import Encoder

#: From an ensemble and encoded rows to Σ share · network(rows), as float64 (rows, outputs).
Forward = Callable[["Ensemble", Array], Array]

_PIECE_NUMBERS = 1 << 23  # of the encoded table, held at a time


def embedding_for(encoder: Encoder, waves: int, ramps: bool) -> Embedding:
    bins = tuple(number.bins if ramps else 0 for number in encoder.numbers)
    levels = tuple(category.n_codes for category in encoder.categories)
    return Embedding(bins, levels if bins or levels else (1,), waves)


def network_inputs(encoder: Encoder, table: Table) -> Array:
    """A table with no usable feature becomes one constant category, so that a model still fits."""
    encoded = encoder.encode(table)
    return encoded if encoded.shape[1] else np.zeros((len(encoded), 1), np.float32)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Σ share · network(encoded table). Calibration is part of the weights."""

    encoder: Encoder
    networks: tuple[Network, ...]  # float32
    shares: tuple[float, ...]  # they sum to 1

    def outputs(self, table: Table, forward: Forward) -> Array:
        """float64 (rows, outputs). `forward` runs the networks: on the kernels, or in NumPy."""
        step = max(1, _PIECE_NUMBERS // max(self.encoder.n_columns, 1))
        pieces = [
            forward(self, network_inputs(self.encoder, table.take(slice(start, start + step))))
            for start in range(0, table.height, step)
        ]
        if len(pieces) == 1:
            return pieces[0]
        return np.concatenate([np.zeros((0, self.networks[0].architecture.widths[-1])), *pieces])
