"""What one call of `partial_fit` sets up and the next can use again. It never changes a result."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ..._engine.engine import Engine
from .parameters import WHOLE
from .progress import Progress


@functools.lru_cache(maxsize=16)
def _parameter_reader(estimator: Any) -> Callable[[Any], tuple[Any, ...]]:
    return operator.attrgetter("__class__", *estimator._get_param_names())  # always a tuple


class CallCache:
    """Setting up takes many times as long as training on a few rows.

    A call takes the cache off its estimator while it runs, and no copy or pickle holds one. Every
    call loads `coefs_` and `intercepts_` into the engine again, so edits in place take effect.
    """

    def __init__(self) -> None:
        self._valid: tuple[Any, ...] = ()
        self._rng: np.random.RandomState | None = None
        self._idle: tuple[Engine, tuple[Any, ...], Progress] | None = None

    def validate_parameters(self, model: Any) -> None:
        # Lists and dicts can change in place, but their contents are checked where they are used.
        values = _parameter_reader(model.__class__)(model)
        if not (self._valid and all(map(operator.is_, values, self._valid))):
            model._validate_params()
            self._valid = values

    def random_state(self, seed: Any) -> np.random.RandomState:
        """As `check_random_state`. Seeding a generator is far quicker than making one."""
        if not isinstance(seed, WHOLE):
            return check_random_state(seed)
        if self._rng is None:
            self._rng = np.random.RandomState(seed)
        else:
            self._rng.seed(seed)
        return self._rng

    def keep_engine(self, engine: Engine, settings: tuple[Any, ...], progress: Progress) -> None:
        self._idle = engine, settings, progress

    def take_engine(self, settings: tuple[Any, ...], progress: Progress | None) -> Engine | None:
        """The engine that has these settings and holds this progress, if it was kept."""
        idle, self._idle = self._idle, None  # so that a call that fails leaves none behind
        return idle[0] if idle and idle[1] == settings and idle[2] is progress else None
