"""The kernel that Python calls: a stretch of an epoch, or of a prediction.

A batch is worked in chunks that fit the cache, and a chunk in two phases. First each block of rows
goes forward and back. Then each block of parameters sums its gradient over the chunk and, at the
batch's end, takes its step. No number is summed by more than one thread, so the result does not
depend on how many there are.
"""

from collections.abc import Callable
from typing import Any

from .bridge import lanes, prefetch, repeat, span, store
from .codes import Input, Mode, Part, Rule
from .compiling import entry_point, inlined, kernel
from .embeddings import embed, embedding_gradient
from .layers import backward, dense_gradient, forward, gather
from .losses import activate_outputs, score_outputs
from .machine import flush_denormals, restore_denormals
from .optimisers import Step, update
from .records import DECAY, DROPOUT, GRADIENT, RATE, Record
from .sparse import SparseRows, sparse_forward, sparse_gradient
from .teamwork import claim, finish_phase, job_in_turn
from .values import Grid, Span


@inlined
def _gather_targets(
    plan: Record,
    stride: int,
    work: Span,
    y: Any,
    weights: Any,
    order: Span,
    first: int,
    rows: int,
    scale: float,
) -> None:
    """Targets as (units, rows), and each row's share of its batch's weight."""
    targets, shares, width = (
        work + (plan.targets + first),
        work + (plan.weights + first),
        y.shape[1],
    )
    store(shares + (rows - 1) // lanes(work) * lanes(work), repeat(work, 0.0))
    for row in range(rows):
        source = span(y) + order[row] * width
        for unit in range(width):
            targets[unit * stride + row] = source[unit]
        shares[row] = scale * span(weights)[order[row]] if len(weights) > 0 else scale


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
def _clear(task: Record, out: Grid) -> None:
    for run in range(task.runs):
        for vector in range(task.length):
            store(out.start + (run * out.down + vector * out.across), repeat(out.start, 0.0))


def _make_run(kind: Input) -> Callable[..., None]:
    is_sparse, is_table = kind == Input.SPARSE, kind == Input.TABLE

    def run(
        plans: Record,
        stages: Record,
        columns: Record,
        tasks: Record,
        state_array: Any,  # (4, parameters); the rows are named in `records`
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
        totals: Any,  # out: the loss, then each task's penalty; both times the batch's rows
        predictions: Any,  # out: (len(order), outputs)
        board_array: Any,
        position: int,  # the stretch of `order` to work through; both ends lie between chunks
        stop: int,
        thread: int,
        threads: int,
    ) -> None:
        control = flush_denormals(thread)
        plan, inputs, outputs = plans[0], stages[0], stages[len(stages) - 1]
        state, size = span(state_array), state_array.shape[1]
        work, scratch, board = span(work_array), span(scratch_array), span(board_array)
        sparse = SparseRows(span(x), span(x_columns), span(x_starts))
        mode, batch_size, block_rows = plan.mode, plan.batch_size, plan.block_rows
        batch, row_count = position // batch_size, len(order_array)
        momentum_power = plan.momentum ** float(plan.step + batch + 1)
        beta_2_power = plan.beta_2 ** float(plan.step + batch + 1)
        phase, due = 0, 0
        while position < stop:
            batch_start = batch * batch_size
            batch_rows = min(batch_size, row_count - batch_start)
            rows = min(plan.chunk_rows, batch_start + batch_rows - position)
            scale = 1.0 / (batch_weights[batch] if len(batch_weights) > 0 else batch_rows)
            settings = span(schedule) + 3 * min(batch, len(schedule) - 1)
            order = span(order_array) + position

            phase += 1
            blocks, done = 1 if rows <= block_rows else (rows + block_rows - 1) // block_rows, 0
            for turn in range(blocks):
                block = job_in_turn(turn, blocks, thread, threads)
                if not claim(board, block, phase, threads):
                    continue
                done += 1
                first = block * block_rows
                count, chosen = min(block_rows, rows - first), order + first
                rows_left = row_count - position - first
                if mode != Mode.PREDICT:
                    if rows_left > 8:
                        prefetch(span(y) + chosen[8] * y.shape[1])
                    _gather_targets(
                        plan, outputs.stride, work, y, weights, chosen, first, count, scale
                    )
                if is_sparse:
                    sparse_forward(stages, state, work, sparse, chosen, first, count)
                else:
                    stride = plan.gathered_stride
                    gathered = work + (plan.gathered + first * stride)
                    gather(gathered, stride, span(x), x.shape[1], chosen, count, rows_left)
                if is_table:
                    embed(plan, inputs, columns, state, work, scratch, first, count)
                forward(
                    plan, stages, state, work, first, count, is_sparse,
                    settings[DROPOUT], plan.step + batch, position - batch_start + first,
                )  # fmt: skip
                if mode == Mode.PREDICT:
                    out = span(predictions) + (position + first) * outputs.width
                    _write_predictions(plan, outputs, work, first, count, out)
                    continue
                score_outputs(plan, outputs, work, first, count, y.shape[1] < outputs.width)
                if mode == Mode.TRAIN:
                    backward(plan, stages, state, work, first, count)
            due += blocks
            if not finish_phase(board, done, due, threads):
                break

            phase += 1
            adds, ends_batch = position > batch_start, position + rows == batch_start + batch_rows
            rate = settings[RATE]
            if plan.rule == Rule.ADAM:
                rate *= (1.0 - beta_2_power) ** 0.5 / (1.0 - momentum_power)
            step = Step(rate, settings[RATE] * settings[DECAY], plan.penalty * scale)
            jobs, done = 1 + (len(tasks) if mode == Mode.TRAIN else 0), 0
            for turn in range(jobs):
                job = job_in_turn(turn, jobs, thread, threads)
                if not claim(board, job, phase, threads):
                    continue
                done += 1
                if job == 0:
                    loss = 0.0
                    for row in range(rows):
                        loss += work[plan.losses + row]
                    span(totals)[0] += loss * batch_rows
                    continue
                task = tasks[job - 1]
                if rows == batch_rows:  # the whole batch: its gradient need not leave the cache
                    gradient = Grid(scratch, (task.length + 2) * lanes(work), lanes(work))
                else:
                    gradient = Grid(
                        state + (GRADIENT * size + task.offset), task.pitch, lanes(work)
                    )
                factors = Grid(work + plan.one, 0, 0)
                if batch_rows == 1 and task.part == Part.WEIGHTS:
                    errors = work + (stages[task.stage].errors + task.unit)
                    gradient = Grid(errors, lanes(work), 0)
                    factors = Grid(work + (stages[task.stage - 1].values + task.first), 0, 1)
                elif batch_rows == 1 and task.part == Part.BIASES:
                    gradient = Grid(work + stages[task.stage].errors, 0, lanes(work))
                elif task.part <= Part.OUTPUT_BIASES:
                    dense_gradient(plan, stages, task, work, gradient, adds, rows)
                else:
                    if not adds:
                        _clear(task, gradient)
                    if is_sparse:
                        sparse_gradient(stages, task, work, gradient, sparse, order, rows)
                    if is_table:
                        sums = scratch + gradient.down
                        embedding_gradient(
                            plan, inputs, columns, task, state, work, sums, gradient.start, rows
                        )
                if ends_batch:
                    squares = update(plan, task, state, size, gradient, factors, step)
                    if task.penalised * step.penalty > 0.0:
                        span(totals)[job] += 0.5 * step.penalty * squares * batch_rows
            due += jobs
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
