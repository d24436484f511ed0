"""A fitted tabular model as plain data. It knows nothing of training."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from .._arrays import Array
from .._engine.prediction import predict
from .._network.architecture import Embedding, Network
from .encoder import Encoder
from .target import ClassTarget, RegressionTarget

_PIECE_NUMBERS = 1 << 23  # of the encoded table, held at a time


def embedding_for(encoder: Encoder, waves: int, ramps: bool) -> Embedding:
    bins = tuple(number.bins if ramps else 0 for number in encoder.numbers)
    levels = tuple(category.n_codes for category in encoder.categories)
    return Embedding(bins, levels if bins or levels else (1,), waves)


def network_inputs(encoder: Encoder, typed: pl.DataFrame) -> Array:
    """A table with no usable feature becomes one constant category, so that a model still fits."""
    encoded = encoder.encode(typed)
    return encoded if encoded.shape[1] else np.zeros((len(encoded), 1), np.float32)


@dataclass(frozen=True)
class Model:
    """target.decode(Σ share · network(encoded table)). Calibration is part of the weights."""

    encoder: Encoder
    networks: tuple[Network, ...]  # float32
    shares: tuple[float, ...]  # they sum to 1
    target: ClassTarget | RegressionTarget

    def predict(self, typed: pl.DataFrame, n_jobs: int | None = None) -> Array:
        """float64 probabilities (rows, classes), or values (rows, targets)."""
        mean = np.zeros((typed.height, self.target.n_outputs))
        rows = max(1, _PIECE_NUMBERS // self.networks[0].architecture.n_columns)
        for start in range(0, typed.height, rows):
            x = network_inputs(self.encoder, typed.slice(start, rows))
            for network, share in zip(self.networks, self.shares, strict=True):
                mean[start : start + rows] += np.float64(share) * predict(network, x, n_jobs=n_jobs)
        if isinstance(self.target, ClassTarget):
            mean = mean.clip(0, 1)
        return self.target.decode(mean)
