"""The record of one training step, and `trace`, which makes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array
from .._errors import InputError
from .._network import reference
from . import display
from .batch import Batch, prepare
from .update import Update, next_update
from .weights import Weights


@dataclass(frozen=True, repr=False, eq=False)
class Step:
    """Every number of one training step. Arrays have a row for each example.

    `a`, `h`, `masks`, `slopes` and `errors` are lists with an entry for each hidden layer.
    """

    activation: str
    output_activation: str
    loss_name: str
    loss_parameter: float  # Huber's threshold, the quantile, or Tweedie's power

    x: Array
    y: Array  # (rows, outputs): classes are 0/1 or one-of-Q
    sample_weight: Array  # times the class weights
    a: list[Array]
    h: list[Array]
    masks: list[Array] | None  # dropout's factors, which h and slopes include
    z: Array
    g: Array

    losses: Array  # each example's, unweighted
    loss_sum: float  # weighted
    loss_mean: float  # weighted
    objective: float  # the mean loss plus the L2 penalty

    delta: Array  # each example's ∂J/∂z
    slopes: list[Array]  # f'(a)
    errors: list[Array]  # each example's e = ∂J/∂a
    gradients: Weights  # of the mean loss
    objective_gradients: Weights  # with the penalty's; the update follows these

    before: Weights
    after: Weights
    update: Update
    notes: list[str]

    @property
    def output(self) -> Array:
        """g, which is also written ŷ."""
        return self.g

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)


def trace(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    *,
    weights: Mapping[str, ArrayLike] | None = None,
    coefs: Sequence[ArrayLike] | None = None,
    intercepts: Sequence[ArrayLike] | None = None,
    classes: ArrayLike | None = None,
    masks: Sequence[ArrayLike] | None = None,
) -> Step:
    """Record the training step that `model` would take on these rows, without taking it.

    The rows form one batch, and the update is the one `partial_fit` makes of such a batch.
    Squared losses are in the textbook's form, (y - g)², which the estimators halve.

    Parameters
    ----------
    model : MLPClassifier or MLPRegressor
        Fitted, unfitted, or with `coefs_` and `intercepts_` assigned by hand. An unfitted one
        starts from the weights that its `random_state` gives.
    X, y, sample_weight : array-like
        As for `fit`. One example may be a flat x and a single y.
    weights : dict, default=None
        Weights to start from, as the textbook writes them: {"W1": ..., "b1": ..., "W2": ...},
        where a row of W belongs to one unit.
    coefs, intercepts : list of array-like, default=None
        The same, in the layout of `coefs_` and `intercepts_`.
    classes : array-like, default=None
        Every class, where the model is unfitted and y shows only some.
    masks : list of array-like, default=None
        With dropout: for each hidden layer, 1 for a unit that is kept and 0 for one that is
        dropped, for all rows or for each. By default they are drawn from `random_state`.

    Returns
    -------
    step : Step
        Every number of the step. Print it, or show it in a notebook.
    """
    start = {"weights": weights, "coefs": coefs, "intercepts": intercepts}
    batch = prepare(model, X, y, sample_weight, classes, **start)
    factors = _dropout_factors(batch, masks)
    mean, gradients = batch.value_and_gradients(False, factors)
    objective, objective_gradients = batch.value_and_gradients(True, factors)
    passed, losses, delta = batch.forward(factors)
    _, errors = reference.backward(batch.network, batch.x, passed, delta)
    update, after, notes = next_update(batch, objective_gradients)
    if batch.formula.scale != 1:
        notes.insert(0, _HALVING_NOTES["adam" if update.rule in ("adam", "lbfgs") else "sgd"])
    if factors and masks is None:
        notes.append("The dropout masks are one draw; training draws its own for every batch.")
    architecture = batch.network.architecture
    return Step(
        activation=architecture.activation,
        output_activation=architecture.output,
        loss_name=batch.objective.loss,
        loss_parameter=batch.objective.parameter,
        x=batch.x,
        y=batch.y,
        sample_weight=batch.row_weights,
        a=passed.a,
        h=passed.h[1:],
        masks=factors,
        z=passed.z,
        g=passed.g.copy(),
        losses=losses,
        loss_sum=float(losses @ batch.row_weights),
        loss_mean=mean,
        objective=objective,
        delta=delta,
        slopes=passed.slopes,
        errors=errors,
        gradients=Weights.from_parameters(gradients),
        objective_gradients=Weights.from_parameters(objective_gradients),
        before=Weights.from_parameters(batch.network.parameters),
        after=after,
        update=update,
        notes=notes,
    )


_HALVING_NOTES = {
    "sgd": "The estimator halves the squared loss, so η here is half of its learning rate.",
    "adam": "The estimator halves the squared loss; the update is the same either way.",
}


def _dropout_factors(batch: Batch, masks: Sequence[ArrayLike] | None) -> list[Array] | None:
    rate = batch.estimator.dropout
    shapes = [(len(batch.x), width) for width in batch.network.architecture.widths[1:-1]]
    if rate == 0:
        if masks is not None:
            raise InputError("masks needs a model with dropout above 0.")
        return None
    if masks is None:
        masks = [batch.rng.random_sample(shape) >= rate for shape in shapes]
    try:
        kept = [np.broadcast_to(mask, shape) for mask, shape in zip(masks, shapes, strict=True)]
    except (TypeError, ValueError):
        raise InputError(f"masks needs one array for each hidden layer, to fit {shapes}.") from None
    return [(mask != 0) / (1 - rate) for mask in kept]
