"""Filling the kernel cache ahead of the first fit."""

import itertools

import numpy as np
import scipy.sparse

from .._network.architecture import Architecture, Embedding, Network
from .._network.settings import Objective, Optimiser
from .engine import Engine
from .prediction import apply_layer
from .rows import Rows
from .shuffling import shuffle


def compile_all() -> None:
    """Run every kernel once."""
    shuffle(np.arange(1000), np.random.RandomState(0))
    embedding = Embedding(bins=(2,), levels=(), waves=1)
    for dtype, kind in itertools.product((np.float32, np.float64), ("dense", "sparse", "table")):
        table = embedding if kind == "table" else None
        architecture = Architecture((embedding.width, 2, 1), "relu", "identity", False, table)
        zeros = {name: np.zeros(shape, dtype) for name, shape in architecture.shapes().items()}
        x = np.zeros((2, architecture.n_columns), dtype)
        sparse = kind == "sparse"
        engine = Engine(Network(architecture, zeros), Objective(), Optimiser("sgd"), sparse=sparse)
        rows = Rows.of(scipy.sparse.csr_array(x) if sparse else x, x[:, 0], dtype=dtype)
        for batch_size in 1, 2:
            engine.train(rows, np.arange(2), batch_size, np.zeros((1, 3)))
        apply_layer(x, x.T, x[:, 0], "relu", False)
