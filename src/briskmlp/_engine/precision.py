"""The precision of the matrix products in training."""

import functools
import warnings

from .._errors import InputError
from .._kernels.compiler.host import HAS_BFLOAT16

PRECISIONS = ("float32", "bfloat16")


def usable_precision(precision: str) -> str:
    """The precision to train in: float32, with one warning, if the CPU lacks bfloat16."""
    if precision not in PRECISIONS:
        raise InputError(f"precision must be 'float32' or 'bfloat16', not {precision!r}.")
    if precision == "bfloat16" and not HAS_BFLOAT16:
        _warn_once()
        return "float32"
    return precision


@functools.cache
def _warn_once() -> None:
    warnings.warn(
        "precision='bfloat16' needs a CPU with AVX512-BF16, which this one lacks. "
        "Training goes on in float32.",
        RuntimeWarning,
        stacklevel=1,
    )
