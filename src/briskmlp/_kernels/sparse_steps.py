"""Updating a large sparse first layer without carrying all of it through memory at every batch.

A batch holds few of the columns, yet the weights of every column move at each step, by momentum,
penalty and decay. Those steps need no data. So when a column comes up, it takes this batch's step
and all the steps until the batch that holds it next, while it is in the nearest cache. The weights
are the same, and at the end of a stretch every column has taken every step.
"""

from typing import Any, NamedTuple

from .codes import Rule
from .compiler.arithmetic import Vector, total
from .compiler.frontend import inlined
from .compiler.values import Span, lanes, load, prefetch, repeat, store
from .optimisers import _FORMULAS, _TAKE_DESCENT, Step, _constants, _stepped, corrected_rate
from .records import (
    DECAY,
    FIRST_MOMENT,
    PARAMETERS,
    RATE,
    SECOND_MOMENT,
    Buffers,
    Epoch,
    Examples,
    Record,
)
from .sparse import add_scaled

MOST_BATCHES = 62  # in a stretch: a bit for each, and one for the end
STEP_FIELDS = 4  # a `Step`, and the batch's rows
_ROWS_USED = {Rule.SGD: 1, Rule.ADAM: 3}  # of the state; the other rules use 2


class Lookahead(NamedTuple):
    """Zeros at the start of a stretch. Each task writes its own part. Empty if not in use."""

    uses: Any  # (columns,): bit b is set if the stretch's batch b holds the column
    slots: Any  # (columns,): the column's row in this batch's gradient, from 1; else 0
    steps: Any  # (tasks, MOST_BATCHES · STEP_FIELDS)


@inlined
def plan_steps(
    plan: Record, task: Record, data: Examples, epoch: Epoch, uses: Span, steps: Span,
    start: int, stop: int, momentum_power: float, beta_2_power: float,
) -> None:  # fmt: skip
    """Note each batch's step, and which of the task's columns it holds."""
    index = 0
    for position in range(start, stop, plan.batch_size):
        batch, rows = position // plan.batch_size, min(plan.batch_size, stop - position)
        scale = 1.0 / (epoch.batch_weights[batch] if len(epoch.batch_weights) else rows)
        settings = epoch.schedule + 3 * min(batch, len(epoch.schedule) - 1)
        step = steps + index * STEP_FIELDS
        step[0] = corrected_rate(plan, settings[RATE], momentum_power, beta_2_power)
        step[1], step[2], step[3] = settings[RATE] * settings[DECAY], plan.penalty * scale, rows
        for place in range(position, position + rows):
            row = epoch.order[place]
            for entry in range(data.x_starts[row], data.x_starts[row + 1]):
                column = data.x_columns[entry]
                if _holds(task, column):
                    uses[column] = uses[column] | (1 << index)
        index += 1
        momentum_power *= plan.momentum
        beta_2_power *= plan.beta_2
    for column in range(task.first, task.first + task.runs):
        uses[column] = uses[column] | (1 << index)


def _holds(task: Record, column: int) -> Any:
    return (column >= task.first) & (column < task.first + task.runs)


@inlined
def _sum_gradients(
    stage: Record, task: Record, work: Span, out: Span, data: Examples, slots: Span,
    order: Span, rows: int,
) -> None:  # fmt: skip
    """xᵀ e, with a row only for each column that occurs."""
    width, used = task.length * lanes(work), 0
    for row in range(rows):
        errors = work + (stage.errors + row * stage.stride)
        for entry in range(data.x_starts[order[row]], data.x_starts[order[row] + 1]):
            column = data.x_columns[entry]
            if _holds(task, column):
                if slots[column] == 0:
                    for unit in range(0, width, lanes(work)):
                        store(out + (used * width + unit), repeat(work, 0.0))
                    used += 1
                    slots[column] = used
                add_scaled(out + (slots[column] - 1) * width, errors, data.x[entry], task.length)


@inlined
def _next_due(slots: Span, run: int, runs: int, index: int) -> int:
    """In a stretch's first batch every column is due."""
    while index > 0 and run < runs and slots[run] == 0:
        run += 1
    return run


@inlined
def _update_run(
    plan: Record, task: Record, start: Span, size: int, gradient: Span, across: int, step: Step,
    coming: int,
) -> Vector:  # fmt: skip
    """Step one column's weights. Those `coming` numbers on are fetched meanwhile."""
    c, squares = _constants(plan, task, start, step), [repeat(start, 0.0)]
    for rule in _FORMULAS:
        if plan.rule == rule:
            for i in range(task.length):
                place, g = start + i * lanes(start), load(gradient + i * across)
                for row in (PARAMETERS, FIRST_MOMENT, SECOND_MOMENT)[: _ROWS_USED.get(rule, 2)]:
                    prefetch(place + (coming + row * size), True)
                g = c.rate * g if rule in _TAKE_DESCENT else g
                squares = _stepped(rule, c, place, size, g, squares)
    return squares[0]


@inlined
def step_columns(
    plan: Record, stage: Record, task: Record, buffers: Buffers, size: int, data: Examples,
    uses: Span, slots: Span, steps: Span, order: Span, rows: int, index: int,
) -> float:  # fmt: skip
    """For the stretch's batch `index`. Returns each step's penalty times its rows, summed."""
    state, work, scratch = buffers.state, buffers.work, buffers.scratch
    _sum_gradients(stage, task, work, scratch, data, slots, order, rows)
    uses, slots = uses + task.first, slots + task.first
    width, penalty = task.length * lanes(work), 0.0
    run = _next_due(slots, 0, task.runs, index)
    while run < task.runs:
        following = _next_due(slots, run + 1, task.runs, index)
        weights = state + (task.offset + run * task.pitch)
        coming = (following - run) * task.pitch
        gradient, across = work + plan.zeros, 0
        if slots[run] > 0:
            gradient, across = scratch + (slots[run] - 1) * width, lanes(work)
        batch = index
        while batch == index or (uses[run] >> batch) & 1 == 0:
            values = steps + batch * STEP_FIELDS
            step = Step(values[0], values[1], values[2])
            squares = _update_run(plan, task, weights, size, gradient, across, step, coming)
            if task.penalised * step.penalty > 0.0:
                penalty += 0.5 * step.penalty * total(squares) * values[3]
            gradient, across, batch = work + plan.zeros, 0, batch + 1
        slots[run], run = 0, following
    return penalty
