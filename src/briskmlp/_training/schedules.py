"""How the learning rate, weight decay and dropout change over a run."""

import math
from dataclasses import dataclass

import numpy as np

from .._arrays import Array

_LOWEST_ADAPTIVE_RATE = 1e-6


@dataclass
class EpochSchedule:
    """A rate that changes between epochs, beside a fixed weight decay and dropout.

    constant     η₀
    invscaling   η₀ / (1 + rows seen)^p
    adaptive     η₀, divided by 5 each time progress stalls
    epoch_decay  η₀ / (1 + t)^p in epoch t = 0, 1, …
    cosine       η₀ (1 + cos(π t / T)) / 2 over T epochs
    """

    kind: str
    initial_rate: float
    power: float
    total_epochs: int
    weight_decay: float
    dropout: float
    epoch: int = 0
    factor: float = 1.0  # of invscaling and adaptive, which depend on the run so far

    @property
    def rate(self) -> float:
        if self.kind == "epoch_decay":
            return self.initial_rate * (1.0 + self.epoch) ** -self.power
        if self.kind == "cosine":
            return self.initial_rate * (1 + math.cos(math.pi * self.epoch / self.total_epochs)) / 2
        return self.initial_rate * self.factor

    def for_batches(self, first_step: int, count: int) -> Array:
        return np.array([[self.rate, self.weight_decay, self.dropout]], np.float64)

    def end_epoch(self, rows_seen: int) -> None:
        self.epoch += 1
        if self.kind == "invscaling":
            self.factor = (rows_seen + 1.0) ** -self.power

    def slow_down(self) -> bool:
        """Answer a stall with a lower rate, if this schedule has one left."""
        if self.kind != "adaptive" or self.rate <= _LOWEST_ADAPTIVE_RATE:
            return False
        self.factor /= 5
        return True


def annealed(progress: Array, rate: float, weight_decay: float, dropout: float) -> Array:
    """The tabular schedule, a row for each share of the run in `progress`.

    The rate warms up over 5% of the run and falls to 0 on a cosine. Weight decay and dropout
    hold for half of the run, then fall on a cosine too.
    """
    progress = progress.clip(0, 1)
    rates = rate * np.minimum(progress / 0.05, 1) * (1 + np.cos(np.pi * progress)) / 2
    late = (1 + np.cos(np.pi * (2 * progress - 1).clip(0, 1))) / 2
    return np.column_stack([rates, weight_decay * late, dropout * late])
