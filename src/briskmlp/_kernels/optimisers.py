"""One update of a block of parameters, with the L2 penalty and weight decay folded in."""

from typing import NamedTuple

from .bridge import lanes, load, repeat, store, total, traced
from .codes import Rule
from .compiling import kernel
from .products import at
from .records import FIRST_MOMENT, SECOND_MOMENT, Record
from .values import Grid, Span, Vector


class Step(NamedTuple):
    """What changes from one batch to the next."""

    rate: float  # with Adam's bias correction
    shrink: float  # the share of a weight that decay removes
    penalty: float  # alpha over the batch's weight


@traced("vector")
def _adam_direction(mean: Vector, square: Vector, epsilon: Vector) -> Vector:
    return mean / (square.apply("sqrt") + epsilon)


@kernel
def update(
    plan: Record, task: Record, state: Span, size: int, gradient: Grid, factors: Grid, step: Step
) -> float:
    """Step the task's parameters, and return the sum of their squares before the step.

    The data's gradient for vector i of a run is gradient[run, i] · factors[i]. That form lets one
    example's outer product e xᵀ be applied without ever being stored.

    SGD        θ ← θ - η g
    Momentum   v ← μ v - η g;  θ ← θ + v
    Nesterov   v ← μ v - η g;  θ ← θ + μ v - η g
    Adam       m ← β₁ m + (1 - β₁) g;  v ← β₂ v + (1 - β₂) g²;  θ ← θ - η m / (√v + ε)
    """
    rule, width, length = plan.rule, lanes(state), task.length
    rate = repeat(state, step.rate * task.rate_scale)
    kept = repeat(state, 1.0 - step.shrink * task.decay_scale)
    penalty = repeat(state, step.penalty * task.penalised)
    momentum, momentum_rest = repeat(state, plan.momentum), repeat(state, 1.0 - plan.momentum)
    beta_2, beta_2_rest = repeat(state, plan.beta_2), repeat(state, 1.0 - plan.beta_2)
    epsilon = repeat(state, plan.epsilon)
    # Two sums take turns, so that neither waits for its last addition.
    squares, other_squares = repeat(state, 0.0), repeat(state, 0.0)
    for run in range(task.runs):
        parameters = state + (task.offset + run * task.pitch)
        first, second = parameters + FIRST_MOMENT * size, parameters + SECOND_MOMENT * size
        for i in range(length):
            offset = i * width
            theta = load(parameters + offset)
            squares, other_squares = other_squares, theta * theta + squares
            g = load(at(gradient, run, i)) * at(factors, 0, i)[0] + penalty * theta
            if rule == Rule.ADAM:
                mean = momentum * load(first + offset) + momentum_rest * g
                square = beta_2 * load(second + offset) + beta_2_rest * g * g
                store(first + offset, mean)
                store(second + offset, square)
                theta = theta * kept - rate * _adam_direction(mean, square, epsilon)
            elif rule == Rule.SGD:
                theta = theta * kept - rate * g
            elif rule == Rule.KEEP_GRADIENT:
                store(first + offset, g)
            else:
                descent = rate * g
                velocity = momentum * load(first + offset) - descent
                store(first + offset, velocity)
                if rule == Rule.NESTEROV:
                    velocity = momentum * velocity - descent
                theta = theta * kept + velocity
            store(parameters + offset, theta)
    return total(squares + other_squares)
