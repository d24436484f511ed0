"""Numbers and vectors as Python objects whose operators emit LLVM instructions.

A formula written on these objects runs once, while a kernel compiles, and leaves straight-line
code behind. Scalars are 64 bits wide; a vector has the type of its array.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, NoReturn

from .ir import compute, declare, emit

BITS = {"i1": 1, "i16": 16, "bfloat": 16, "i32": 32, "float": 32, "i64": 64, "double": 64}
_RANKS = ["i1", "i64", "double"]  # of two scalars, the later type is the common one
# On integers and on floats. As in Python, only "not equal" holds for NaN.
_RELATIONS = ["slt olt", "sle ole", "sgt ogt", "sge oge", "eq oeq", "ne une"]


class Value:
    """A value that is known only when the kernel runs."""

    def __init__(self, type: str, name: str) -> None:
        self.type, self.name = type, name

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def _unknown(self, *_: object) -> NoReturn:
        raise TypeError(
            f"Python would have to look into a {self.__class__.__name__} here, "
            "whose value is known only when the kernel runs."
        )

    __bool__ = __len__ = __iter__ = __eq__ = __ne__ = _unknown

    @property
    def kind(self) -> Any:
        """What two values must share for one variable to hold either."""
        return self.__class__, self.type, vars(self).get("element"), vars(self).get("dtype")

    def named(self, name: str) -> Any:
        """Another value of the same kind."""
        other = object.__new__(self.__class__)
        vars(other).update(vars(self), name=name)
        vars(other).pop("shape", None)  # it may be another array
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
        half = 1 << BITS[element] - 1  # a narrow constant may be given by its bits, as a hash's is
        if not -half <= int(number) < (half if element == "i64" else 2 * half):
            raise OverflowError(f"{number} does not fit in {BITS[element]} bits.")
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


def _operator(on_integers: str, on_floats: str = "") -> Callable[..., Any]:
    def operator(self: Arithmetic, other: Any) -> Any:
        left, right = self.matched(other, keeps_bools=on_integers in ("and", "or", "xor"))
        if not on_integers and left.is_integer:
            left, right = left.to("double"), right.to("double")
        if not (on_floats or left.is_integer):
            raise TypeError("This operator takes integers only.")
        # "contract" lets a product and a sum fuse; unlike fastmath it keeps NaN and the order.
        instruction = on_integers if left.is_integer else f"{on_floats} contract"
        return left.named(compute(f"{instruction} {left}, {right.name}"))

    return operator


def _reflected(operator: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, other: operator(*self.matched(other)[::-1])


def _comparison(relation: str) -> Callable[..., Any]:
    def compare(self: Arithmetic, other: Any) -> Any:
        (left, right), (on_integers, on_floats) = self.matched(other), relation.split()
        test = f"icmp {on_integers}" if left.is_integer else f"fcmp {on_floats}"
        holds = compute(f"{test} {left}, {right.name}")
        return Mask(left, holds) if isinstance(left, Vector) else Scalar("i1", holds)

    return compare


def _is_power_of_two(number: Any) -> bool:
    return isinstance(number, int) and number > 0 and number.bit_count() == 1


class Arithmetic(Value):
    """A scalar or a vector, with Python's operators."""

    element: str

    __add__ = __radd__ = _operator("add", "fadd")
    __mul__ = __rmul__ = _operator("mul", "fmul")
    __sub__, __truediv__ = _operator("sub", "fsub"), _operator("", "fdiv")
    __rsub__, __rtruediv__ = _reflected(__sub__), _reflected(__truediv__)
    __and__ = __rand__ = _operator("and")
    __or__ = __ror__ = _operator("or")
    __xor__ = __rxor__ = _operator("xor")
    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(_comparison, _RELATIONS)

    def _shifted(self, instruction: str, count: Any) -> Any:
        """Shift the bits. LLVM leaves a count of the whole width undefined, so that is cut."""
        left, right = self.matched(count)
        most = BITS[left.element] - 1
        if not isinstance(count, int) or count > most:
            too_far, limit = right > most, right.matched(most)[1]
            right = right.named(compute(f"select {too_far}, {limit}, {right}"))
            if instruction != "ashr":
                left = left.named(compute(f"select {too_far}, {left.matched(0)[1]}, {left}"))
        return _operator(instruction)(left, right)

    def __lshift__(self, count: Any) -> Any:
        return self._shifted("shl", count)

    def __rshift__(self, count: Any) -> Any:
        return self._shifted("ashr", count)

    def unsigned_shift(self, count: Any) -> Any:
        """The bits shifted to the right, with zeros in place of the sign."""
        return self._shifted("lshr", count)

    __rlshift__, __rrshift__ = _reflected(__lshift__), _reflected(__rshift__)

    def __neg__(self) -> Any:
        return 0 - self if self.is_integer else self.named(compute(f"fneg {self}"))

    @property
    def is_integer(self) -> bool:
        return self.element[0] == "i"

    def matched(self, other: Any, keeps_bools: bool = False) -> tuple[Any, Any]:
        """This and `other`, converted to their common type."""
        if isinstance(self, Vector):
            return self, self.like(other)
        if isinstance(other, Vector):
            return other.like(self), other
        element = common_element([self, other] if keeps_bools else [self, other, 0])
        return scalar(self, element), scalar(other, element)


class Scalar(Arithmetic):
    def __init__(self, element: str, name: str) -> None:
        self.type = self.element = element
        self.name = name

    def _overshoots(self, divisor: Any) -> Any:
        """Whether the CPU's quotient, which is rounded towards 0, lies above Python's."""
        return (_operator("srem")(self, divisor) != 0) & (self ^ divisor < 0)

    def __floordiv__(self, divisor: Any) -> Any:
        if _is_power_of_two(divisor):
            return self >> divisor.bit_length() - 1
        return _operator("sdiv")(self, divisor) - self._overshoots(divisor)

    def __mod__(self, divisor: Any) -> Any:
        if _is_power_of_two(divisor):
            return self & divisor - 1
        return _operator("srem")(self, divisor) + self._overshoots(divisor) * divisor

    __rfloordiv__, __rmod__ = _reflected(__floordiv__), _reflected(__mod__)

    def to(self, element: str) -> Scalar:
        if element == self.element:
            return self
        return Scalar(element, compute(f"{_conversion(self.element, element)} {self} to {element}"))


def common_element(numbers: Sequence[Any]) -> str:
    """The type that holds all these scalars and Python numbers."""

    def element(number: Any) -> str:
        if isinstance(number, Scalar):
            return number.element
        if isinstance(number, float):
            return "double"
        if isinstance(number, int | Integral):
            return "i1" if isinstance(number, bool) else "i64"
        raise TypeError(f"A number is needed here, not a {type(number).__name__}.")

    return max(map(element, numbers), key=_RANKS.index)


def scalar(number: Any, element: str | None = None) -> Scalar:
    own = common_element([number]) if not isinstance(number, Scalar) else number.element
    element = element or own
    if isinstance(number, Scalar):
        return number.to(element)
    return Scalar(element, _literal(element, number))


def is_one(count: Any) -> bool:
    """Whether a count is known, while compiling, to be 1."""
    return isinstance(count, int) and count == 1


def integer(number: Any) -> Any:
    """An index or a bound of a range. One that is known while compiling stays so."""
    if common_element([number]) == "double":
        raise TypeError("An integer is needed here, not a float.")
    return number.to("i64") if isinstance(number, Scalar) else int(number)


class Vector(Arithmetic):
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
            if other.type != self.type:
                raise TypeError(f"The vectors {self.type} and {other.type} do not match.")
            return other
        if self.is_integer and common_element([other]) == "double":
            raise TypeError("A vector of integers cannot hold a float.")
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

    def first(self) -> Any:
        lane = Scalar(self.element, compute(f"extractelement {self}, i32 0"))
        return lane.to("i64" if self.is_integer else "double")


Operand = Arithmetic | float


class Mask(Value):
    """The lanes in which a comparison holds. NaN holds in none but for `!=`."""

    def __init__(self, compared: Vector, name: str) -> None:
        self.type, self.name = f"<{compared.lanes} x i1>", name
        self.element, self._compared = compared.element, compared

    def choose(self, if_true: Operand, if_false: Operand) -> Vector:
        like = if_true if isinstance(if_true, Vector) else self._compared
        return like.named(compute(f"select {self}, {like.like(if_true)}, {like.like(if_false)}"))


def joined(vectors: Sequence[Vector]) -> Vector:
    """A power of two of vectors as one. Its instructions interleave theirs, which hides latency."""
    if len(vectors) == 1:
        return vectors[0]
    low, high = joined(vectors[: len(vectors) // 2]), joined(vectors[len(vectors) // 2 :])
    return low.pick(range(2 * low.lanes), high)


def parted(vector: Vector, count: int) -> list[Vector]:
    """The `count` vectors that were joined."""
    size = vector.lanes // count
    return [vector.pick(range(start, start + size)) for start in range(0, vector.lanes, size)]


def total(vector: Vector) -> Any:
    """The sum of the lanes."""
    while vector.lanes > 1:
        half = vector.lanes // 2
        vector = vector.pick(range(half)) + vector.pick(range(half, 2 * half))
    return vector.first()


def sqrt(x: Any) -> Any:
    if isinstance(x, Vector):
        return x.apply("sqrt")
    return Scalar("double", call("llvm.sqrt.f64", "double", scalar(x, "double")))
