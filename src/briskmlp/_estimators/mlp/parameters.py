"""The drop-in's parameters: what each may be, and what they mean to the engine."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer_names
from sklearn.utils._param_validation import Interval, InvalidParameterError, Options, StrOptions

from ..._engine.precision import PRECISIONS
from ..._errors import InputError
from ..._kernels.codes import Activation
from ..._network.architecture import Optimiser
from ..checks import N_JOBS_CONSTRAINT

WHOLE = (int, np.integer)
_COUNT = Interval(Integral, 1, None, closed="left")
_NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
_SHARE = Interval(Real, 0, 1, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")

CONSTRAINTS: dict[str, list[Any]] = {
    "hidden_layer_sizes": ["array-like", _COUNT],
    "activation": [StrOptions({code.name.lower() for code in Activation})],
    "solver": [StrOptions({"lbfgs", "sgd", "adam"})],
    "alpha": [_NOT_NEGATIVE],
    "batch_size": [StrOptions({"auto"}), _COUNT],
    "learning_rate": [StrOptions({"constant", "invscaling", "adaptive", "epoch_decay", "cosine"})],
    "learning_rate_init": [POSITIVE],
    "power_t": [_NOT_NEGATIVE],
    "max_iter": [_COUNT],
    "shuffle": ["boolean"],
    "random_state": ["random_state"],
    "tol": [_NOT_NEGATIVE],
    "verbose": ["verbose"],
    "warm_start": ["boolean"],
    "momentum": [Interval(Real, 0, 1, closed="both")],
    "nesterovs_momentum": ["boolean"],
    "early_stopping": ["boolean"],
    "validation_fraction": [_SHARE],
    "beta_1": [_SHARE],
    "beta_2": [_SHARE],
    "epsilon": [POSITIVE],
    "n_iter_no_change": [_COUNT, Options(Real, {np.inf})],
    "max_fun": [_COUNT],
    "dropout": [_SHARE],
    "weight_decay": [_NOT_NEGATIVE],
    "scoring": [None, StrOptions({"loss", *get_scorer_names()}), callable],
    "callback": [None, callable],
    "n_jobs": N_JOBS_CONSTRAINT,
    "precision": [StrOptions(set(PRECISIONS))],
}


def hidden_widths(sizes: Any) -> tuple[int, ...]:
    widths = list(sizes) if np.iterable(sizes) else [sizes]
    if not all(isinstance(width, WHOLE) and width > 0 for width in widths):
        raise InvalidParameterError(
            f"hidden_layer_sizes must be > 0 and whole, such as (100,) or (64, 32); got {sizes!r}."
        )
    return tuple(map(int, widths))


def check_solver_conflicts(estimator: Any, has_validation_set: bool) -> None:
    if estimator.solver != "lbfgs":
        return
    for name, used in (
        ("dropout", estimator.dropout > 0),
        ("weight_decay", estimator.weight_decay > 0),
        ("X_val", has_validation_set),
        ("precision='bfloat16'", estimator.precision == "bfloat16"),
    ):
        if used:
            raise InputError(f"{name} needs solver='adam' or 'sgd'; 'lbfgs' cannot use it.")


def optimiser_of(estimator: Any, dropout_seed: int = 0) -> Optimiser:
    dropout = {"uses_dropout": estimator.dropout > 0, "dropout_seed": dropout_seed}
    if estimator.solver == "adam":
        return Optimiser("adam", estimator.beta_1, estimator.beta_2, estimator.epsilon, **dropout)
    rule = "nesterov" if estimator.nesterovs_momentum else "momentum"
    return Optimiser(rule if estimator.momentum > 0 else "sgd", estimator.momentum, **dropout)


def schedule_kind(estimator: Any) -> str:
    """The schedule in force. As in scikit-learn, Adam ignores invscaling and adaptive."""
    ignored = estimator.solver == "adam" and estimator.learning_rate in ("invscaling", "adaptive")
    return "constant" if ignored else estimator.learning_rate
