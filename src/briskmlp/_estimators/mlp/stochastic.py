"""A run of SGD or Adam for the drop-in: its validation, stopping rule and published curves."""

import math
import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer
from sklearn.utils import _safe_indexing

from ..._errors import InputError
from ..._network.architecture import Architecture, Network
from ..._network.engine import Engine, Losses, OptimiserState
from ..._training.loop import InMemory, run_epochs
from ..._training.schedules import EpochSchedule
from ..._training.stopping import Patience
from ..checks import Interrupted
from .diagnosis import divergence_message, is_finite, warn_if_worse_than_constant
from .parameters import optimiser_of, schedule_kind
from .problem import Examples

_FRESH = OptimiserState(0, None, None)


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
    state: OptimiserState
    schedule: EpochSchedule
    criterion: Criterion
    data: int | None  # the fingerprint of the last call to `fit`

    @property
    def learning_rate(self) -> float:
        return self.schedule.rate

    def state_for(self, architecture: Architecture) -> OptimiserState:
        """A fresh one if the user has assigned weights of other shapes."""
        shapes = {name: array.shape for name, array in (self.state.first_moment or {}).items()}
        return self.state if not shapes or shapes == architecture.shapes() else _FRESH

    def suits(self, rule: str) -> bool:
        """Momentum and Nesterov share their state."""
        return rule == self.rule or {rule, self.rule} == {"momentum", "nesterov"}


class StochasticRun:
    def __init__(
        self,
        estimator: Any,
        network: Network,
        training: Examples,
        validation: Examples | None,
        rng: np.random.RandomState,
        incremental: bool,
        fingerprint: int | None,
    ) -> None:
        self.estimator, self.training, self.validation = estimator, training, validation
        self.incremental, self.fingerprint = incremental, fingerprint
        # The seed is drawn only for dropout, so that other runs keep scikit-learn's stream.
        seed = int(rng.randint(2**31 - 1)) if estimator.dropout > 0 else 0
        optimiser, objective = optimiser_of(estimator, seed), estimator._objective(network.dtype)
        self.engine = Engine(
            network, objective, optimiser, sparse=training.rows.is_sparse, n_jobs=estimator.n_jobs
        )
        self.source = InMemory(training.rows, training.chosen, rng if estimator.shuffle else None)
        previous: Progress | None = getattr(estimator, "_optimizer", None)
        self.schedule = self._resume_schedule(previous)
        if incremental and previous and previous.suits(optimiser.rule):
            self.engine.restore_optimiser(previous.state_for(network.architecture))
        self.criterion = Criterion.of(estimator)
        self.patience = self._resume_patience(previous)
        self.best = self.engine.flat.copy() if estimator.early_stopping else None
        # A warm start splits off other rows than the call before, whose best it need not beat.
        self.restores_best = validation is not None and validation.rows is not training.rows
        self.diverged = False
        self.data_loss = math.nan
        self._start_curves()

    def _resume_schedule(self, previous: Progress | None) -> EpochSchedule:
        model, kind = self.estimator, schedule_kind(self.estimator)
        schedule = EpochSchedule(
            kind,
            model.learning_rate_init,
            model.power_t,
            model.max_iter,
            model.weight_decay,
            model.dropout,
        )
        if previous and previous.schedule.kind == kind:
            if self.incremental:
                schedule.factor = previous.schedule.factor
            if self.incremental or kind == "epoch_decay":
                schedule.epoch = previous.schedule.epoch
        if kind == "cosine" and schedule.epoch >= model.max_iter:
            raise InputError(
                f"learning_rate='cosine' has reached 0 after max_iter={model.max_iter} epochs. "
                "To go on with partial_fit, raise max_iter or choose another learning_rate."
            )
        return schedule

    def _resume_patience(self, previous: Progress | None) -> Patience:
        model = self.estimator
        patience = Patience(model.tol, model.n_iter_no_change)
        if previous is None or previous.criterion != self.criterion:
            return patience
        if not self.incremental and previous.data != self.fingerprint:
            return patience  # the old best says nothing about new data
        patience.best = model.best_validation_score_ if model.early_stopping else -model.best_loss_
        patience.bad_epochs = model._no_improvement_count
        if patience.exhausted and not self.incremental:
            patience.bad_epochs = 0
        return patience

    def _start_curves(self) -> None:
        """New lists, so that a failed call can put the old ones back."""
        model = self.estimator
        model.n_iter_, model.t_ = 0, getattr(model, "t_", 0)
        model.loss_ = getattr(model, "loss_", math.nan)
        model.loss_curve_ = list(getattr(model, "loss_curve_", []))
        for name in "validation_scores_", "validation_loss_curve_":
            curve = getattr(model, name, None)
            setattr(model, name, list(curve or []) if self.validation else curve)
        self._publish_patience()

    def _publish_patience(self) -> None:
        model, best = self.estimator, self.patience.best
        model.best_loss_ = None if model.early_stopping else -best
        model.best_validation_score_ = best if model.early_stopping else None
        model._no_improvement_count = self.patience.bad_epochs

    def _batch_size(self) -> int:
        wanted, rows = self.estimator.batch_size, len(self.training.chosen)
        if wanted == "auto":
            return min(200, rows)
        if wanted > rows:
            message = f"batch_size={wanted} is larger than sample size {rows}, so it is clipped."
            warnings.warn(message, stacklevel=5)
        return int(min(wanted, rows))

    def run(self) -> None:
        model, epochs = self.estimator, 1 if self.incremental else self.estimator.max_iter
        try:
            stopped = run_epochs(
                self.engine, self.source, self.schedule, self._end_epoch, self._batch_size(), epochs
            )
        except KeyboardInterrupt:
            self._finish()
            raise Interrupted from None
        self._finish()
        if self.diverged:
            message = f"{divergence_message(model)} The best weights before that were kept."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        elif not self.incremental:
            if not stopped:
                message = (
                    f"Stochastic Optimizer: Maximum iterations ({epochs}) reached "
                    "and the optimization hasn't converged yet."
                )
                warnings.warn(message, ConvergenceWarning, stacklevel=4)
            warn_if_worse_than_constant(model, self.engine, self.training, self.data_loss)

    def _finish(self) -> None:
        engine, model = self.engine, self.estimator
        if self.best is not None and model.n_iter_ > 0 and (self.restores_best or self.diverged):
            engine.flat[:] = self.best
        if not is_finite(engine.flat) or (self.diverged and self.best is None):
            raise InputError(divergence_message(model))
        model._publish(engine.network())
        state = _FRESH if self.diverged else engine.optimiser_state()
        model._optimizer = Progress(
            engine.optimiser.rule, state, self.schedule, self.criterion, self.fingerprint
        )

    def _end_epoch(self, losses: Losses) -> bool:
        model = self.estimator
        self.data_loss = losses.data
        model.loss_ = losses.data * model._loss_scale() + losses.penalty
        model.loss_curve_.append(model.loss_)
        model.n_iter_ += 1
        model.t_ += len(self.training.chosen)
        self.diverged = not math.isfinite(losses.data)
        self._say(f"Iteration {model.n_iter_}, loss = {model.loss_:.8f}")
        if model.callback is not None or model.scoring not in (None, "loss"):
            model._publish(self.engine.network())
        score = self._validate(self.validation) if self.validation else math.nan
        is_best = self.patience.record(score if model.early_stopping else -model.loss_)
        if is_best and self.best is not None:
            self.best[:], self.restores_best = self.engine.flat, True
        self.schedule.end_epoch(model.t_)
        stop = self.patience.exhausted and self._gives_up()
        self._publish_patience()
        if self.diverged:
            return True
        return bool(model.callback is not None and model.callback(model)) or stop

    def _gives_up(self) -> bool:
        model = self.estimator
        watched = "Validation score" if model.early_stopping else "Training loss"
        stall = (
            f"{watched} did not improve more than tol={model.tol:f} "
            f"for {model.n_iter_no_change} consecutive epochs."
        )
        if not self.schedule.slow_down():
            self._say(f"{stall} Stopping.")
            return True
        self._say(f"{stall} Setting learning rate to {self.schedule.rate:f}")
        self.patience.bad_epochs = 0
        return False

    def _validate(self, held_out: Examples) -> float:
        model, engine = self.estimator, self.engine
        loss = score = math.nan
        if not self.diverged:
            loss = engine.loss(held_out.rows, held_out.chosen) * model._loss_scale()
        if math.isfinite(loss):
            if model.scoring is None:
                outputs = engine.predict(held_out.rows, held_out.chosen)
                score = model._default_score(outputs, held_out.y, held_out.weights)
            else:
                score = -loss if model.scoring == "loss" else self._ask_scorer(held_out)
        model.validation_loss_curve_.append(loss)
        model.validation_scores_.append(score)
        self._say(f"Validation score: {score:f}")
        return score

    def _ask_scorer(self, held_out: Examples) -> float:
        x, y = (_safe_indexing(given, held_out.chosen) for given in held_out.given)
        weights = held_out.sample_weight
        extra = {} if weights is None else {"sample_weight": weights[held_out.chosen]}
        return float(get_scorer(self.estimator.scoring)(self.estimator, x, y, **extra))

    def _say(self, line: str) -> None:
        if self.estimator.verbose:
            print(line)
