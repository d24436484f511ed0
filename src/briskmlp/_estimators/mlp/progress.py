"""What one call of SGD or Adam leaves for the next: its optimiser's state, and its set-up."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from ..._engine.engine import Engine, OptimiserState
from ..._engine.passes import Pass
from ..._kernels.codes import Mode
from ..._network.architecture import Architecture
from ..._training.schedules import EpochSchedule
from .examples import Examples
from .parameters import WHOLE

_FEW_NUMBERS = 2**16
FRESH = OptimiserState(0, None, None)


class PackedState:
    """An optimiser's state in the kernels' layout, unpacked only when somebody asks.

    Without `copy` it shares the engine's memory, so the engine must train no further.
    """

    def __init__(self, engine: Engine, copy: bool) -> None:
        self._steps, self._unpack = engine.steps, engine.layout.unpack
        self._moments = engine.moments.copy() if copy else engine.moments

    def unpacked(self) -> OptimiserState:
        first, second, *_ = *map(self._unpack, self._moments), None, None
        return OptimiserState(self._steps, first, second)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the unpacked state, as another CPU has another layout."""
        state = self.unpacked()
        return OptimiserState, (state.steps, state.first_moment, state.second_moment)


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
        """The optimiser's state, or a fresh one if the user has given weights of other shapes."""
        state = self.state.unpacked() if isinstance(self.state, PackedState) else self.state
        shapes = {name: array.shape for name, array in (state.first_moment or {}).items()}
        return state if not shapes or shapes == architecture.shapes() else FRESH

    def suits(self, rule: str) -> bool:
        """Whether this rule can go on from the state. Momentum and Nesterov share theirs."""
        return rule == self.rule or {rule, self.rule} == {"momentum", "nesterov"}


@functools.lru_cache(maxsize=16)
def _parameter_reader(estimator: Any) -> Callable[[Any], tuple[Any, ...]]:
    return operator.attrgetter("__class__", *estimator._get_param_names())  # always a tuple


class CallCache:
    """What one call of `partial_fit` sets up and the next can use again, with the same result.

    Setting up takes many times as long as training on a few rows.
    A call takes the cache off its estimator while it runs, and no copy or pickle holds one. Every
    call loads `coefs_` and `intercepts_` into the engine again, so edits in place take effect.
    """

    def __init__(self) -> None:
        self._valid: tuple[Any, ...] = ()
        self._rng: np.random.RandomState | None = None
        self._idle: tuple[Engine, tuple[Any, ...], Progress] | None = None
        self._epoch: tuple[tuple[Any, ...], Pass] | None = None

    def validate_parameters(self, model: Any) -> None:
        # Lists and dicts can change in place, but their contents are checked where they are used.
        values = _parameter_reader(model.__class__)(model)
        if not (self._valid and all(map(operator.is_, values, self._valid))):
            model._validate_params()
            self._valid = values

    def random_state(self, seed: Any) -> np.random.RandomState:
        """The generator for a `random_state`. Seeding one is far quicker than making one."""
        if not isinstance(seed, WHOLE):
            return check_random_state(seed)
        if self._rng is None:
            self._rng = np.random.RandomState(seed)
        else:
            self._rng.seed(seed)
        return self._rng

    def epoch(self, engine: Engine, training: Examples, batch_size: int) -> Pass:
        """A training pass. A few dense rows are copied into the last call's, if they fit it."""
        rows, order = training.rows, training.chosen
        if rows.is_sparse or rows.x.size + rows.y.size > _FEW_NUMBERS:
            self._epoch = None
            return Pass(engine, Mode.TRAIN, rows, order.copy(), batch_size, np.zeros((1, 3)))
        key = engine, batch_size, rows.x.shape, rows.y.shape, len(rows.weights), len(order)
        if self._epoch is None or self._epoch[0] != key:
            own = replace(rows, x=rows.x.copy(), y=rows.y.copy(), weights=rows.weights.copy())
            epoch = Pass(engine, Mode.TRAIN, own, order.copy(), batch_size, np.zeros((1, 3)))
            self._epoch = key, epoch
        own, epoch = self._epoch[1].rows, self._epoch[1]
        own.x[:], own.y[:], own.weights[:], epoch.order[:] = rows.x, rows.y, rows.weights, order
        return epoch

    def keep_engine(self, engine: Engine, settings: tuple[Any, ...], progress: Progress) -> None:
        self._idle = engine, settings, progress

    def take_engine(self, settings: tuple[Any, ...], progress: Progress | None) -> Engine | None:
        """The engine that has these settings and holds this progress, if it was kept."""
        idle, self._idle = self._idle, None  # so that a call that fails leaves none behind
        return idle[0] if idle and idle[1] == settings and idle[2] is progress else None
