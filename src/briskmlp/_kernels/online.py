"""The kernel for batches of one dense row.

Such a step is a few hundred instructions, each waiting for the last, so the blocks, phases and
stored gradients of `epoch` would cost more than its arithmetic. The formulas are the same ones.
Each output is repeated across a whole vector, as a vector cannot be read quickly from memory that
was just written in smaller pieces.
"""

from .activations import apply_slopes
from .codes import Part
from .compiler.arithmetic import Vector, total
from .compiler.frontend import inlined
from .compiler.values import Grid, Span, lanes, load, prefetch, repeat, store
from .compiling import EntryPoint
from .layers import (
    PREFETCH_ROWS,
    activate_hidden,
    back_through,
    forward_to,
    gather,
    rows_of,
    weights_of,
)
from .losses import score_outputs
from .machine import flush_denormals, restore_denormals
from .optimisers import Step, corrected_rate, update_by_outer_product, update_scaled
from .products import Product, multiply_row, multiply_transposed
from .records import DECAY, DROPOUT, RATE, Buffers, Epoch, Examples, Record, Stretch, Tables


@inlined
def _forward(
    plan: Record, stages: Record, parameters: Span, work: Span, dropout: float, number: int
) -> None:
    last, step = len(stages) - 1, lanes(work)
    for index in range(1, last):
        below, stage = stages[index - 1], stages[index]
        out, biases = rows_of(stage, work, stage.values, 0), parameters + stage.biases
        inputs, weights = Grid(work + below.values, 0, 1), weights_of(stage, parameters)
        product = Product(
            out, Grid(biases, 0, step), inputs, weights, below.width, forward_to(stage)
        )
        multiply_row(product, 0, stage.vectors)
        if stage.slopes >= 0:
            activate_hidden(plan, stages, index, parameters, work, 0, 1, dropout, number, 0)
    below, stage = stages[last - 1], stages[last]
    for unit in range(stage.width):
        weights, sums = parameters + (stage.weights + unit * stage.down), repeat(work, 0.0)
        for offset in range(0, below.vectors * step, step):
            sums += load(weights + offset) * load(work + (below.values + offset))
        z = total(sums) + parameters[stage.biases + unit]
        store(work + (stage.values + unit * stage.stride), repeat(work, z))


@inlined
def _backward(plan: Record, stages: Record, parameters: Span, work: Span) -> None:
    last = len(stages) - 1
    for index in range(last, 1, -1):
        below, stage = stages[index - 1], stages[index]
        out, weights = rows_of(below, work, below.errors, 0), weights_of(stage, parameters)
        finish = back_through(below)
        if index == last:
            zeros, deltas = (
                Grid(work + plan.zeros, 0, 0),
                Grid(work + stage.errors, 0, stage.stride),
            )
            multiply_row(
                Product(out, zeros, deltas, weights, stage.width, finish), 0, below.vectors
            )
        else:
            errors = rows_of(stage, work, stage.errors, 0)
            multiply_transposed(
                out, work + plan.zeros, errors, weights, 1, below.width, stage.vectors, finish
            )
        if below.slopes >= 0:
            apply_slopes(below, work, 0, 1)


@inlined
def _update(
    plan: Record, stages: Record, task: Record, state: Span, size: int, work: Span, step: Step
) -> Vector:
    """Step the task's parameters by a gradient that is never stored."""
    stage, below, width = stages[task.stage], stages[task.stage - 1], lanes(work)
    if task.part == Part.WEIGHTS:
        errors = Grid(work + (stage.errors + task.unit), width, 0)
        inputs = Grid(work + (below.values + task.first), 0, 1)
        return update_by_outer_product(plan, task, state, size, errors, inputs, step)
    vectors, factors = work + stage.errors, Grid(work + plan.one, 0, 0)
    if task.part == Part.OUTPUT_WEIGHTS:
        factors = Grid(vectors + task.unit * stage.stride, stage.stride, 0)
        vectors = work + below.values
    elif task.part == Part.OUTPUT_BIASES:
        deltas, vectors = vectors, work + plan.deltas
        for unit in range(stage.width):
            vectors[unit] = deltas[unit * stage.stride]
    return update_scaled(plan, task, state, size, Grid(vectors, 0, width), factors, step)


@EntryPoint
def run_online(
    tables: Tables, buffers: Buffers, data: Examples, epoch: Epoch, stretch: Stretch
) -> None:
    control = flush_denormals()
    plan, stages, tasks = tables.plan[0], tables.stages, tables.tasks
    state, size, work = buffers.state, buffers.state.shape[1], buffers.work
    order, batch_weights, schedule, totals, _ = epoch
    x, y, y_width, outputs = data.x, data.y, data.y.shape[1], stages[len(stages) - 1]
    position, stop, momentum_power, beta_2_power = stretch
    store(work + plan.weights, repeat(work, 1.0))  # a row is all of its batch's weight
    loss = penalty = 0.0
    for place in range(position, stop):
        settings = schedule + 3 * min(place, len(schedule) - 1)
        inputs, left = work + plan.gathered, len(order) - place
        gather(inputs, 0, x, x.shape[1], order + place, 1, left)
        if left > PREFETCH_ROWS:
            prefetch(y + order[place + PREFETCH_ROWS] * y_width)
        for unit in range(y_width):
            target = y[order[place] * y_width + unit]
            store(work + (plan.targets + unit * outputs.stride), repeat(work, target))
        _forward(plan, stages, state, work, settings[DROPOUT], plan.step + place)
        score_outputs(plan, outputs, work, 0, 1, y_width < outputs.width)
        _backward(plan, stages, state, work)

        rate = corrected_rate(plan, settings[RATE], momentum_power, beta_2_power)
        alpha = plan.penalty / batch_weights[place] if len(batch_weights) else plan.penalty
        step, squares = Step(rate, settings[RATE] * settings[DECAY], alpha), repeat(work, 0.0)
        for index in range(len(tasks)):
            sums = _update(plan, stages, tasks[index], state, size, work, step)
            if tasks[index].penalised * alpha > 0.0:
                squares += sums
        loss += work[plan.losses]
        penalty += 0.5 * alpha * total(squares)
        momentum_power *= plan.momentum
        beta_2_power *= plan.beta_2
    totals[0] += loss
    totals[1] += penalty
    restore_denormals(control)
