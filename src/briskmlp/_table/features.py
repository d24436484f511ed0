"""The features that columns are encoded as: numbers, categories and derived columns."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from .._arrays import Array
from .._errors import require
from .._messages import quoted
from . import disclosure
from .cells import Objects
from .disclosure import WITHHELD, short_hash
from .table import Table

Counts = Mapping[str | None, int]  # the rows of each level

DAY = 86_400
# A moment, in seconds since 1970, also gives floor(((seconds + shift) mod period) / grain).
CYCLES = {  # part: (shift, period, grain)
    "time_of_day": (0.0, 1.0 * DAY, 1.0),
    "weekday": (3.0 * DAY, 7.0 * DAY, 1.0 * DAY),  # 1970 began on a Thursday
    "day_of_year": (0.0, 365.2425 * DAY, 1.0 * DAY),
}
HARD_LIMIT = 1e15  # keeps u² finite
_MOST_OWN_CODES = 2**17
_ALWAYS_NAMED = 10  # with no more levels than this, even that of one row is named
_ALWAYS_OWN_CODES = 16  # with no more levels than this, each that is named keeps its own code
_RARE_BELOW = 4  # rows; fewer would only let the network memorise them


@dataclass(frozen=True)
class Number:
    """One numeric feature, with its scale and the knots of its piecewise-linear embedding.

    With u = (value - centre) / scale, and 0 where it is missing, its scaled value is
    u / √(1 + (u / 3)²). Its position is i at u = knots[i], linear between knots and constant
    beyond them. With no knots the position is 0.
    """

    column: str
    part: str  # "value", or for a date a key of CYCLES
    centre: float
    scale: float
    knots: tuple[float, ...]
    low: float  # round numbers around the range seen in training
    high: float
    missing_share: float = 0.0
    is_date: bool = False

    @property
    def bins(self) -> int:
        return max(0, len(self.knots) - 1)

    def validate(self) -> None:
        name = f"the number from column {quoted(self.column)}"
        figures = (self.centre, self.scale, self.low, self.high, *self.knots)
        require(all(map(math.isfinite, figures)) and self.scale > 0, f"{name} has no usable scale")
        rising = all(a < b for a, b in itertools.pairwise(self.knots))
        require(rising and len(self.knots) != 1, f"{name} has knots that do not rise")


def part_of(values: Array, part: str) -> Array:
    return values if part == "value" else phase(values, *CYCLES[part])


def phase(values: Array, shift: Any, period: Any, grain: Any) -> Array:
    return np.floor((values + shift) % period / grain)


@np.errstate(over="ignore")
def standardise(values: Array, centre: Array | float, scale: Array | float) -> Array:
    """Centre and scale float64 values, with 0 for those that are missing."""
    u = (values - centre) / scale
    u[np.isnan(u)] = 0.0
    return np.minimum(np.maximum(u, -HARD_LIMIT, out=u), HARD_LIMIT, out=u)


@dataclass(frozen=True)
class Category:
    """One categorical feature: a column's levels, or whether a number is missing.

    Levels run from the rarest to the commonest, with None for missing. The first `pooled` of
    them share code 0 and the rest count on from there. An unseen level joins the pool, or gets
    the code -1 if there is none. For part "missing" the levels are (None, "present").
    One pooled level, WITHHELD, stands for all that too few rows have to be named.
    """

    column: str
    part: str  # "value" or "missing"
    levels: tuple[str | None, ...]
    pooled: int = 0
    missing_share: float = 0.0
    #: Of the withheld levels, so that they raise no warning: a set from the fit and each update.
    rare_hashes: tuple[tuple[int, ...], ...] = ()

    @property
    def n_codes(self) -> int:
        return len(self.levels) - max(0, self.pooled - 1)

    @property
    def unseen_code(self) -> int:
        return 0 if self.pooled else -1

    @functools.cached_property
    def code_of(self) -> dict[str | None, int]:
        skipped = max(0, self.pooled - 1)
        codes = {level: max(0, index - skipped) for index, level in enumerate(self.levels)}
        return with_boolean_words(codes)

    @functools.cached_property
    def known(self) -> frozenset[str | None]:
        """The levels that are named, and missing."""
        return frozenset([None, WITHHELD, *self.code_of])

    def was_seen(self, level: str) -> bool:
        return level in self.known or any(short_hash(level, n) in own for n, own in self._rare)

    @functools.cached_property
    def _rare(self) -> list[tuple[int, frozenset[int]]]:
        return [(len(hashes), frozenset(hashes)) for hashes in self.rare_hashes]

    def codes(self, values: Array | Objects) -> Array:
        if not isinstance(values, Objects):
            return values == values
        code_of, unseen = self.code_of, self.unseen_code
        return values.per_row(np.array([code_of.get(level, unseen) for level in values.values]))

    def validate(self) -> None:
        name, levels = f"the category from column {quoted(self.column)}", self.levels
        is_flag = levels == (None, "present") and not self.pooled
        require(is_flag or self.part == "value", f"{name} has other levels")
        require(0 < len(set(levels)) == len(levels), f"{name} has no levels, or repeats one")
        require(self.pooled <= len(levels), f"{name} pools more levels than it has")


def with_boolean_words(codes: dict[str | None, int]) -> dict[str | None, int]:
    """Add "false" and "true" to the codes of a column whose levels are 0 and 1."""
    if not codes.keys() <= {"0", "1", None}:
        return codes
    return codes | {word: codes[n] for word, n in (("false", "0"), ("true", "1")) if n in codes}


class Derivation:
    """Plain data, from which a row's new columns follow without a look at any other row."""

    tagged_by: ClassVar[str] = "kind"
    kind: ClassVar[str]

    if TYPE_CHECKING:  # each is a field or a property

        @property
        def names(self) -> tuple[str, ...]:
            """The new columns' names, which no input column has."""

        @property
        def sources(self) -> tuple[tuple[str, ...], ...]:
            """For each new column, the one or two input columns that it is made from."""

    def columns(self, table: Table) -> Array:
        """The new columns as floats (names, rows), with NaN for missing."""
        raise NotImplementedError

    def updated(self, table: Table, y: Array, weights: Array, old_rows: int) -> "Derivation":
        """The same columns, refreshed by new rows. Most kinds stay as they are.

        `y` is the encoded targets (rows, all outputs), or of three or more classes (rows,).
        """
        return self

    def is_sound(self, kinds: Mapping[str, str]) -> bool:
        """Whether it can run on columns of these kinds. Asked of what a model file held."""
        raise NotImplementedError


class Features(NamedTuple):
    """What a column gives the encoder. A number that never varies is None, and is left out."""

    numbers: Sequence[Number | None] = ()
    categories: Sequence[Category] = ()
    derived: Sequence[Derivation] = ()


def smooth_number(
    name: str, column: Array, scale: float | None, damping: float = 1.0
) -> Number | None:
    """Fit a number with no knots, for one of many that mean little alone. None is its own scale."""
    values = np.sort(column[~np.isnan(column)].astype(np.float64))
    if not len(values) or values[0] == values[-1]:
        return None
    spread = scale or values.std()
    centre, scale = disclosure.rounded_centre(values.mean(), spread), float(damping * spread)
    low, high = disclosure.outer_range(values)
    return Number(name, "value", float(centre), float(disclosure.rounded(scale)), (), low, high)


def fit_number(
    name: str, column: Array, part: str = "value", is_date: bool = False
) -> Number | None:
    """Fit a number's scale and knots, rounded so that none is a value of fewer than three rows."""
    values = np.sort(part_of(column.astype(np.float64, copy=False), part))
    values = values[: values.searchsorted(np.nan)]
    if not len(values) or values[0] == values[-1]:
        return None
    (low, high), missing_share = disclosure.outer_range(values), 1 - len(values) / len(column)
    centre = float(disclosure.blurred(values, np.array([len(values) // 2]))[0])
    lower, upper = _halved_quantile(values, 0.25), _halved_quantile(values, 0.75)
    scale = 2 * (upper - lower)
    if not 0 < scale < math.inf:
        # Most rows share one value: go by how far the others lie from it, outliers aside.
        others = np.sort(np.abs(values[values != centre] / 2 - centre / 2))
        scale = max(others[int(0.9 * (len(others) - 1))], np.finfo(float).tiny)
        scale = float(disclosure.rounded(scale, 3))
    scale = float(disclosure.rounded(scale))
    positions = _knot_positions(values, _bin_count(len(values)))
    u = np.unique(standardise(disclosure.blurred(values, positions), centre, scale))
    knots = tuple(u[np.abs(u) < HARD_LIMIT].tolist())
    knots = knots if len(knots) > 2 else ()
    return Number(name, part, centre, scale, knots, low, high, missing_share, is_date)


def _halved_quantile(ascending: Array, level: float) -> float:
    """Half of a quantile, as the difference of two halves cannot overflow."""
    at, share = divmod(level * (len(ascending) - 1), 1)
    below, above = (ascending[int(at) : int(at) + 2] / 2).tolist()
    return below + share * (above - below)


def _bin_count(rows: int) -> int:
    return min(max(int(0.75 * math.sqrt(rows)), 4), 128)


def _knot_positions(ascending: Array, bins: int) -> Array:
    """Quantiles, in which a much repeated value does not use up the bins of all the others."""
    firsts = np.flatnonzero(np.append(True, ascending[1:] != ascending[:-1]))
    if len(firsts) <= bins + 1:
        return firsts
    mass = np.sqrt(np.append(firsts[1:], len(ascending)) - firsts).cumsum()
    wanted = np.linspace(mass[0], mass[-1], bins + 1)
    return firsts[mass[:-1].searchsorted(wanted)]


def fit_category(name: str, counts: Counts) -> Category:
    """Fit a category's codes, pooling the rare levels and withholding the rarest."""
    withheld: set[str] = set()
    if len(counts) > _ALWAYS_NAMED:
        withheld = {level for level, n in counts.items() if level and n < disclosure.FEWEST_ROWS}
    levels = sorted(
        counts.keys() - withheld, key=lambda level: (counts[level], level is not None, level)
    )
    pooled = 0
    if len(counts) > _ALWAYS_OWN_CODES:
        pooled = sum(counts[level] < _RARE_BELOW for level in levels)
        pooled = max(pooled, len(levels) - _MOST_OWN_CODES)
    if withheld:
        levels, pooled = [WITHHELD, *levels], pooled + 1
    missing_share = counts.get(None, 0) / sum(counts.values())
    hashes = (disclosure.short_hashes(withheld),) if withheld else ()
    return Category(name, "value", tuple(levels), pooled, missing_share, hashes)
