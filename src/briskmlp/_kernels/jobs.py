"""The pieces of a step that one thread does alone: a block of rows, or a block of parameters.

`columns` is None unless the input is an encoded table. Code for another kind of input is left out.
"""

from typing import NamedTuple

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
from .records import Buffers, Examples, Record, Tables
from .sparse import sparse_forward, sparse_gradient


class Block(NamedTuple):
    order: Span  # its rows' numbers
    rows: int
    rows_left: int  # in `order`, for looking ahead
    first: int  # its first row in the workspace
    row_in_batch: int
    step: int
    dropout: float
    scale: float  # 1 over the batch's weight


@inlined
def _gather_targets(plan: Record, stride: int, work: Span, data: Examples, block: Block) -> None:
    """Targets as (units, rows), and each row's share of its batch's weight."""
    targets, shares = work + (plan.targets + block.first), work + (plan.weights + block.first)
    order, rows, width = block.order, block.rows, data.y.shape[1]
    distance, is_weighted = max(rows, PREFETCH_ROWS), len(data.weights) > 0
    store(shares + (rows - 1) // lanes(work) * lanes(work), repeat(work, 0.0))
    for row in range(rows):
        if row + distance < block.rows_left:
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
def pass_rows(
    tables: Tables, buffers: Buffers, data: Examples, block: Block, predictions: Span
) -> None:
    """Forward; then, by the plan's mode, predictions, losses, or losses and errors."""
    plan, stages, columns = tables.plan[0], tables.stages, tables.columns
    parameters, work, scratch, *_ = buffers
    first, rows, outputs = block.first, block.rows, stages[len(stages) - 1]
    if plan.mode != Mode.PREDICT:
        _gather_targets(plan, outputs.stride, work, data, block)
    if data.is_sparse:
        sparse_forward(stages, parameters, work, data, block.order, first, rows)
    elif not plan.splits_units:
        stride = plan.gathered_stride
        gathered = work + (plan.gathered + first * stride)
        gather(gathered, stride, data.x, data.x.shape[1], block.order, rows, block.rows_left)
    if columns is not None:
        embed(plan, stages[0], columns, parameters, work, scratch, first, rows)
    forward(
        plan, stages, buffers, first, rows, data.is_sparse or plan.splits_units,
        block.dropout, block.step, block.row_in_batch,
    )  # fmt: skip
    if plan.writes_predictions:
        _write_predictions(plan, outputs, work, first, rows, predictions)
    if plan.mode == Mode.PREDICT:
        return
    score_outputs(plan, outputs, work, first, rows, data.y.shape[1] < outputs.width)
    if plan.mode == Mode.TRAIN:
        backward(plan, stages, buffers, first, rows)


@inlined
def gather_chunk(
    tables: Tables, buffers: Buffers, data: Examples, order: Span, rows: int, rows_left: int
) -> None:
    """Give this thread all of a chunk's inputs, for a first layer that is split by units."""
    plan, stage, own = tables.plan[0], tables.stages[0], buffers.inputs
    gather(own + stage.values, stage.stride, data.x, data.x.shape[1], order, rows, rows_left)
    if buffers.rounded is not None:
        round_buffer(plan, stage, own, stage.values, stage.rounded_values, 0, rows)


def forward_units(stages: Record, buffers: Buffers, rows: int, part: int, parts: int) -> None:
    """The first layer's product for all of a chunk's rows and a part of the units."""
    start, stop = (end * stages[1].vectors // parts for end in (part, part + 1))
    multiply_hidden(stages[0], stages[1], buffers, buffers.inputs, 0, rows, start, stop - start)


@inlined
def summed_loss(plan: Record, work: Span, rows: int) -> float:
    losses, loss = work + plan.losses, 0.0
    for row in range(rows):
        loss += losses[row]
    return loss


@kernel
def sum_gradient(
    tables: Tables,
    buffers: Buffers,
    data: Examples,
    task: Record,
    order: Span,
    rows: int,
    out: Grid,
    adds: bool,
) -> None:
    """The task's gradient over the workspace's first `rows`, written or added to `out`."""
    plan, stages, columns = tables.plan[0], tables.stages, tables.columns
    parameters, work, scratch, *_ = buffers
    if task.part <= Part.OUTPUT_BIASES:
        dense_gradient(plan, stages, task, buffers, out, adds, rows)
        return
    if not adds:
        for run in range(task.runs):
            for vector in range(task.length):
                store(out.entry(run, vector), repeat(work, 0.0))
    if data.is_sparse:
        sparse_gradient(stages, task, work, out, data, order, rows)
    if columns is not None:
        embedding_gradient(
            plan, stages[0], columns, task, parameters, work, scratch, out.start, rows
        )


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
