"""The background of explanations: averages of similar training rows, which a model carries."""

from dataclasses import replace

import numpy as np

from .._arrays import Array
from .._model.encoder import Encoder
from .._model.ensemble import Forward
from .._model.model import Background, Model
from .._table.cells import Objects
from .._table.dataset import Dataset, numbered
from .._table.disclosure import GROUP_ROWS
from .._table.table import Table

_DRAWS = 15  # of training rows, for each row of the background
_BAND_ROWS = 12 * GROUP_ROWS  # of like predictions, among which a row finds its neighbours
_MOST_COMPARED_FEATURES = 256


def choose_background(
    model: Model, sample: Dataset | None, count: int, forward: Forward
) -> Background | None:
    """Up to `count` averages of five similar rows, whose predictions are spread like the rows'."""
    if not (count and sample):
        return None
    table = Table({c.name: sample.table[c.name] for c in model.schema.used}, len(sample))
    if table.height < GROUP_ROWS:
        return Background({name: _one_missing(values) for name, values in table.columns.items()}, 1)
    rng = np.random.default_rng(0)
    drawn = _drawn_by_weight(sample, count * _DRAWS, rng)
    # However heavy a row is, it is one of five in one average.
    others = rng.permutation(np.delete(np.arange(table.height), drawn))
    rows = np.union1d(drawn, others[: max(count * _DRAWS - len(np.unique(drawn)), 0)])
    table = table.take(rows)
    predictions = model.predict(table, forward)
    groups = _similar_rows(model.ensemble.encoder.underived, table, ranked(predictions), rng)
    columns = {c.name: c.averaged(table[c.name], groups, rng) for c in model.schema.used}
    averages = Background(columns, len(groups))
    if len(groups) <= count and np.array_equal(drawn, rows):
        return averages
    wanted, own = predictions[rows.searchsorted(drawn)], model.predict(averages, forward)
    chosen = _matching(own, wanted, min(count, len(wanted)))
    return Background(averages.take(chosen).columns, len(chosen))


def updated_background(
    model: Model, new: Dataset, old_rows: int, count: int, forward: Forward
) -> Background | None:
    """An updated model's background, in which the `new` rows have their share of all rows."""
    old = model.background
    if old is None or not count:
        return choose_background(model, new, count, forward)
    share = len(new) / (old_rows + len(new))
    wanted = round(share * min(count, old.height / (1 - share))) * (len(new) >= GROUP_ROWS)
    if (added := choose_background(model, new, wanted, forward)) is None:
        return old
    kept = representatives(model.predict(old, forward), max(count - added.height, 1))
    both = Table.joined([old.take(kept), added])
    return Background(both.columns, both.height)


def _matching(own: Array, wanted: Array, count: int) -> Array:
    """Positions among the predictions `own`, one near each of `count` equal bands of `wanted`.

    Averaging pulls predictions inwards. So the outer bands choose first, and the inner ones make
    up for what those fell short by, which keeps the mean.
    """
    means = np.array([wanted[band].mean(axis=0) for band in np.array_split(ranked(wanted), count)])
    order = np.argsort(-np.abs(means - means.mean(axis=0)).sum(axis=1), kind="stable")
    chosen, shortfall = np.empty(count, np.intp), np.zeros(own.shape[1])
    for done, band in enumerate(order):
        chosen[band] = np.abs(own - means[band] - shortfall / (count - done)).sum(axis=1).argmin()
        shortfall += means[band] - own[chosen[band]]
    return chosen


def _one_missing(values: Array | Objects) -> Array | Objects:
    return Objects([None]) if isinstance(values, Objects) else np.full_like(values[:1], np.nan)


def _drawn_by_weight(sample: Dataset, count: int, rng: "np.random.Generator") -> Array:
    """Positions at even steps through the running weight of the rows, in the order of targets."""
    if len(sample) <= count and (sample.weights is None or not np.ptp(sample.weights)):
        return np.arange(len(sample))
    order = rng.permutation(len(sample))
    y = sample.y.reshape(len(order), -1)[order, 0]
    order = order[np.argsort(y if y.dtype.kind in "biuf" else numbered(y), kind="stable")]
    ends = np.cumsum(np.ones(len(order)) if sample.weights is None else sample.weights[order])
    return order[ends.searchsorted((np.arange(count) + 0.5) / count * ends[-1])]


def _similar_rows(
    encoder: Encoder, table: Table, ranking: Array, rng: "np.random.Generator"
) -> Array:
    """Disjoint groups (groups, GROUP_ROWS) of rows with like predictions and like features."""
    firsts = np.unique(table.row_hashes(), return_index=True)[1]
    if len(firsts) >= max(table.height / 2, GROUP_ROWS):  # so repeats are copies of one record
        ranking = ranking[np.isin(ranking, firsts)]
    ranking = np.delete(ranking, rng.permutation(len(ranking))[: len(ranking) % GROUP_ROWS])
    features = _compared_features(encoder, table, rng)
    bands = np.pad(ranking, (0, -len(ranking) % _BAND_ROWS), constant_values=-1)
    bands = bands.reshape(-1, _BAND_ROWS)
    distances, gaps = np.zeros((2, len(bands), _BAND_ROWS, _BAND_ROWS), np.float32)
    for x in features.take(bands, axis=1):
        np.subtract(x[:, :, None], x[:, None], out=gaps)
        distances += np.abs(gaps, gaps).clip(0, 1, gaps)
    # In every band at once, the first row that is left takes the nearest of the others.
    is_left, each, groups = bands >= 0, np.arange(len(bands))[:, None], []
    for _ in range(_BAND_ROWS // GROUP_ROWS):
        own = np.where(is_left, distances[each[:, 0], is_left.argmax(axis=1)], np.inf)
        nearest = np.argsort(own, kind="stable")[:, :GROUP_ROWS]
        is_left[each, nearest] = False
        groups.append(bands[each, nearest])
    return np.hstack(groups).reshape(-1, GROUP_ROWS)[: len(ranking) // GROUP_ROWS]


def _compared_features(encoder: Encoder, table: Table, rng: "np.random.Generator") -> Array:
    """The scaled numbers and the codes (features, rows); of a wide table, a random few."""
    count = len(encoder.numbers)
    chosen = rng.permutation(count + len(encoder.categories))[:_MOST_COMPARED_FEATURES]
    numbers = tuple(replace(encoder.numbers[at], knots=()) for at in chosen if at < count)
    categories = tuple(encoder.categories[at - count] for at in chosen if at >= count)
    x = Encoder(numbers, categories).encode(table)
    is_number = chosen < count
    places = np.where(is_number, is_number.cumsum(), 2 * len(numbers) + (~is_number).cumsum()) - 1
    return x.T.take(places, axis=0)


def ranked(predictions: Array) -> Array:
    """Rows in an order that puts like predictions (rows, outputs) together."""
    return np.lexsort([predictions.max(axis=1), predictions.argmax(axis=1)])


def representatives(predictions: Array, count: int) -> Array:
    """Of each of `count` equal bands of like predictions, the row nearest to the band's mean."""
    rows = len(predictions)
    if rows <= count:
        return np.arange(rows)
    bands = np.split(ranked(predictions), np.arange(1, count) * rows // count)
    distances = (np.abs(predictions[b] - predictions[b].mean(axis=0)).sum(axis=1) for b in bands)
    return np.array([band[own.argmin()] for band, own in zip(bands, distances, strict=True)])
