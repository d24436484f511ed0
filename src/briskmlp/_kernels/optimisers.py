"""One update of a block of parameters, with the L2 penalty and weight decay folded in."""

from typing import Any, NamedTuple

from .codes import Rule
from .compiler.arithmetic import Vector, joined, parted, sqrt
from .compiler.frontend import inlined
from .compiler.values import Grid, Span, lanes, load, prefetch, repeat, store
from .elementary import square_root
from .products import DOT_ROWS
from .records import DECAY, FIRST_MOMENT, RATE, SECOND_MOMENT, Epoch, Record, Run


class StepSizes(NamedTuple):
    """The sizes of one batch's update."""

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
    store(first, g)
    return theta


def _sgd(c: _Constants, theta: Vector, descent: Vector, first: Span, second: Span) -> Vector:
    """Plain descent: θ ← θ - η g. Here the penalty only adds to the shrinking."""
    return (theta - (c.shrink + c.rate * c.penalty) * theta) - descent


def _momentum(c: _Constants, theta: Vector, descent: Vector, first: Span, second: Span) -> Vector:
    """Momentum: v ← μ v - η g;  θ ← θ + v."""
    velocity = c.momentum * load(first, theta.lanes) - descent
    store(first, velocity)
    return theta * c.kept + velocity


def _nesterov(c: _Constants, theta: Vector, descent: Vector, first: Span, second: Span) -> Vector:
    """Nesterov's momentum: v ← μ v - η g;  θ ← θ + μ v - η g."""
    velocity = c.momentum * load(first, theta.lanes) - descent
    store(first, velocity)
    return theta * c.kept + (c.momentum * velocity - descent)


def _adam(c: _Constants, theta: Vector, g: Vector, first: Span, second: Span) -> Vector:
    """Adam: m ← β₁ m + (1 - β₁) g;  v ← β₂ v + (1 - β₂) g²;  θ ← θ - η m / (√v + ε)."""
    mean = c.momentum * load(first, theta.lanes) + c.momentum_rest * g
    square = c.beta_2 * load(second, theta.lanes) + c.beta_2_rest * g * g
    store(first, mean)
    store(second, square)
    return theta * c.kept - c.rate * mean / (square_root(square) + c.epsilon)


_FORMULAS = {
    Rule.KEEP_GRADIENT: _keep_gradient,
    Rule.SGD: _sgd,
    Rule.MOMENTUM: _momentum,
    Rule.NESTEROV: _nesterov,
    Rule.ADAM: _adam,
}
_WITH_VELOCITY = (Rule.MOMENTUM, Rule.NESTEROV)
_TAKE_DESCENT = (Rule.SGD, *_WITH_VELOCITY)  # η g in place of g


def _stepped(
    rule: Rule, c: _Constants, place: Span, size: int, gradients: list[Vector], squares: Any
) -> Any:
    """Step adjacent vectors. The sums of squares take turns, so that none waits for its last."""
    g, c = joined(gradients), _Constants(*(joined([own] * len(gradients)) for own in c))
    theta = load(place, g.lanes)
    if rule != Rule.SGD:
        g = (c.rate * c.penalty if rule in _TAKE_DESCENT else c.penalty) * theta + g
    moments = place + size * FIRST_MOMENT, place + size * SECOND_MOMENT
    store(place, _FORMULAS[rule](c, theta, g, *moments))
    for part in parted(theta, len(gradients)):
        squares = [*squares[1:], part * part + squares[0]]
    return squares


def _groups(rule: Rule) -> list[range]:
    """How many vectors are stepped together. Adam's chain is long, so two share the wait."""
    return [range(2)] * (rule == Rule.ADAM) + [range(1)]


@inlined
def update(
    run: Run, task: Record, vectors: Grid, factors: Grid, is_outer_product: bool, step: StepSizes
) -> Vector:
    """Step the task's parameters. The result's lanes add up to their squares before the step.

    The data's gradient for vector i of run r is vectors[r, i] · factors[r], or as an outer product
    vectors[r] · factors[i]. Each rule has a loop of its own: at a batch of one row, a branch would
    cost as much as the step.
    """
    plan, state, size = run.tables.plan[0], run.buffers.state, run.buffers.state.shape[1]
    c, width = _constants(plan, task, state, step), lanes(state)
    squares = [repeat(state, 0.0)] * (DOT_ROWS if is_outer_product else 2)
    cases = [(plan.rule == rule, rule, c) for rule in _FORMULAS]
    if is_outer_product:  # multiplications bound these steps, and without decay one is saved
        plain, no_decay = c._replace(kept=repeat(state, 1.0)), step.shrink == 0.0
        cases = [((plan.rule == rule) & no_decay, rule, plain) for rule in _WITH_VELOCITY] + cases
    for applies, rule, c in cases:
        if applies:
            for r in range(task.runs):
                block = state + (task.offset + r * task.pitch)
                line, numbers = vectors.entry(r, 0), factors.entry(r, 0)
                fixed = load(line) if is_outer_product else repeat(state, numbers[0])
                if rule in _TAKE_DESCENT:
                    fixed = c.rate * fixed
                i = 0
                # One example's inputs and a panel's rows are both padded to a multiple of 4.
                for group in [range(DOT_ROWS)] if is_outer_product else _groups(rule):
                    while i + (1 if is_outer_product else len(group)) <= task.length:
                        gradients = [
                            fixed * (numbers[j] if is_outer_product else load(line + j * width))
                            for j in [i + extra for extra in group]
                        ]
                        squares = _stepped(rule, c, block + i * width, size, gradients, squares)
                        i += len(group)
            return sum(squares[1:], squares[0])
    return squares[0]


@inlined
def update_column(
    run: Run, task: Record, start: Span, gradient: Grid, step: StepSizes, coming: int
) -> Vector:
    """Step one sparse input's weights. Those `coming` numbers on are fetched meanwhile."""
    plan, size = run.tables.plan[0], run.buffers.state.shape[1]
    c, squares = _constants(plan, task, start, step), [repeat(start, 0.0)]
    for rule in _FORMULAS:
        if plan.rule == rule:
            i = 0
            for group in _groups(rule):
                while i + len(group) <= task.length:
                    place = start + i * lanes(start)
                    for extra in group:
                        prefetch(place + (coming + extra * lanes(start)), True)
                    gradients = [load(gradient.entry(0, i + extra)) for extra in group]
                    gradients = [c.rate * g if rule in _TAKE_DESCENT else g for g in gradients]
                    squares = _stepped(rule, c, place, size, gradients, squares)
                    i += len(group)
    return squares[0]


@inlined
def settings_of(epoch: Epoch, batch: int) -> Span:
    """A batch's row of the schedule."""
    return epoch.schedule + 3 * min(batch, len(epoch.schedule) - 1)


@inlined
def batch_scale(epoch: Epoch, batch: int, rows: int) -> float:
    """1 over a batch's weight."""
    return 1.0 / (epoch.batch_weights[batch] if len(epoch.batch_weights) else rows)


@inlined
def step_sizes(
    run: Run, batch: int, penalty: float, momentum_power: float, beta_2_power: float
) -> StepSizes:
    """A batch's rate, decay and penalty. The powers are β₁ᵗ and β₂ᵗ."""
    settings = settings_of(run.epoch, batch)
    rate, shrink = settings[RATE], settings[RATE] * settings[DECAY]
    if run.tables.plan[0].rule == Rule.ADAM:
        rate *= sqrt(1.0 - beta_2_power) / (1.0 - momentum_power)
    return StepSizes(rate, shrink, penalty)


def _constants(plan: Record, task: Record, state: Span, step: StepSizes) -> _Constants:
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
