"""Arrays as Python objects whose indexing emits LLVM instructions, and vector access to them."""

from __future__ import annotations

from typing import Any, NamedTuple

from .arithmetic import BITS, Operand, Scalar, Value, Vector, call, integer, scalar
from .host import CHECKS_BOUNDS, VECTOR_BYTES
from .ir import compute, emit


def _index(number: Any) -> Any:
    if isinstance(number := integer(number), int) and number < 0:
        raise IndexError("An index cannot count from the end.")
    return number


class Span(Value):
    """A position in an array: `span + n` is a later one, and `span[n]` a number.

    It carries the array's start and end only when bounds are checked.
    """

    type = "{ptr, ptr, ptr}" if CHECKS_BOUNDS else "ptr"
    shape: tuple[Any, ...]  # only of an entry point's argument, as it came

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
        if isinstance(offset := integer(offset), int) and offset == 0:
            return self
        return self.at(
            compute(f"getelementptr {self.element}, ptr {self.pointer}, {scalar(offset)}")
        )

    def __getitem__(self, offset: Any) -> Any:
        number = compute(f"load {self.element}, {(self + _index(offset)).address(1)}")
        return Scalar(self.element, number).to("i64" if self.element[0] == "i" else "double")

    def __setitem__(self, offset: Any, number: Any) -> None:
        emit(f"store {scalar(number, self.element)}, {(self + _index(offset)).address(1)}")

    def address(self, count: int) -> str:
        """The operand through which `count` numbers are about to be read or written."""
        if not CHECKS_BOUNDS:
            return f"ptr {self.name}"
        return "ptr " + compute(f"call ptr @checked({self}, i64 {count * BITS[self.element] // 8})")

    def pinned(self) -> Span:
        """The same position, hidden from LLVM so that it keeps a register of its own."""
        return self.at(compute(f'call ptr asm "", "=r,0"(ptr {self.pointer}) memory(none)'))


class RecordArray(Value):
    """A NumPy array of records with 8-byte fields, which no kernel changes."""

    type = "{ptr, i64}"

    def __init__(self, dtype: Any, name: str) -> None:
        self.dtype, self.name = dtype, name

    @property
    def shape(self) -> tuple[Scalar]:
        return (Scalar("i64", compute(f"extractvalue {self}, 1")),)

    def __getitem__(self, index: Any) -> Any:
        start, row = compute(f"extractvalue {self}, 0"), f"[{self.dtype.itemsize} x i8]"
        index = scalar(_index(index))
        return _Record(self.dtype, compute(f"getelementptr {row}, ptr {start}, {index}"))


class _Record(Value):
    type = "ptr"

    def __init__(self, dtype: Any, name: str) -> None:
        self.dtype, self.name = dtype, name

    def __getattr__(self, field: str) -> Scalar:
        if field not in self.dtype.fields:
            raise AttributeError(f"The table has no field {field}.")
        kind, offset = self.dtype.fields[field]
        element = {"<i8": "i64", "<f8": "double"}[kind.str]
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


def load_repeated(position: Span, count: int = 0) -> Vector:
    """One number's bits in every lane, or in `count` lanes."""
    number = compute(f"load {position.element}, {position.address(1)}")
    return Vector(position.element, count or lanes(position), "").like(
        Scalar(position.element, number)
    )


def store(position: Span, vector: Vector) -> None:
    if vector.element != position.element:
        raise TypeError(f"An array of {position.element} cannot take a vector {vector.type}.")
    emit(f"store {vector}, {position.address(vector.lanes)}, align {vector.bits // 8}")


def prefetch(position: Span, to_write: bool = False) -> None:
    """Ask for this position's cache line. It may lie outside the array."""
    purpose, keep_close, data = (scalar(code, "i32") for code in (to_write, 3, 1))
    call("llvm.prefetch.p0", "void", Value("ptr", position.pointer), purpose, keep_close, data)
