"""Vectors, indices and pointers as Python objects whose operators emit LLVM instructions.

A formula written on these objects runs once, while a kernel compiles, and leaves straight-line
vector code behind. `bridge.traced` makes such a formula callable from a Numba function.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils

from .host import VECTOR_BYTES

INT32 = ir.IntType(32)
INT64 = ir.IntType(64)


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call an LLVM intrinsic or a C function by name."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments)


def bit_width(element: Any) -> int:
    if isinstance(element, ir.IntType):
        return element.width
    return 32 if isinstance(element, ir.FloatType) else 64


def vector_of(element: Any) -> Any:
    return ir.VectorType(element, 8 * VECTOR_BYTES // bit_width(element))


class Value:
    """An LLVM value, with the builder that emits whatever is done to it."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder = builder
        self.value = value


class Index(Value):
    """A 64-bit integer."""

    def __add__(self, other: Index | int) -> Index:
        return Index(self.builder, self.builder.add(self.value, _as_int64(other)))

    def __mul__(self, other: Index | int) -> Index:
        return Index(self.builder, self.builder.mul(self.value, _as_int64(other)))

    __radd__ = __add__
    __rmul__ = __mul__

    @contextmanager
    def when_equal(self, other: int) -> Iterator[None]:
        """Emit the block as the body of an `if`."""
        with self.builder.if_then(self.builder.icmp_signed("==", self.value, INT64(other))):
            yield

    @contextmanager
    def times(self) -> Iterator[Index]:
        """Emit the block as the body of a loop that runs this many times."""
        with cgutils.for_range(self.builder, self.value) as loop:
            yield Index(self.builder, loop.index)


def _as_int64(index: Index | int) -> Any:
    return index.value if isinstance(index, Index) else INT64(index)


def _arithmetic(instruction: str, swapped: bool = False) -> Callable[[Vector, Operand], Vector]:
    def operator(self: Vector, other: Operand) -> Vector:
        operands = [self.value, self.like(other).value]
        emit = getattr(self.builder, instruction)
        # "contract" lets a product and a sum fuse; unlike fastmath it keeps NaN and the order.
        result = emit(*(reversed(operands) if swapped else operands), flags=("contract",))
        return Vector(self.builder, result)

    return operator


class Vector(Value):
    """One register of floats. Numbers beside it in a formula are repeated in every lane."""

    __add__ = __radd__ = _arithmetic("fadd")
    __mul__ = __rmul__ = _arithmetic("fmul")
    __sub__ = _arithmetic("fsub")
    __rsub__ = _arithmetic("fsub", swapped=True)
    __truediv__ = _arithmetic("fdiv")
    __rtruediv__ = _arithmetic("fdiv", swapped=True)

    def __neg__(self) -> Vector:
        return Vector(self.builder, self.builder.fneg(self.value))

    def __lt__(self, other: Operand) -> Mask:
        return self._compare("<", other)

    def __gt__(self, other: Operand) -> Mask:
        return self._compare(">", other)

    def equals(self, other: Operand) -> Mask:
        return self._compare("==", other)

    def _compare(self, relation: str, other: Operand) -> Mask:
        return Mask(self, self.builder.fcmp_ordered(relation, self.value, self.like(other).value))

    @property
    def lanes(self) -> int:
        return self.value.type.count

    @property
    def bits(self) -> int:
        return bit_width(self.value.type.element)

    def like(self, other: Operand) -> Vector:
        """`other` as a vector of this one's type."""
        if isinstance(other, Vector):
            return other
        return broadcast(self.builder, self.value.type, other)

    def apply(self, intrinsic: str, *others: Operand) -> Vector:
        name = f"llvm.{intrinsic}.v{self.lanes}f{self.bits}"
        operands = [self.like(other).value for other in others]
        return Vector(
            self.builder, call(self.builder, name, self.value.type, self.value, *operands)
        )

    def pick(self, lanes: Sequence[int], second: Vector | None = None) -> Vector:
        """The given lanes of this vector followed by `second`."""
        choice = ir.VectorType(INT32, len(lanes))(list(lanes))
        other = (second or self).value
        return Vector(self.builder, self.builder.shuffle_vector(self.value, other, choice))


Operand = Value | float


class Mask:
    """The lanes in which a comparison holds. NaN holds in none."""

    def __init__(self, compared: Vector, holds: Any) -> None:
        self.compared = compared
        self.holds = holds

    def choose(self, if_true: Operand, if_false: Operand) -> Vector:
        builder, like = self.compared.builder, self.compared.like
        return Vector(
            builder, builder.select(self.holds, like(if_true).value, like(if_false).value)
        )


def broadcast(builder: Any, vector_type: Any, number: Operand) -> Vector:
    element = vector_type.element
    if not isinstance(number, Value):
        return Vector(builder, vector_type([element(float(number))] * vector_type.count))
    scalar = number.value
    if isinstance(number, Index):
        scalar = builder.sitofp(scalar, element)
    elif scalar.type != element:
        scalar = (builder.fptrunc if bit_width(element) == 32 else builder.fpext)(scalar, element)
    first = builder.insert_element(vector_type(ir.Undefined), scalar, INT32(0))
    return Vector(builder, first).pick([0] * vector_type.count)


class Variable:
    """A vector that is carried from one turn of an emitted loop to the next."""

    def __init__(self, start: Vector) -> None:
        self._builder = start.builder
        self._slot = cgutils.alloca_once_value(start.builder, start.value)

    def get(self) -> Vector:
        return Vector(self._builder, self._builder.load(self._slot))

    def set(self, vector: Vector) -> None:
        self._builder.store(vector.value, self._slot)

    def add_product(self, left: Vector, right: Vector) -> None:
        self.set(left.apply("fmuladd", right, self.get()))


class Span:
    """A position in an array. It carries the array's ends only when bounds are checked.

    In a Numba function, `span + n` is a later position and `span[n]` a number.
    """

    def __init__(self, context: Any, builder: Any, element: Any, pointers: list[Any]) -> None:
        self.context = context
        self.builder = builder
        self.element = element
        self.pointers = pointers  # position, then optionally the array's start and end

    def __add__(self, offset: Index | int) -> Span:
        moved = self.builder.gep(self.pointers[0], [_as_int64(offset)])
        return Span(self.context, self.builder, self.element, [moved, *self.pointers[1:]])

    def __getitem__(self, offset: Any) -> Any:
        return Value(self.builder, self.builder.load((self + offset).address(1)))

    def __setitem__(self, offset: Any, number: Any) -> None:
        self.builder.store(number.value, (self + offset).address(1))

    def address(self, count: int) -> Any:
        """The pointer through which `count` numbers are about to be read or written."""
        builder, (position, *ends) = self.builder, self.pointers
        if ends:
            before = builder.icmp_unsigned("<", position, ends[0])
            after = builder.icmp_unsigned(">", builder.gep(position, [INT64(count)]), ends[1])
            with cgutils.if_unlikely(builder, builder.or_(before, after)):
                message = ("a kernel reached outside its array",)
                self.context.call_conv.return_user_exc(builder, IndexError, message)
        return position

    def pinned(self) -> Span:
        """The same position, hidden from LLVM so that it keeps a register of its own."""
        position = self.pointers[0]
        unchanged = ir.FunctionType(position.type, [position.type])
        hidden = self.builder.asm(unchanged, "", "=r,0", [position], side_effect=False)
        return Span(self.context, self.builder, self.element, [hidden, *self.pointers[1:]])

    def repeat(self, number: Operand) -> Vector:
        return broadcast(self.builder, vector_of(self.element), number)

    def load(self, lanes: int | None = None) -> Vector:
        vector_type = ir.VectorType(self.element, lanes) if lanes else vector_of(self.element)
        pointer = self.builder.bitcast(self.address(vector_type.count), vector_type.as_pointer())
        return Vector(self.builder, self.builder.load(pointer, align=bit_width(self.element) // 8))

    def store(self, vector: Vector) -> None:
        pointer = self.builder.bitcast(self.address(vector.lanes), vector.value.type.as_pointer())
        self.builder.store(vector.value, pointer, align=bit_width(self.element) // 8)

    def prefetch(self, to_write: bool = False) -> None:
        """Ask for this position's cache line. It may lie outside the array."""
        pointer = self.builder.bitcast(self.pointers[0], cgutils.voidptr_t)
        purpose, keep_close, data = INT32(int(to_write)), INT32(3), INT32(1)
        call(self.builder, "llvm.prefetch.p0", ir.VoidType(), pointer, purpose, keep_close, data)


class Grid(NamedTuple):
    """A matrix of numbers, or of vectors: entry (i, j) starts at `start + i·down + j·across`."""

    start: Span
    down: Any
    across: Any
