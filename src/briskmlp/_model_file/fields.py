"""Declaring the fields of a description, once for both writing and reading.

A field's kind is `str`, `bool`, `int` (a count), `float`, `object` (any JSON, checked by its
reader), a set of allowed words, `[kind]` for a list, a dict for a record, or a class below.
"""

import math
import reprlib
from dataclasses import dataclass
from typing import Any

from .._errors import InputError

_NOT_FINITE = ("inf", "-inf", "nan")  # JSON has no such numbers, so they are written as text
_NAMES = {str: "text", bool: "true or false", int: "a count", float: "a number"}


@dataclass(frozen=True)
class OrNull:
    kind: Any


@dataclass(frozen=True)
class OrAbsent:
    kind: Any


def require(condition: object, fault: str) -> None:
    if not condition:
        raise InputError(f"it is inconsistent: {fault}.")


def written(value: Any, kind: Any) -> Any:
    """`value` as JSON. A record's fields come from a dict's keys or an object's attributes."""
    if isinstance(kind, OrNull):
        return None if value is None else written(value, kind.kind)
    if isinstance(kind, OrAbsent):
        return written(value, kind.kind)
    if isinstance(kind, list):
        return [written(item, kind[0]) for item in value]
    if isinstance(kind, dict):
        found = value if isinstance(value, dict) else {name: getattr(value, name) for name in kind}
        return {name: written(found[name], kind[name]) for name in kind if name in found}
    if kind is float:
        return float(value) if math.isfinite(value) else str(float(value))
    return kind(value) if kind in (int, bool) else value


def checked(value: Any, kind: Any, where: str) -> Any:
    """JSON of the declared kind, with tuples for lists."""
    if isinstance(kind, OrNull):
        return None if value is None else checked(value, kind.kind, where)
    if isinstance(kind, OrAbsent):
        return checked(value, kind.kind, where)
    if isinstance(kind, list):
        require(isinstance(value, list), f"{where} is not a list")
        return tuple(checked(item, kind[0], where) for item in value)
    if isinstance(kind, dict):
        return _checked_record(value, kind, where)
    if not _is_of_kind(value, kind):
        wanted = f"one of {sorted(kind)}" if isinstance(kind, set) else _NAMES[kind]
        require(False, f"{where} holds {reprlib.repr(value)}, which is not {wanted}")
    return float(value) if kind is float else value


def _is_of_kind(value: Any, kind: Any) -> bool:
    if isinstance(kind, set):
        return isinstance(value, str) and value in kind
    if kind is int:
        return type(value) is int and 0 <= value < 2**63
    if kind is float:
        return type(value) is float or value in _NOT_FINITE or _is_of_kind(value, int)
    return isinstance(value, kind)


def _checked_record(value: Any, fields: dict[str, Any], where: str) -> dict[str, Any]:
    require(isinstance(value, dict), f"{where} is not a record")
    for name in value.keys() - fields.keys():
        require(False, f"{where} has the unknown field {reprlib.repr(name)}")
    for name in fields.keys() - value.keys():
        require(isinstance(fields[name], OrAbsent), f"{where} lacks the field {name!r}")
    return {name: checked(item, fields[name], f"{where}.{name}") for name, item in value.items()}
