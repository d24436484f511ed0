"""The first layer on CSR rows, which are never made dense.

A large one is updated without carrying all of it through memory at every batch.
A batch holds few of the columns, yet the weights of every column move at each step, by momentum,
penalty and decay. Those steps need no data. So when a column comes up, it takes this batch's step
and all the steps until the batch that holds it next, while it is in the nearest cache. The weights
are the same, and at the end of a slice every column has taken every step.
"""

from typing import Any, NamedTuple

from .compiler.arithmetic import total
from .compiler.frontend import inlined, kernel
from .compiler.values import Grid, Span, lanes, load, repeat, store
from .optimisers import StepSizes, batch_scale, step_sizes, update_column
from .records import SECOND_MOMENT, Record, Run

MOST_BATCHES = 62  # in a slice: a bit for each, and one for the end
STEP_FIELDS = 4  # `StepSizes`, and the batch's rows


class Lookahead(NamedTuple):
    """When each sparse column is next used. Zeros as a slice starts, and empty if not in use."""

    uses: Any  # (columns,): bit b is set if the slice's batch b holds the column
    slots: Any  # (columns,): the column's row in this batch's gradient, from 1; else 0
    steps: Any  # (tasks, MOST_BATCHES · STEP_FIELDS)


@inlined
def add_scaled(out: Span, source: Span, factor: float, vectors: int) -> None:
    scale = repeat(out, factor)
    for offset in range(0, vectors * lanes(out), lanes(out)):
        store(out + offset, load(source + offset) * scale + load(out + offset))


@kernel
def sparse_forward(run: Run, order: Span, first: int, rows: int) -> None:
    """Write a = x W + b for CSR rows; or, with no hidden layer, z without its bias."""
    stages, data, (parameters, work, *_) = run.tables.stages, run.data, run.buffers
    stage, step = stages[1], lanes(work)
    weights, down, vectors = parameters + stage.weights, stage.down, stage.vectors
    for row in range(rows):
        start, stop = data.x_starts[order[row]], data.x_starts[order[row] + 1]
        if len(stages) == 2:
            for unit in range(stage.width):
                z = 0.0
                for entry in range(start, stop):
                    z += data.x[entry] * weights[unit * down + data.x_columns[entry]]
                work[stage.values + unit * stage.stride + first + row] = z
            continue
        out = work + (stage.values + (first + row) * stage.stride)
        for unit in range(0, vectors * step, step):
            store(out + unit, load(parameters + (stage.biases + unit)))
        for entry in range(start, stop):
            add_scaled(out, weights + data.x_columns[entry] * down, data.x[entry], vectors)


@kernel
def sparse_gradient(run: Run, task: Record, out: Grid, order: Span, rows: int) -> None:
    """Add xᵀ e to `out`. A run is one input's weights; with no hidden layer, one unit's."""
    stages, data, stage = run.tables.stages, run.data, run.tables.stages[1]
    errors, stride = run.buffers.work + stage.errors, stage.stride
    for row in range(rows):
        for entry in range(data.x_starts[order[row]], data.x_starts[order[row] + 1]):
            column, value = data.x_columns[entry], data.x[entry]
            if len(stages) == 2:
                for unit in range(task.runs):
                    delta = errors[(task.unit + unit) * stride + row]
                    out.start[unit * out.down + column] += value * delta
            elif _holds(task, column):
                run_start = out.start + (column - task.first) * out.down
                add_scaled(run_start, errors + row * stride, value, task.length)


@inlined
def _plan_steps(run: Run, task: Record, uses: Span, steps: Span) -> None:
    """Note each batch's step, and which of the task's columns it holds."""
    plan, data, epoch, index = run.tables.plan[0], run.data, run.epoch, 0
    start, stop = plan.start, plan.stop
    momentum_power, beta_2_power = plan.momentum_power, plan.beta_2_power
    for position in range(start, stop, plan.batch_size):
        batch, rows = position // plan.batch_size, min(plan.batch_size, stop - position)
        penalty = plan.penalty * batch_scale(epoch, batch, rows)
        step = step_sizes(run, batch, penalty, momentum_power, beta_2_power)
        for field, value in enumerate((*step, rows)):
            steps[index * STEP_FIELDS + field] = value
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
def _sum_gradients(run: Run, task: Record, slots: Span, order: Span, rows: int) -> None:
    """Write xᵀ e to the scratch, with a row only for each column that occurs."""
    stage, data, (_, work, out, *_) = run.tables.stages[1], run.data, run.buffers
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
def _next_due(slots: Span, column: int, columns: int, index: int) -> int:
    """The first column from this one on that the batch holds. In a slice's first, all are due."""
    while index > 0 and column < columns and slots[column] == 0:
        column += 1
    return column


@inlined
def step_columns(run: Run, lookahead: Lookahead, job: int, position: int, rows: int) -> float:
    """Step the columns of the batch at `position`. Returns each step's penalty times its rows."""
    plan, task, (state, work, scratch, *_) = run.tables.plan[0], run.tables.tasks[job], run.buffers
    uses, slots, steps = lookahead
    steps, index = steps + job * steps.shape[1], (position - plan.start) // plan.batch_size
    if index == 0:
        _plan_steps(run, task, uses, steps)
    _sum_gradients(run, task, slots, run.epoch.order + position, rows)
    uses, slots, zeros = uses + task.first, slots + task.first, Grid(work + plan.zeros, 0, 0)
    column, width, penalty = _next_due(slots, 0, task.runs, index), task.length * lanes(work), 0.0
    while column < task.runs:
        following = _next_due(slots, column + 1, task.runs, index)
        weights = state + (task.offset + column * task.pitch)
        coming, gradient, batch = (following - column) * task.pitch, zeros, index
        if slots[column] > 0:
            gradient = Grid(scratch + (slots[column] - 1) * width, 0, lanes(work))
        while batch == index or (uses[column] >> batch) & 1 == 0:
            values = steps + batch * STEP_FIELDS
            step = StepSizes(values[0], values[1], values[2])
            # Each step fetches one of the coming column's arrays, so that no step waits for all.
            ahead = coming + min(batch - index, SECOND_MOMENT) * state.shape[1]
            squares = update_column(run, task, weights, gradient, step, ahead)
            if task.penalised * step.penalty > 0.0:
                penalty += 0.5 * step.penalty * total(squares) * values[3]
            gradient, batch = zeros, batch + 1
        slots[column], column = 0, following
    return penalty
