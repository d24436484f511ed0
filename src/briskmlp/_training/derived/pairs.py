"""Finding the differences and ratios that explain residuals."""

import numpy as np

from ..._arrays import Array
from ..._model.derived.pairs import Pairs, combined
from ..._model.encoder import Encoder
from ..._table.columns import unique_names
from ..._table.disclosure import rounded
from .residuals import Residuals, evidence

_MOST_COLUMNS = 64  # are paired, so that the search is linear in the columns beyond that
_MOST_PAIRS, _MOST_WITH_A_COLUMN = 12, 4
_BINS, _ROWS_FOR_EDGES = 16, 256
_NUMBERS_IN_ALL, _NUMBERS_AT_A_TIME = 12_000_000, 1 << 17
_FEWEST_ROWS = 3000
_SHARE_UNDER_FLOOR = 0.02  # of the divisors that are not 0


def find_pairs(residuals: Residuals, encoder: Encoder, taken: list[str]) -> tuple[Pairs, float]:
    """The pairs whose step functions explain most, and the evidence for the first of them."""
    numbers = [n for n in encoder.underived.numbers if n.part == "value" and n.knots]
    values = np.array([residuals.table[n.column] for n in numbers], np.float64)
    if len(numbers) < 2:
        return Pairs((), (), ()), 0.0
    kept = np.arange(len(numbers))
    if len(kept) > _MOST_COLUMNS:
        alone = _step_evidence(values.astype(np.float32), residuals.targets)
        kept = np.sort(np.argsort(-alone, kind="stable")[:_MOST_COLUMNS])
    left, right = (np.tile(kept[side], 2) for side in np.triu_indices(len(kept), 1))
    is_ratio = np.arange(len(left)) >= len(left) // 2
    is_date = np.array([number.is_date for number in numbers])
    possible = np.where(
        is_ratio, ~(is_date[left] | is_date[right]), is_date[left] == is_date[right]
    )
    left, right, is_ratio = left[possible], right[possible], is_ratio[possible]
    rows = min(values.shape[1], max(_FEWEST_ROWS, _NUMBERS_IN_ALL // max(len(left), 1)))
    floors = np.array(list(map(_floor, values)))[right] * is_ratio
    values, step = values[:, :rows], max(1, _NUMBERS_AT_A_TIME // rows)
    scores = np.zeros(len(left))
    for start in range(0, len(left), step):
        at = slice(start, start + step)
        candidates = combined(
            values[left[at]], values[right[at]], is_ratio[at, None], floors[at, None]
        )
        scores[at] = _step_evidence(candidates, residuals.values[:rows])
    chosen = _varied(np.argsort(-scores, kind="stable"), left, right)
    sources = tuple((numbers[left[i]].column, numbers[right[i]].column) for i in chosen)
    ratios = tuple(is_ratio[chosen].tolist())
    names = [f"{a} {'/' if r else '-'} {b}" for (a, b), r in zip(sources, ratios, strict=True)]
    names = unique_names(taken + names)[len(taken) :]
    pairs = Pairs(tuple(names), sources, ratios, tuple(floors[chosen].tolist()))
    return pairs, float(scores.max(initial=0))


def _floor(divisors: Array) -> float:
    sizes = np.abs(divisors[np.abs(divisors) > 0])
    return float(rounded(np.quantile(sizes, _SHARE_UNDER_FLOOR), 2)) if len(sizes) else 1.0


def _varied(ranked: Array, left: Array, right: Array) -> list[int]:
    """The best, but a column that matters alone does not get to fill every place."""
    chosen: list[int] = []
    uses: Array = np.zeros(right.max(initial=0) + 1, int)
    for index in ranked.tolist():
        pair = [left[index], right[index]]
        if uses[pair].max() < _MOST_WITH_A_COLUMN and len(chosen) < _MOST_PAIRS:
            uses[pair] += 1
            chosen.append(index)
    return chosen


def _step_evidence(candidates: Array, residuals: Array) -> Array:
    """For each row of `candidates`, cut into quantile bins, with one for exactly 0."""
    sample = np.sort(np.nan_to_num(candidates[:, :_ROWS_FOR_EDGES], nan=-np.inf), axis=1)
    edges = sample[:, np.arange(1, _BINS) * sample.shape[1] // _BINS]
    around_zero = np.broadcast_to(np.array([-1e-30, 0, -3e38], np.float32), (len(edges), 3))
    bins = np.zeros(candidates.shape, np.uint8)
    for edge in np.hstack([edges, around_zero]).T:
        bins += candidates > edge[:, None]
    return evidence(bins, residuals, _BINS + 3)
