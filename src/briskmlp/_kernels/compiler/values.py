"""Numbers, vectors and pointers as Python objects whose operators emit LLVM instructions.

A formula written on these objects runs once, while a kernel compiles, and leaves straight-line
code behind. Scalars are 64 bits wide, like Python's; a vector has the type of its array.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .host import CHECKS_BOUNDS, VECTOR_BYTES
from .ir import compute, declare, emit

BITS = {"i1": 1, "i16": 16, "bfloat": 16, "i32": 32, "float": 32, "i64": 64, "double": 64}
_RANKS = ["i1", "i64", "double"]  # of two scalars, the later type is the common one
_RELATIONS = {"lt": "slt", "le": "sle", "gt": "sgt", "ge": "sge", "eq": "eq", "ne": "ne"}


class Value:
    """A value that is known only when the kernel runs."""

    def __init__(self, type: str, name: str) -> None:
        self.type, self.name = type, name

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("Only a kernel or an inlined function can branch on a run-time value.")

    def __len__(self) -> int:
        raise TypeError("Only a kernel or an inlined function can take an array's length.")

    def named(self, name: str) -> Any:
        """Another value of the same type."""
        other = object.__new__(self.__class__)
        vars(other).update(vars(self), name=name)
        return other


def call(function: str, result: str, *arguments: Value) -> str:
    """Call an LLVM intrinsic or a C function, and return the name of its result."""
    declare(f"declare {result} @{function}({', '.join(a.type for a in arguments)})")
    instruction = f"call {result} @{function}({', '.join(map(str, arguments))})"
    if result != "void":
        return compute(instruction)
    emit(instruction)
    return ""


def _literal(element: str, number: float) -> str:
    if element[0] == "i":
        return str(int(number))
    if element == "float":  # LLVM wants the bits of a double that a float can hold
        [number] = struct.unpack("f", struct.pack("f", number))
    return "0x" + struct.pack(">d", number).hex()


def _conversion(source: str, target: str) -> str:
    widens = BITS[target] > BITS[source]
    if source[0] == "i" and target[0] == "i":
        return "zext" if source == "i1" else "sext" if widens else "trunc"
    if source[0] == "i":
        return "uitofp" if source == "i1" else "sitofp"
    return "fptosi" if target[0] == "i" else "fpext" if widens else "fptrunc"


def _operator(on_integers: str, on_floats: str = "", swapped: bool = False) -> Callable[..., Any]:
    def operator(self: Number, other: Any) -> Any:
        left, right = self.matched(other)[:: -1 if swapped else 1]
        if not on_integers and left.is_integer:
            left, right = left.to("double"), right.to("double")
        # "contract" lets a product and a sum fuse; unlike fastmath it keeps NaN and the order.
        instruction = on_integers if left.is_integer else f"{on_floats} contract"
        return left.named(compute(f"{instruction} {left}, {right.name}"))

    return operator


def _comparison(relation: str) -> Callable[..., Any]:
    def compare(self: Number, other: Any) -> Any:
        left, right = self.matched(other)
        test = f"icmp {_RELATIONS[relation]}" if left.is_integer else f"fcmp o{relation}"
        holds = compute(f"{test} {left}, {right.name}")
        return Mask(left, holds) if isinstance(left, Vector) else Scalar("i1", holds)

    return compare


class Number(Value):
    """A scalar or a vector. `//`, `%` and `>>` are for integers that are not negative."""

    element: str

    __add__ = __radd__ = _operator("add", "fadd")
    __mul__ = __rmul__ = _operator("mul", "fmul")
    __sub__, __rsub__ = _operator("sub", "fsub"), _operator("sub", "fsub", swapped=True)
    __truediv__, __rtruediv__ = _operator("", "fdiv"), _operator("", "fdiv", swapped=True)
    __floordiv__, __mod__ = _operator("udiv"), _operator("urem")
    __lshift__, __rshift__ = _operator("shl"), _operator("lshr")
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(_comparison, _RELATIONS)

    def __neg__(self) -> Any:
        return 0 - self if self.is_integer else self.named(compute(f"fneg {self}"))

    @property
    def is_integer(self) -> bool:
        return self.element[0] == "i"

    def matched(self, other: Any) -> tuple[Any, Any]:
        """This and `other`, converted to their common type."""
        if isinstance(self, Vector):
            return self, self.like(other)
        if isinstance(other, Vector):
            return other.like(self), other
        element = common_element([self, other])
        return scalar(self, element), scalar(other, element)


class Scalar(Number):
    def __init__(self, element: str, name: str) -> None:
        self.type = self.element = element
        self.name = name

    def to(self, element: str) -> Scalar:
        if element == self.element:
            return self
        return Scalar(element, compute(f"{_conversion(self.element, element)} {self} to {element}"))


def common_element(numbers: Sequence[Any]) -> str:
    """The type that holds all these scalars and Python numbers."""

    def element(number: Any) -> str:
        if isinstance(number, Scalar):
            return number.element
        return "i1" if isinstance(number, bool) else "i64" if isinstance(number, int) else "double"

    return max(map(element, numbers), key=_RANKS.index)


def scalar(number: Any, element: str | None = None) -> Scalar:
    element = element or common_element([number])
    if isinstance(number, Scalar):
        return number.to(element)
    return Scalar(element, _literal(element, number))


class Vector(Number):
    """One register of numbers. Scalars beside it in a formula are repeated in every lane."""

    def __init__(self, element: str, lanes: int, name: str) -> None:
        self.element, self.lanes, self.name = element, lanes, name
        self.type = f"<{lanes} x {element}>"

    @classmethod
    def of(cls, element: str, numbers: Sequence[float]) -> Vector:
        lanes = ", ".join(f"{element} {_literal(element, number)}" for number in numbers)
        return cls(element, len(numbers), f"<{lanes}>")

    @property
    def bits(self) -> int:
        return BITS[self.element]

    def like(self, other: Operand) -> Vector:
        """`other` as a vector of this one's type."""
        if isinstance(other, Vector):
            return other
        lane = scalar(other, self.element)
        if not isinstance(other, Scalar):
            return self.named(f"splat ({lane})")
        first = compute(f"insertelement {self.type} poison, {lane}, i32 0")
        zeros = f"<{self.lanes} x i32> zeroinitializer"
        return self.named(
            compute(f"shufflevector {self.type} {first}, {self.type} poison, {zeros}")
        )

    def to(self, element: str) -> Vector:
        """Each lane converted."""
        if element == self.element:
            return self
        result = Vector(element, self.lanes, "")
        return result.named(
            compute(f"{_conversion(self.element, element)} {self} to {result.type}")
        )

    def view(self, element: str) -> Vector:
        """The same bits as another type."""
        result = Vector(element, self.lanes * self.bits // BITS[element], "")
        return result.named(compute(f"bitcast {self} to {result.type}"))

    def apply(self, intrinsic: str, *others: Operand) -> Vector:
        name = f"llvm.{intrinsic}.v{self.lanes}f{self.bits}"
        return self.named(call(name, self.type, self, *map(self.like, others)))

    def pick(self, lanes: Sequence[int], second: Vector | None = None) -> Vector:
        """The given lanes of this vector followed by `second`."""
        other, choice = self if second is None else second, Vector.of("i32", lanes)
        return Vector(self.element, len(lanes), compute(f"shufflevector {self}, {other}, {choice}"))

    def first(self) -> Scalar:
        return Scalar(self.element, compute(f"extractelement {self}, i32 0")).to("double")


Operand = Number | float


class Mask:
    """The lanes in which a comparison holds. NaN holds in none."""

    def __init__(self, compared: Vector, holds: str) -> None:
        self._compared, self._holds = compared, f"<{compared.lanes} x i1> {holds}"

    def choose(self, if_true: Operand, if_false: Operand) -> Vector:
        options = f"{self._compared.like(if_true)}, {self._compared.like(if_false)}"
        return self._compared.named(compute(f"select {self._holds}, {options}"))


class Span(Value):
    """A position in an array: `span + n` is a later one, and `span[n]` a number.

    It carries the array's start and end only when bounds are checked.
    """

    type = "{ptr, ptr, ptr}" if CHECKS_BOUNDS else "ptr"
    shape: tuple[Any, ...]  # of an entry point's argument; it does not pass into a `kernel`

    def __init__(self, element: str, name: str) -> None:
        self.element, self.name = element, name

    @property
    def pointer(self) -> str:
        return compute(f"extractvalue {self}, 0") if CHECKS_BOUNDS else self.name

    def at(self, pointer: str) -> Span:
        """Another position in the same array."""
        name = compute(f"insertvalue {self}, ptr {pointer}, 0") if CHECKS_BOUNDS else pointer
        return Span(self.element, name)

    def __add__(self, offset: Any) -> Span:
        if isinstance(offset, int) and offset == 0:
            return self
        return self.at(
            compute(f"getelementptr {self.element}, ptr {self.pointer}, {scalar(offset)}")
        )

    def __getitem__(self, offset: Any) -> Any:
        number = compute(f"load {self.element}, {(self + offset).address(1)}")
        return Scalar(self.element, number).to("i64" if self.element[0] == "i" else "double")

    def __setitem__(self, offset: Any, number: Any) -> None:
        emit(f"store {scalar(number, self.element)}, {(self + offset).address(1)}")

    def address(self, count: int) -> str:
        """The operand through which `count` numbers are about to be read or written."""
        if not CHECKS_BOUNDS:
            return f"ptr {self.name}"
        return "ptr " + compute(f"call ptr @checked({self}, i64 {count * BITS[self.element] // 8})")

    def pinned(self) -> Span:
        """The same position, hidden from LLVM so that it keeps a register of its own."""
        return self.at(compute(f'call ptr asm "", "=r,0"(ptr {self.pointer}) memory(none)'))


class Table(Value):
    """A NumPy array of records with 8-byte fields, which no kernel changes."""

    type = "{ptr, i64}"

    def __init__(self, dtype: Any, name: str) -> None:
        self.dtype, self.name = dtype, name

    @property
    def shape(self) -> tuple[Scalar]:
        return (Scalar("i64", compute(f"extractvalue {self}, 1")),)

    def __getitem__(self, index: Any) -> Any:
        start, row = compute(f"extractvalue {self}, 0"), f"[{self.dtype.itemsize} x i8]"
        return _Row(self.dtype, compute(f"getelementptr {row}, ptr {start}, {scalar(index)}"))


class _Row(Value):
    type = "ptr"

    def __init__(self, dtype: Any, name: str) -> None:
        self.dtype, self.name = dtype, name

    def __getattr__(self, field: str) -> Scalar:
        kind, offset = self.dtype.fields[field]
        element = "i64" if kind.kind == "i" else "double"
        place = compute(f"getelementptr i8, {self}, i64 {offset}")
        return Scalar(element, compute(f"load {element}, ptr {place}, !invariant.load !{{}}"))


class Grid(NamedTuple):
    """A matrix of numbers, or of vectors: entry (i, j) starts at `start + i·down + j·across`."""

    start: Span
    down: Any
    across: Any

    def entry(self, i: Any, j: Any) -> Span:
        return self.start + (i * self.down + j * self.across)


def lanes(like: Span) -> int:
    return 8 * VECTOR_BYTES // BITS[like.element]


def repeat(like: Span, number: Operand) -> Vector:
    """`number` in every lane of a vector of the span's type."""
    return Vector(like.element, lanes(like), "").like(number)


def load(position: Span, count: int = 0) -> Vector:
    """A whole vector, or a short one of `count` lanes."""
    vector = Vector(position.element, count or lanes(position), "")
    address = position.address(vector.lanes)
    return vector.named(compute(f"load {vector.type}, {address}, align {vector.bits // 8}"))


def load_repeated(position: Span) -> Vector:
    """One number's bits in every lane."""
    number = compute(f"load {position.element}, {position.address(1)}")
    return repeat(position, Scalar(position.element, number))


def store(position: Span, vector: Vector) -> None:
    emit(f"store {vector}, {position.address(vector.lanes)}, align {vector.bits // 8}")


def prefetch(position: Span, to_write: bool = False) -> None:
    """Ask for this position's cache line. It may lie outside the array."""
    purpose, keep_close, data = (scalar(code, "i32") for code in (to_write, 3, 1))
    call("llvm.prefetch.p0", "void", Value("ptr", position.pointer), purpose, keep_close, data)


def total(vector: Vector) -> Any:
    """The sum of the lanes."""
    while vector.lanes > 1:
        half = vector.lanes // 2
        vector = vector.pick(range(half)) + vector.pick(range(half, 2 * half))
    return vector.first()


def sqrt(x: Any) -> Any:
    return x.apply("sqrt") if isinstance(x, Vector) else x.named(call("llvm.sqrt.f64", x.type, x))
