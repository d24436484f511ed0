"""The kernel that Python calls: a slice of an epoch, or of a prediction.

A batch is worked in chunks that fit the cache, and a chunk in two phases. First each block of rows
goes forward and back. Then each block of parameters sums its gradient over the chunk and, at the
batch's end, takes its step.

A small network is *sharded*: each block of rows also sums a gradient of its own, in the thread's
own workspace, so that cores exchange a few parameters and not many activations. The blocks then
depend on the shapes alone.

A wide first layer is *split by units*: in a phase before the others, each thread gathers all rows
and multiplies them by the weights that it also updates, which so stay in one core's cache.

Every sum has one order, whatever the number of threads.
"""

from typing import NamedTuple

from .bfloat16 import round_weights
from .codes import Mode, Part
from .compiler.arithmetic import total
from .compiler.frontend import inlined
from .compiler.values import Grid, lanes
from .compiling import EntryPoint
from .jobs import forward_units, gather_chunk, pass_rows, sum_gradient, sum_shards, summed_loss
from .machine import flush_denormals, restore_denormals
from .optimisers import StepSizes, batch_scale, settings_of, step_sizes, update
from .products import TILE_ROWS
from .records import (
    DROPOUT,
    FIRST_SHARD,
    GRADIENT,
    Buffers,
    Epoch,
    Record,
    RowArrays,
    RowBlock,
    Run,
    Tables,
    Worker,
)
from .scheduling import SLOT, barrier, claim, job_in_turn, own_blocks, own_tasks, prefetch_range
from .sparse import Lookahead, step_columns


class _Chunk(NamedTuple):
    position: int  # in the epoch's order
    rows: int
    batch: int
    row_in_batch: int
    batch_rows: int
    scale: float  # 1 over the batch's weight
    dropout: float
    blocks: int


@inlined
def _block_start(plan: Record, chunk: _Chunk, job: int) -> int:
    """A block's first row. Blocks are as equal as they can be while each starts on a multiple."""
    if job == 0 or job == chunk.blocks:
        return chunk.rows if job else 0
    nearest = job * chunk.rows // chunk.blocks + plan.row_multiple // 2
    return min(nearest & -plan.row_multiple, chunk.rows)


@inlined
def _pass_block(run: Run, chunk: _Chunk, job: int) -> None:
    """Take one block of rows forward and back: a job of the first phase."""
    tables, (state, work, *_), _, epoch = run
    plan = tables.plan[0]
    start = _block_start(plan, chunk, job)
    rows, place = _block_start(plan, chunk, job + 1) - start, chunk.position + start
    if rows == 0:
        return
    first, step = 0 if plan.sharded else start, plan.step + chunk.batch
    row_in_batch = chunk.row_in_batch + start
    pass_rows(run, RowBlock(place, rows, first, row_in_batch, step, chunk.dropout, chunk.scale))
    if plan.sharded:
        epoch.totals[job * SLOT] += summed_loss(plan, work, rows) * chunk.batch_rows
        shard = state + (FIRST_SHARD + job) * state.shape[1]
        for index in range(len(tables.tasks)):
            task = tables.tasks[index]
            out = Grid(shard + task.offset, task.pitch, lanes(work))
            sum_gradient(run, task, epoch.order + place, rows, out, False)


@inlined
def _update_block(run: Run, chunk: _Chunk, step: StepSizes, job: int, threads: int) -> None:
    """Sum one block of parameters' gradient, and step them: a job of the second phase."""
    tables, (state, work, scratch, _, rounded), _, epoch = run
    plan, task = tables.plan[0], tables.tasks[job]
    size, width, adds = state.shape[1], lanes(work), chunk.row_in_batch > 0
    if chunk.rows == chunk.batch_rows:  # the whole batch: its gradient need not leave the cache
        gradient = Grid(scratch + plan.knots, (task.length + TILE_ROWS - 1) * width, width)
    else:
        gradient = Grid(state + (GRADIENT * size + task.offset), task.pitch, width)
    if plan.sharded:
        shards = state + FIRST_SHARD * size
        if threads > 1:
            extent = (task.runs - 1) * task.pitch + task.length * width
            for shard in range(chunk.blocks):
                prefetch_range(shards + (shard * size + task.offset), extent, False)
            prefetch_range(state + task.offset, extent, True)
        sum_shards(task, shards, size, chunk.blocks, gradient, adds)
    else:
        sum_gradient(run, task, epoch.order + chunk.position, chunk.rows, gradient, adds)
    if chunk.row_in_batch + chunk.rows == chunk.batch_rows:
        ones = Grid(work + plan.one, 0, 0)
        squares = total(update(run, task, gradient, ones, False, step))
        if task.penalised * step.penalty > 0.0:
            epoch.totals[job * SLOT + 1] += 0.5 * step.penalty * squares * chunk.batch_rows
        if rounded is not None and task.part == Part.WEIGHTS:
            round_weights(plan, tables.stages[task.stage], task, state, work, rounded)


def _looks_ahead(lookahead: Lookahead, task: Record) -> bool:
    return (lookahead.uses.shape[0] > 0) & (task.part == Part.SPARSE_WEIGHTS)


@EntryPoint
def run_slice(
    tables: Tables, buffers: Buffers, data: RowArrays, epoch: Epoch,
    lookahead: Lookahead | None, worker: Worker,
) -> None:  # fmt: skip
    run, control = Run(tables, buffers, data, epoch), flush_denormals()
    plan, state, size = tables.plan[0], buffers.state, buffers.state.shape[1]
    position, stop = plan.start, plan.stop
    momentum_power, beta_2_power = plan.momentum_power, plan.beta_2_power
    batch, jobs = position // plan.batch_size, len(tables.tasks) if plan.mode == Mode.TRAIN else 1
    phase, due, tasks_here = 0, 0, own_tasks(worker, tables.tasks, jobs)
    is_dense = tables.columns is None and not data.is_sparse
    while position < stop:
        row_in_batch = position - batch * plan.batch_size
        batch_rows = min(plan.batch_size, len(epoch.order) - batch * plan.batch_size)
        rows = min(plan.chunk_rows, batch_rows - row_in_batch)
        scale, dropout = batch_scale(epoch, batch, batch_rows), settings_of(epoch, batch)[DROPOUT]
        blocks = 1 if rows <= plan.block_rows else (rows + plan.block_rows - 1) // plan.block_rows
        chunk = _Chunk(position, rows, batch, row_in_batch, batch_rows, scale, dropout, blocks)

        lacks_inputs = is_dense and plan.splits_units != 0
        if lacks_inputs:
            phase, due, done = phase + 1, due + worker.threads, 0
            for turn in range(worker.threads):
                job = job_in_turn(own_blocks(worker, worker.threads), turn, worker.threads)
                if claim(worker, job, phase):
                    if lacks_inputs:
                        gather_chunk(run, position, rows)
                    forward_units(run, rows, job, worker.threads)
                    lacks_inputs, done = False, done + 1
            if not barrier(worker, done, due):
                break

        phase, due, done = phase + 1, due + blocks, 0
        blocks_here = (0, blocks) if worker.threads == 1 else own_blocks(worker, blocks)
        for turn in range(blocks):
            job = job_in_turn(blocks_here, turn, blocks)
            if claim(worker, job, phase):
                if plan.sharded and worker.threads > 1:
                    prefetch_range(state, 0 if done else size, False)
                    prefetch_range(state + (FIRST_SHARD + job) * size, size, True)
                _pass_block(run, chunk, job)
                done += 1
        if not barrier(worker, done, due):
            break

        step = step_sizes(run, batch, plan.penalty * scale, momentum_power, beta_2_power)
        phase, due, done = phase + 1, due + jobs, 0
        for turn in range(jobs):
            job = job_in_turn(tasks_here, turn, jobs)
            if claim(worker, job, phase):
                if is_dense and lacks_inputs:  # this thread came too late for the first phase
                    gather_chunk(run, position, rows)
                    lacks_inputs = False
                if job == 0 and not plan.sharded and plan.mode != Mode.PREDICT:
                    epoch.totals[0] += summed_loss(plan, buffers.work, rows) * batch_rows
                if lookahead is not None and _looks_ahead(lookahead, tables.tasks[job]):
                    penalty = step_columns(run, lookahead, job, position, rows)
                    epoch.totals[job * SLOT + 1] += penalty
                elif plan.mode == Mode.TRAIN:
                    _update_block(run, chunk, step, job, worker.threads)
                done += 1
        if not barrier(worker, done, due):
            break

        position += rows
        if row_in_batch + rows == batch_rows:
            batch += 1
            momentum_power *= plan.momentum
            beta_2_power *= plan.beta_2
    restore_denormals(control)
