"""The drop-in's learning rate from epoch to epoch, and its rule for when to stop."""

import math
from dataclasses import dataclass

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


@dataclass
class Patience:
    """The count of epochs in which a score, for which higher is better, has not improved."""

    tolerance: float
    allowed: float  # bad epochs in a row
    best: float = -math.inf
    bad_epochs: int = 0

    def record(self, score: float) -> bool:
        """True for a new best. A gain smaller than the tolerance is a best, yet a bad epoch."""
        self.bad_epochs = self.bad_epochs + 1 if score < self.best + self.tolerance else 0
        if score > self.best:
            self.best = score
            return True
        return False

    @property
    def exhausted(self) -> bool:
        return self.bad_epochs > self.allowed
