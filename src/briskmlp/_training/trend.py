"""Finding steady trends, which the networks are then spared: they could not carry one on."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import scipy.linalg

from .._arrays import Array
from .._derived.search import evidence
from .._model.encoder import Encoder, flatten
from .._model.target import RegressionTarget
from .._model.trend import Trend
from .._table.dataset import Dataset
from .._table.features import Number

_MOST_ROWS, _MOST_TERMS, _MOST_LEVELS = 20_000, 600, 32
_ROWS_A_TERM = 5
_BENDS, _BENDS_IN_A_CYCLE = 3, 12
_LEAST_T = 4.0  # of a slope, in standard errors
_MOST_BENDING = 0.1  # what bends explain beyond chance, over what the line explains
_FURTHEST = 12.0  # in interquartile ranges; a line through a heavy tail rests on a few rows
_NEWTON_STEPS = 8
_LEAST_EVIDENCE = 3.0


def find_trend(
    sample: Dataset,
    encoder: Encoder,
    target: RegressionTarget,
    directions: dict[str, int],
    names: Collection[str] | None,
) -> tuple[Trend | None, Encoder]:
    """Find the straight terms of an additive model, in which seasons and levels have their own.

    `sample` has encoded targets. A slope against one of the monotone `directions` is left out,
    and so is one in a column outside `names`, if those are given.
    A number that its line fully explains loses its bins in the encoder: with them a network could
    learn a season by heart, as a function of time, and would then hold it still in the future.
    """
    sample = sample.take(np.arange(0, len(sample), -(-len(sample) // _MOST_ROWS)))
    whole, encoder, room = encoder, encoder.underived, min(_MOST_TERMS, len(sample) // _ROWS_A_TERM)
    u = encoder.standardised(sample.table)
    terms, owners = _terms(encoder, sample, u, room)
    slopes, residuals = np.zeros((len(u), target.n_outputs)), np.zeros(sample.y.shape)
    for output, y in enumerate(sample.y.T):
        rows = ~np.isnan(y)
        weights = None if sample.weights is None else sample.weights[rows]
        if not rows.any():
            continue
        x, z = _linearised(terms[rows], y[rows], weights, target.loss.output == "exp")
        steady, residuals[rows, output] = _steady_slopes(x, z, owners, encoder.numbers)
        for index, slope in steady.items():
            name = encoder.numbers[index].column
            is_allowed = slope * directions.get(name, 0) >= 0 and (names is None or name in names)
            slopes[index, output] = slope * (is_allowed and np.abs(u[index]).max() < _FURTHEST)
    found = np.flatnonzero(slopes.any(axis=1)).tolist()
    if not found:
        return None, whole
    numbers, smooth = [encoder.numbers[index] for index in found], set()
    residuals /= np.maximum(residuals.std(axis=0), 1e-30)
    for index, number in zip(found, numbers, strict=True):
        bins = np.searchsorted(number.knots, u[index])[None]
        if evidence(bins, residuals, len(number.knots) + 1)[0] < _LEAST_EVIDENCE:
            smooth.add(number)
    columns, centres, scales = zip(*((n.column, n.centre, n.scale) for n in numbers), strict=True)
    trend = Trend(columns, centres, scales, tuple(map(tuple, slopes[found].tolist())))
    kept = tuple(replace(n, knots=()) if n in smooth else n for n in whole.numbers)
    return trend, replace(whole, numbers=kept)


def _terms(encoder: Encoder, sample: Dataset, u: Array, room: int) -> tuple[Array, Array]:
    """The design matrix, and each term's number or -1. A number's first term is its line."""
    y = np.nan_to_num(sample.y)
    y -= y.mean(axis=0)
    likeness = np.abs(u @ y).max(axis=1, initial=0) / np.maximum(u.std(axis=1), 1e-30)
    is_date = np.array([number.is_date for number in encoder.numbers], bool)
    terms, owners = [np.ones(len(y))], [-1]
    for index in np.lexsort((-likeness, ~is_date)).tolist():
        number = encoder.numbers[index]
        bends = _BENDS if _is_long(number) else _BENDS_IN_A_CYCLE
        knots = np.unique(np.quantile(u[index], np.arange(1, bends + 1) / (bends + 1)))
        if len(terms) + 1 + len(knots) <= max(room, 2 + _BENDS):
            terms += [u[index], *np.maximum(u[index] - knots[:, None], 0)]
            owners += [index] * (1 + len(knots))
    for category in encoder.categories:
        if len(terms) + min(category.n_codes, _MOST_LEVELS) <= room:
            terms += list(flatten(Encoder((), (category,)), sample.table, _MOST_LEVELS).T)
    owners += [-1] * (len(terms) - len(owners))
    return np.array(terms, np.float64).T, np.array(owners)


def _is_long(number: Number) -> bool:
    """Whether it can have a trend. Few values, such as months, are more likely a season."""
    return number.part == "value" and (number.is_date or len(number.knots) > 0)


def _solved(x: Array, z: Array) -> tuple[Array, Array]:
    """Least squares: the coefficients, and their covariance if the noise had variance 1."""
    gram = x.T @ x
    gram += np.diag(1e-8 * np.diag(gram) + 1e-8)
    sizes = np.sqrt(np.outer(np.diag(gram), np.diag(gram)))  # a heavy tail makes them far apart
    inverse = scipy.linalg.inv(gram / sizes) / sizes
    return inverse @ (x.T @ z), inverse


def _linearised(terms: Array, y: Array, weights: Array | None, is_log: bool) -> tuple[Array, Array]:
    """A least-squares problem: the weighted one or, under the log link, Newton's last."""
    weights = np.ones(len(y)) if weights is None else weights / weights.mean()
    root, z, link = np.sqrt(weights), y, np.log((y + 1) / 2) if is_log else y
    for _ in range(_NEWTON_STEPS * is_log):
        root, z = np.sqrt(weights * np.exp(link)), link + y * np.exp(-link) - 1
        link = np.clip(terms @ _solved(terms * root[:, None], z * root)[0], -15, 15)
    return terms * root[:, None], z * root


def _steady_slopes(
    x: Array, z: Array, owners: Array, numbers: tuple[Number, ...]
) -> tuple[dict[int, float], Array]:
    coefficients, covariance = _solved(x, z)
    residuals = z - x @ coefficients
    noise = np.square(residuals).sum() / max(len(z) - x.shape[1], 1)
    slopes = {}
    for index in np.unique(owners[owners >= 0]).tolist():
        line, *bends = np.flatnonzero(owners == index)
        # The fit without this number's bends follows from the one with them.
        inverse = np.linalg.pinv(covariance[np.ix_(bends, bends)], hermitian=True)
        pull = covariance[line, bends] @ inverse
        slope = coefficients[line] - pull @ coefficients[bends]
        by_line = slope**2 / max(covariance[line, line] - pull @ covariance[bends, line], 1e-30)
        by_bends = coefficients[bends] @ inverse @ coefficients[bends] - 3 * len(bends) * noise
        is_steady = by_line > _LEAST_T**2 * noise and by_bends < _MOST_BENDING * by_line
        if is_steady and _is_long(numbers[index]):
            slopes[index] = float(slope)
    return slopes, residuals
