"""A report's tables: by class, by threshold, and by band of predictions."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .bins import bins_along, rounded
from .outcomes import NETWORK, Outcomes, label_text
from .wording import FEW_ROWS

MOST_IN_MATRIX = 30  # classes
_RARE = 0.15  # a class's share of the rows


@dataclass(frozen=True)
class Share:
    """`rows` among `of` rows. The share counts each by its weight, and is NaN if there are none."""

    share: float
    rows: int
    of: int
    few: bool  # it rests on few rows, or on a few heavy ones


@dataclass(frozen=True)
class ClassScore:
    name: str
    rows: int
    precision: Share
    recall: Share
    taken_for: str | None  # its commonest wrong answer
    taken_for_rows: int


@dataclass(frozen=True)
class Decision:
    """What happens if the positive class is the answer from this probability upwards."""

    threshold: float
    in_use: bool
    cost_ratio: float  # of a miss to a false alarm, at which honest probabilities call for it
    flagged: Share
    precision: Share
    recall: Share
    missed: Share
    false_alarms: Share


@dataclass(frozen=True)
class Confidence:
    """What happens if only answers of this probability or more are accepted."""

    threshold: float
    answered: Share
    right: Share


@dataclass(frozen=True)
class Band:
    """Rows with similar predictions, and their means."""

    rows: int
    predicted: float
    actual: float


@dataclass(frozen=True)
class ClassTables:
    classes: list[ClassScore]
    confusion: Array | None  # rows by (actual, predicted), unless the classes are very many
    prevalence: float | None  # of the positive class, if there are two
    calibration: list[Band]  # of the positive class's probability, or else of the answer's
    thresholds: list[Decision]  # for two classes
    confidence: list[Confidence]  # for more


@dataclass(frozen=True)
class ValueTables:
    within: float  # the error that 9 rows in 10 stay under
    below: float  # the share of targets at or under their prediction
    bands: list[Band]  # from the lowest predictions to the highest


def value_tables(outcomes: Outcomes) -> ValueTables:
    actual, predicted, shares = outcomes.truth, outcomes.predicted[NETWORK], outcomes.shares
    errors = np.abs(predicted - actual)
    within = np.quantile(errors, 0.9, weights=shares, method="inverted_cdf")
    below = float(shares @ (actual <= predicted))
    return ValueTables(rounded(within, errors, 2), below, _bands(predicted, actual, shares))


def _bands(
    predicted: Array, actual: Array, shares: Array, sizes: Array | None = None
) -> list[Band]:
    """Cut the rows into up to ten equal bands of 20 or more, as `sizes` counts them."""
    actual, sizes = actual.astype(float), np.ones(len(predicted)) if sizes is None else sizes
    count = int(np.clip(sizes.sum() // 20, 1, 10))
    bins = bins_along(predicted, count, sizes)
    means = (
        rounded([np.average(values[rows], weights=shares[rows]) for rows in bins], values)
        for values in (predicted, actual)
    )
    return [Band(*fields) for fields in zip(map(len, bins), *means, strict=True)]


def class_tables(outcomes: Outcomes) -> ClassTables:
    assert outcomes.labels is not None
    truth, answers, count = outcomes.truth, outcomes.answers(), len(outcomes.labels)
    names, confusion = [label_text(label) for label in outcomes.labels], None
    if count <= MOST_IN_MATRIX:
        confusion = np.bincount(truth * count + answers, minlength=count**2).reshape(count, count)
    chances, shares = outcomes.predicted[NETWORK], outcomes.shares
    classes = _class_scores(truth, answers, shares, names)
    if count != 2:
        claimed, is_right = chances[np.arange(len(truth)), answers], answers == truth
        bands = _bands(claimed, is_right, shares)
        return ClassTables(
            classes, confusion, None, bands, [], _confidence(claimed, is_right, shares)
        )
    is_case = truth == outcomes.positive
    prevalence, claimed = float(shares @ is_case), chances[:, outcomes.positive]
    # Bands of equally many rows would put all of a rare class in the last, so share that out.
    of_rare = claimed if prevalence < 0.5 else 1 - claimed
    is_rare = min(prevalence, 1 - prevalence) < _RARE and of_rare.sum() >= 80
    bands = _bands(claimed, is_case, shares, of_rare if is_rare else None)
    return ClassTables(classes, confusion, prevalence, bands, _decisions(outcomes, prevalence), [])


def _shares_by(groups: Array, count: int, is_hit: Array, shares: Array) -> list[Share]:
    """For each of `count` groups, the share of its rows that are hits."""
    sums = (np.ones(len(groups)), is_hit, shares, shares * is_hit, shares**2)
    rows, hits, whole, part, squares = (np.bincount(groups, each, count) for each in sums)
    with np.errstate(invalid="ignore"):  # an empty group
        is_few = whole**2 < (FEW_ROWS - 1e-6) * squares  # Kish's effective number of rows
        columns = (part / whole, hits.astype(int), rows.astype(int), is_few)
    return [Share(*fields) for fields in zip(*(each.tolist() for each in columns), strict=True)]


def _share(part: Array, whole: Array, shares: Array) -> Share:
    return _shares_by(whole.astype(np.intp), 2, part, shares)[1]


def _class_scores(
    truth: Array, answers: Array, shares: Array, names: list[str]
) -> list[ClassScore]:
    count, is_right = len(names), truth == answers
    precisions, recalls = (_shares_by(side, count, is_right, shares) for side in (answers, truth))
    pairs, rows = np.unique((truth * count + answers)[~is_right], return_counts=True)
    mistaken: dict[int, tuple[str | None, int]] = {}
    for at in np.argsort(-rows, kind="stable").tolist():
        mistaken.setdefault(int(pairs[at] // count), (names[pairs[at] % count], int(rows[at])))
    return [
        ClassScore(name, recalls[k].of, precisions[k], recalls[k], *mistaken.get(k, (None, 0)))
        for k, name in enumerate(names)
    ]


def _decisions(outcomes: Outcomes, prevalence: float) -> list[Decision]:
    shares, is_case = outcomes.shares, outcomes.truth == outcomes.positive
    chances = outcomes.predicted[NETWORK][:, outcomes.positive]
    # A rare class calls for thresholds near its own share.
    rarest = min(prevalence, 1 - prevalence)
    ends = [
        end
        for end in (0.001, 0.002, 0.005, 0.01, 0.02, 0.05)
        if rarest < _RARE and end > rarest / 8
    ]
    ends = ends if prevalence < 0.5 else [round(1 - end, 3) for end in ends]
    in_use = 0.5 if (given := outcomes.positive_threshold) is None else given
    decisions = []
    for level in sorted({*ends, *(np.arange(1, 10) / 10).tolist(), in_use}):
        is_flagged = (
            outcomes.answers() == outcomes.positive if level == in_use else chances >= level
        )
        decisions.append(
            Decision(
                level,
                level == in_use,
                (1 - level) / level if level else np.inf,
                _share(is_flagged, np.ones_like(is_case), shares),
                _share(is_case, is_flagged, shares),
                _share(is_flagged, is_case, shares),
                _share(~is_flagged, is_case, shares),
                _share(is_flagged, ~is_case, shares),
            )
        )
    return decisions


def _confidence(claimed: Array, is_right: Array, shares: Array) -> list[Confidence]:
    return [
        Confidence(
            level,
            _share(claimed >= level, np.ones_like(is_right), shares),
            _share(is_right, claimed >= level, shares),
        )
        for level in (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
    ]
