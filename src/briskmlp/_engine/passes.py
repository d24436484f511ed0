"""One pass of a network over some rows: its checks, its slices and its calls of the kernel."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._kernels import scheduling
from .._kernels.bfloat16 import round_all_weights
from .._kernels.codes import Mode
from .._kernels.compiling import working_time
from .._kernels.epoch import run_slice
from .._kernels.losses import LOSS_CODES
from .._kernels.online import run_online
from .._kernels.records import Epoch, RowArrays, Tables, Worker
from .._kernels.sparse import MOST_BATCHES, STEP_FIELDS, Lookahead
from . import work
from .layout import ceil_div
from .rows import Rows, contiguous
from .thread_pool import run_together
from .threads import fair_share
from .workspace import MOST_SHARDS, can_shard

if TYPE_CHECKING:
    from .engine import Engine

_LOOKAHEAD_BYTES = 2**23  # of parameters; with fewer, the bookkeeping costs more than it saves
_NO_SCHEDULE = np.zeros((1, 3))
_NO_WEIGHTS = np.empty(0)


class CancelledError(Exception):
    """Another thread asked this engine to stop."""


class Losses(NamedTuple):
    """A pass's mean loss and penalty. A batch counts by its rows, with its loss before its step."""

    data: float
    penalty: float


class _Calls(NamedTuple):
    """The kernel's call for each of some threads, with the plan and the counters that they read."""

    shares: list[Callable[[], int]]
    plan: Any
    counters: Array


class Pass:
    """A pass that is set up once, which takes as long as a small one, and can be run many times.

    Between runs the engine's parameters may change, and in place so may the rows' values, the
    schedule, and the sequence of `order`. Without a `batch_size`, all rows are one batch.
    Passes of different `caller`s share no buffers, so that threads can predict side by side.
    """

    def __init__(
        self,
        engine: "Engine",
        mode: Mode,
        rows: Rows,
        order: Array,
        batch_size: int | None = None,
        schedule: Array = _NO_SCHEDULE,
        out: Array | None = None,
        raw: bool = False,
        caller: object = 0,
    ) -> None:
        order, schedule = contiguous(order, np.int64), contiguous(schedule, np.float64)
        _check(engine, mode, rows, order, out)
        self.rows, self.order, self.schedule = rows, order, schedule
        self._batch_size = batch_size = batch_size or len(order)
        batches = ceil_div(len(order), batch_size)
        if schedule.shape not in ((1, 3), (batches, 3)):
            raise ValueError(f"A schedule of shape {schedule.shape} does not fit the batches.")
        layout, architecture, trains = engine.layout, engine.architecture, mode == Mode.TRAIN
        self._engine, self._workspace = engine, engine.workspace(trains, batch_size, caller)
        chunk_rows = self._workspace.chunk_rows
        self._chunk_work, self._useful_threads = work.chunk_cost(
            layout, mode, rows, len(order), batch_size, self._workspace
        )
        is_alone = self._useful_threads <= 1
        is_plain = not (rows.is_sparse or architecture.embedding or architecture.learned_gains)
        self._is_online = trains and batch_size == 1 and is_plain and is_alone
        keeps_whole = self._is_online or (is_alone and can_shard(layout))
        self._tasks = engine.whole_tasks if keeps_whole else engine.tasks

        self._plan = _copied(self._workspace.plan)
        plan = self._plan[0]
        plan["mode"], plan["batch_size"] = int(mode), batch_size
        plan["writes_predictions"], plan["raw_outputs"] = out is not None, raw
        if mode != Mode.PREDICT:
            plan["loss"] = LOSS_CODES[engine.objective.loss, architecture.output]
        self._data = RowArrays(rows.x, rows.x_columns, rows.x_starts, rows.y, rows.weights)
        self._epoch = Epoch(
            order,
            np.empty(batches) if len(rows.weights) and mode != Mode.PREDICT else _NO_WEIGHTS,
            schedule,
            np.empty((max(len(engine.tasks), MOST_SHARDS), scheduling.SLOT)),
            np.empty((0, 1), engine.dtype) if out is None else out,
        )
        chunks, self._lookahead = work.chunks_in_slice(self._chunk_work), None
        if rows.is_sparse:
            is_large = engine.flat.nbytes > _LOOKAHEAD_BYTES and not can_shard(layout)
            is_used = trains and batch_size == chunk_rows and architecture.n_layers > 1 and is_large
            chunks = min(chunks, MOST_BATCHES) if is_used else chunks
            uses, slots = np.zeros((2, architecture.widths[0] * is_used), np.int64)
            steps = np.zeros((len(engine.tasks), MOST_BATCHES * STEP_FIELDS))
            self._lookahead = Lookahead(uses, slots, steps)
        self._slices = list(work.slices(len(order), batch_size, chunk_rows, chunks))
        self._calls: dict[int, _Calls] = {}  # by the number of threads

    def run(self) -> Losses:
        """Work through the rows, but stop after a slice whose loss is not finite."""
        engine, (order, batch_weights, _, totals, _) = self._engine, self._epoch
        count, batch_size, first_step = len(order), self._batch_size, engine.steps
        totals.fill(0)
        if len(batch_weights):
            starts = np.arange(0, count, batch_size)
            np.add.reduceat(self._data.weights[order], starts, out=batch_weights)
        if self._workspace.rounded is not None:  # the parameters may have been written to
            round_all_weights(self._tables(self._plan), self._workspace.buffers(engine.state, 0))
        for start, stop in self._slices:
            if engine.cancelled is not None and engine.cancelled.is_set():
                raise CancelledError
            self._run_slice(start, stop, first_step)
            if self._workspace.trains:
                batches = ceil_div(stop, batch_size) if stop == count else stop // batch_size
                engine.steps = first_step + batches
            loss, penalty, *_ = np.add.reduce(totals).tolist()
            if not math.isfinite(loss):
                break
        return Losses(loss / count, penalty / count)

    def kernel_call(self) -> Callable[[], int] | None:
        """The bare call that repeats the last run, if that was one call and needs no preparing."""
        is_bare = self._lookahead is None and self._workspace.rounded is None
        is_single = len(self._slices) == 1 and list(self._calls) == [1]
        return self._calls[1].shares[0] if is_bare and is_single else None

    def repeats(self) -> Iterator[Losses]:
        """Run again and again at the same step, order and weights, with the least overhead."""
        yield self.run()
        call, totals, count = self.kernel_call(), self._epoch.totals, len(self.order)
        while call is None:
            yield self.run()
        while True:
            totals.fill(0)
            call()
            loss, penalty, *_ = np.add.reduce(totals).tolist()
            yield Losses(loss / count, penalty / count)

    def _run_slice(self, start: int, stop: int, first_step: int) -> None:
        engine, threads = self._engine, 1
        slice_work = self._chunk_work * (stop - start) / self._workspace.chunk_rows
        if may_share := self._useful_threads > 1 and work.repays_starting_threads(slice_work):
            threads = min(self._useful_threads, fair_share(engine.n_jobs))
            threads = engine.chooser.choose(threads, work.threads_may_lose(self._chunk_work))
        shares, plan, counters = self._calls.get(threads) or self._bind(threads)
        update, optimiser = first_step + start // self._batch_size + 1.0, engine.optimiser
        plan["start"], plan["stop"], plan["step"] = start, stop, first_step
        plan["momentum_power"] = optimiser.momentum**update
        plan["beta_2_power"] = optimiser.beta_2**update
        if self._lookahead is not None:
            self._lookahead.uses.fill(0)
        started, cpu_seconds = working_time() if may_share else 0.0, 0.0
        if threads == 1:
            shares[0]()
        else:
            counters.fill(0)
            cpu_seconds = run_together(shares, lambda: counters.put(scheduling.ABANDONED, 1))
        if may_share and self._workspace.trains:
            engine.chooser.record(threads, stop - start, working_time() - started, cpu_seconds)

    def _tables(self, plan: Array) -> Tables:
        layout = self._engine.layout
        columns = layout.columns if layout.architecture.embedding else None
        return Tables(plan, self._workspace.stages, columns, self._tasks)

    def _bind(self, threads: int) -> _Calls:
        workspace, plan = self._workspace, _copied(self._plan)
        workspace.share_among(threads, record := plan[0])
        jobs = max(len(self._tasks), workspace.chunk_rows, threads) if threads > 1 else 0
        counters = np.zeros(scheduling.FIRST_CLAIM + scheduling.SLOT * jobs, np.int64)
        shares = []
        for thread in range(threads):
            buffers = workspace.buffers(self._engine.state, thread)
            worker = Worker(counters, thread, threads)
            run = self._tables(plan), buffers, self._data, self._epoch
            if self._is_online:
                shares.append(run_online.bound(*run))
            else:
                shares.append(run_slice.bound(*run, self._lookahead, worker))
        self._calls[threads] = _Calls(shares, record, counters)
        return self._calls[threads]


def _copied(plan: Array) -> Array:
    """A copy by bytes, as NumPy copies a record field by field."""
    return np.ndarray(1, plan.dtype, bytearray(plan.tobytes()))


def _check(engine: "Engine", mode: Mode, rows: Rows, order: Array, out: Array | None) -> None:
    """Check every shape and index that a kernel relies on, as it checks none."""
    columns, outputs = engine.architecture.n_columns, engine.architecture.widths[-1]
    if rows.shape[1] != columns:
        raise InputError(f"X has {rows.shape[1]} columns, but the network reads {columns}.")
    if rows.x.dtype != engine.dtype or rows.is_sparse != engine.layout.sparse:
        raise ValueError("The rows were prepared for another kind of engine.")
    if mode != Mode.PREDICT and rows.y.shape not in ((len(rows), 1), (len(rows), outputs)):
        raise InputError(f"y has shape {rows.y.shape}, but there are {outputs} outputs.")
    if not len(order) or np.maximum.reduce(order.view(np.uint64)) >= len(rows):
        raise ValueError("The order is empty or names rows that do not exist.")
    needed = (len(order), outputs), engine.dtype, True
    if out is not None and (out.shape, out.dtype, out.flags.carray) != needed:
        raise ValueError(f"Predictions need a C-ordered {engine.dtype} array of {needed[0]}.")
