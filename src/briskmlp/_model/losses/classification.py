"""The log loss, and the temperature that makes probabilities honest."""

from dataclasses import dataclass

import numpy as np

from ..._arrays import Array
from ..._network.activations import log_softmax
from .base import Calibration, HeldOut, Loss
from .regression import SquaredError

_SCALE_RANGE = (0.05, 8.0)
_LEAST_PROBABILITY = 1e-7


@dataclass(frozen=True)
class LogLoss(Loss):
    """The cross-entropy of a logistic output for each two-class target, or of a softmax."""

    n_classes: int
    name = "log_loss"

    @property
    def output(self) -> str:
        return "softmax" if self.n_classes > 2 else "logistic"

    def row_losses(self, g: Array, y: Array) -> Array:
        if self.n_classes > 2:
            of_truth = np.take_along_axis(g, _class_numbers(y), axis=1)
        else:
            of_truth = np.where(np.isnan(y), 1, np.where(y > 0, g, 1 - g))
        return -np.log(of_truth.clip(_LEAST_PROBABILITY)).mean(axis=1)

    def from_kernel(self, loss: float, outputs: int) -> float:
        return loss if self.n_classes > 2 else loss / outputs

    def calibrated(
        self, held_out: HeldOut, start: Calibration | None = None
    ) -> tuple[float, Calibration]:
        """The best scale, 1 / temperature, by Newton's method, and the loss after it.

        As in Platt's scaling, targets are softened by about one row's worth, so that a set with
        no mistakes does not sharpen without end.
        """
        z, y, weights = held_out.z, held_out.y, held_out.weights
        if self.n_classes <= 2:  # each label that is known counts as a row
            rows, labels = np.nonzero(~np.isnan(y))
            z, y, weights = z[rows, labels, None], y[rows, labels, None], weights[rows]
            z = np.hstack([np.zeros_like(z), z])
        z, truth, shares = np.ascontiguousarray(z.T), _class_numbers(y).T, weights / weights.sum()
        true = np.take_along_axis(z, truth, axis=0)[0]  # z is (classes, rows)
        doubt = 1 / (len(true) + 2)
        aim = (((1 - doubt) * true + doubt * z.mean(axis=0)) * shares).sum()
        scale = start.scale if start else 1.0
        for remaining in reversed(range(4 if start else 12)):
            logs = log_softmax(np.float32(scale) * z, axis=0)
            p = np.exp(logs)
            mean = (p * z).sum(axis=0)
            curvature = ((p * np.square(z - mean)).sum(axis=0) * shares).sum()
            change = ((mean * shares).sum() - aim) / max(curvature, 1e-12)
            moved = np.clip(scale - change, scale / 2, scale * 2).clip(*_SCALE_RANGE)
            if not remaining or not abs(moved - scale) > 0.02 * scale:
                break
            scale = float(moved)
        chosen = np.take_along_axis(logs, truth, axis=0)[0]
        return -float((chosen * shares).sum()), Calibration(scale)


def _class_numbers(y: Array) -> Array:
    """Targets (rows, 1) as whole numbers, from those or from a column for each class."""
    return y.astype(np.intp) if y.shape[1] == 1 else y.argmax(axis=1)[:, None]


# The first is the default. The second is for a plain network, as textbooks train it.
CLASSIFICATION_LOSSES = LogLoss.name, SquaredError.name
