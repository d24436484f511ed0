"""Disclosure control: rounding, averaging and hashing, so that a model shows no one row's value."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Collection

import numpy as np

from .._arrays import Array
from .cells import Objects

FEWEST_ROWS = 3  # that must share a value for it to be shown
GROUP_ROWS = 5  # that an averaged row is made of
WITHHELD = ""  # stands for all the levels that too few rows have; no cell reads as it

_FALSE_MATCHES = 1000  # one in so many other texts matches a set of hashes
_RANGE_STEPS = 30
_AVERAGED_EXTREMES, _ROWS_TO_AVERAGE_EXTREMES = 4, 40
_WORD = re.compile(r"[\u0e00-\u109f\u2e00-\u9fff]|\w+")  # some scripts have no spaces
_LONGEST_AVERAGED_TEXT = 5000  # characters
_LARGEST = float(np.finfo(float).max)


def short_hashes(texts: Collection[str]) -> tuple[int, ...]:
    """Hashes that recognise these texts, and are too short to tell them from countless others."""
    return tuple(sorted(short_hash(text, len(texts)) for text in texts))


def short_hash(text: str, count: int) -> int:
    """The hash that a text has as one of `count`. Model files hold them, so it never changes."""
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, "little") % (_FALSE_MATCHES * max(count, 1))


def rounded(values: Array | float, bits: int = 8) -> Array:
    """Round to a few significant bits."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.round(fractions * 2**bits).clip(1 - 2**bits, 2**bits - 1), exponents - bits)


def rounded_centre(centres: Array | float, scales: Array | float) -> Array:
    """Round to about a hundredth of the scale. With a scale of 0, all rows share the value."""
    step = _power_of_two(np.divide(scales, 128))
    with np.errstate(over="ignore"):
        near = np.round(np.divide(centres, step)) * step
    return np.where(np.greater(scales, 0) & np.isfinite(near), near, centres)


def blurred(ascending: Array, positions: Array) -> Array:
    """The values at these positions, each rounded to a step that is wide enough for three rows.

    So a value that three rows share stays as it is.
    """
    values, half_widths = ascending[positions], _half_widths(ascending, positions)
    step = 2 * _power_of_two(half_widths)
    with np.errstate(over="ignore"):
        middles = (np.floor(values / step) + 0.5) * step
    return np.where(half_widths > 0, middles.clip(-_LARGEST, _LARGEST), values)


def outer_range(ascending: Array) -> tuple[float, float]:
    """Round numbers below the least value and above the greatest, or those if rows share them."""
    ends, least = ascending[[0, -1]].tolist(), (ascending[-1] / 2 - ascending[0] / 2) / _RANGE_STEPS
    for side, half_width in enumerate(_half_widths(ascending, np.array([0, len(ascending) - 1]))):
        if half_width > 0:
            step = _round_step(2 * min(max(half_width / 4, least, 1e-300), _LARGEST / 8))
            steps = math.floor(ends[side] / step) + 1 if side else math.ceil(ends[side] / step) - 1
            end = min(max(steps * step, -_LARGEST), _LARGEST)
            ends[side] = end if ends[side] else 0.0  # a column without negative values stays so
    return ends[0], ends[1]


def widened_range(low: float, high: float, values: Array) -> tuple[float, float]:
    """A range that may be shown, widened to round numbers around further values, however few."""
    outside = values[(values < np.float64(low)) | (values > np.float64(high))]
    return outer_range(np.sort(np.append(outside, [low, high] * FEWEST_ROWS)))


def inner_range(ascending: Array) -> tuple[float, float]:
    """Bounds just inside the range: round numbers, or else means of the few outermost values.

    An extreme that rows share stays. A small table would lose too much, so it gets `outer_range`.
    """
    if len(ascending) < _ROWS_TO_AVERAGE_EXTREMES:
        return outer_range(ascending)
    step = _round_step(max((ascending[-1] / 2 - ascending[0] / 2) / 10, 1e-300))

    def least(values: Array) -> float:
        if values[0] == values[FEWEST_ROWS - 1]:
            return float(values[0])
        mean = float((values[:_AVERAGED_EXTREMES] / _AVERAGED_EXTREMES).sum())
        return max(min(math.ceil(values[0] / step) * step, mean), float(values[0]))

    return least(ascending), -least(-ascending[::-1]) + 0.0


def averaged(
    values: Array | Objects, groups: Array, rng: "np.random.Generator", is_text: bool = False
) -> Array | Objects:
    """Microaggregate a table's column: one value for each of `groups` (groups, rows of a group).

    Numbers are averaged and rounded. Levels and words are drawn from the group, column by column,
    from those that enough of the table's rows have.
    """
    if not isinstance(values, Objects):
        return _averaged_numbers(values, groups, rng)
    if is_text:
        return Objects(_averaged_texts(values.to_array(), groups, rng))
    drawn = groups[np.arange(len(groups)), rng.integers(groups.shape[1], size=len(groups))]
    counts = values.counts() | {None: FEWEST_ROWS}
    return Objects([v if counts[v] >= FEWEST_ROWS else WITHHELD for v in values.to_array()[drawn]])


def _averaged_numbers(values: Array, groups: Array, rng: "np.random.Generator") -> Array:
    members = values[groups.T].astype(np.float64)  # (rows of a group, groups), and lists' entries
    present = (members == members).sum(axis=0)
    low, high = np.fmin.reduce(members), np.fmax.reduce(members)
    means = np.nansum(members / np.maximum(present, 1), axis=0)
    step = _power_of_two((high / 2 - low / 2) / 8)
    if not (members > np.floor(members)).any():  # whole numbers stay whole
        step = np.maximum(step, 1)
    with np.errstate(over="ignore"):
        means = np.floor(means / step + rng.random(means.shape)) * step  # at random, so unbiased
    ascending = np.sort(values, None).astype(np.float64, copy=False)
    holders = ascending.searchsorted(means, "right") - ascending.searchsorted(means)
    means = np.where((holders > 0) & (holders < FEWEST_ROWS), means + step / 3, means)
    means = np.where(low == high, low, means.clip(low - step, high + step))
    return np.where(present >= FEWEST_ROWS, means, np.nan).astype(values.dtype)


def _averaged_texts(texts: Array, groups: Array, rng: "np.random.Generator") -> list[str | None]:
    words = [_WORD.findall((text or "")[:_LONGEST_AVERAGED_TEXT].lower()) for text in texts]
    holders = Counter(word for own in words for word in set(own))
    means = []
    for group in groups:
        shared = [word for row in group for word in words[row] if holders[word] >= FEWEST_ROWS]
        drawn = rng.permutation(len(shared))[: round(len(shared) / len(group))]
        means.append(" ".join(shared[at] for at in drawn) or None)
    return means


def _half_widths(ascending: Array, positions: Array) -> Array:
    """For each position, half the width of the narrowest run of three rows that includes it."""
    run = min(FEWEST_ROWS, len(ascending))
    starts = np.minimum(np.maximum(positions - np.arange(run)[:, None], 0), len(ascending) - run)
    return (ascending[starts + run - 1] / 2 - ascending[starts] / 2).min(axis=0)


def _power_of_two(values: Array) -> Array:
    """The next power of two above each value."""
    return np.ldexp(1.0, np.minimum(np.maximum(np.frexp(values)[1], -1022), 1021))


def _round_step(least: float) -> float:
    """The first of ... 0.5, 1, 2, 5, 10 ... that is at least so large."""
    unit = 10.0 ** math.floor(math.log10(least))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least or factor == 10)
