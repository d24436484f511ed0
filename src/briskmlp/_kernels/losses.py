"""Output activations and losses, each beside its derivative. A vector holds adjacent rows."""

from .codes import Loss, Output
from .compiler.arithmetic import Vector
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
            store(g + k, load(z + k))
    return normaliser


def _softmax_log_loss(z: Vector, y: Vector, log_normaliser: Vector, ceiling: float) -> Vector:
    return y * at_most(log_normaliser - z, ceiling)


def _logistic_log_loss(z: Vector, y: Vector, ceiling: float) -> Vector:
    """From z, as g rounds to exactly 1 long before the loss stops growing."""
    tail = log1p(exp(-z.apply("fabs")))
    if_positive = at_most(at_least(-z, 0.0) + tail, ceiling)
    if_negative = at_most(at_least(z, 0.0) + tail, ceiling)
    return y * if_positive + (1.0 - y) * if_negative


def _poisson(z: Vector, g: Vector, y: Vector) -> Vector:
    return (y > 0.0).choose(y * (log(y) - z), 0.0) - y + g


def _tweedie(z: Vector, y: Vector, power: float) -> tuple[Vector, Vector]:
    """Half the deviance of the mean exp z, for 1 < power < 2."""
    one_less, two_less = 1.0 - power, 2.0 - power
    actual, predicted = (y > 0.0).choose(y * exp(one_less * z), 0.0), exp(two_less * z)
    saturated = (y > 0.0).choose(exp(two_less * log(y)), 0.0) / (one_less * two_less)
    return saturated - actual / one_less + predicted / two_less, predicted - actual


def _pinball(residual: Vector, above: float, below: float) -> tuple[Vector, Vector]:
    """Slope `above` where g > y and `-below` where g < y."""
    slope = (residual > 0.0).choose(above, (residual < 0.0).choose(-below, 0.0))
    return slope * residual, slope


def _huber(residual: Vector, threshold: float) -> tuple[Vector, Vector]:
    slope = at_least(at_most(residual, threshold), -threshold)
    return slope * (residual - 0.5 * slope), slope


def _weighted(value: Vector, weight: Vector) -> Vector:
    """Rows of weight 0 pad a vector and may hold anything."""
    return (weight > 0.0).choose(value * weight, 0.0)


@inlined
def score_outputs(
    plan: Record, stage: Record, work: Span, first: int, rows: int, from_labels: bool
) -> None:
    """Each row's weighted loss, and δ = ∂J/∂z in `errors`. Squared losses are halved."""
    units, stride, kind, output = stage.width, stage.stride, plan.loss, plan.output
    parameter, ceiling = plan.loss_parameter, plan.loss_ceiling
    for row in range(first, first + rows, lanes(work)):
        logits, errors = work + (stage.values + row), work + (stage.errors + row)
        targets, weight = work + (plan.targets + row), load(work + (plan.weights + row))
        normaliser = activate_outputs(output, logits, errors, units, stride)
        loss, overlap = repeat(work, 0.0), repeat(work, 0.0)
        log_normaliser = log(normaliser) if output == Output.SOFTMAX else normaliser
        for unit in range(units):
            k = unit * stride
            z, g = load(logits + k), load(errors + k)
            y = (load(targets) == unit).choose(1.0, 0.0) if from_labels else load(targets + k)
            delta = g - y
            if kind == Loss.LOG_LOSS and output == Output.SOFTMAX:
                term = _softmax_log_loss(z, y, log_normaliser, ceiling)
            elif kind == Loss.LOG_LOSS:
                term = _logistic_log_loss(z, y, ceiling)
            elif kind == Loss.SQUARED_ERROR:
                term = delta * delta * 0.5
                if output == Output.LOGISTIC:
                    delta *= g - g * g
                elif output == Output.SOFTMAX:
                    delta *= g
                    overlap += delta
                    store(logits + k, g)
            elif kind == Loss.POISSON:
                term = _poisson(z, g, y)
            elif kind == Loss.TWEEDIE:
                term, delta = _tweedie(z, y, parameter)
            elif kind == Loss.HUBER:
                term, delta = _huber(delta, parameter)
            elif kind == Loss.QUANTILE:
                term, delta = _pinball(delta, 1.0 - parameter, parameter)
            elif kind == Loss.QUANTILES:
                level = (unit % max(int(parameter), 1) + 0.5) / parameter
                term, delta = _pinball(delta, 1.0 - level, level)
            else:
                term, delta = _pinball(delta, 1.0, 1.0)
            loss += term
            store(errors + k, _weighted(delta, weight))
        if kind == Loss.SQUARED_ERROR and output == Output.SOFTMAX:
            # δ = g ⊙ (u - uᵀg) with u = g - y; the loop left g in place of z.
            for k in range(0, units * stride, stride):
                store(errors + k, load(errors + k) - _weighted(load(logits + k) * overlap, weight))
        store(work + (plan.losses + row), _weighted(loss, weight))
