"""One update of a block of parameters, with the L2 penalty and weight decay folded in."""

from collections.abc import Callable
from typing import NamedTuple

from .bridge import repeat, traced
from .codes import Rule
from .compiling import inlined
from .products import DOT_ROWS, entry
from .records import FIRST_MOMENT, SECOND_MOMENT, Record
from .values import Grid, Index, Span, Variable, Vector


class Step(NamedTuple):
    """What changes from one batch to the next."""

    rate: float  # with Adam's bias correction
    shrink: float  # the share of a weight that decay removes
    penalty: float  # alpha over the batch's weight


class _Constants(NamedTuple):
    rate: Vector
    shrink: Vector
    kept: Vector  # 1 - shrink
    penalty: Vector
    momentum: Vector
    momentum_rest: Vector  # 1 - β₁, from before rounding to float32
    beta_2: Vector
    beta_2_rest: Vector
    epsilon: Vector


def _keep_gradient(c: _Constants, theta: Vector, g: Vector, first: Span, second: Span) -> Vector:
    first.store(g)
    return theta


def _sgd(c: _Constants, theta: Vector, descent: Vector, first: Span, second: Span) -> Vector:
    """θ ← θ - η g. Here `descent` comes without the penalty, which only adds to the shrinking."""
    return (theta - (c.shrink + c.rate * c.penalty) * theta) - descent


def _momentum(c: _Constants, theta: Vector, descent: Vector, first: Span, second: Span) -> Vector:
    """v ← μ v - η g;  θ ← θ + v"""
    velocity = c.momentum * first.load() - descent
    first.store(velocity)
    return theta * c.kept + velocity


def _nesterov(c: _Constants, theta: Vector, descent: Vector, first: Span, second: Span) -> Vector:
    """v ← μ v - η g;  θ ← θ + μ v - η g"""
    velocity = c.momentum * first.load() - descent
    first.store(velocity)
    return theta * c.kept + (c.momentum * velocity - descent)


def _adam(c: _Constants, theta: Vector, g: Vector, first: Span, second: Span) -> Vector:
    """m ← β₁ m + (1 - β₁) g;  v ← β₂ v + (1 - β₂) g²;  θ ← θ - η m / (√v + ε)"""
    mean = c.momentum * first.load() + c.momentum_rest * g
    square = c.beta_2 * second.load() + c.beta_2_rest * g * g
    first.store(mean)
    second.store(square)
    return theta * c.kept - c.rate * (mean / (square.apply("sqrt") + c.epsilon))


_FORMULAS = {
    Rule.KEEP_GRADIENT: _keep_gradient,
    Rule.SGD: _sgd,
    Rule.MOMENTUM: _momentum,
    Rule.NESTEROV: _nesterov,
    Rule.ADAM: _adam,
}
_TAKE_DESCENT = (Rule.SGD, Rule.MOMENTUM, Rule.NESTEROV)  # η g in place of g


def _sweep(is_outer_product: bool) -> Callable[..., Vector]:
    """A loop for each rule: at a batch of one row, the branch would cost as much as the step."""
    # One example's inputs and a panel's rows are both padded with zeros to a multiple of 4.
    unrolled = DOT_ROWS if is_outer_product else 1

    @traced("vector")
    def sweep(
        parameters: Grid,
        size: Index,
        runs: Index,
        turns: Index,
        gradient: Grid,
        factors: Grid,
        rule: Index,
        c: _Constants,
    ) -> Vector:
        like, step = c.rate.like, c.rate.lanes
        # Sums take turns, so that none waits for its last addition.
        sums = [Variable(like(0.0)) for _ in range(max(2, unrolled))]
        for code, formula in _FORMULAS.items():
            with rule.when_equal(code), runs.times() as run:
                scale = c.rate if code in _TAKE_DESCENT else like(1.0)
                vectors, numbers = entry(gradient, run, 0), entry(factors, run, 0)
                fixed = scale * (vectors.load() if is_outer_product else numbers[0])
                with turns.times() as turn:
                    squares = [variable.get() for variable in sums]
                    for i in (turn * unrolled + extra for extra in range(unrolled)):
                        place = entry(parameters, run, 0) + i * step
                        theta = place.load()
                        squares = [*squares[1:], theta * theta + squares[0]]
                        varying = numbers[i] if is_outer_product else (vectors + i * step).load()
                        g = fixed * varying
                        if code != Rule.SGD:
                            g = (scale * c.penalty) * theta + g
                        moments = place + size * FIRST_MOMENT, place + size * SECOND_MOMENT
                        place.store(formula(c, theta, g, *moments))
                    for variable, value in zip(sums, squares, strict=True):
                        variable.set(value)
        return sum((variable.get() for variable in sums[1:]), sums[0].get())

    return sweep


_sweep_outer_product = _sweep(True)
_sweep_scaled_runs = _sweep(False)


@inlined
def corrected_rate(plan: Record, rate: float, momentum_power: float, beta_2_power: float) -> float:
    """The powers are β₁ᵗ and β₂ᵗ."""
    if plan.rule == Rule.ADAM:
        return rate * ((1.0 - beta_2_power) ** 0.5 / (1.0 - momentum_power))
    return rate


@inlined
def _constants(plan: Record, task: Record, state: Span, step: Step) -> _Constants:
    return _Constants(
        repeat(state, step.rate * task.rate_scale),
        repeat(state, step.shrink * task.decay_scale),
        repeat(state, 1.0 - step.shrink * task.decay_scale),
        repeat(state, step.penalty * task.penalised),
        repeat(state, plan.momentum),
        repeat(state, 1.0 - plan.momentum),
        repeat(state, plan.beta_2),
        repeat(state, 1.0 - plan.beta_2),
        repeat(state, plan.epsilon),
    )


@inlined
def update_scaled(
    plan: Record, task: Record, state: Span, size: int, vectors: Grid, factors: Grid, step: Step
) -> Vector:
    """Step the task's parameters. The result's lanes add up to their squares before the step.

    The data's gradient for vector i of a run is vectors[run, i] · factors[run].
    """
    block, c = Grid(state + task.offset, task.pitch, 0), _constants(plan, task, state, step)
    return _sweep_scaled_runs(block, size, task.runs, task.length, vectors, factors, plan.rule, c)


@inlined
def update_by_outer_product(
    plan: Record, task: Record, state: Span, size: int, vectors: Grid, factors: Grid, step: Step
) -> Vector:
    """The same, for the gradient vectors[run] · factors[i]."""
    block, c = Grid(state + task.offset, task.pitch, 0), _constants(plan, task, state, step)
    turns = (task.length + DOT_ROWS - 1) // DOT_ROWS
    return _sweep_outer_product(block, size, task.runs, turns, vectors, factors, plan.rule, c)
