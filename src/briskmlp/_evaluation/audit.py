"""Reasons why a score may be too good: a column that gives the target away, and repeated rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from .._arrays import Array
from .._messages import counted, listing, quoted
from .._model.model import Model
from .._model.sketch import RowSketch
from .._table.arrays import from_numpy
from .._table.cells import Objects, text_of
from .._table.dataset import Dataset
from .._table.kinds.categories import canonical
from .._table.table import Table, bits_of, mixed

_SAMPLE_ROWS = 50_000
_FEWEST_CHANGES = 8  # expected between neighbours; with fewer, a perfect order may be luck
_SUSPECT = {True: 0.9, False: 0.97}  # for classes, and for numbers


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
    """Hash each row's features and targets into a uint64, as files of formats 1 and 2 did."""
    hashes = np.zeros(len(data), np.uint64)
    for y in data.y.reshape(len(data), -1).T:
        are_labels = classifies if data.y.ndim == 1 else y.dtype.kind not in "iuf"
        if are_labels:
            labels = from_numpy(y).objects()
            y = Objects([canonical(text_of(label) or "") for label in labels.values], labels.codes)
        hashes = mixed(hashes) ^ bits_of(y)
    return data.table.row_hashes(hashes)


def shared_hashes(test_hashes: Array, parts: Sequence[Array]) -> Array:
    """Keep those of the training rows' hashes that a test row has too."""
    return np.intersect1d(np.concatenate(parts), test_hashes)


def duplicate_warnings(repeated: int, rows: int) -> list[str]:
    if not repeated:
        return []
    return [
        f"Duplicate rows across the split: {repeated:,} of the {counted(rows, 'test row')} also "
        "occur in training, with the same features and target. If they are copies of one record, "
        "the scores are too good; remove them, or split by group."
    ]


def seen_row_warnings(model: Model, old_sketch: Any, data: Dataset) -> list[str]:
    """Warn of rows that a model has learned from, or that are no later than those.

    `old_sketch` is that of a file of format 1 or 2, whose hashes cover the target too.
    """
    share, found = model.sketch.share_seen(data.table.row_hashes()) if model.sketch else 0.0, []
    if old_sketch:
        hashes = row_hashes(data, model.target.classifies)
        share = max(share, RowSketch(tuple(old_sketch), 0.0).share_seen(hashes))
    if share:
        found.append(
            f"About {max(share, 0.01):.0%} of these rows are duplicates of rows that the model "
            "was trained on. If they are the same records, the scores are too good."
        )
    span = model.training and model.training.span
    if span and data.times is not None and span[-1].count("-") > 1:  # numbers are rounded outward
        end = np.datetime64(span[-1], "s").astype(np.float64)
        if early := int(np.sum(data.times < end)):
            found.append(
                f"The model has learned from rows up to {span[-1]}, which is later than "
                f"{early:,} of these. On rows of the future it may do worse."
            )
    return found
