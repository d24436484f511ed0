"""The parts of the docstring that the tabular estimators share."""

from typing import TypeVar

Estimator = TypeVar("Estimator", bound=type)

_PARAMETERS = """\
    preset : {"fast", "default", "best", "plain"}, default="default"
        How much computing to spend. "plain" is one ordinary network on one-hot categories.
    time_limit : float, default=None
        Seconds that `fit` may take. Training is shortened to fit, so the model then depends on
        the speed of the machine. The one-time compilation of the kernels is not counted.
    categorical, numeric, ignore : list of str or int, default=None
        Columns, by name or position, whose kind is not to be inferred.
    na_values : list of str or float, default=None
        More values that mean missing, in any column.
    decimal : {".", ","}, default=None
    day_first : bool, default=None
        How to read text such as "1,234" and "03/04/2024". None goes by the values.
    hidden_layer_sizes, activation, learning_rate, batch_size, dropout, weight_decay, epochs, \\
n_networks : default=None
        Each replaces the preset's value, for all of its networks.
    solver : {"adam", "sgd", "lbfgs"}, default=None
        For the plain preset; the others use Adam.
    n_jobs : int, default=None
        Most threads. None takes the cores that threadpoolctl and joblib allow. The model is
        the same for every value.
    random_state : int, RandomState or None, default=0
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    columns_ : tuple
        For each input column its `name`, its `kind` and the `reason` for that.
    loss_curve_, validation_loss_curve_ : list of float
        The mean over the networks of the training and the held-out loss, through the run.
    n_networks_, n_features_in_ : int
    feature_names_in_ : ndarray of str"""


def documented(estimator: Estimator) -> Estimator:
    estimator.__doc__ = (estimator.__doc__ or "").replace(
        "    {shared}", _PARAMETERS.replace("\\\n", "")
    )
    return estimator
