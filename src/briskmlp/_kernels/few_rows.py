"""One layer for a handful of rows, straight from (fan_in, fan_out) weights.

Packing the weights for the tiled products would take longer than using them once.
"""

from typing import Any

from .activations import activation_and_slope
from .compiler.values import lanes, load, repeat, store
from .compiling import EntryPoint
from .losses import activate_outputs


@EntryPoint
def dense_layer(
    x: Any,  # (rows, fan_in)
    weights: Any,
    biases: Any,
    function: int,  # an Output for the last layer, else an Activation
    is_last: bool,
    out: Any,  # (rows, fan_out)
    scratch: Any,  # at least (fan_out + 1) · lanes numbers
) -> None:
    fan_in, fan_out = weights.shape
    a, step = scratch, lanes(scratch)
    whole = fan_out - fan_out % step
    for row in range(len(x)):
        inputs, result = x + row * x.shape[1], out + row * fan_out
        store(a + whole, repeat(a, 0.0))
        for unit in range(fan_out):
            a[unit] = biases[unit]
        for i in range(fan_in):
            value, line = inputs[i], weights + i * fan_out
            for unit in range(0, whole, step):
                store(a + unit, load(line + unit) * value + load(a + unit))
            for unit in range(whole, fan_out):
                a[unit] += line[unit] * value
        if is_last:  # the outputs want a vector for each unit
            for unit in range(fan_out - 1, -1, -1):
                store(a + unit * step, repeat(a, a[unit]))
            activate_outputs(function, a, a, fan_out, step)
        else:
            for unit in range(0, fan_out, step):
                store(a + unit, activation_and_slope(function, a + unit)[0])
        for unit in range(fan_out):
            result[unit] = a[unit * step if is_last else unit]
