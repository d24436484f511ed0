"""The kernel for batches of one dense row.

Such a step is a few hundred instructions, each waiting for the last, so the blocks, phases and
stored gradients of `epoch` would cost more than its arithmetic. The formulas are the same ones.
Each output is repeated across a whole vector, as a vector cannot be read quickly from memory that
was just written in smaller pieces.
"""

from .codes import Part
from .compiler.arithmetic import Vector, total
from .compiler.frontend import inlined
from .compiler.values import Grid, Span, lanes, load, prefetch, repeat, store
from .compiling import EntryPoint
from .layers import PREFETCH_ROWS, backward, forward_hidden, gather
from .losses import score_outputs
from .machine import flush_denormals, restore_denormals
from .optimisers import StepSizes, settings_of, step_sizes, update
from .records import DROPOUT, Buffers, Epoch, Record, RowArrays, RowBlock, Run, Tables


@inlined
def _output_layer(below: Record, stage: Record, parameters: Span, work: Span) -> None:
    for unit in range(stage.width):
        weights, sums = parameters + (stage.weights + unit * stage.down), repeat(work, 0.0)
        for offset in range(0, below.vectors * lanes(work), lanes(work)):
            sums += load(weights + offset) * load(work + (below.values + offset))
        z = total(sums) + parameters[stage.biases + unit]
        store(work + (stage.values + unit * stage.stride), repeat(work, z))


@inlined
def _update(run: Run, task: Record, step: StepSizes) -> Vector:
    """Step the task's parameters by a gradient that is never stored."""
    plan, stages, work = run.tables.plan[0], run.tables.stages, run.buffers.work
    stage, below, width = stages[task.stage], stages[task.stage - 1], lanes(work)
    if task.part == Part.WEIGHTS:
        errors = Grid(work + (stage.errors + task.unit), width, 0)
        inputs = Grid(work + (below.values + task.first), 0, 1)
        return update(run, task, errors, inputs, True, step)
    vectors, factors = work + stage.errors, Grid(work + plan.one, 0, 0)
    if task.part == Part.OUTPUT_WEIGHTS:
        factors = Grid(vectors + task.unit * stage.stride, stage.stride, 0)
        vectors = work + below.values
    elif task.part == Part.OUTPUT_BIASES:
        deltas, vectors = vectors, work + plan.deltas
        for unit in range(stage.width):
            vectors[unit] = deltas[unit * stage.stride]
    return update(run, task, Grid(vectors, 0, width), factors, False, step)


@EntryPoint
def run_online(tables: Tables, buffers: Buffers, data: RowArrays, epoch: Epoch) -> None:
    control = flush_denormals()
    plan, stages, tasks = tables.plan[0], tables.stages, tables.tasks
    run, work = Run(tables, buffers, data, epoch), buffers.work
    order, batch_weights, _, totals, _ = epoch
    x, y, y_width, outputs = data.x, data.y, data.y.shape[1], stages[len(stages) - 1]
    momentum_power, beta_2_power = plan.momentum_power, plan.beta_2_power
    store(work + plan.weights, repeat(work, 1.0))  # a row is all of its batch's weight
    loss = penalty = 0.0
    for place in range(plan.start, plan.stop):
        inputs, left = work + plan.gathered, len(order) - place
        gather(inputs, 0, x, x.shape[1], order + place, 1, left)
        if left > PREFETCH_ROWS:
            prefetch(y + order[place + PREFETCH_ROWS] * y_width)
        for unit in range(y_width):
            target = y[order[place] * y_width + unit]
            store(work + (plan.targets + unit * outputs.stride), repeat(work, target))
        dropout = settings_of(epoch, place)[DROPOUT]
        forward_hidden(run, RowBlock(place, 1, 0, 0, plan.step + place, dropout, 1.0), False)
        _output_layer(stages[len(stages) - 2], outputs, buffers.state, work)
        score_outputs(plan, outputs, work, 0, 1, y_width < outputs.width)
        backward(run, 0, 1)

        alpha = plan.penalty / batch_weights[place] if len(batch_weights) else plan.penalty
        step = step_sizes(run, place, alpha, momentum_power, beta_2_power)
        squares = repeat(work, 0.0)
        for index in range(len(tasks)):
            sums = _update(run, tasks[index], step)
            if tasks[index].penalised * alpha > 0.0:
                squares += sums
        loss += work[plan.losses]
        penalty += 0.5 * alpha * total(squares)
        momentum_power *= plan.momentum
        beta_2_power *= plan.beta_2
    totals[0] += loss
    totals[1] += penalty
    restore_denormals(control)
