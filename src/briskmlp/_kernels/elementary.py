"""exp, log, sine, cosine and random numbers as vector arithmetic.

LLVM would call the C library once for each lane. These are Taylor series on a reduced range, cut
where the next term falls below the rounding error of the type.
"""

import math
from collections.abc import Iterable

from .compiler.arithmetic import Operand, Vector
from .compiler.values import Span, lanes

# ln 2 in two parts; the first has so few bits that its product with an exponent is exact.
_LN2_HIGH = 0.693359375
_LN2_LOW = -2.1219444005469058e-4
_FRACTION_BITS = {32: 23, 64: 52}
_EXPONENT_BIAS = {32: 127, 64: 1023}


def at_least(x: Vector, floor: Operand) -> Vector:
    """The larger of the two. A NaN in `x` stays."""
    return (x < floor).choose(floor, x)


def at_most(x: Vector, ceiling: Operand) -> Vector:
    return (x > ceiling).choose(ceiling, x)


def _polynomial(x: Vector, coefficients: Iterable[float]) -> Vector:
    """A polynomial's value by Horner's rule. The constant term comes first."""
    *lower, highest = coefficients
    result = x.like(highest)
    for coefficient in reversed(lower):
        result = result * x + coefficient
    return result


def _bits(x: Vector) -> Vector:
    return x.view(f"i{x.bits}")


def _rounder(x: Vector) -> float:
    """The number whose addition rounds to an integer, and leaves that in the lowest bits."""
    return 1.5 * 2.0 ** _FRACTION_BITS[x.bits]


def _split_exp(x: Vector) -> tuple[Vector, Vector]:
    """(2ⁿ, eʳ - 1) with x = n ln 2 + r, for an x whose 2ⁿ is a normal number."""
    shifted = x * math.log2(math.e) + _rounder(x)
    n = shifted - _rounder(x)
    r = x - n * _LN2_HIGH - n * _LN2_LOW
    terms = range(2, 8 if x.bits == 32 else 14)
    excess = r + r * r * _polynomial(r, (1 / math.factorial(k) for k in terms))
    power = (_bits(shifted) + _EXPONENT_BIAS[x.bits]) << _FRACTION_BITS[x.bits]
    return power.view(x.element), excess


def exp(x: Vector) -> Vector:
    lowest, highest = (-87.0, 88.3) if x.bits == 32 else (-708.0, 709.4)
    power, excess = _split_exp(x)
    return (x < lowest).choose(0.0, (x > highest).choose(math.inf, power * excess + power))


def tanh(x: Vector) -> Vector:
    power, excess = _split_exp(at_least(at_most(x + x, 40.0), -40.0))
    exp_minus_one = power * excess + (power - 1.0)  # keeps its precision near 0
    return exp_minus_one / (exp_minus_one + 2.0)


def sigmoid(x: Vector) -> Vector:
    return 1.0 / (1.0 + exp(-x))


def log(x: Vector) -> Vector:
    """The logarithm of positive normal numbers. NaN and infinity give NaN."""
    # x = 2ⁿ m with m in [√½, √2): n is the exponent of x√2.
    biased = _bits(x * math.sqrt(2)).unsigned_shift(_FRACTION_BITS[x.bits])
    exponent = biased - _EXPONENT_BIAS[x.bits]
    m = (_bits(x) - (exponent << _FRACTION_BITS[x.bits])).view(x.element)
    n = exponent.to("i32").to(x.element)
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


def cos_turns(turns: Vector) -> Vector:
    """cos(2π · turns)."""
    return _circle_series(turns, 0)[1]


def sin_turns(turns: Vector) -> Vector:
    """sin(2π · turns)."""
    r, series = _circle_series(turns, 1)
    return r * series


# Shifts and multipliers of a 32-bit mixing function with low bias (Wellons, 2018).
HASH_ROUNDS = ((16, 0x7FEB352D), (15, 0x846CA68B))


def uniform(like: Span, counter: int) -> Vector:
    """Numbers in [0, 1) that depend only on counter + lane, so on no thread and no lane count."""
    state = Vector.of("i32", range(lanes(like))) + counter
    for shift, multiplier in HASH_ROUNDS:
        state = (state ^ state.unsigned_shift(shift)) * multiplier
    return state.unsigned_shift(8).to(like.element) * 2.0**-24
