"""Deciding that a run has stopped improving."""

import math
from dataclasses import dataclass


@dataclass
class Patience:
    """Follows a score for which higher is better."""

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
