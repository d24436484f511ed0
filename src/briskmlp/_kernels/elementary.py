"""exp, log, sine, cosine and random numbers as vector arithmetic.

LLVM would call the C library once for each lane. These are Taylor series on a reduced range, cut
where the next term falls below the rounding error of the type.
"""

import math
from collections.abc import Iterable
from typing import Any

from llvmlite import ir

from .bridge import traced
from .values import INT32, Index, Operand, Span, Vector, vector_of

# ln 2 in two parts; the first has so few bits that its product with an exponent is exact.
_LN2_HIGH = 0.693359375
_LN2_LOW = -2.1219444005469058e-4
_FRACTION_BITS = {32: 23, 64: 52}
_EXPONENT_BIAS = {32: 127, 64: 1023}


@traced("vector")
def at_least(x: Vector, floor: Operand) -> Vector:
    """The larger of the two. A NaN in `x` stays."""
    return (x < floor).choose(floor, x)


def at_most(x: Vector, ceiling: Operand) -> Vector:
    return (x > ceiling).choose(ceiling, x)


def _polynomial(x: Vector, coefficients: Iterable[float]) -> Vector:
    """Horner's rule; the constant term comes first."""
    *lower, highest = coefficients
    result = x.like(highest)
    for coefficient in reversed(lower):
        result = result * x + coefficient
    return result


def _integers(x: Vector, value: int) -> Any:
    return ir.VectorType(ir.IntType(x.bits), x.lanes)([value] * x.lanes)


def _rounder(x: Vector) -> float:
    """Adding this rounds to an integer, and leaves that integer in the lowest bits."""
    return 1.5 * 2.0 ** _FRACTION_BITS[x.bits]


def _split_exp(x: Vector) -> tuple[Vector, Vector]:
    """(2ⁿ, eʳ - 1) with x = n ln 2 + r, for an x whose 2ⁿ is a normal number."""
    builder = x.builder
    shifted = x * math.log2(math.e) + _rounder(x)
    n = shifted - _rounder(x)
    r = x - n * _LN2_HIGH - n * _LN2_LOW
    terms = range(2, 8 if x.bits == 32 else 14)
    excess = r + r * r * _polynomial(r, (1 / math.factorial(k) for k in terms))
    bias = _integers(x, _EXPONENT_BIAS[x.bits])
    exponent = builder.add(builder.bitcast(shifted.value, bias.type), bias)
    power = builder.shl(exponent, _integers(x, _FRACTION_BITS[x.bits]))
    return Vector(builder, builder.bitcast(power, x.value.type)), excess


@traced("vector")
def exp(x: Vector) -> Vector:
    lowest, highest = (-87.0, 88.3) if x.bits == 32 else (-708.0, 709.4)
    power, excess = _split_exp(x)
    return (x < lowest).choose(0.0, (x > highest).choose(math.inf, power * excess + power))


def tanh(x: Vector) -> Vector:
    power, excess = _split_exp(at_least(at_most(x + x, 40.0), -40.0))
    exp_minus_one = power * excess + (power - 1.0)  # keeps its precision near 0
    return exp_minus_one / (exp_minus_one + 2.0)


@traced("vector")
def sigmoid(x: Vector) -> Vector:
    return 1.0 / (1.0 + exp(-x))


@traced("vector")
def log(x: Vector) -> Vector:
    """For positive normal numbers; NaN and infinity give NaN."""
    builder, fraction_bits = x.builder, _integers(x, _FRACTION_BITS[x.bits])
    # x = 2ⁿ m with m in [√½, √2): n is the exponent of x√2.
    biased = builder.lshr(
        builder.bitcast((x * math.sqrt(2)).value, fraction_bits.type), fraction_bits
    )
    exponent = builder.sub(biased, _integers(x, _EXPONENT_BIAS[x.bits]))
    bits = builder.sub(
        builder.bitcast(x.value, exponent.type), builder.shl(exponent, fraction_bits)
    )
    m = Vector(builder, builder.bitcast(bits, x.value.type))
    narrow = builder.trunc(exponent, ir.VectorType(INT32, x.lanes))
    n = Vector(builder, builder.sitofp(narrow, x.value.type))
    s = (m - 1.0) / (m + 1.0)  # log m = 2 artanh s
    series = _polynomial(s * s, (2 / (2 * k + 1) for k in range(5 if x.bits == 32 else 11)))
    return n * math.log(2) + s * series + (x - x)


def log1p(x: Vector) -> Vector:
    rounded = 1.0 + x
    return log(rounded) + (x - (rounded - 1.0)) / rounded


def _circle_series(turns: Vector, first_power: int) -> tuple[Vector, Vector]:
    r = turns - ((turns + _rounder(turns)) - _rounder(turns))  # within half a turn of 0
    powers = range(first_power, 18 if r.bits == 32 else 30, 2)
    terms = ((-1) ** (k // 2) * math.tau**k / math.factorial(k) for k in powers)
    return r, _polynomial(r * r, terms)


@traced("vector")
def cos_turns(turns: Vector) -> Vector:
    """cos(2π · turns)."""
    return _circle_series(turns, 0)[1]


@traced("vector")
def sin_turns(turns: Vector) -> Vector:
    """sin(2π · turns)."""
    r, series = _circle_series(turns, 1)
    return r * series


# Shifts and multipliers of a 32-bit mixing function with low bias (Wellons, 2018).
HASH_ROUNDS = ((16, 0x7FEB352D), (15, 0x846CA68B))


def uniform(like: Span, counter: Index) -> Vector:
    """Numbers in [0, 1) that depend only on counter + lane, so on no thread and no lane count."""
    builder, result_type = like.builder, vector_of(like.element)
    count = result_type.count
    words = ir.VectorType(INT32, count)
    first = builder.insert_element(words(None), builder.trunc(counter.value, INT32), INT32(0))
    state = builder.add(builder.shuffle_vector(first, first, words(None)), words([*range(count)]))
    for shift, multiplier in HASH_ROUNDS:
        state = builder.xor(state, builder.lshr(state, words([shift] * count)))
        state = builder.mul(state, words([multiplier] * count))
    top_bits = builder.lshr(state, words([8] * count))
    return Vector(builder, builder.sitofp(top_bits, result_type)) * 2.0**-24
