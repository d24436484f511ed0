"""Derived columns in the model file: fields in the description, and arrays beside it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._model.derived.base import Derivation
from .._model.derived.lists import Entries
from .._model.derived.pairs import Pairs
from .._model.derived.statistics import Codebook, Statistics
from .._model.derived.text import TextProjection
from .container import Tensors
from .fields import OrAbsent, OrNull, checked, require, written


class _Kind(NamedTuple):
    cls: type
    fields: dict[str, Any]
    arrays: tuple[str, ...] = ()
    make: Callable[..., Derivation] | None = None  # from the fields, if the class cannot take them


def _statistics(codebooks: tuple[dict[str, Any], ...], **others: Any) -> Statistics:
    return Statistics(codebooks=tuple(Codebook(**book) for book in codebooks), **others)


_CODEBOOK = {"column": str, "levels": [OrNull(str)], "whole": [float], "reach": OrAbsent(float)}
_KINDS = {
    "pairs": _Kind(
        Pairs, {"names": [str], "sources": [[str]], "is_ratio": [bool], "floors": OrAbsent([float])}
    ),
    "statistics": _Kind(
        Statistics,
        {"names": [str], "codebooks": [_CODEBOOK], "crosses": [[int]]},
        ("keys", "values"),
        _statistics,
    ),
    "entries": _Kind(Entries, {"column": str, "names": [str]}),
    "text": _Kind(
        TextProjection,
        {"column": str, "names": [str], "characters": bool},
        ("terms", "idf", "loadings"),
    ),
}
DERIVATION = {"kind": set(_KINDS), "fields": object}


def write_derivation(derivation: Derivation, prefix: str, tensors: Tensors) -> dict[str, Any]:
    """Its record. Its arrays are added to `tensors`."""
    name, kind = next(item for item in _KINDS.items() if isinstance(derivation, item[1].cls))
    tensors |= {f"{prefix}/{array}": getattr(derivation, array) for array in kind.arrays}
    return {"kind": name, "fields": written(derivation, kind.fields)}


def read_derivation(
    record: dict[str, Any], prefix: str, tensors: Tensors, kinds: Mapping[str, str]
) -> Derivation:
    """`record` has been checked against DERIVATION. `kinds` are those of the input columns."""
    kind = _KINDS[record["kind"]]
    fields = checked(record["fields"], kind.fields, prefix)
    fields |= {name: take_array(tensors, f"{prefix}/{name}") for name in kind.arrays}
    derivation = (kind.make or kind.cls)(**fields)
    require(
        derivation.is_sound(kinds) and 0 < len(derivation.names) == len(derivation.sources),
        f"{prefix} cannot be computed from the columns",
    )
    return derivation


def take_array(tensors: Tensors, name: str) -> Any:
    """Remove a finite array from `tensors`."""
    require(name in tensors, f"the array {name} is missing")
    array = tensors.pop(name)
    require(np.isfinite(array).all(), f"the array {name} holds NaN or infinity")
    return np.array(array, array.dtype.newbyteorder("="))
