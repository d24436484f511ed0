"""The parts of the two estimators' docstrings that are the same."""

import inspect
import re
import textwrap
from typing import TypeVar

from ..._model.losses.regression import DROP_IN_LOSSES, describe

_Class = TypeVar("_Class", bound=type)

_PARAMETERS = """hidden_layer_sizes : int or sequence of int, default=(100,)
        Units in each hidden layer. With `()` the model is linear.
    activation : str, default="relu"
        "relu", "tanh", "logistic", "identity", "leaky_relu", "gelu" or "silu".
    solver : {"adam", "sgd", "lbfgs"}, default="adam"
    alpha : float, default=0.0001
        Strength of the L2 penalty on the weights, divided by the batch's rows or weight.
    batch_size : int or "auto", default="auto"
        Rows for each update; "auto" is 200, or all rows if there are fewer.
    learning_rate : str, default="constant"
        For sgd and adam: "constant", "epoch_decay" (divided by (1 + epoch) ** power_t) or
        "cosine" (to 0 over max_iter epochs). For sgd alone: "invscaling" (divided by
        (1 + rows seen) ** power_t) or "adaptive" (divided by 5 when progress stalls).
    learning_rate_init : float, default=0.001
    power_t : float, default=0.5
    max_iter : int, default=200
        Most epochs, or most iterations of lbfgs.
    shuffle : bool, default=True
    random_state : int, RandomState or None, default=None
        A seed gives the same start, split and shuffles as in scikit-learn.
    tol : float, default=1e-4
        The least gain that counts as progress.
    verbose : bool, default=False
    warm_start : bool, default=False
        Let `fit` go on from the present weights.
    momentum : float, default=0.9
    nesterovs_momentum : bool, default=True
    early_stopping : bool, default=False
        Stop on a validation score, and keep the best epoch's weights.
    validation_fraction : float, default=0.1
        The share of rows split off for early stopping when no `X_val` is given.
    beta_1, beta_2, epsilon : float, default=0.9, 0.999, 1e-8
        Adam's constants.
    n_iter_no_change : int, default=10
        Epochs in a row without progress that are tolerated.
    max_fun : int, default=15000
        Most evaluations of the loss by lbfgs.
    dropout : float, default=0.0
        The chance that a hidden unit is left out for one row in training.
    weight_decay : float, default=0.0
        Each update also shrinks the weights by the share rate × weight_decay, as in AdamW.
    scoring : str or callable, default=None
        The validation score: None for `score`, "loss" for minus the loss, or any scorer.
    callback : callable, default=None
        Called with the estimator after each epoch. A true result stops the fit.
    n_jobs : int, default=None
        Most threads. None takes the cores that threadpoolctl and joblib allow. The model is
        the same for every value.
    precision : {"float32", "bfloat16"}, default="float32"
        The narrowest numbers that sgd and adam may multiply. "float32" trains in the type of X.
        "bfloat16" is faster on wide layers; it converts X to float32 and keeps the weights in
        float32. Results then differ from scikit-learn's by more than its rounding."""

_ATTRIBUTES = """coefs_, intercepts_ : list of ndarray
        Each layer's weights (fan_in, fan_out) and biases. Changes to them take effect.
    loss_, loss_curve_, best_loss_ : float, list of float, float or None
        The training loss with its penalty: the last epoch's, each epoch's, and the lowest.
    validation_scores_, validation_loss_curve_ : list of float or None
        One entry for each epoch that had a validation set.
    best_validation_score_ : float or None
    n_iter_, t_ : int
        Epochs in the last call, and rows seen in all calls.
    n_layers_, n_outputs_, n_features_in_ : int
    out_activation_ : str
    feature_names_in_ : ndarray of str"""


def fill_docstring(estimator: _Class, **parts: str) -> _Class:
    """Replace each line `{name}` of a class's docstring with that part, at the line's indent."""
    estimator.__doc__ = re.sub(
        r"(?m)^( *)\{(\w+)\}$",
        lambda line: textwrap.indent(parts[line[2]], line[1]),
        inspect.cleandoc(estimator.__doc__ or ""),
    )
    return estimator


def with_shared_docs(estimator: _Class) -> _Class:
    parameters, attributes = map(inspect.cleandoc, (_PARAMETERS, _ATTRIBUTES))
    losses = describe(DROP_IN_LOSSES)
    return fill_docstring(estimator, parameters=parameters, attributes=attributes, losses=losses)
