"""The NumPy twin of each loss's kernel, beside the formula as the tracer writes it.

In a written formula, {name} is a quantity, {c} the loss's parameter, * a product with a number,
⊙ one entry by entry, and Σ⟨…⟩ a sum over the outputs.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._arrays import Array
from .activations import activation, log_softmax
from .architecture import Objective

Pair = tuple[Array, Array]  # each output's term of the loss J, and δ = ∂J/∂z
Twin = Callable[[Array, Array, Array, Objective], Pair]  # from z, g and y


class Formula(NamedTuple):
    twin: Twin
    written: tuple[str, str]  # one example's J, and δ
    scale: float  # the written J over the twin's, which halves squares as scikit-learn does
    has_kink: bool  # where g = y


FORMULAS: dict[tuple[str, str], Formula] = {}  # by the loss's name and the output activation


def _formula(
    name: str, output: str, loss: str, delta: str, scale: float = 1.0, has_kink: bool = False
) -> Callable[[Twin], Twin]:
    def register(twin: Twin) -> Twin:
        FORMULAS[name, output] = Formula(twin, (loss, delta), scale, has_kink)
        return twin

    return register


@_formula("log_loss", "logistic", "−(Σ⟨{y}⊙log({g}) + (1 − {y})⊙log(1 − {g})⟩)", "{g} − {y}")
def _logistic_log_loss(z: Array, g: Array, y: Array, objective: Objective) -> Pair:
    if_one, if_zero = np.minimum(np.logaddexp(0, [-z, z]), objective.ceiling)
    return y * if_one + (1 - y) * if_zero, g - y


@_formula("log_loss", "softmax", "−(Σ⟨{y}⊙log({g})⟩)", "{g} − {y}")
def _softmax_log_loss(z: Array, g: Array, y: Array, objective: Objective) -> Pair:
    return y * np.minimum(-log_softmax(z), objective.ceiling), g - y


_SQUARED = "Σ⟨({y} − {g})²⟩"


@_formula("squared_error", "identity", _SQUARED, "−2*({y} − {g})", scale=2)
def _squared_error(z: Array, g: Array, y: Array, objective: Objective) -> Pair:
    return (g - y) ** 2 / 2, g - y


@_formula("squared_error", "logistic", _SQUARED, "−2*({y} − {g})⊙{g}⊙(1 − {g})", scale=2)
def _logistic_squared_error(z: Array, g: Array, y: Array, objective: Objective) -> Pair:
    return (g - y) ** 2 / 2, (g - y) * g * (1 - g)


@_formula("squared_error", "softmax", _SQUARED, "−2*{g}⊙({y} − {g} − (Σ⟨({y} − {g})⊙{g}⟩))", 2)
def _softmax_squared_error(z: Array, g: Array, y: Array, objective: Objective) -> Pair:
    return (g - y) ** 2 / 2, g * (g - y - ((g - y) * g).sum(axis=1, keepdims=True))


@_formula("absolute_error", "identity", "Σ⟨abs({g} − {y})⟩", "sign({g} − {y})", has_kink=True)
def _absolute_error(z: Array, g: Array, y: Array, objective: Objective) -> Pair:
    return np.abs(g - y), np.sign(g - y)


@_formula("huber", "identity", "Σ⟨huber({g} − {y}, {c})⟩", "clip({g} − {y}, −{c}, {c})")
def _huber(z: Array, g: Array, y: Array, objective: Objective) -> Pair:
    delta = np.clip(g - y, -objective.parameter, objective.parameter)
    return delta * (g - y - delta / 2), delta


_PINBALL = (
    "Σ⟨max({c}*({y} − {g}), (1 − {c})*({g} − {y}))⟩",
    "(1 − {c})*[{g} > {y}] − {c}*[{g} < {y}]",
)


def _pinball(g: Array, y: Array, level: Array | float) -> Pair:
    delta = (1 - level) * (g > y) - level * (g < y)
    return delta * (g - y), delta


@_formula("quantile", "identity", *_PINBALL, has_kink=True)
def _quantile(z: Array, g: Array, y: Array, objective: Objective) -> Pair:
    return _pinball(g, y, objective.parameter)


@_formula("quantiles", "identity", *_PINBALL, has_kink=True)
def _quantiles(z: Array, g: Array, y: Array, objective: Objective) -> Pair:
    """Of n levels: output k has the level ((k mod n) + ½) / n."""
    return _pinball(g, y, (np.arange(g.shape[1]) % objective.parameter + 0.5) / objective.parameter)


@_formula("poisson", "exp", "Σ⟨{y}⊙log({y} / {g}) − {y} + {g}⟩", "{g} − {y}")
def _poisson(z: Array, g: Array, y: Array, objective: Objective) -> Pair:
    return y * (np.log(np.where(y > 0, y, 1)) - z) - y + g, g - y


@_formula(
    "tweedie",
    "exp",
    "Σ⟨{y}^(2 − {c}) / ((1 − {c})*(2 − {c})) − {y}⊙{g}^(1 − {c}) / (1 − {c})"
    " + {g}^(2 − {c}) / (2 − {c})⟩",
    "{g}^(2 − {c}) − {y}⊙{g}^(1 − {c})",
)
def _tweedie(z: Array, g: Array, y: Array, objective: Objective) -> Pair:
    p = objective.parameter
    actual, predicted = y * g ** (1 - p), g ** (2 - p)
    terms = y ** (2 - p) / ((1 - p) * (2 - p)) - actual / (1 - p) + predicted / (2 - p)
    return terms, predicted - actual


@_formula("gamma", "exp", "Σ⟨{y} / {g} − log({y} / {g}) − 1⟩", "1 − {y} / {g}")
def _gamma(z: Array, g: Array, y: Array, objective: Objective) -> Pair:
    return y / g - np.log(y / g) - 1, 1 - y / g


def loss_and_delta(objective: Objective, output: str, z: Array, y: Array) -> Pair:
    """Each example's loss J, and δ = ∂J/∂z. A missing target, NaN, adds nothing to either."""
    pair = FORMULAS[objective.loss, output].twin(z, activation(output, z), y, objective)
    terms, delta = (np.where(np.isnan(y), 0, part) for part in pair)
    return terms.sum(axis=1), delta
