"""What a tabular model is trained towards. A new loss is one class here and one kernel formula."""

from .base import Calibration, HeldOut, Loss
from .classification import LogLoss
from .regression import REGRESSION_LOSSES, RegressionLoss, SquaredError

__all__ = [
    "REGRESSION_LOSSES",
    "Calibration",
    "HeldOut",
    "LogLoss",
    "Loss",
    "RegressionLoss",
    "SquaredError",
]
