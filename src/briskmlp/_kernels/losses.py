"""Output activations and losses, each beside its derivative. A vector holds adjacent rows."""

import math
from typing import Any, NamedTuple

from .codes import Output
from .compiler.arithmetic import Operand, Vector
from .compiler.frontend import inlined
from .compiler.values import Span, lanes, load, repeat, store
from .elementary import at_least, at_most, exp, log, log1p, sigmoid
from .records import Record


@inlined
def activate_outputs(output: int, z: Span, g: Span, units: int, stride: int) -> Vector:
    """g = o(z) for one vector of rows, whose units lie `stride` apart.

    For softmax, z is shifted to a maximum of 0 and Σ exp z is returned.
    """
    normaliser = repeat(z, 0.0)
    stop = units * stride
    if output == Output.SOFTMAX:
        largest = load(z)
        for k in range(stride, stop, stride):
            largest = at_least(load(z + k), largest)
        for k in range(0, stop, stride):
            shifted = load(z + k) - largest
            power = exp(shifted)
            store(z + k, shifted)
            store(g + k, power)
            normaliser += power
        scale = 1.0 / normaliser
        for k in range(0, stop, stride):
            store(g + k, load(g + k) * scale)
        return normaliser
    for k in range(0, stop, stride):
        if output == Output.LOGISTIC:
            store(g + k, sigmoid(load(z + k)))
        elif output == Output.EXP:
            store(g + k, exp(load(z + k)))
        else:
            store(g + k, load(z + k) if output == Output.IDENTITY else repeat(z, math.nan))
    return normaliser


Pair = tuple[Vector, Vector]  # one output's term of the loss, and δ = ∂J/∂z


class _Unit(NamedTuple):
    """What a loss's formula may read about one output."""

    z: Vector
    g: Vector
    y: Vector
    index: Any
    parameter: Any
    ceiling: Any  # on a term of a log loss
    log_normaliser: Vector  # of a softmax


def _softmax_log_loss(u: _Unit) -> Pair:
    return u.y * at_most(u.log_normaliser - u.z, u.ceiling), u.g - u.y


def _logistic_log_loss(u: _Unit) -> Pair:
    """The cross-entropy from z, as g rounds to exactly 1 long before the loss stops growing."""
    tail = log1p(exp(-u.z.apply("fabs")))
    if_positive = at_most(at_least(-u.z, 0.0) + tail, u.ceiling)
    if_negative = at_most(at_least(u.z, 0.0) + tail, u.ceiling)
    return u.y * if_positive + (1.0 - u.y) * if_negative, u.g - u.y


def _squared_error(u: _Unit, slope: Operand = 1.0) -> Pair:
    """Half the squared error, where `slope` is ∂g/∂z."""
    residual = u.g - u.y
    return residual * residual * 0.5, residual * slope


def _pinball(u: _Unit, above: float, below: float) -> Pair:
    """The loss with the slope `above` where g > y, and `-below` where g < y."""
    residual = u.g - u.y
    slope = (residual > 0.0).choose(above, (residual < 0.0).choose(-below, 0.0))
    return slope * residual, slope


@inlined
def _quantiles(u: _Unit) -> Pair:
    level = (u.index % max(int(u.parameter), 1) + 0.5) / u.parameter
    return _pinball(u, 1.0 - level, level)


def _huber(u: _Unit) -> Pair:
    residual = u.g - u.y
    slope = at_least(at_most(residual, u.parameter), -u.parameter)
    return slope * (residual - 0.5 * slope), slope


def _poisson(u: _Unit) -> Pair:
    return (u.y > 0.0).choose(u.y * (log(u.y) - u.z), 0.0) - u.y + u.g, u.g - u.y


def _tweedie(u: _Unit) -> Pair:
    """Half the deviance of the mean exp z, for a power between 1 and 2."""
    z, y, one_less, two_less = u.z, u.y, 1.0 - u.parameter, 2.0 - u.parameter
    actual, predicted = (y > 0.0).choose(y * exp(one_less * z), 0.0), exp(two_less * z)
    saturated = (y > 0.0).choose(exp(two_less * log(y)), 0.0) / (one_less * two_less)
    return saturated - actual / one_less + predicted / two_less, predicted - actual


def _gamma(u: _Unit) -> Pair:
    """Half the gamma deviance of the mean exp z."""
    log_ratio = log(u.y) - u.z
    ratio = exp(log_ratio)
    return ratio - 1.0 - log_ratio, 1.0 - ratio


# By the loss's name and the output activation.
_FORMULAS = {
    ("log_loss", "softmax"): _softmax_log_loss,
    ("log_loss", "logistic"): _logistic_log_loss,
    ("squared_error", "identity"): _squared_error,
    ("squared_error", "logistic"): lambda u: _squared_error(u, u.g - u.g * u.g),
    ("squared_error", "softmax"): lambda u: _squared_error(u, u.g),
    ("absolute_error", "identity"): lambda u: _pinball(u, 1.0, 1.0),
    ("quantile", "identity"): lambda u: _pinball(u, 1.0 - u.parameter, u.parameter),
    ("quantiles", "identity"): _quantiles,
    ("huber", "identity"): _huber,
    ("poisson", "exp"): _poisson,
    ("tweedie", "exp"): _tweedie,
    ("gamma", "exp"): _gamma,
}
LOSS_CODES = {pair: code for code, pair in enumerate(_FORMULAS)}


@inlined
def _term_and_delta(code: int, unit: _Unit) -> Pair:
    for pair, formula in _FORMULAS.items():
        if code == LOSS_CODES[pair]:
            return formula(unit)
    return unit.z.like(math.nan), unit.z.like(math.nan)


def _weighted(value: Vector, weight: Vector) -> Vector:
    """A value times its row's weight. Rows of weight 0 pad a vector and may hold anything."""
    return (weight > 0.0).choose(value * weight, 0.0)


@inlined
def score_outputs(
    plan: Record, stage: Record, work: Span, first: int, rows: int, from_labels: bool
) -> None:
    """Write each row's weighted loss, and δ to `errors`. A missing target, NaN, adds nothing."""
    units, stride, output = stage.width, stage.stride, plan.output
    couples_outputs = plan.loss == LOSS_CODES["squared_error", "softmax"]
    for row in range(first, first + rows, lanes(work)):
        logits, errors = work + (stage.values + row), work + (stage.errors + row)
        targets, weight = work + (plan.targets + row), load(work + (plan.weights + row))
        normaliser = activate_outputs(output, logits, errors, units, stride)
        loss, overlap = repeat(work, 0.0), repeat(work, 0.0)
        log_normaliser = log(normaliser) if output == Output.SOFTMAX else normaliser
        for index in range(units):
            k = index * stride
            z, g = load(logits + k), load(errors + k)
            y = (load(targets) == index).choose(1.0, 0.0) if from_labels else load(targets + k)
            unit = _Unit(z, g, y, index, plan.loss_parameter, plan.loss_ceiling, log_normaliser)
            term, delta = [(y == y).choose(part, 0.0) for part in _term_and_delta(plan.loss, unit)]
            if couples_outputs:
                overlap += delta
                store(logits + k, g)
            loss += term
            store(errors + k, _weighted(delta, weight))
        if couples_outputs:  # δ = g ⊙ (u - uᵀg) with u = g - y; the loop left g in place of z
            for k in range(0, units * stride, stride):
                store(errors + k, load(errors + k) - _weighted(load(logits + k) * overlap, weight))
        store(work + (plan.losses + row), _weighted(loss, weight))
