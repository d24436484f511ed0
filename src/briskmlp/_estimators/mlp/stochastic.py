"""A run of SGD or Adam for the drop-in: its stopping rule and published curves."""

import math
import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..._engine.engine import Engine, Losses
from ..._engine.threads import sharing_cores
from ..._errors import InputError
from ..._kernels.shuffling import shuffle
from ..._network.architecture import Network
from ..._training.schedules import EpochSchedule, Patience
from ..checks import Interrupted, is_finite
from .diagnosis import divergence_message, warn_if_worse_than_constant
from .examples import Examples, Validation
from .parameters import optimiser_of, schedule_kind
from .progress import FRESH, CallCache, Criterion, PackedState, Progress

_CURVES = ("loss_curve_", "validation_scores_", "validation_loss_curve_")


class StochasticRun:
    """One call of `fit` or `partial_fit` by SGD or Adam, which publishes to its estimator."""

    def __init__(
        self,
        estimator: Any,
        network: Network,
        training: Examples,
        validation: Examples | None,
        rng: np.random.RandomState,
        incremental: bool,
        fingerprint: int | None,
        cache: CallCache | None = None,
    ) -> None:
        self.estimator, self.start, self.training = estimator, network, training
        self.validation = Validation(estimator, validation) if validation else None
        self.incremental, self.fingerprint = incremental, fingerprint
        # The seed is drawn only for dropout, so that other runs keep scikit-learn's stream.
        seed = int(rng.randint(2**31 - 1)) if estimator.dropout > 0 else 0
        optimiser, objective = optimiser_of(estimator, seed), estimator._objective(network.dtype)
        options = {
            "sparse": training.rows.is_sparse,
            "n_jobs": estimator.n_jobs,
            "precision": estimator.precision,
        }
        self.cache = cache or CallCache()
        self.settings = network.architecture, network.dtype, objective, optimiser, options
        self.rng = rng
        previous: Progress | None = getattr(estimator, "_optimizer", None)
        self.schedule = self._resume_schedule(previous)
        if engine := self.cache.take_engine(self.settings, previous):
            engine.load(network.parameters)  # the user may have changed them
        else:
            engine = Engine(network, objective, optimiser, **options)
            if incremental and previous and previous.suits(optimiser.rule):
                engine.restore_optimiser(previous.state_for(network.architecture))
        self.engine = engine
        self.criterion = Criterion.of(estimator)
        self.patience = self._resume_patience(previous)
        self.best = self.engine.flat.copy() if estimator.early_stopping else None
        # A warm start splits off other rows than the call before, whose best it need not beat.
        own_rows = validation is not None and validation.rows is not training.rows
        self.restores_best = own_rows and math.isfinite(self.patience.best)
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
        model = self.estimator
        model.n_iter_, model.t_ = 0, getattr(model, "t_", 0)
        model.loss_ = getattr(model, "loss_", math.nan)
        model.loss_curve_ = getattr(model, "loss_curve_", [])
        for name in "validation_scores_", "validation_loss_curve_":
            curve = getattr(model, name, None)
            setattr(model, name, (curve or []) if self.validation else curve)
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
            warnings.warn(message, stacklevel=6 + self.incremental)
        return int(min(wanted, rows))

    def run(self) -> None:
        # The curves grow in place, or a long stream of partial_fit calls would copy them each time.
        curves = [c for name in _CURVES if (c := getattr(self.estimator, name)) is not None]
        lengths = list(map(len, curves))
        try:
            self._train()
        except Interrupted:
            raise
        except BaseException:
            for curve, length in zip(curves, lengths, strict=True):
                del curve[length:]
            raise

    def _train(self) -> None:
        model, epochs = self.estimator, 1 if self.incremental else self.estimator.max_iter
        try:
            stopped = self._run_epochs(epochs)
        except KeyboardInterrupt:
            self._finish()
            raise Interrupted from None
        self._finish()
        if self.diverged:
            message = f"{divergence_message(model)} The best weights before that were kept."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        elif self.incremental:
            self.cache.keep_engine(self.engine, self.settings, model._optimizer)
        else:
            if model.early_stopping and self.patience.best == -math.inf:
                message = (
                    "The validation score was NaN in every epoch, so early_stopping could choose "
                    'none and the last weights were kept. Give more rows, or scoring="loss".'
                )
                warnings.warn(message, ConvergenceWarning, stacklevel=4)
            if not stopped:
                message = (
                    f"Stochastic Optimizer: Maximum iterations ({epochs}) reached "
                    "and the optimization hasn't converged yet."
                )
                warnings.warn(message, ConvergenceWarning, stacklevel=4)
            warn_if_worse_than_constant(
                model, self.start, self.engine, self.training, self.data_loss, stacklevel=5
            )

    def _run_epochs(self, epochs: int) -> bool:
        """Train for at most this many epochs. True if the run stopped by itself."""
        schedule = self.schedule
        epoch = self.cache.epoch(self.engine, self.training, self._batch_size())
        with sharing_cores():
            for _ in range(epochs):
                if self.estimator.shuffle:
                    shuffle(epoch.order, self.rng)  # each epoch shuffles the order of the last
                epoch.schedule[0] = schedule.rate, schedule.weight_decay, schedule.dropout
                if self._end_epoch(epoch.run()):
                    return True
        return False

    def _finish(self) -> None:
        engine, model = self.engine, self.estimator
        if self.best is not None and model.n_iter_ > 0 and (self.restores_best or self.diverged):
            engine.flat[:] = self.best
        if not is_finite(engine.flat) or (self.diverged and self.best is None):
            raise InputError(divergence_message(model))
        self._publish(trains_on=self.incremental)

    def _publish(self, trains_on: bool) -> None:
        engine, model = self.engine, self.estimator
        model._publish(engine.network())
        state = FRESH if self.diverged else PackedState(engine, copy=trains_on)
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
        if self.validation and self.validation.asks_estimator:
            model._publish(self.engine.network())
        score = self._validate(self.validation) if self.validation else math.nan
        is_best = self.patience.record(score if model.early_stopping else -model.loss_)
        if is_best and self.best is not None:
            self.best[:], self.restores_best = self.engine.flat, True
        self.schedule.end_epoch(model.t_)
        stop = self.patience.exhausted and self._gives_up()
        self._publish_patience()
        if self.diverged or model.callback is None:
            return self.diverged or stop
        self._publish(trains_on=True)  # with the optimiser, so that a checkpoint can be resumed
        return bool(model.callback(model)) or stop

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

    def _validate(self, validation: Validation) -> float:
        model = self.estimator
        losses, scores = model.validation_loss_curve_, model.validation_scores_
        losses.append(math.nan)  # first, so that the curves stay in step after Ctrl-C
        scores.append(math.nan)
        if not self.diverged:
            losses[-1], scores[-1] = validation.measure(self.engine)
        self._say(f"Validation score: {scores[-1]:f}")
        return scores[-1]

    def _say(self, line: str) -> None:
        if self.estimator.verbose:
            print(line)
