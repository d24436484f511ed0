"""What TabularClassifier and TabularRegressor share: arguments in, a fitted model out."""

from abc import ABCMeta, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from ..._arrays import Array
from ..._engine.precision import PRECISIONS, usable_precision
from ..._errors import InputError
from ..._kernels.codes import Activation
from ..._kernels.compiling import working_time
from ..._model.ensemble import Forward
from ..._model.model import MOST_BACKGROUND_ROWS, Model
from ..._model.profile import Profile
from ..._model.target import ClassTarget, LabelsTarget, is_present
from ..._progress import progress_bar
from ..._shapley.background import choose_background, updated_background
from ..._table.containers import raw_table
from ..._table.dataset import Dataset
from ..._table.outliers import Extremes
from ..._table.table import Table
from ..._training.calibration import calibrate
from ..._training.distillation import distil
from ..._training.fit import Fitted, fit_model
from ..._training.forward import kernel_forward
from ..._training.presets import PLAIN, PRESETS, Overrides
from ..._training.problem import Settings
from ..._training.source import OnePart, RowSource
from ..._training.updating import old_rows_of, update
from ..checks import N_JOBS_CONSTRAINT, Interrupted, all_or_nothing, checked_weights
from .columns import ReadsTables, schema_for, warn_of, warn_of_ignored, with_hints
from .explaining import Explains
from .rows import GivenRows, targets_of

_MOST_NETWORKS, _MOST_UNITS = 1000, 100_000
_COUNT = Interval(Integral, 1, None, closed="left")


class BaseTabular(Explains, metaclass=ABCMeta):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **ReadsTables._column_constraints,
        "preset": [StrOptions(set(PRESETS))],
        "time_limit": [None, Interval(Real, 0, None, closed="right")],
        "n_jobs": N_JOBS_CONSTRAINT,
        "random_state": ["random_state"],
        "verbose": ["verbose"],
        "background_rows": [Interval(Integral, 0, MOST_BACKGROUND_ROWS, closed="both")],
        "hidden_layer_sizes": [None, "array-like", _COUNT],
        "activation": [None, StrOptions({code.name.lower() for code in Activation})],
        "solver": [None, StrOptions({"adam", "sgd", "lbfgs"})],
        "learning_rate": [None, Interval(Real, 0, None, closed="neither")],
        "batch_size": [None, _COUNT],
        "dropout": [None, Interval(Real, 0, 1, closed="left")],
        "weight_decay": [None, Interval(Real, 0, None, closed="left")],
        "epochs": [None, _COUNT],
        "monotone": [None, Mapping],
        "precision": [StrOptions(set(PRECISIONS))],
        "n_networks": [None, Interval(Integral, 1, _MOST_NETWORKS, closed="both")],
    }
    preset: str
    time_limit: float | None
    n_jobs: int | None
    random_state: Any
    verbose: bool | int
    loss: str
    hidden_layer_sizes: Any
    activation: str | None
    solver: str | None
    learning_rate: float | None
    batch_size: int | None
    dropout: float | None
    weight_decay: float | None
    epochs: int | None
    n_networks: int | None
    monotone: Mapping[str | int, int] | None = None
    precision: str = "float32"
    agreement_: dict[str, float]
    _model: Model

    @abstractmethod
    def _target_settings(self) -> dict[str, Any]:
        """The fields of `Settings` that are particular to classes or to numbers."""

    @abstractmethod
    def _score_of(self, at: int, predicted: Array, y: Array, weights: Array | None) -> float:
        """The score of the target at this position, on rows that all have it."""

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        X_val: Any = None,
        y_val: Any = None,
        *,
        sample_weight_val: ArrayLike | None = None,
        groups: ArrayLike | str | None = None,
        time: ArrayLike | str | None = None,
    ) -> Self:
        """Read the table, and train an ensemble of networks on it.

        After Ctrl-C the estimator holds the best model so far, and KeyboardInterrupt is raised.

        Parameters
        ----------
        X : pandas, Polars or Arrow frame, or array of shape (n_samples, n_features)
            Numbers, text, categories, booleans and dates, with or without missing values.
        y : array-like of shape (n_samples,), or frame of shape (n_samples, n_targets)
            Several targets are all numbers, or all of two classes. Any of those may be missing.
        sample_weight : array-like of shape (n_samples,), default=None
            Not negative. Rows of weight 0 count as absent.
        X_val, y_val, sample_weight_val : default=None
            Rows on which to choose each network's best moment and to calibrate. With them every
            network trains on all of X; without them each holds out a fold of it.
        groups : array-like of shape (n_samples,), or a column's name, default=None
            For a model that is to predict new customers, patients or the like: rows with the same
            value are held out together. A column of groups is no feature.
        time : array-like of shape (n_samples,), or a column's name, default=None
            For a model that is to predict later rows: dates, numbers, or periods such as 2024-Q1.
            Rows are held out in blocks of time, recent ones count for more where that pays, and
            intervals allow for drift. A steady trend in a column of times goes on.

        Returns
        -------
        self : object
        """
        settings = settings_of(self)
        is_typed = isinstance(X, RowSource)  # as the command line has its rows, with their targets
        source = X if is_typed else self._source(settings.seed, X, y, sample_weight, groups, time)
        validation = self._validation(source, X_val, y_val, sample_weight_val)
        with all_or_nothing(self):
            with progress_bar(bool(self.verbose), "Training") as report:
                fitted = fit_model(source, settings, validation, report)
            background = choose_background(
                fitted.model, fitted.sample, self.background_rows, forward_of(self)
            )
            rows = fitted.sample
            profile = Profile.fit(fitted.model, rows, forward_of(self)) if rows else None
            model = replace(fitted.model, background=background, profile=profile)
            self._publish(replace(fitted, model=model))
            if fitted.interrupted:
                raise Interrupted
        return self

    def _source(self, seed: int, X: Any, y: Any, *beside: Any) -> RowSource:
        """The arguments of `fit` as typed rows. `beside` are the weights, groups and times."""
        rows = self._given(X, y, *beside)
        schema = schema_for(self, rows.raw, rows.group, rows.time)
        warn_of_ignored(schema)
        data = rows.dataset(schema, time := rows.time_column(schema))
        warn_of(Extremes.of(data, is_classifier(self)).warnings())
        return RowSource(schema, OnePart(data), time=time, group=rows.group, targets=rows.targets)

    def _given(
        self, X: Any, y: Any, *beside: Any, suffix: str = "", order: Sequence[str] = ()
    ) -> GivenRows:
        values, names = targets_of(y, f"y{suffix}", is_classifier(self), order)
        rows = GivenRows.of(X, values, *beside, suffix=suffix)  # type: ignore[misc]
        return replace(rows, targets=names, times=rows.times and with_hints(self, rows.times))

    def _validation(self, source: RowSource, X: Any, y: Any, weights: Any) -> Dataset | None:
        if X is None and y is None and weights is None:
            return None
        if X is None or y is None:
            raise InputError("Pass X_val and y_val together.")
        try:
            rows = self._given(X, y, weights, suffix="_val", order=source.targets)
            data = rows.dataset(source.schema)
        except InputError as error:
            raise InputError(f"The validation set (X_val, y_val) cannot be used: {error}") from None
        warn_of(f"In X_val: {warning}" for warning in data.table.data_warnings)
        return data

    def update(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Continue training on new rows, without the old ones, and keep what those taught.

        New levels are learned, and a new class is refused. The columns of times and groups are
        those of `fit`. If it fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X, y, sample_weight : as for `fit`
            Only rows that the model has not learned from.
        """
        source, settings = self._new_rows(X, y, sample_weight, learns=True), settings_of(self)
        with all_or_nothing(self), progress_bar(bool(self.verbose), "Updating") as report:
            fitted = update(self._model, source, settings, report)
            rows, forward = fitted.sample, forward_of(self)
            assert rows is not None
            old_rows, count = old_rows_of(self._model, len(rows)), self.background_rows
            background = updated_background(fitted.model, rows, old_rows, count, forward)
            profile = Profile.after_update(self._model, fitted.model, rows, forward)
            model = replace(fitted.model, background=background, profile=profile)
            self._publish(replace(fitted, model=model))
        return self

    def calibrate(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Refit the probabilities, base rates included, or the intervals. No network is trained.

        The probabilities are then those of these rows, whatever `class_weight` was.

        Parameters
        ----------
        X, y, sample_weight : as for `fit`
            At least 20 recent rows, which the model has not learned from.
        """
        source = self._new_rows(X, y, sample_weight, learns=False)
        old, new = self._model, calibrate(self._model, source, settings_of(self))
        profile = old.profile and old.profile.shifted(old, new, forward_of(self))
        self._model = replace(new, profile=profile)
        return self

    def _new_rows(self, X: Any, y: Any, weights: Any, learns: bool) -> RowSource:
        """More rows for a fitted model, with their groups and times if X has those columns."""
        check_is_fitted(self)
        if isinstance(X, RowSource):
            return X
        model, names = self._model, raw_table(X).names
        roles = (model.training.group, model.training.time) if model.training else (None, None)
        group, time = (name if name in names else None for name in roles)
        rows = self._given(X, y, weights, group, time, order=model.target.names)
        data = rows.dataset(model.schema, column := rows.time_column(model.schema))
        found = model.data_warnings(data.table)
        if learns:  # new levels and later times are what an update is for
            found = [w for w in found if w.kind != "unseen" and (w.kind, w.column) != ("far", time)]
        warn_of([*found, *Extremes.of(data, is_classifier(self)).warnings()])
        return RowSource(model.schema, OnePart(data), time=column, group=group)

    def distill(self, X: Any) -> Self:
        """A new estimator of one small network, which has learned this one's outputs.

        It trains on X and on rows made up near those, and keeps any monotone constraints. Its
        `agreement_` says how close it comes on a tenth of X that it never saw.

        Parameters
        ----------
        X : as for `predict`
            Rows like those to be predicted, such as the training rows. No target is needed.
        """
        return distilled(self, self._table(X))

    def _score(self, predicted: Array, y: Any, sample_weight: Any) -> float:
        y, _ = targets_of(y, "y", is_classifier(self), self._model.target.names)
        predicted, y = predicted.reshape(len(predicted), -1), y.reshape(len(y), -1)
        if predicted.shape != y.shape:
            raise InputError(
                f"X and y have inconsistent numbers of samples or targets: {predicted.shape} and "
                f"{y.shape}."
            )
        weights, scores = checked_weights(sample_weight, len(y)), []
        for at, rows in enumerate(map(is_present, y.T)):
            own = None if weights is None else weights[rows]
            if rows.any():
                scores.append(self._score_of(at, predicted[rows, at], y[rows, at], own))
        if not scores:
            raise InputError("y has no values to score: every target is missing in every row.")
        return float(np.mean(scores))

    def _publish(self, fitted: Fitted) -> None:
        self._model = model = fitted.model
        self._remember(model.schema)
        self.columns_ = model.described_columns()
        self.__dict__.pop("agreement_", None)
        if fitted.agreement:
            self.agreement_ = fitted.agreement
        self.n_networks_ = len(model.ensemble.networks)
        self.loss_curve_ = fitted.loss_curve
        self.validation_loss_curve_ = fitted.validation_loss_curve
        self.target_names_ = model.target.shown_names
        if isinstance(model.target, ClassTarget | LabelsTarget):
            self.classes_ = model.target.classes

    def _table(self, X: Any) -> Table:
        """X as the model reads it, with a warning of whatever is unlike training."""
        check_is_fitted(self)
        table = self._read(self._model.schema, X)
        warn_of(self._model.data_warnings(table))
        return table


def outputs_of(estimator: BaseTabular, table: Table) -> Array:
    """Probabilities (rows, classes), or values (rows, targets)."""
    return estimator._model.predict(table, forward_of(estimator))


def quantiles_of(estimator: BaseTabular, table: Table, levels: Array) -> Array:
    return estimator._model.quantiles(table, levels, forward_of(estimator))


def distilled(estimator: Any, table: Table) -> Any:
    model, settings, student = estimator._model, settings_of(estimator), clone(estimator)
    with progress_bar(bool(estimator.verbose), "Distilling") as report:
        student._publish(distil(model, table, forward_of(estimator), settings, report))
    return student


def forward_of(estimator: BaseTabular) -> Forward:
    return partial(kernel_forward, estimator.n_jobs)


def settings_of(estimator: BaseTabular) -> Settings:
    """Check the parameters, and start the clock of the time limit."""
    estimator._validate_params()
    _refuse_conflicts(estimator)
    hidden = estimator.hidden_layer_sizes
    hidden = hidden if hidden is None else tuple(np.ravel(hidden).tolist())
    if hidden and not all(isinstance(units, int) and 0 < units <= _MOST_UNITS for units in hidden):
        raise InputError(
            f"hidden_layer_sizes={estimator.hidden_layer_sizes!r} must hold whole numbers from 1 "
            f"to {_MOST_UNITS:,}."
        )
    same = ("activation", "solver", "batch_size", "dropout", "weight_decay", "epochs", "n_networks")
    return Settings(
        estimator.preset,
        int(check_random_state(estimator.random_state).randint(2**31 - 1)),
        estimator.n_jobs,
        estimator.time_limit,
        working_time(),
        Overrides(
            hidden,
            rate=estimator.learning_rate,
            loss=estimator.loss,
            precision=usable_precision(estimator.precision),
            **{n: getattr(estimator, n) for n in same},
        ),
        monotone=estimator.monotone,
        **estimator._target_settings(),
    )


def _refuse_conflicts(estimator: Any) -> None:
    """Refuse by name what the preset or the solver cannot use."""
    if estimator.solver not in (None, "adam") and estimator.preset != PLAIN:
        raise InputError(f'solver={estimator.solver!r} is for one plain network, preset="plain".')
    conflicts = {}
    if estimator.preset == PLAIN:
        conflicts['preset="plain"'] = {
            "n_networks": (estimator.n_networks or 1) > 1,
            "monotone": estimator.monotone,
            "intervals": getattr(estimator, "intervals", False),
        }
    if estimator.solver == "lbfgs":
        conflicts['solver="lbfgs"'] = {
            "dropout": estimator.dropout,
            "weight_decay": estimator.weight_decay,
            "precision": estimator.precision != "float32",
        }
    for choice, others in conflicts.items():
        for name, is_given in others.items():
            if is_given:
                raise InputError(f"{name} cannot go with {choice}. Leave out one of them.")
