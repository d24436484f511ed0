"""What was true of the held-out rows, and what each model predicted for them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._messages import listing, quoted
from .._model.losses import RegressionLoss, SquaredError
from .._model.target import is_present
from .._table.kinds.categories import label_positions as positions

NETWORK, CONSTANT, LINEAR, AGAINST = "network", "constant", "linear", "against"
LEVELS = (0.5, 0.8, 0.9, 0.95)  # of the prediction intervals that are checked


class Threshold(NamedTuple):
    """The class at `above` is the answer where its probability reaches the level."""

    level: float
    above: int
    below: int


@dataclass(frozen=True)
class Outcomes:
    """The targets of the test rows, and the predictions of the network and its baselines."""

    #: (rows,): positions in `labels`, or the values of a regression.
    truth: Array
    #: For the network and any baselines: probabilities (rows, labels), or values (rows,).
    predicted: dict[str, Array]
    #: None for regression.
    labels: Sequence[Any] | None = None
    weights: Array | None = None
    #: Whole numbers. Rows that share one are not independent, which widens the intervals.
    units: Array | None = None
    #: Of two labels, the position of the one that is looked for.
    positive: int = 1
    #: Training weighted the classes, so its probabilities are not meant to match their shares.
    rebalanced: bool = False
    #: What a regression was trained on.
    loss: RegressionLoss = SquaredError()  # noqa: RUF009 (it is frozen)
    #: How a model of two classes decides, unless it takes the likelier.
    threshold: Threshold | None = None
    #: The network's prediction intervals, as (rows, `LEVELS`, 2).
    bounds: Array | None = None
    #: Of several targets: this one's position and name, and the positions of the rows that have it.
    target: int = 0
    name: str = ""
    rows: Array | slice = field(default_factory=lambda: slice(None))

    @property
    def positive_threshold(self) -> float | None:
        """The threshold, as a probability of the positive class."""
        if self.threshold is None:
            return None
        level, above, _ = self.threshold
        return level if above == self.positive else round(1 - level, 12)

    @property
    def judged_by(self) -> str:
        if self.labels is None:
            return self.loss.metric
        return "roc_auc" if self.rebalanced else "log_loss"

    def answers(self, model: str = NETWORK) -> Array:
        """Give the position of the label that a model decides on, for each row."""
        chances = self.predicted[model]
        if self.threshold is None:
            return chances.argmax(axis=1)
        level, above, below = self.threshold
        return np.where(chances[:, above] >= level, above, below)

    @property
    def shares(self) -> Array:
        """Each row's share of the total weight."""
        if self.weights is None:
            return np.full(len(self.truth), 1 / len(self.truth))
        scaled = self.weights / self.weights.max()
        return scaled / scaled.sum()


def label_text(label: Any) -> str:
    return str(label).lower() if isinstance(label, bool | np.bool_) else str(label)


def target_columns(y: Array) -> list[tuple[Array, Array]]:
    """Split targets into columns: for each, the positions of the rows that have it, and theirs."""
    columns = ((np.flatnonzero(is_present(own)), own) for own in y.reshape(len(y), -1).T)
    return [(rows, own[rows]) for rows, own in columns]


def with_new_labels(labels: Sequence[Any], values: Array) -> list[Any]:
    """Extend `labels` by those of `values` that are not among them."""
    return [*labels, *dict.fromkeys(values[positions(values, labels) < 0].tolist())]


def widened(probabilities: Array, known: Array | None, labels: Sequence[Any] | None) -> Array:
    """Spread the probabilities of `known` classes over all `labels`; the others get 0."""
    if known is None or labels is None:
        return probabilities  # values of a regression
    wide = np.zeros((len(probabilities), len(labels) + 1))  # the last takes classes not in `labels`
    wide[:, positions(known, labels)] = probabilities
    return wide[:, :-1]


def positive_position(positive: Any, labels: Sequence[Any] | None, option: str) -> int:
    """Find the positive class among two labels. By default it is the second: 1, true or yes."""
    if positive is None:
        return 1
    if labels is None or len(labels) != 2:
        other = "this is regression, or there are several targets"
        found = other if labels is None else f"there are {len(labels):,}"
        raise InputError(f"{option} needs a target of two classes, but {found}. Leave it out.")
    position = int(positions(np.array([positive], object), labels)[0])
    if position < 0:
        known = listing([label_text(label) for label in labels])
        raise InputError(f"{option}: there is no class {quoted(str(positive))}, only {known}.")
    return position
