"""The losses, each a class that says all that training, scoring and saving need of it."""

from .base import Calibration, HeldOut, Loss
from .classification import CLASSIFICATION_LOSSES, LogLoss
from .regression import REGRESSION_LOSSES, RegressionLoss, SquaredError, loss_of

__all__ = [
    "CLASSIFICATION_LOSSES",
    "REGRESSION_LOSSES",
    "Calibration",
    "HeldOut",
    "LogLoss",
    "Loss",
    "RegressionLoss",
    "SquaredError",
    "loss_of",
]
