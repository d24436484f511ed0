"""Examples in the form the kernels read, checked once because the kernels check nothing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import DTypeLike

from .._arrays import Array
from .._errors import InputError

Matrix = Any  # a 2-D array or a SciPy sparse matrix


def contiguous(array: Any, dtype: DTypeLike) -> Array:
    """The array itself if it is already of this type, C-ordered and aligned; else one copy."""
    result = np.ascontiguousarray(array, dtype=dtype)
    return result if result.flags.aligned else result.copy()


@dataclass(frozen=True)
class Rows:
    shape: tuple[int, int]
    x: Array  # (rows, columns); for CSR, (1, entries)
    x_columns: Any  # for CSR, each entry's column; else None
    x_starts: Any  # for CSR, each row's first entry and then the end; else None
    y: Array  # (rows, outputs), or (rows, 1) class numbers; no rows when only predicting
    weights: Array  # (rows,), or empty when they are all 1

    @classmethod
    def of(
        cls, x: Matrix, y: Array | None = None, weights: Array | None = None, *, dtype: DTypeLike
    ) -> "Rows":
        if x.ndim != 2:
            raise InputError(f"X must have two dimensions; it has the shape {x.shape}.")
        for name, array in (("y", y), ("sample_weight", weights)):
            if array is not None and len(array) != x.shape[0]:
                raise InputError(f"X has {x.shape[0]} rows, but {name} has {len(array)}.")
        values, columns, starts = (
            _csr_arrays(x.tocsr()) if scipy.sparse.issparse(x) else (x, None, None)
        )
        targets = np.empty((0, 1)) if y is None else y[:, None] if y.ndim == 1 else y
        return cls(
            x.shape,
            contiguous(values, dtype),
            columns,
            starts,
            contiguous(targets, dtype),
            contiguous(np.empty(0) if weights is None else weights, np.float64),
        )

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def is_sparse(self) -> bool:
        return self.x_starts is not None


def _csr_arrays(x: Matrix) -> tuple[Array, Array, Array]:
    starts, entries = x.indptr, int(x.indptr[-1])
    columns = x.indices[:entries]
    if x.shape[1] > np.iinfo(np.int32).max:
        raise InputError(f"X has {x.shape[1]:,} columns; the limit is 2,147,483,647.")
    if (
        len(starts) != x.shape[0] + 1
        or starts[0] < 0
        or entries > min(len(x.indices), len(x.data))
        or (np.diff(starts) < 0).any()
        or (entries > 0 and (columns.min() < 0 or columns.max() >= x.shape[1]))
    ):
        raise InputError("X is not a valid sparse matrix: its indices point outside its shape.")
    return x.data[None, :entries], contiguous(columns, np.int32), contiguous(starts, np.int64)
