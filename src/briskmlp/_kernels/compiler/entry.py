"""The function through which Python enters a kernel: its C signature, and its whole module."""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from . import ir
from .arithmetic import Scalar, integer, scalar
from .control_flow import mapped
from .host import CHECKS_BOUNDS
from .values import RecordArray, Span

SYMBOL = "entry"
OUT_OF_BOUNDS = -(2**63)
_ELEMENTS = {"f4": "float", "f8": "double", "i4": "i32", "i8": "i64"}
# In the C struct of a NumPy array, `data`, `nd` and `dimensions` follow the object's header,
# which is longer in free-threaded Python.
DATA_OFFSET = object.__basicsize__
_SHAPE_OFFSET = DATA_OFFSET + 2 * ctypes.sizeof(ctypes.c_void_p)

# An access outside its array is noted, and sent to a harmless place.
_BOUNDS_CHECK = """
@failed = internal global i1 false
@harmless = internal global [64 x i8] zeroinitializer, align 64
define internal ptr @checked({ptr, ptr, ptr} %span, i64 %bytes) noinline nounwind {
  %first = extractvalue {ptr, ptr, ptr} %span, 0
  %start = extractvalue {ptr, ptr, ptr} %span, 1
  %end = extractvalue {ptr, ptr, ptr} %span, 2
  %last = getelementptr i8, ptr %first, i64 %bytes
  %before = icmp ult ptr %first, %start
  %after = icmp ugt ptr %last, %end
  %outside = or i1 %before, %after
  br i1 %outside, label %fail, label %pass
fail:
  store i1 true, ptr @failed
  ret ptr @harmless
pass:
  ret ptr %first
}"""


def c_type(kind: Any) -> Any:
    """The C type of one argument. Arrays are passed as objects, which is quickest."""
    if isinstance(kind, tuple) and not kind[2]:
        raise TypeError("A kernel takes C-ordered arrays only.")
    if isinstance(kind, type):
        return ctypes.c_double if kind is float else ctypes.c_int64
    return ctypes.py_object


def _read(kind: str, pointer: str, offset: int) -> str:
    place = ir.compute(f"getelementptr i8, ptr {pointer}, i64 {offset}")
    return ir.compute(f"load {kind}, ptr {place}")


def _packed(kind: str, *members: str) -> str:
    name = "poison"
    for index, member in enumerate(members):
        name = ir.compute(f"insertvalue {kind} {name}, {member}, {index}")
    return name


def _array(example: Any, array: str) -> Span | RecordArray:
    data, sizes = _read("ptr", array, DATA_OFFSET), _read("ptr", array, _SHAPE_OFFSET)
    shape = tuple(Scalar("i64", _read("i64", sizes, 8 * axis)) for axis in range(example.ndim))
    if example.dtype.names:
        return RecordArray(example.dtype, _packed(RecordArray.type, f"ptr {data}", str(shape[0])))
    span = Span(_ELEMENTS[example.dtype.str.lstrip("<")], data)
    if CHECKS_BOUNDS:
        count = math.prod(shape[1:], start=shape[0])  # type: ignore[call-overload]
        end = ir.compute(f"getelementptr {span.element}, ptr {data}, {count}")
        span.name = _packed(Span.type, f"ptr {data}", f"ptr {data}", f"ptr {end}")
    span.shape = shape
    return span


def returned(result: Any) -> Scalar:
    """What an entry point hands to Python: an integer, or 0 for nothing."""
    return scalar(0 if result is None else integer(result))


def module_text(function: Callable[..., Any], example: tuple[Any, ...]) -> str:
    """The module of an inlined function, for arguments of the same types as `example`."""
    parameters = []

    def parameter(argument: Any) -> Any:
        name = ir.new_name()
        if argument is None or isinstance(argument, str | np.ndarray):
            parameters.append(f"ptr {name}")
            return _array(argument, name) if isinstance(argument, np.ndarray) else argument
        number = Scalar("double" if isinstance(argument, float) else "i64", name)
        parameters.append(str(number))
        return number

    ir.module.reset()
    with ir.function_body() as blocks:
        result = function(*mapped(parameter, example))
        if CHECKS_BOUNDS:
            ir.declare(_BOUNDS_CHECK)
            failed = ir.compute("load i1, ptr @failed")
            result = result.named(ir.compute(f"select i1 {failed}, i64 {OUT_OF_BOUNDS}, {result}"))
        ir.emit(f"ret {result}")
    ir.define(f"i64 @{SYMBOL}({', '.join(parameters)})", blocks)
    return "\n".join(ir.module.parts)
