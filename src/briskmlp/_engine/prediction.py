"""Predicting with a network, in memory that does not grow with rows × width."""

import threading
from functools import partial

import numpy as np
import scipy.sparse

from .._arrays import Array
from .._kernels.codes import Activation, Output
from .._kernels.compiler.host import VECTOR_BYTES
from .._kernels.layers import dense_layer
from .._network.architecture import Network
from .engine import Engine
from .rows import Matrix, Rows, contiguous
from .thread_pool import run_together
from .threads import fair_share, sharing_cores

_PIECE_NUMBERS = 1 << 20  # of X, converted and handed to a thread at a time
_THREAD_MULTIPLICATIONS = 2e7
_ACTIVATIONS = {code.name.lower(): int(code) for code in Activation}
_OUTPUTS = {code.name.lower(): int(code) for code in Output}


def predict(network: Network, x: Matrix, *, raw: bool = False, n_jobs: int | None = 1) -> Array:
    """A network's outputs g, or z if `raw`, as (rows, outputs) in its own number type."""
    sparse, count = scipy.sparse.issparse(x), x.shape[0]
    engine = Engine(network, sparse=sparse)
    out = np.empty((count, network.architecture.widths[-1]), network.dtype)
    wanted = useful_threads(network, count)
    with sharing_cores():
        threads = min(fair_share(n_jobs), wanted) if wanted > 1 else 1
        row_numbers = x.nnz // max(count, 1) + 1 if sparse else x.shape[1]
        piece = max(1, min(_PIECE_NUMBERS // row_numbers, 16384, -(-count // threads)))
        starts = iter(range(0, count, piece))  # shared, so a free thread takes the next piece
        engine.cancelled = cancelled = threading.Event()

        def work(thread: int) -> None:
            for start in starts:
                rows = Rows.of(x if piece >= count else x[start : start + piece], dtype=out.dtype)
                results = out[start : start + piece]
                engine.predict(rows, np.arange(len(rows)), raw=raw, out=results, caller=thread)

        run_together([partial(work, thread) for thread in range(threads)], abandon=cancelled.set)
    return out


def useful_threads(network: Network, rows: int) -> int:
    """The most threads that predicting so many rows repays."""
    return int(rows * network.architecture.n_parameters / _THREAD_MULTIPLICATIONS)


def apply_layer(x: Array, weights: Array, biases: Array, function: str, is_last: bool) -> Array:
    """One layer's function(x W + b) for a few dense rows, without packing the weights."""
    dtype = x.dtype
    if weights.shape != (x.shape[1], len(biases)):
        raise ValueError(f"Weights of shape {weights.shape} do not fit their inputs and biases.")
    out = np.empty((len(x), len(biases)), dtype)
    dense_layer(
        x,
        contiguous(weights, dtype),
        contiguous(biases, dtype),
        (_OUTPUTS if is_last else _ACTIVATIONS)[function],
        is_last,
        out,
        np.empty((len(biases) + 1) * VECTOR_BYTES // dtype.itemsize, dtype),
    )
    return out


def hidden_layer(
    x: Matrix, weights: Array, biases: Array, activation: str, n_jobs: int | None
) -> Array:
    """A hidden layer's f(x W + b), for any number of rows."""
    a = predict(Network.from_layers([weights], [biases], activation, "identity"), x, n_jobs=n_jobs)
    one, zero = np.ones((1, 1), a.dtype), np.zeros(1, a.dtype)
    # One row of one input, whose weights are a itself, applies f to every number at once.
    for start in range(0, a.size, _PIECE_NUMBERS):
        piece = a.reshape(1, -1)[:, start : start + _PIECE_NUMBERS]
        piece[:] = apply_layer(one, piece, np.broadcast_to(zero, piece.size), activation, False)
    return a
