"""The pieces of a step that one thread does alone: a block of rows, or a block of parameters.

`columns` is None unless the input is an encoded table. Code for another kind of input is left out.
"""

from .codes import Mode, Part
from .compiler.frontend import inlined, kernel
from .compiler.values import Grid, Span, lanes, load, prefetch, repeat, store
from .embeddings import embed, embedding_gradient
from .layers import (
    PREFETCH_ROWS,
    backward,
    dense_gradient,
    forward,
    gather,
    multiply_hidden,
    round_buffer,
)
from .losses import activate_outputs, score_outputs
from .records import Record, RowBlock, Run
from .sparse import sparse_forward, sparse_gradient


@inlined
def _gather_targets(run: Run, stride: int, block: RowBlock) -> None:
    """Copy a block's targets as (units, rows), and each row's share of its batch's weight."""
    plan, work, data = run.tables.plan[0], run.buffers.work, run.data
    targets, shares = work + (plan.targets + block.first), work + (plan.weights + block.first)
    order, rows, width = run.epoch.order + block.place, block.rows, data.y.shape[1]
    distance, is_weighted = max(rows, PREFETCH_ROWS), len(data.weights) > 0
    store(shares + (rows - 1) // lanes(work) * lanes(work), repeat(work, 0.0))
    for row in range(rows):
        if row + distance < len(run.epoch.order) - block.place:
            prefetch(data.y + order[row + distance] * width)
        source = data.y + order[row] * width
        targets[row] = source[0]
        for unit in range(1, width):
            targets[unit * stride + row] = source[unit]
        shares[row] = block.scale * data.weights[order[row]] if is_weighted else block.scale


@kernel
def _write_predictions(
    plan: Record, stage: Record, work: Span, first: int, rows: int, out: Span
) -> None:
    units, stride = stage.width, stage.stride
    logits, results = work + (stage.values + first), work + (stage.values + first)
    if not plan.raw_outputs:
        results = work + (stage.errors + first)
        for row in range(0, rows, lanes(work)):
            activate_outputs(plan.output, logits + row, results + row, units, stride)
    for row in range(rows):
        for unit in range(units):
            out[row * units + unit] = results[unit * stride + row]


@inlined
def _gather_inputs(run: Run, work: Span, place: int, first: int, rows: int) -> None:
    """Copy dense rows, from this place in the order on, to a workspace."""
    plan, x, order = run.tables.plan[0], run.data.x, run.epoch.order
    out = work + (plan.gathered + first * plan.gathered_stride)
    gather(out, plan.gathered_stride, x, x.shape[1], order + place, rows, len(order) - place)


@inlined
def pass_rows(run: Run, block: RowBlock) -> None:
    """Take a block forward and, by the plan's mode, write its predictions, losses and errors."""
    plan, stages, work, data = run.tables.plan[0], run.tables.stages, run.buffers.work, run.data
    first, rows, outputs = block.first, block.rows, stages[len(stages) - 1]
    if plan.mode != Mode.PREDICT:
        _gather_targets(run, outputs.stride, block)
    if data.is_sparse:
        sparse_forward(run, run.epoch.order + block.place, first, rows)
    elif not plan.splits_units:
        _gather_inputs(run, work, block.place, first, rows)
    if run.tables.columns is not None:
        embed(run, first, rows)
    forward(run, block, data.is_sparse or plan.splits_units)
    if plan.writes_predictions:
        predictions = run.epoch.predictions + block.place * outputs.width
        _write_predictions(plan, outputs, work, first, rows, predictions)
    if plan.mode == Mode.PREDICT:
        return
    score_outputs(plan, outputs, work, first, rows, data.y.shape[1] < outputs.width)
    if plan.mode == Mode.TRAIN:
        backward(run, first, rows)


@inlined
def gather_chunk(run: Run, place: int, rows: int) -> None:
    """Give this thread all of a chunk's inputs, for a first layer that is split by units."""
    plan, stage, own = run.tables.plan[0], run.tables.stages[0], run.buffers.inputs
    _gather_inputs(run, own, place, 0, rows)
    if run.buffers.rounded is not None:
        round_buffer(plan, stage, own, stage.values, stage.rounded_values, 0, rows)


def forward_units(run: Run, rows: int, part: int, parts: int) -> None:
    """The first layer's product for all of a chunk's rows and a part of the units."""
    stages, buffers = run.tables.stages, run.buffers
    start, stop = (end * stages[1].vectors // parts for end in (part, part + 1))
    multiply_hidden(stages[0], stages[1], buffers, buffers.inputs, 0, rows, start, stop - start)


@inlined
def summed_loss(plan: Record, work: Span, rows: int) -> float:
    losses, loss = work + plan.losses, 0.0
    for row in range(rows):
        loss += losses[row]
    return loss


@kernel
def sum_gradient(run: Run, task: Record, order: Span, rows: int, out: Grid, adds: bool) -> None:
    """The task's gradient over the workspace's first `rows`, written or added to `out`."""
    if task.part <= Part.OUTPUT_BIASES:
        dense_gradient(run, task, out, adds, rows)
        return
    if not adds:
        for r in range(task.runs):
            for vector in range(task.length):
                store(out.entry(r, vector), repeat(out.start, 0.0))
    if run.data.is_sparse:
        sparse_gradient(run, task, out, order, rows)
    if run.tables.columns is not None:
        embedding_gradient(run, task, out.start, rows)


@kernel
def sum_shards(task: Record, shards: Span, size: int, count: int, out: Grid, adds: bool) -> None:
    """Add up, in a fixed order, the gradients that blocks of rows left `size` apart."""
    for run in range(task.runs):
        for vector in range(task.length):
            place = shards + (task.offset + run * task.pitch + vector * lanes(shards))
            sums = load(out.entry(run, vector)) + load(place) if adds else load(place)
            for shard in range(1, count):
                sums += load(place + shard * size)
            store(out.entry(run, vector), sums)
