"""exp, log, sine, cosine and random numbers as vector arithmetic.

LLVM would call the C library once for each lane. These are Taylor series or Padé approximants on a
reduced range, cut where the next term falls below the rounding error of the type.
"""

import math
from collections.abc import Iterable

from .compiler.arithmetic import Operand, Value, Vector, call, joined, parted, sqrt
from .compiler.host import HAS_AVX512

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


def _reduced(x: Vector) -> tuple[Vector, Vector]:
    """(2ⁿ, r) with x = n ln 2 + r, for an x whose 2ⁿ is a normal number or the next, infinity."""
    rounder = _rounder(x) + _EXPONENT_BIAS[x.bits]
    shifted = x * math.log2(math.e) + rounder
    n, power = shifted - rounder, _bits(shifted) << _FRACTION_BITS[x.bits]
    return power.view(x.element), x - n * _LN2_HIGH - n * _LN2_LOW


def _split_exp(x: Vector) -> tuple[Vector, Vector]:
    """(2ⁿ, eʳ - 1) with x = n ln 2 + r."""
    (power, r), terms = _reduced(x), range(2, 8 if x.bits == 32 else 14)
    return power, r + r * r * _polynomial(r, (1 / math.factorial(k) for k in terms))


def exp(x: Vector) -> Vector:
    lowest, highest = (-87.0, 88.3) if x.bits == 32 else (-708.0, 709.4)
    power, excess = _split_exp(x)
    return (x < lowest).choose(0.0, (x > highest).choose(math.inf, power * excess + power))


def tanh(x: Vector) -> Vector:
    power, excess = _split_exp(at_least(at_most(x + x, 40.0), -40.0))
    exp_minus_one = power * excess + (power - 1.0)  # keeps its precision near 0
    return exp_minus_one / (exp_minus_one + 2.0)


def sigmoid(x: Vector) -> Vector:
    """1 / (1 + e⁻ˣ). As eʳ is taken to be P(r) / P(-r), one division serves both."""
    lowest, highest, degree = (-88.7, 87.0, 3) if x.bits == 32 else (-709.7, 708.0, 6)
    power, r = _reduced(-at_least(at_most(x, highest), lowest))
    terms = [math.comb(degree, k) / math.perm(2 * degree, k) for k in range(degree + 1)]
    even, odd = _polynomial(r * r, terms[::2]), _polynomial(r * r, terms[1::2])
    below = (-r).apply("fmuladd", odd, even)
    return below / (power * r.apply("fmuladd", odd, even) + below)


def square_root(x: Vector) -> Vector:
    """√x to a unit in the last place. On AVX-512 the divider would take twice as long."""
    if not HAS_AVX512:
        return sqrt(x)
    name, tiny = ("ps", 2.0**-126) if x.bits == 32 else ("pd", 2.0**-1022)
    estimate = joined([
        part.named(call(f"llvm.x86.avx512.rsqrt14.{name}.512", part.type, part, part, every_lane))
        for part in parted(x + tiny, x.lanes * x.bits // 512)
        for every_lane in [Value(f"i{part.lanes}", "-1")]
    ])  # fmt: skip
    root = x * estimate  # right to 14 bits; √x = root / √(1 - r)
    series = _polynomial(1.0 - root * estimate, (1, 1 / 2, 3 / 8, 5 / 16)[: x.bits // 16])
    return (x < math.inf).choose(root * series, x)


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
RANDOM_BITS = 24


def random_integers(counters: Vector) -> Vector:
    """Integers of RANDOM_BITS bits, each a hash of its 32-bit counter alone."""
    for shift, multiplier in HASH_ROUNDS:
        counters = (counters ^ counters.unsigned_shift(shift)) * multiplier
    return counters.unsigned_shift(32 - RANDOM_BITS)
