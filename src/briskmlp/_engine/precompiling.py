"""Filling the kernel cache ahead of the first fit."""

import itertools
from pathlib import Path

import numpy as np
import scipy.sparse

from .._errors import InputError
from .._kernels.compiler import cache
from .._kernels.compiler.host import HAS_BFLOAT16
from .._kernels.compiling import kept_in
from .._kernels.shuffling import shuffle
from .._kernels.two_loop import PADDING, two_loop
from .._network.architecture import Architecture, Embedding, Network, Objective, Optimiser
from .engine import Engine
from .precision import PRECISIONS
from .prediction import apply_layer
from .rows import Rows


def compile_all() -> Path:
    """Run every kernel once, and return the folder that keeps them."""
    shuffle(np.arange(1000), np.random.RandomState(0))
    pair, one = np.zeros((1, PADDING)), np.zeros(1)
    two_loop(pair, pair, one, np.zeros(1, np.int64), pair[0], one)
    embedding = Embedding(bins=(2,), levels=(), waves=1)
    for dtype, kind in itertools.product((np.float32, np.float64), ("dense", "sparse", "table")):
        table = embedding if kind == "table" else None
        architecture = Architecture((embedding.width, 2, 2, 1), "relu", "identity", False, table)
        zeros = {name: np.zeros(shape, dtype) for name, shape in architecture.shapes().items()}
        x = np.zeros((2, architecture.n_columns), dtype)
        sparse = kind == "sparse"
        rows = Rows.of(scipy.sparse.csr_array(x) if sparse else x, x[:, 0], dtype=dtype)
        for precision in PRECISIONS if HAS_BFLOAT16 else PRECISIONS[:1]:
            network, options = Network(architecture, zeros), (Objective(), Optimiser("sgd"))
            engine = Engine(network, *options, sparse=sparse, precision=precision)
            for batch_size in 1, 2:
                engine.train(rows, np.arange(2), batch_size, np.zeros((1, 3)))
        apply_layer(x, x.T, x[:, 0], "relu", False)
    kept = [folder for folder in kept_in if folder is not None]
    if len(kept) < len(kept_in):
        raise InputError(cache.advice())
    return kept[-1]
