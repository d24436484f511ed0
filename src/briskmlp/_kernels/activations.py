"""Hidden activations, each beside its derivative, and dropout."""

import math

from .codes import GELU_CUBIC, GELU_LINEAR, LEAKY_SLOPE, Activation
from .compiler.arithmetic import Vector
from .compiler.frontend import inlined, kernel
from .compiler.values import Span, lanes, load, repeat, store
from .elementary import at_least, sigmoid, tanh, uniform
from .records import Record


def _leaky(a: Vector, slope: float) -> tuple[Vector, Vector]:
    return (a > 0.0).choose(a, a * slope), (a > 0.0).choose(1.0, slope)


def relu(a: Vector) -> Vector:
    return at_least(a, 0.0)


def through_relu(h: Vector, error: Vector) -> Vector:
    """An error times ReLU's slope. That is read off h, so plain ReLU keeps no slopes."""
    return (h > 0.0).choose(error, 0.0)


def _relu(a: Vector) -> tuple[Vector, Vector]:
    return relu(a), through_relu(a, a.like(1.0))


def _logistic(a: Vector) -> tuple[Vector, Vector]:
    h = sigmoid(a)
    return h, h * (1.0 - h)


def _tanh(a: Vector) -> tuple[Vector, Vector]:
    h = tanh(a)
    return h, 1.0 - h * h


def _gated(a: Vector, linear: float, cubic: float) -> tuple[Vector, Vector]:
    """SiLU or GELU, a · sigmoid(linear a + cubic a³), and its slope."""
    cubic_part = cubic * a * a
    gate = sigmoid(a * (linear + cubic_part))
    h = a * gate
    return h, gate + h * (1.0 - gate) * (linear + 3.0 * cubic_part)


@inlined
def activation_and_slope(activation: int, position: Span) -> tuple[Vector, Vector]:
    """f(a) and f'(a) for the vector at `position`."""
    a = load(position)
    if activation == Activation.RELU:
        return _relu(a)
    if activation == Activation.TANH:
        return _tanh(a)
    if activation == Activation.LOGISTIC:
        return _logistic(a)
    if activation == Activation.SILU:
        return _gated(a, 1.0, 0.0)
    if activation == Activation.GELU:
        return _gated(a, GELU_LINEAR, GELU_CUBIC)
    if activation == Activation.LEAKY_RELU:
        return _leaky(a, LEAKY_SLOPE)
    if activation == Activation.IDENTITY:
        return a, a.like(1.0)
    return a.like(math.nan), a.like(math.nan)


def _dropout_factor(like: Span, counter: int, rate: Vector, kept_scale: Vector) -> Vector:
    return (uniform(like, counter) < rate).choose(0.0, kept_scale)


@kernel
def activate(
    stage: Record, work: Span, gains: Span, first: int, rows: int, dropout: float, counter: int
) -> None:
    """Turn a into h in place, and keep ∂h/∂a in `slopes` and ∂h/∂gain in `bends`.

    With a learned gain α, h = a + α (f(a) - a). `counter` numbers the first row's first unit
    for dropout.
    """
    width, stride, step = stage.width, stage.stride, lanes(work)
    values = work + (stage.values + first * stride)
    slopes = work + (stage.slopes + first * stride)
    bends = work + (stage.bends + first * stride)
    activation, has_gains, padded = stage.activation, stage.gains >= 0, stage.vectors * step
    rate, kept_scale = repeat(work, dropout), repeat(work, 1.0 / (1.0 - dropout))
    for row in range(rows):
        for unit in range(0, padded, step):
            offset = row * stride + unit
            h, slope = activation_and_slope(activation, values + offset)
            factor = kept_scale
            if dropout > 0.0:
                factor = _dropout_factor(work, counter + row * width + unit, rate, kept_scale)
            if has_gains:
                a, gain = load(values + offset), load(gains + unit)
                store(bends + offset, (h - a) * factor)
                h, slope = a + gain * (h - a), gain * (slope - 1.0) + 1.0
            store(values + offset, h * factor)
            store(slopes + offset, slope * factor)
        if activation == Activation.LOGISTIC:  # f(0) is not 0, and padding must stay 0
            for unit in range(width, padded):
                values[row * stride + unit] = 0.0


@kernel
def apply_slopes(stage: Record, work: Span, first: int, rows: int) -> None:
    """Turn ∂J/∂h into ∂J/∂a in place, and `bends` into each row's ∂J/∂gain."""
    start, stop, step = first * stage.stride, (first + rows) * stage.stride, lanes(work)
    errors = work + stage.errors
    if stage.gains >= 0:
        bends = work + stage.bends
        for offset in range(start, stop, step):
            store(bends + offset, load(bends + offset) * load(errors + offset))
    slopes = work + stage.slopes
    for offset in range(start, stop, step):
        store(errors + offset, load(errors + offset) * load(slopes + offset))
