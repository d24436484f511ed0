"""The record of one training step."""

from dataclasses import dataclass

from .._arrays import Array
from . import display
from .update import Update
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
