"""The parts of the docstring that the tabular estimators share."""

import textwrap
from typing import TypeVar

from ..._model.losses.regression import REGRESSION_LOSSES, describe
from ..mlp.documentation import fill_docstring

Estimator = TypeVar("Estimator", bound=type)

_PARAMETERS = """\
    preset : {"fast", "default", "best", "plain"}, default="default"
        How much computing to spend. "plain" is one ordinary network on one-hot categories.
    time_limit : float, default=None
        Seconds that `fit` may take. Training is shortened to fit, so the model then depends on
        the speed of the machine. The one-time compilation of the kernels is not counted.
    categorical, numeric, text, ignore : list of str or int, default=None
        Columns, by name or position, whose kind is not to be inferred. `text` is for free text,
        short or long. `numeric` also takes a column of equally long lists, such as embeddings.
    monotone : dict, default=None
        For numeric columns, 1 if the prediction must never fall as they rise, and -1 if it must
        never rise. For two classes, the prediction is the probability of `classes_[1]`.
    na_values : list of str or float, default=None
        More values that mean missing, in any column.
    decimal : {".", ","}, default=None
    day_first : bool, default=None
        How to read text such as "1,234" and "03/04/2024". None goes by the values.
    hidden_layer_sizes, activation, learning_rate, batch_size, dropout, weight_decay, epochs, \\
n_networks : default=None
        Each replaces the preset's value, for all of its networks. With `n_networks`, exactly that
        many are trained, with no search for configurations or derived columns.
    precision : {"float32", "bfloat16"}, default="float32"
        The second trains faster on a CPU that has the instruction. Prediction is in float32.
    solver : {"adam", "sgd", "lbfgs"}, default=None
        For the plain preset; the others use Adam.
    background_rows : int, default=100
        The most rows that the model carries, and its file holds, for `explain` to compare with.
        Each is an average of five similar training rows. 0 keeps none; the most is 500.
    n_jobs : int, default=None
        Most threads. None takes the cores that threadpoolctl and joblib allow. The model is
        the same for every value.
    random_state : int, RandomState or None, default=0
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    columns_ : tuple
        For each input column its `name`, its `kind` and the `reason` for that, and what was
        `derived` from it.
    loss_curve_, validation_loss_curve_ : list of float
        The mean over the networks of the training and the held-out loss, through the run.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Shares of the mean absolute Shapley value, worked out when first read.
    n_networks_, n_features_in_ : int
    target_names_ : list of str
    feature_names_in_ : ndarray of str"""


def documented(estimator: Estimator) -> Estimator:
    shared = textwrap.dedent(_PARAMETERS.replace("\\\n", ""))
    return fill_docstring(estimator, shared=shared, losses=describe(REGRESSION_LOSSES))
