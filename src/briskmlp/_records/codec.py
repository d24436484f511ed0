"""Turn a value into JSON and named arrays, and back, by its type annotation.

An annotation is `str`, `bool`, `int` (a count), `float`, a `Literal`, `X | None`, `tuple[X, ...]`,
`list[X]`, `dict[str, X]`, `Array` (finite), `Any` (free JSON), `Annotated[X, Conversion(...)]`, or
a dataclass, NamedTuple or TypedDict of those. A field that a record lacks takes its default.

A class whose `tagged_by` names a class attribute heads a family: its subclasses are told apart by
that attribute. A class's `validate` method, if it has one, is called on whatever is read.
"""

import functools
import inspect
import math
import re
import reprlib
from collections.abc import Callable
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NoReturn,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

import numpy as np

from .._arrays import Array
from .._errors import InputError, require

Tensors = dict[str, Array]

#: An array that may hold NaN and infinity.
AnyArray = Annotated[Array, "not only finite"]

_NOT_FINITE = ("inf", "-inf", "nan")  # JSON has no such numbers, so they are written as text
_SCALARS: dict[Any, str] = {str: "text", bool: "true or false", int: "a count", float: "a number"}
_PLAIN_KEY = re.compile(r"[\w.]{1,40}", re.ASCII)


@dataclass(frozen=True)
class Conversion:
    """How a value of another type is stored: as one of the type `plain`."""

    plain: Any
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


def to_record(value: Any, hint: Any, tensors: Tensors, name: str) -> Any:
    """`value` as JSON. Each array is added to `tensors`, and stands in the JSON as its name."""
    if hint is float:
        return float(value) if math.isfinite(value) else str(float(value))
    if hint in _SCALARS:
        return hint(value)
    form, inner = _form_of(hint)
    if form in (Any, Literal):
        return value
    if form is Union:
        return None if value is None else to_record(value, inner, tensors, name)
    if form is Conversion:
        return to_record(inner.write(value), inner.plain, tensors, name)
    if form is np.ndarray:
        tensors[name] = value
        return name
    if form in (tuple, list):
        return [to_record(item, inner, tensors, f"{name}/{at}") for at, item in enumerate(value)]
    if form is dict:
        places = (key if _PLAIN_KEY.fullmatch(key) else f"#{at}" for at, key in enumerate(value))
        items = zip(value.items(), places, strict=True)
        return {key: to_record(item, inner, tensors, f"{name}/{at}") for (key, item), at in items}
    tag = getattr(hint, "tagged_by", None)
    record = {tag: getattr(value, tag)} if tag else {}
    cls: Any = type(value) if tag else hint
    for field, (kind, _) in _fields_of(cls).items():
        if not isinstance(value, dict) or field in value:
            item = value[field] if isinstance(value, dict) else getattr(value, field)
            record[field] = to_record(item, kind, tensors, f"{name}/{field}")
    return record


def from_record(stored: Any, hint: Any, tensors: Tensors, name: str) -> Any:
    """The value that any JSON stands for, or an InputError. Its arrays leave `tensors`."""
    if hint in _SCALARS:
        return _scalar(stored, hint, name)
    form, inner = _form_of(hint)
    if form is Any:
        return stored
    if form is Literal:
        return stored if stored in inner else _refuse(stored, f"one of {sorted(inner)}", name)
    if form is Union:
        return None if stored is None else from_record(stored, inner, tensors, name)
    if form is Conversion:
        return inner.read(from_record(stored, inner.plain, tensors, name))
    if form is np.ndarray:
        require(_scalar(stored, str, name) in tensors, f"the array of {name} is missing")
        array = tensors.pop(stored)
        require(not inner or np.isfinite(array).all(), f"the array {name} holds NaN or infinity")
        return np.array(array, array.dtype.newbyteorder("="))  # writable and aligned
    if form in (tuple, list):
        require(isinstance(stored, list), f"{name} is not a list")
        return form([from_record(item, inner, tensors, name) for item in stored])
    require(isinstance(stored, dict), f"{name} is not a record")
    if form is dict:
        return {k: from_record(item, inner, tensors, f"{name}/{k}") for k, item in stored.items()}
    return _instance(dict(stored), hint, tensors, name)


def _instance(stored: dict[str, Any], cls: Any, tensors: Tensors, name: str) -> Any:
    if tag := getattr(cls, "tagged_by", None):
        family, member = _family_of(cls, tag), _scalar(stored.pop(tag, None), str, f"{name}/{tag}")
        cls = family.get(member) or _refuse(member, f"one of {sorted(family)}", f"{name}/{tag}")
    fields = _fields_of(cls)
    for field in stored.keys() - fields.keys():
        require(False, f"{name} has the unknown field {reprlib.repr(field)}")
    for field in fields.keys() - stored.keys():
        require(not fields[field][1], f"{name} lacks the field {field!r}")
    values = {k: from_record(v, fields[k][0], tensors, f"{name}/{k}") for k, v in stored.items()}
    try:
        instance = cls(**values)
    except InputError as error:
        raise InputError(f"it is inconsistent: {error}") from None
    if hasattr(instance, "validate"):
        instance.validate()
    return instance


def _scalar(stored: Any, hint: Any, name: str) -> Any:
    is_count = type(stored) is int and 0 <= stored < 2**63
    if hint is float and (is_count or stored in _NOT_FINITE):
        return float(stored)
    is_right = is_count if hint is int else type(stored) is hint
    return stored if is_right else _refuse(stored, _SCALARS[hint], name)


def _refuse(stored: Any, wanted: str, name: str) -> NoReturn:
    raise InputError(f"it is inconsistent: {name} holds {reprlib.repr(stored)}, not {wanted}.")


@functools.cache
def _form_of(hint: Any) -> tuple[Any, Any]:
    """What an annotation is, and what lies within it. For an array, whether it must be finite."""
    origin, arguments = get_origin(hint), get_args(hint)
    if hint in (Array, AnyArray):
        return np.ndarray, hint == Array
    if hint in (Any, object):
        return Any, None
    if origin in (Union, UnionType):
        (inner,) = set(arguments) - {NoneType}
        return Union, inner
    if origin is Annotated:
        return Conversion, arguments[1]
    if origin is Literal:
        return Literal, arguments
    return (origin, arguments[origin is dict]) if origin else (type, None)


@functools.cache
def _fields_of(cls: Any) -> dict[str, tuple[Any, bool]]:
    """Each field's annotation, and whether a record must have it."""
    hints = get_type_hints(cls, include_extras=True)
    if is_typeddict(cls):
        return {name: (hint, name in cls.__required_keys__) for name, hint in hints.items()}
    parameters = inspect.signature(cls).parameters
    return {name: (hints[name], own.default is own.empty) for name, own in parameters.items()}


def _family_of(cls: Any, tag: str) -> dict[str, type]:
    family = {vars(cls)[tag]: cls} if tag in vars(cls) else {}
    for subclass in cls.__subclasses__():
        family |= _family_of(subclass, tag)
    return family
