"""The kernel that Python calls: a stretch of an epoch, or of a prediction.

A batch is worked in chunks that fit the cache, and a chunk in two phases. First each block of rows
goes forward and back. Then each block of parameters sums its gradient over the chunk and, at the
batch's end, takes its step.

A small network is *sharded*: each block of rows also sums a gradient of its own, in the thread's
own workspace, so that cores exchange a few parameters and not many activations. The blocks then
depend on the shapes alone. Either way every sum has one order, whatever the number of threads.
"""

from collections.abc import Callable
from typing import Any

from .bridge import lanes, span, total
from .codes import Input, Mode
from .compiling import entry_point
from .jobs import Block, Examples, pass_rows, sum_gradient, sum_shards, summed_loss
from .machine import flush_denormals, restore_denormals
from .optimisers import Step, corrected_rate, update_scaled
from .records import DECAY, DROPOUT, FIRST_SHARD, GRADIENT, RATE, Record
from .sparse import SparseRows
from .teamwork import SLOT, call_over, claim, finish_phase, job_in_turn
from .values import Grid


def _make_run(kind: Input) -> Callable[..., None]:
    is_sparse, is_table = kind == Input.SPARSE, kind == Input.TABLE

    def run(
        plans: Record,
        stages: Record,
        table_columns: Record,
        tasks: Record,
        state_array: Any,  # (rows named in `records`, parameters)
        work_array: Any,
        scratch_array: Any,  # this thread's own
        x: Any,  # (rows, features), or (1, entries) of a CSR matrix with the next two
        x_columns: Any,
        x_starts: Any,
        y: Any,  # (rows, outputs), or (rows, 1) class numbers
        weights: Any,  # (rows,) or empty
        order_array: Any,  # the rows to visit
        batch_weights: Any,  # (batches,) or empty
        schedule: Any,
        totals_array: Any,  # out: (jobs, SLOT), a job's (loss, penalty) times its batch's rows
        predictions: Any,  # out: (len(order), outputs)
        board_array: Any,
        position: int,  # the stretch of `order` to work through; both ends lie between chunks
        stop: int,
        thread: int,
        threads: int,
    ) -> None:
        control = flush_denormals(thread)
        plan, state, size = plans[0], span(state_array), state_array.shape[1]
        work, scratch, board = span(work_array), span(scratch_array), span(board_array)
        totals, shards, step_size = span(totals_array), state + FIRST_SHARD * size, lanes(work)
        columns = table_columns if is_table else None
        sparse = SparseRows(span(x), span(x_columns), span(x_starts)) if is_sparse else None
        data = Examples(span(x), x.shape[1], span(y), y.shape[1], span(weights), len(weights) > 0)
        batch_size, block_rows, sharded = plan.batch_size, plan.block_rows, plan.sharded
        batch, row_count = position // batch_size, len(order_array)
        momentum_power = plan.momentum ** float(plan.step + batch + 1)
        beta_2_power = plan.beta_2 ** float(plan.step + batch + 1)
        jobs = len(tasks) if plan.mode == Mode.TRAIN else 1
        phase, due = 0, 0
        while position < stop:
            batch_start = batch * batch_size
            batch_rows = min(batch_size, row_count - batch_start)
            rows = min(plan.chunk_rows, batch_start + batch_rows - position)
            scale = 1.0 / (batch_weights[batch] if len(batch_weights) > 0 else batch_rows)
            settings = span(schedule) + 3 * min(batch, len(schedule) - 1)
            order = span(order_array) + position

            blocks = 1 if rows <= block_rows else (rows + block_rows - 1) // block_rows
            phase, due, done = phase + 1, due + blocks, 0
            for turn in range(blocks):
                job = job_in_turn(turn, blocks, thread, threads)
                if not claim(board, job, phase, threads):
                    continue
                done += 1
                if sharded and threads > 1:
                    call_over(state, size if done == 1 else 0, False)
                    call_over(shards + job * size, size, True)
                start = job * block_rows
                count, place = min(block_rows, rows - start), position + start
                block = Block(
                    order + start, count, row_count - place, 0 if sharded else start,
                    place - batch_start, plan.step + batch, settings[DROPOUT], scale,
                )  # fmt: skip
                out = span(predictions) + place * predictions.shape[1]
                pass_rows(plan, stages, columns, sparse, data, state, work, scratch, block, out)
                if sharded:
                    totals[job * SLOT] += summed_loss(plan, work, count) * batch_rows
                    for index in range(len(tasks)):
                        task = tasks[index]
                        shard = Grid(shards + (job * size + task.offset), task.pitch, step_size)
                        sum_gradient(
                            plan, stages, columns, sparse, task, state, work, scratch,
                            block.order, count, shard, False,
                        )  # fmt: skip
            if not finish_phase(board, done, due, threads):
                break

            adds, ends_batch = position > batch_start, position + rows == batch_start + batch_rows
            rate = corrected_rate(plan, settings[RATE], momentum_power, beta_2_power)
            step = Step(rate, settings[RATE] * settings[DECAY], plan.penalty * scale)
            phase, due, done = phase + 1, due + jobs, 0
            for turn in range(jobs):
                job = job_in_turn(turn, jobs, thread, threads)
                if not claim(board, job, phase, threads):
                    continue
                done += 1
                if job == 0 and not sharded and plan.mode != Mode.PREDICT:
                    totals[0] += summed_loss(plan, work, rows) * batch_rows
                if plan.mode != Mode.TRAIN:
                    continue
                task, ones = tasks[job], Grid(work + plan.one, 0, 0)
                if rows == batch_rows:  # the whole batch: its gradient need not leave the cache
                    gradient = Grid(scratch + plan.knots, (task.length + 2) * step_size, step_size)
                else:
                    gradient = Grid(state + (GRADIENT * size + task.offset), task.pitch, step_size)
                if sharded:
                    if threads > 1:
                        extent = (task.runs - 1) * task.pitch + task.length * step_size
                        for shard_number in range(blocks):
                            call_over(shards + (shard_number * size + task.offset), extent, False)
                        call_over(state + task.offset, extent, True)
                    sum_shards(task, shards, size, blocks, gradient, adds)
                else:
                    sum_gradient(
                        plan, stages, columns, sparse, task, state, work, scratch,
                        order, rows, gradient, adds,
                    )  # fmt: skip
                if ends_batch:
                    squares = total(update_scaled(plan, task, state, size, gradient, ones, step))
                    if task.penalised * step.penalty > 0.0:
                        totals[job * SLOT + 1] += 0.5 * step.penalty * squares * batch_rows
            if not finish_phase(board, done, due, threads):
                break

            position += rows
            if ends_batch:
                batch += 1
                momentum_power *= plan.momentum
                beta_2_power *= plan.beta_2
        restore_denormals(control)

    return run


def compiled_run(kind: Input, dtype_name: str, example: tuple[Any, ...]) -> Callable[..., None]:
    """The kernel for this kind of input and number type."""
    return entry_point(f"run_{kind.name.lower()}_{dtype_name}", lambda: _make_run(kind), example)
