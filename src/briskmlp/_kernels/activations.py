"""Hidden activations, each beside its derivative, and dropout."""

import math

from .codes import GELU_CUBIC, GELU_LINEAR, LEAKY_SLOPE, Activation
from .compiler.arithmetic import Vector, is_one, joined, parted
from .compiler.frontend import inlined, kernel
from .compiler.host import REGISTERS
from .compiler.values import Span, lanes, load, repeat, store
from .elementary import RANDOM_BITS, at_least, random_integers, sigmoid, tanh
from .records import Record, RowBlock

# Rows that are activated together. A block's buffers have room for a multiple of them.
_GROUP = range(4 if REGISTERS >= 32 else 2)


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


def _silu(a: Vector) -> tuple[Vector, Vector]:
    gate = sigmoid(a)
    h = a * gate
    return h, gate + h * (1.0 - gate)


def _gelu(a: Vector) -> tuple[Vector, Vector]:
    cubic_part = GELU_CUBIC * a * a
    gate = sigmoid(a * (GELU_LINEAR + cubic_part))
    h = a * gate
    return h, gate + h * (1.0 - gate) * (GELU_LINEAR + 3.0 * cubic_part)


@inlined
def activation_and_slope(activation: int, a: Vector) -> tuple[Vector, Vector]:
    """f(a) and f'(a)."""
    if activation == Activation.RELU:
        return _relu(a)
    if activation == Activation.SILU:
        return _silu(a)
    if activation == Activation.TANH:
        return _tanh(a)
    if activation == Activation.LOGISTIC:
        return _logistic(a)
    if activation == Activation.GELU:
        return _gelu(a)
    if activation == Activation.LEAKY_RELU:
        return _leaky(a, LEAKY_SLOPE)
    if activation == Activation.IDENTITY:
        return a, a.like(1.0)
    return a.like(math.nan), a.like(math.nan)


def _store_rows(start: Span, stride: int, rows: Vector) -> None:
    for row, vector in enumerate(parted(rows, rows.lanes // lanes(start))):
        store(start + row * stride, vector)


@inlined
def _activate(
    group: range, stage: Record, work: Span, gains: Span, block: RowBlock, stream: int
) -> None:
    width, stride, step = stage.width, stage.stride, lanes(work)
    values, padded = work + (stage.values + block.first * stride), stage.vectors * step
    to_slopes, to_bends = stage.slopes - stage.values, stage.bends - stage.values
    activation, has_gains, trains = stage.activation, stage.gains >= 0, stage.errors >= 0
    rate, drops = repeat(work, block.dropout).first(), block.dropout > 0.0
    lowest_kept = 2**RANDOM_BITS - int((1.0 - rate) * 2**RANDOM_BITS)
    in_group = joined(
        [Vector.of("i32", range(step)) + (block.row_in_batch + i) * width for i in group]
    )
    kept_scale = joined([repeat(work, 1.0 / (1.0 - block.dropout))] * len(group))
    for unit in range(0, padded, step):
        gain = joined([load(gains + unit) if has_gains else repeat(work, 1.0)] * len(group))
        counters = in_group + (stream + unit)
        for row in range(0, block.rows, len(group)):
            place = values + (row * stride + unit)
            a = joined([load(place + i * stride) for i in group])
            h, slope = activation_and_slope(activation, a)
            bend = h - a
            if has_gains:
                h, slope = gain * bend + a, gain * slope + (1.0 - gain)
            if drops:
                factor = (random_integers(counters) >= lowest_kept).choose(kept_scale, 0.0)
                h, slope, bend = h * factor, slope * factor, bend * factor
                counters += len(group) * width
            _store_rows(place, stride, h)
            if trains:
                _store_rows(place + to_slopes, stride, slope)
                if has_gains:
                    _store_rows(place + to_bends, stride, bend)
    if activation == Activation.LOGISTIC:  # f(0) is not 0, and padding must stay 0
        for row in range(block.rows):
            for unit in range(width, padded):
                values[row * stride + unit] = 0.0


@kernel
def _activate_groups(stage: Record, work: Span, gains: Span, block: RowBlock, stream: int) -> None:
    _activate(_GROUP, stage, work, gains, block, stream)


def activate(stage: Record, work: Span, gains: Span, block: RowBlock, stream: int) -> None:
    """Turn a into h in place. In training, keep ∂h/∂a in `slopes` and ∂h/∂gain in `bends`.

    With a learned gain α, h = a + α (f(a) - a). `stream` is the first of dropout's counters.
    """
    if is_one(block.rows):
        _activate(range(1), stage, work, gains, block, stream)
    else:
        _activate_groups(stage, work, gains, block, stream)
