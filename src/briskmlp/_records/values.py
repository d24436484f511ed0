"""Parameters and class labels, whose types their owner chose, as JSON that keeps those types.

Null, booleans, integers, finite floats, text and lists are themselves. Anything else is a record
of one field, whose name is the type.
"""

import datetime as dt
import math
import re
import reprlib
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Annotated, Any, NamedTuple
from uuid import UUID

import numpy as np

from .._arrays import Array
from .._errors import InputError, require
from .codec import Conversion, from_record

_DTYPE = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)|object|[US][0-9]+|T|[Mm]8\[\w+\]")
_MOST_ARRAY_BYTES = 2**28
_TWISTER_WORDS = 624
# name: (type, to text, from text). A datetime is also a date, so it comes first.
_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, str, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "datetime": (dt.datetime, dt.datetime.isoformat, dt.datetime.fromisoformat),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
}


class UnstorableError(InputError):
    """A value that only a pickle could hold."""


def write_value(value: Any) -> Any:
    if isinstance(value, np.generic):
        return {"scalar": write_array(np.array([value]))}
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    for name, (kind, to_text, _) in _AS_TEXT.items():
        if isinstance(value, kind):
            return {name: to_text(value)}
    if isinstance(value, Mapping):
        return {"dict": [[write_value(key), write_value(item)] for key, item in value.items()]}
    if isinstance(value, list):
        return list(map(write_value, value))
    if isinstance(value, tuple | range):
        return {"tuple": list(map(write_value, value))}
    if isinstance(value, np.random.RandomState):
        return {"random_state": _write_twister(value)}
    if hasattr(value, "__array__") and np.ndim(value) == 1:
        return {"array": write_array(np.asarray(value))}
    raise _unstorable(value)


def read_value(stored: Any, where: str) -> Any:
    try:
        return _read(stored)
    except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError):
        raise InputError(
            f"it is inconsistent: {where} holds {reprlib.repr(stored)}, which is no stored value."
        ) from None


def write_array(array: Array) -> dict[str, Any]:
    """A one-dimensional array with its dtype."""
    kind = array.dtype.kind
    name = "T" if kind == "T" else array.dtype.str[1:] if kind in "USMm" else array.dtype.name
    if not _DTYPE.fullmatch(name):
        raise _unstorable(array)
    items = array.astype(np.int64) if kind in "Mm" else array
    return {"dtype": name, "values": list(map(write_value, items.tolist()))}


def read_labels(stored: Any) -> Array:
    labels = read_value({"array": stored}, "classes")
    try:
        ordered = bool((labels[:-1] < labels[1:]).all())
    except (ArithmeticError, TypeError, ValueError):
        ordered = False
    require(len(labels) and ordered, "the classes are not distinct and in order")
    return labels


#: Distinct class labels in order, of any type that `write_array` takes.
Labels = Annotated[Array, Conversion(Any, write_array, read_labels)]


def _unstorable(value: Any) -> UnstorableError:
    return UnstorableError(
        f"{reprlib.repr(value)} is of a type ({type(value).__name__}) that a model file cannot "
        "hold. Use text, numbers or dates as labels."
    )


def _read(stored: Any) -> Any:
    if isinstance(stored, list):
        return list(map(_read, stored))
    if not isinstance(stored, dict):
        return stored
    ((name, content),) = stored.items()
    if name in _AS_TEXT:
        return _AS_TEXT[name][2](from_record(content, str, {}, name))
    readers: dict[str, Callable[[Any], Any]] = {
        "scalar": lambda record: _read_array(record)[0],
        "array": _read_array,
        "tuple": lambda items: tuple(map(_read, items)),
        "dict": lambda pairs: dict(map(_read, pairs)),
        "random_state": _read_twister,
    }
    return readers[name](content)


def _read_array(stored: Any) -> Array:
    require(_DTYPE.fullmatch(stored["dtype"]) and type(stored["values"]) is list, "unknown dtype")
    dtype, items = np.dtype(stored["dtype"]), list(map(_read, stored["values"]))
    require(dtype.itemsize * len(items) <= _MOST_ARRAY_BYTES, "too large")
    array = _filled(items, np.dtype(np.int64) if dtype.kind in "Mm" else dtype)
    require(array.tolist() == items, "the values do not fit the dtype")
    return array.astype(dtype)


def _filled(items: Iterable[Any], dtype: np.dtype[Any]) -> Array:
    return np.fromiter(items, object).astype(dtype)  # np.array would unpack a tuple into a row


class _Twister(NamedTuple):
    key: list[int]
    position: int
    has_gauss: bool
    gauss: float


def _write_twister(generator: "np.random.RandomState") -> dict[str, Any]:
    state: Any = generator.get_state(legacy=False)
    if state["bit_generator"] != "MT19937":
        raise _unstorable(generator)
    key, position = state["state"]["key"].tolist(), int(state["state"]["pos"])
    return _Twister(key, position, bool(state["has_gauss"]), float(state["gauss"]))._asdict()


def _read_twister(stored: Any) -> "np.random.RandomState":  # quoted, as the import is slow
    key, position, has_gauss, gauss = from_record(stored, _Twister, {}, "random_state")
    # NumPy checks no bounds on the position, and would draw zeros for ever from a blank key.
    require(position <= len(key) == _TWISTER_WORDS and any(key[1:]), "bad key or position")
    generator = np.random.RandomState(0)
    generator.set_state(("MT19937", np.array(key, np.uint32), position, has_gauss, gauss))
    return generator
