"""Reasons why a score may be too good: a column that gives the target away, and repeated rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from .._arrays import Array
from .._messages import counted, listing, quoted
from .._table.arrays import from_numpy
from .._table.cells import Objects, text_of
from .._table.dataset import Dataset
from .._table.kinds.categories import canonical
from .._table.table import Table, bits_of, mixed

_SAMPLE_ROWS = 50_000
_FEWEST_CHANGES = 8  # expected between neighbours; with fewer, a perfect order may be luck
_SUSPECT = {True: 0.9, False: 0.97}  # for classes, and for numbers
_SKETCH_SIZE = 512
_TARGET_BITS = np.uint64(11)  # the other 53 fit a number in JSON


def strengths(table: Table, truth: Array, classifies: bool) -> dict[str, float]:
    """For each column, the share of the target's variation that it explains alone.

    Sort the rows by the column. If it decides the target, neighbours have nearly the same target;
    if it says nothing, they differ as any two rows do. (This is the idea of Chatterjee's ξ.)
    """
    rows = np.random.default_rng(0).permutation(len(truth))[:_SAMPLE_ROWS]  # ties in random order
    y = truth[rows] if classifies else rankdata(truth[rows]) / len(rows)
    shares = np.unique(y, return_counts=True)[1] / len(y)
    unlike = 1 - shares @ shares
    if unlike * len(y) < _FEWEST_CHANGES:
        return dict.fromkeys(table.columns, 0.0)
    expected = unlike if classifies else 2 * y.var()
    found = {}
    for name, values in table.take(rows).columns.items():
        has_levels = isinstance(values, Objects) or values.ndim > 1  # lists have no order either
        keys = bits_of(values) if has_levels else values
        order = np.argsort(keys, kind="stable")
        steps = np.diff(y[order])
        changes = steps != 0 if classifies else steps**2
        if has_levels:  # levels have no order, so only rows of one level compare
            changes = changes[np.diff(keys[order]) == 0]
        # Even a perfect order of numbers changes once from each class to the next.
        free = len(shares) - 1 if classifies and not has_levels else 0
        pairs = len(changes) - free
        enough = 2 * pairs >= len(y)
        found[name] = 1 - (changes.sum() - free) / (pairs * expected) if enough else 0.0
    return found


def leak_warnings(table: Table, truth: Array, classifies: bool) -> list[str]:
    """Give it training rows only."""
    found = strengths(table, truth, classifies)
    suspects = [name for name, strength in found.items() if strength >= _SUSPECT[classifies]]
    if not suspects:
        return []
    if len(suspects) == 1:
        subject = f"Column {quoted(suspects[0])} gives the target away: alone, it explains"
    else:
        subject = f"Columns {listing(suspects, 10)} give the target away: each alone explains"
    share = min(found[name] for name in suspects)
    return [
        f"{subject} {share:.0%} of the target's variation. If a column is not known at the time "
        "of prediction, it is a leak and the scores are too good; drop it."
    ]


def row_hashes(data: Dataset, classifies: bool) -> Array:
    """Hash each row into a uint64: 53 bits of its features, and below them 11 of its target.

    Model files hold the upper bits of some, which thus cannot confirm a guess of a target.
    """
    features, target = data.table.row_hashes(), mixed(mixed(_target_bits(data, classifies)))
    return (features >> _TARGET_BITS << _TARGET_BITS) | (target >> (np.uint64(64) - _TARGET_BITS))


def _target_bits(data: Dataset, classifies: bool) -> Array:
    if not classifies:
        return bits_of(data.y)
    labels = from_numpy(data.y).objects()
    levels = [canonical(text_of(label) or "") for label in labels.values]
    return bits_of(Objects(levels, labels.codes))


def telling_hashes(test_hashes: Array, parts: Sequence[Array]) -> Array:
    """Of training rows' hashes, those that a test row shares and those for the sketch."""
    hashes = np.unique(np.concatenate(parts))
    return hashes[np.isin(hashes, test_hashes) | (np.arange(len(hashes)) < 8 * _SKETCH_SIZE)]


def duplicate_warnings(repeated: int, rows: int) -> list[str]:
    if not repeated:
        return []
    return [
        f"Duplicate rows across the split: {repeated:,} of the {counted(rows, 'test row')} also "
        "occur in training, with the same features and target. If they are copies of one record, "
        "the scores are too good; remove them, or split by group."
    ]


def sketch_of(hashes: Array, chance: float) -> dict[str, Any]:
    """Keep the least hashes of the training rows' features, to recognise those rows later.

    `chance` is the share of new rows that have a training row's features all the same.
    """
    return {"features": np.unique(hashes >> _TARGET_BITS)[:_SKETCH_SIZE].tolist(), "chance": chance}


def shared_features(trained: Array, hashes: Array) -> float:
    """Estimate the share of rows, given as `hashes`, that have the features of a `trained` one."""
    seen = _seen(sketch_of(trained, 0.0)["features"], hashes)
    return float(seen.mean()) if len(seen) else 0.0


def _seen(least: Sequence[int], hashes: Array) -> Array:
    """For each row whose hash is small enough to be judged, whether it is among the `least`."""
    hashes = hashes >> _TARGET_BITS
    comparable = hashes if len(least) < _SKETCH_SIZE else hashes[hashes <= least[-1]]
    return np.isin(comparable, np.array(least, np.uint64))


def overlap_warnings(sketch: Any, data: Dataset, classifies: bool) -> list[str]:
    """Warn if more of the rows are in a model's sketch than chance explains."""
    if isinstance(sketch, dict):
        seen, chance = _seen(sketch["features"], data.table.row_hashes()), sketch["chance"]
    else:  # a file of format 1 or 2, whose hashes cover the target too
        seen, chance = _seen(sketch, data.table.row_hashes(_target_bits(data, classifies))), 0.0
    margin = np.sqrt(chance * (1 - chance)) * (0.3 + 3 / np.sqrt(max(len(seen), 1)))
    if not seen.any() or seen.mean() <= chance + margin:
        return []
    return [
        f"About {max(seen.mean(), 0.01):.0%} of these rows are duplicates of rows that the model "
        "was trained on. If they are the same records, the scores are too good."
    ]
