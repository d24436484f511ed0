"""What one call of SGD or Adam leaves behind for the next."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ..._engine.engine import OptimiserState
from ..._engine.snapshots import PackedState
from ..._network.architecture import Architecture
from ..._training.schedules import EpochSchedule

FRESH = OptimiserState(0, None, None)


class Criterion(NamedTuple):
    """What the patience count and the best score refer to. Model files hold these words."""

    loss: str
    watched: str  # "training", or on validation rows "default", a scorer's name or "function …"

    @classmethod
    def of(cls, model: Any) -> "Criterion":
        watched = "default" if model.scoring is None else model.scoring
        if callable(watched):  # a function's repr has its address, which a pickle does not keep
            watched = f"function {getattr(watched, '__qualname__', watched)}"
        return cls(model.loss, watched if model.early_stopping else "training")


@dataclass(frozen=True)
class Progress:
    """What `partial_fit` and a warm start need beyond the public attributes."""

    rule: str
    state: OptimiserState | PackedState
    schedule: EpochSchedule
    criterion: Criterion
    data: int | None  # the fingerprint of the last call to `fit`

    @property
    def learning_rate(self) -> float:
        return self.schedule.rate

    def state_for(self, architecture: Architecture) -> OptimiserState:
        """A fresh one if the user has assigned weights of other shapes."""
        state = self.state.unpacked() if isinstance(self.state, PackedState) else self.state
        shapes = {name: array.shape for name, array in (state.first_moment or {}).items()}
        return state if not shapes or shapes == architecture.shapes() else FRESH

    def suits(self, rule: str) -> bool:
        """Momentum and Nesterov share their state."""
        return rule == self.rule or {rule, self.rule} == {"momentum", "nesterov"}
