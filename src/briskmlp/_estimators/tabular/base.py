"""What TabularClassifier and TabularRegressor share: the course of a fit."""

import math
from abc import ABCMeta, abstractmethod
from collections.abc import Sequence
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from ..._arrays import Array
from ..._engine.rows import Rows
from ..._errors import InputError
from ..._kernels.compiling import working_time
from ..._model.encoder import Encoder
from ..._model.encoder_fitting import fit_encoder
from ..._model.model import Model, network_inputs
from ..._model.target import ClassTarget, RegressionTarget, target_array
from ..._table.columns import Column
from ..._table.conversion import typed_frame
from ..._table.frames import has_names, to_frame
from ..._training.bagging import Bag, Data
from ..._training.ensemble import join
from ..._training.folds import deal_folds
from ..._training.member import Member
from ..._training.recipe import PRESETS, Plan, plan_for
from ..checks import (
    N_JOBS_CONSTRAINT,
    Interrupted,
    all_or_nothing,
    checked_weights,
    combine_weights,
)
from .columns import ReadsTables, warn_of_surprises
from .progress import progress_bar

Target = ClassTarget | RegressionTarget
_TIME_FOR_TRAINING = 0.97  # of time_limit; the rest is for joining the members


class BaseTabular(ReadsTables, metaclass=ABCMeta):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **ReadsTables._column_constraints,
        "preset": [StrOptions(set(PRESETS))],
        "time_limit": [None, Interval(Real, 0, None, closed="right")],
        "n_jobs": N_JOBS_CONSTRAINT,
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }
    preset: str
    time_limit: float | None
    n_jobs: int | None
    random_state: Any
    verbose: bool | int

    @abstractmethod
    def _check_target(self, y: Any, name: str) -> Array: ...

    @abstractmethod
    def _fit_target(self, y: Array) -> Target: ...

    def _class_weights(self, target: Target, codes: Array, weights: Array | None) -> Array | None:
        """Each class's weight, if there are classes and they are weighted."""
        return None

    def _plan(self, rows: int, encoder: Encoder, target: Target) -> Plan:
        return plan_for(self.preset, rows, encoder, target)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        X_val: Any = None,
        y_val: Any = None,
        *,
        sample_weight_val: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Read the table, and train a bag of networks on it.

        After Ctrl-C the estimator holds the best model so far, and KeyboardInterrupt is raised.

        Parameters
        ----------
        X : pandas, Polars or Arrow frame, or array of shape (n_samples, n_features)
            Numbers, text, categories, booleans and dates, with or without missing values.
        y : array-like of shape (n_samples,), or for regression (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None
            Not negative. Rows of weight 0 count as absent.
        X_val, y_val, sample_weight_val : default=None
            Rows on which to choose each network's best moment and to calibrate. With them every
            network trains on all of X; without them each holds out a fold of it.
        groups : array-like of shape (n_samples,), default=None
            Rows with the same value, such as one customer's, stay in the same fold.

        Returns
        -------
        self : object
        """
        return self._fit(X, y, sample_weight, (X_val, y_val, sample_weight_val), groups)

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        validation: tuple[Any, Any, Any] = (None, None, None),
        groups: Any = None,
        columns: Sequence[Column] | None = None,
    ) -> Self:
        """`columns` are X's types, if the caller has inferred them already."""
        with all_or_nothing(self):
            self._validate_params()
            deadline = working_time() + _TIME_FOR_TRAINING * (self.time_limit or math.inf)
            seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            frame, y, weights, present = self._present_rows(X, y, sample_weight, "")
            columns = columns or self._infer_columns(frame)
            self._remember_columns(columns, has_names(X))
            typed = typed_frame(frame, columns)
            encoder, target = fit_encoder(typed, columns), self._fit_target(y)
            codes = target.encode(y)
            of_class = self._class_weights(target, codes, weights)
            rows, kept = weighted_rows(encoder, typed, codes, weights, of_class)
            plan = self._plan(len(rows), encoder, target)
            numbered = (
                None if groups is None else _group_numbers(groups, len(present))[present][kept]
            )
            folds = deal_folds(rows.y[:, 0], numbered, plan.slots, np.random.default_rng(seed))
            own = self._validation_rows(*validation, encoder, target, of_class)
            del frame, typed  # any copies made for them are not needed while training

            bag = Bag(Data(encoder, target, rows, folds, own), plan, seed, self.n_jobs, deadline)
            with progress_bar(bool(self.verbose), "Training") as report:
                members = bag.train(report)
                if not bag.interrupted:
                    report(1.0)
            self._publish(join(members, encoder, target), members)
            if bag.interrupted:
                raise Interrupted
        return self

    def _present_rows(
        self, X: Any, y: Any, weights: Any, suffix: str
    ) -> tuple[pl.DataFrame, Array, Array | None, Array]:
        """The rows whose weight is not 0, and a mask of which those were."""
        frame, y = to_frame(X), self._check_target(target_array(y, f"y{suffix}"), f"y{suffix}")
        if len(y) != frame.height:
            raise InputError(
                f"X{suffix} and y{suffix} have inconsistent numbers of samples: "
                f"{frame.height:,} and {len(y):,}."
            )
        weights = checked_weights(weights, len(y), f"sample_weight{suffix}")
        if weights is None or weights.all():
            return frame, y, weights, np.ones(len(y), bool)
        present = weights > 0
        return frame.filter(present), y[present], weights[present], present

    def _validation_rows(
        self, X: Any, y: Any, weights: Any, encoder: Encoder, target: Target, of_class: Array | None
    ) -> Rows | None:
        if X is None and y is None and weights is None:
            return None
        if X is None or y is None:
            raise InputError("Pass X_val and y_val together.")
        try:
            _, y, weights, present = self._present_rows(X, y, weights, "_val")
            typed = self._typed(X).filter(present)
            return weighted_rows(encoder, typed, target.encode(y), weights, of_class)[0]
        except InputError as error:
            raise InputError(f"The validation set (X_val, y_val) cannot be used: {error}") from None

    def _publish(self, model: Model, members: Sequence[Member]) -> None:
        self._model = model
        self.n_networks_ = len(model.networks)
        self.loss_curve_ = _mean_curve([member.training_losses for member in members])
        self.validation_loss_curve_ = _mean_curve([member.validation_losses for member in members])

    def _outputs(self, X: Any) -> Array:
        check_is_fitted(self)
        typed = self._typed(X)
        warn_of_surprises(self._model.encoder, typed)
        return self._model.predict(typed, self.n_jobs)


def weighted_rows(
    encoder: Encoder,
    typed: pl.DataFrame,
    codes: Array,
    weights: Array | None,
    of_class: Array | None,
) -> tuple[Rows, Array]:
    """The rows that class weights leave in, and a mask of which those were."""
    weights = combine_weights(weights, None if of_class is None else of_class[codes])
    kept = np.ones(len(codes), bool) if weights is None else weights > 0
    if weights is not None and not kept.all():
        if not kept.any():
            raise InputError("class_weight gives every row the weight zero.")
        typed, codes, weights = typed.filter(kept), codes[kept], weights[kept]
    return Rows.of(network_inputs(encoder, typed), codes, weights, dtype=np.float32), kept


def _group_numbers(groups: Any, rows: int) -> Array:
    values = target_array(groups, "groups")
    if values.shape != (rows,):
        raise InputError(f"groups must have one value for each of the {rows:,} rows of X.")
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values.tolist()])


def _mean_curve(curves: list[list[float]]) -> list[float]:
    """Round by round, over the members that got that far."""
    rounds = range(max(map(len, curves)))
    return [float(np.mean([curve[i] for curve in curves if i < len(curve)])) for i in rounds]
