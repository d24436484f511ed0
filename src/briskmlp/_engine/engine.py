"""A network loaded into the kernels: its flat parameters, its optimiser's state, its buffers."""

import functools
import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._kernels import scheduling
from .._kernels.bfloat16 import round_all_weights
from .._kernels.codes import Mode, Output, Rule
from .._kernels.compiling import working_time
from .._kernels.epoch import run_stretch
from .._kernels.losses import LOSS_CODES
from .._kernels.online import run_online
from .._kernels.records import (
    FIRST_MOMENT,
    FIRST_SHARD,
    PARAMETERS,
    SECOND_MOMENT,
    Epoch,
    RowArrays,
    Stretch,
    Tables,
    Worker,
)
from .._kernels.sparse import MOST_BATCHES, STEP_FIELDS, Lookahead
from .._network.architecture import Network, Parameters, to_vector
from .._network.settings import Objective, Optimiser
from . import work
from .layout import aligned_zeros, ceil_div, layout_for
from .precision import usable_precision
from .rows import Rows, contiguous
from .thread_pool import run_together
from .threads import ThreadChooser, fair_share
from .workspace import MOST_SHARDS, Workspace, can_shard

_LOOKAHEAD_BYTES = 2**23  # of parameters; with fewer, the bookkeeping costs more than it saves
_NO_SCHEDULE = np.zeros((1, 3))
_NO_WEIGHTS = np.empty(0)


class CancelledError(Exception):
    """Another thread asked this engine to stop."""


class Losses(NamedTuple):
    """Means over the rows visited. A batch counts by its rows, with its loss before its update."""

    data: float
    penalty: float


@dataclass(frozen=True)
class OptimiserState:
    steps: int
    first_moment: Parameters | None  # the velocity, under momentum
    second_moment: Parameters | None


class Engine:
    """One thread may use it at a time."""

    def __init__(
        self,
        network: Network,
        objective: Objective = Objective(),
        optimiser: Optimiser = Optimiser(),
        *,
        sparse: bool = False,
        n_jobs: int | None = 1,
        precision: str = "float32",
    ) -> None:
        self.architecture, self.dtype = network.architecture, network.dtype
        if self.dtype not in (np.float32, np.float64):
            raise InputError(f"Parameters must be float32 or float64, not {self.dtype}.")
        if sparse and self.architecture.embedding:
            raise InputError("An encoded table cannot be sparse.")
        self.objective, self.optimiser, self.n_jobs = objective, optimiser, n_jobs
        self.precision = usable_precision(precision)
        self.steps = 0
        self.cancelled: threading.Event | None = None
        self._layout = layout = layout_for(self.architecture, self.dtype, sparse)
        rows = FIRST_SHARD + MOST_SHARDS * can_shard(layout)
        self._state = aligned_zeros(rows * layout.size, self.dtype).reshape(rows, layout.size)
        self._rounded = None
        if self.precision == "bfloat16" and self.dtype == np.float32 and layout.rounded_size:
            self._rounded = aligned_zeros(layout.rounded_size, self.dtype)
        self._chooser = ThreadChooser()
        self._calls: list[tuple[Any, ...]] | None = None  # the kernel's arguments, for `gradients`
        self._workspaces: dict[tuple[int, bool, int], Workspace] = {}
        self._tasks, self._whole_tasks = layout.tasks, layout.whole_tasks
        if scales := {name: factors for name, *factors in optimiser.scales}:
            self._tasks, self._whole_tasks = self._tasks.copy(), self._whole_tasks.copy()
            for task, name in zip(self._whole_tasks, layout.task_parameters, strict=True):
                if name in scales:
                    task["rate_scale"], task["decay_scale"] = scales[name]
            for field in "rate_scale", "decay_scale":
                self._tasks[field] = self._whole_tasks[field][layout.task_sources]
        self.load(network.parameters)

    @property
    def flat(self) -> Array:
        """The live parameters, in a layout that holds only for this architecture on this CPU."""
        return self._state[PARAMETERS]

    def load(self, parameters: Parameters) -> None:
        self._layout.pack(parameters, self.flat)

    def packed(self, parameters: Parameters) -> Array:
        """A new array in the layout of `flat`."""
        flat = np.zeros_like(self.flat)
        self._layout.pack(parameters, flat)
        return flat

    def network(self, flat: Array | None = None) -> Network:
        """A portable copy of the parameters, or of an earlier copy of `flat`."""
        return Network(self.architecture, self._layout.unpack(self.flat if flat is None else flat))

    def optimiser_state(self) -> OptimiserState:
        rule, unpack = self.optimiser.rule, self._layout.unpack
        first = None if rule == "sgd" else unpack(self._state[FIRST_MOMENT])
        second = unpack(self._state[SECOND_MOMENT]) if rule == "adam" else None
        return OptimiserState(self.steps, first, second)

    def restore_optimiser(self, state: OptimiserState) -> None:
        self.steps = state.steps
        for row, moment in (FIRST_MOMENT, state.first_moment), (SECOND_MOMENT, state.second_moment):
            if moment is not None:
                self._layout.pack(moment, self._state[row])

    def train(self, rows: Rows, order: Array, batch_size: int, schedule: Array) -> Losses:
        """One update for each batch of `order`, the last batch short. Stops at a non-finite loss.

        `schedule` is (rate, weight decay, dropout), in one row for all or a row for each batch.
        """
        if schedule.shape not in ((1, 3), (ceil_div(len(order), batch_size), 3)):
            raise ValueError(f"A schedule of shape {schedule.shape} does not fit the batches.")
        return self._run(Mode.TRAIN, rows, order, batch_size, contiguous(schedule, np.float64))

    def gradient(self, rows: Rows, order: Array) -> tuple[Losses, Array]:
        """The objective with all of `order` as one batch, and its gradient, laid out as `flat`.

        The next call overwrites the gradient.
        """
        if self.optimiser.rule != "keep_gradient":
            raise ValueError("Only an engine without an update rule keeps its gradient.")
        losses = self.train(rows, order, len(order), _NO_SCHEDULE)
        return losses, self._state[FIRST_MOMENT]

    def gradients(self, rows: Rows, order: Array) -> Iterator[tuple[Losses, Array]]:
        """`gradient` again and again, for whatever `flat` then holds.

        If that is one call of the kernel, on one thread, it is repeated without being set up anew.
        """
        calls: list[tuple[Any, ...]] = []
        self._calls = calls
        try:
            losses, gradient = self.gradient(rows, order)
        finally:
            self._calls = None
        yield losses, gradient
        while len(calls) != 1 or rows.is_sparse or self._rounded is not None:
            yield self.gradient(rows, order)
        *_, epoch, _, _, worker = calls[0]
        again = run_stretch.bound(*calls[0])
        while True:
            epoch.totals[:], worker.counters[:] = 0, 0
            again()
            loss, penalty = epoch.totals.sum(axis=0)[:2].tolist()
            yield Losses(loss / len(order), penalty / len(order)), gradient

    def positions(self) -> Array:
        """Where in `flat` each number of `to_vector` lies."""
        places = np.arange(self._layout.size, dtype=f"i{self.dtype.itemsize}")
        return to_vector(self.architecture, self._layout.unpack(places)).astype(np.intp)

    def loss(self, rows: Rows, order: Array) -> float:
        """The weighted mean loss, without dropout or penalty."""
        return self._run(Mode.EVALUATE, rows, order, len(order), _NO_SCHEDULE).data

    def evaluate(self, rows: Rows, order: Array) -> tuple[float, Array]:
        """`loss` and `predict` in one pass."""
        g = np.full((len(order), self.architecture.widths[-1]), np.nan, self.dtype)
        return self._run(Mode.EVALUATE, rows, order, len(order), _NO_SCHEDULE, g).data, g

    def predict(
        self,
        rows: Rows,
        order: Array,
        *,
        raw: bool = False,
        out: Array | None = None,
        lane: int = 0,
    ) -> Array:
        """g, or z if `raw`, as (len(order), outputs). Threads may call it, a `lane` each."""
        shape = (len(order), self.architecture.widths[-1])
        out = np.empty(shape, self.dtype) if out is None else out
        if len(order):
            self._run(Mode.PREDICT, rows, order, len(order), _NO_SCHEDULE, out, raw, lane)
        return out

    def bound_predict(self, x: Array, out: Array) -> Callable[[], object]:
        """A call that writes g for whatever `x` then holds to `out`, with all checks made once.

        It has buffers of its own, so each thread may keep one.
        """
        rows, order = Rows.of(x, dtype=self.dtype), np.arange(len(x))
        if rows.x.ctypes.data != x.ctypes.data:
            raise ValueError(f"Bound inputs need a C-ordered {self.dtype} array.")
        self._check(Mode.PREDICT, rows, order, out)
        workspace = Workspace(self._layout, min(len(x), work.CHUNK_ROWS), False, False, None)
        self._describe(plan := workspace.plan[0])
        plan["mode"], plan["batch_size"], plan["writes_predictions"] = Mode.PREDICT, len(x), True
        workspace.share_among(1)
        return run_stretch.bound(
            self._tables(workspace),
            workspace.buffers(self._state, 0),
            RowArrays(x, None, None, rows.y, rows.weights),
            Epoch(order, _NO_WEIGHTS, _NO_SCHEDULE, np.zeros((1, scheduling.SLOT)), out),
            Stretch(0, len(x), 0.0, 0.0),
            None,
            Worker(np.zeros(scheduling.FIRST_CLAIM, np.int64), 0, 1),
        )

    def row_work(self, rows: Rows) -> float:
        return work.row_work(self._layout, rows)

    def _check(self, mode: Mode, rows: Rows, order: Array, out: Array | None) -> None:
        columns, outputs = self.architecture.n_columns, self.architecture.widths[-1]
        if rows.shape[1] != columns:
            raise InputError(f"X has {rows.shape[1]} columns, but the network reads {columns}.")
        if rows.x.dtype != self.dtype or rows.is_sparse != self._layout.sparse:
            raise ValueError("The rows were prepared for another kind of engine.")
        if mode != Mode.PREDICT and rows.y.shape not in ((len(rows), 1), (len(rows), outputs)):
            raise InputError(f"y has shape {rows.y.shape}, but there are {outputs} outputs.")
        if not len(order) or order.view(np.uint64).max() >= len(rows):
            raise ValueError("The order is empty or names rows that do not exist.")
        shape = len(order), outputs
        if out is not None and (out.shape, out.dtype, out.flags.carray) != (
            shape,
            self.dtype,
            True,
        ):
            raise ValueError(f"Predictions need a C-ordered {self.dtype} array of shape {shape}.")

    def _tables(self, workspace: Workspace) -> Tables:
        columns = self._layout.columns if self.architecture.embedding else None
        return Tables(workspace.plan, workspace.stages, columns, self._tasks)

    def _workspace(self, mode: Mode, batch_size: int, lane: int) -> Workspace:
        layout, trains = self._layout, mode == Mode.TRAIN
        chunk_rows = work.rows_in_chunk(layout, batch_size)
        key = (chunk_rows, trains, lane)
        if key not in self._workspaces:
            if len(self._workspaces) > 64:
                self._workspaces.clear()
            # Under a batch of one row, rounding the weights would take longer than using them.
            rounded = self._rounded if trains and chunk_rows > 1 else None
            dropout = trains and self.optimiser.uses_dropout
            workspace = Workspace(layout, chunk_rows, trains, dropout, rounded)
            self._describe(workspace.plan[0])
            self._workspaces[key] = workspace
        return self._workspaces[key]

    def _describe(self, plan: np.void) -> None:
        objective, optimiser = self.objective, self.optimiser
        plan["output"] = Output[self.architecture.output.upper()]
        plan["rule"] = Rule[optimiser.rule.upper()]
        plan["loss_parameter"], plan["loss_ceiling"] = objective.parameter, objective.ceiling
        plan["penalty"], plan["seed"] = objective.penalty, optimiser.dropout_seed
        plan["momentum"], plan["beta_2"] = optimiser.momentum, optimiser.beta_2
        plan["epsilon"] = max(optimiser.epsilon, np.finfo(self.dtype).tiny)

    def _run(
        self,
        mode: Mode,
        rows: Rows,
        order: Array,
        batch_size: int,
        schedule: Array,
        out: Array | None = None,
        raw: bool = False,
        lane: int = 0,
    ) -> Losses:
        order = contiguous(order, np.int64)
        self._check(mode, rows, order, out)
        workspace = self._workspace(mode, batch_size, lane)
        plan, first_step = workspace.plan[0], self.steps
        plan["mode"], plan["batch_size"], plan["raw_outputs"] = mode, batch_size, raw
        plan["step"], plan["writes_predictions"] = first_step, out is not None
        if mode != Mode.PREDICT:
            plan["loss"] = LOSS_CODES[self.objective.loss, self.architecture.output]
        chunk_rows = workspace.chunk_rows
        chunk_work, useful_threads = work.chunk_cost(
            self._layout, mode, rows, len(order), batch_size, workspace
        )

        batch_weights = _NO_WEIGHTS
        if len(rows.weights) and mode != Mode.PREDICT:
            starts = np.arange(0, len(order), batch_size)
            batch_weights = np.add.reduceat(rows.weights[order], starts)
        totals = np.zeros((max(len(self._tasks), MOST_SHARDS), scheduling.SLOT))
        tables = self._tables(workspace)
        data = RowArrays(rows.x, rows.x_columns, rows.x_starts, rows.y, rows.weights)
        predictions = np.empty((0, 1), self.dtype) if out is None else out
        epoch = Epoch(order, batch_weights, schedule, totals, predictions)

        if workspace.rounded is not None:  # `flat` may have been written to since the last call
            round_all_weights(tables, workspace.buffers(self._state, 0))

        architecture = self.architecture
        is_plain = not (rows.is_sparse or architecture.embedding or architecture.learned_gains)
        online = mode == Mode.TRAIN and batch_size == 1 and is_plain and useful_threads <= 1
        if online or (useful_threads <= 1 and can_shard(self._layout)):  # nobody to share with
            tables = tables._replace(tasks=self._whole_tasks)
        chunks = work.chunks_in_slice(chunk_work)
        looks_ahead = mode == Mode.TRAIN and batch_size == chunk_rows and self._may_look_ahead()
        if looks_ahead:
            chunks = min(chunks, MOST_BATCHES)
        for start, stop in work.slices(len(order), batch_size, chunk_rows, chunks):
            if self.cancelled is not None and self.cancelled.is_set():
                raise CancelledError
            threads = 1
            slice_work = chunk_work * (stop - start) / chunk_rows
            if useful_threads > 1 and work.repays_starting_threads(slice_work):
                threads = min(useful_threads, fair_share(self.n_jobs))
                threads = self._chooser.choose(threads, in_doubt=work.threads_may_lose(chunk_work))
            update, optimiser = first_step + start // batch_size + 1.0, self.optimiser
            stretch = Stretch(start, stop, optimiser.momentum**update, optimiser.beta_2**update)
            if online:
                buffers = workspace.buffers(self._state, 0)
                run_online(tables, buffers, data, epoch, stretch)
            else:
                lookahead = self._lookahead(looks_ahead) if rows.is_sparse else None
                self._call(workspace, tables, data, epoch, stretch, lookahead, threads)
            if mode == Mode.TRAIN:
                batches = ceil_div(stop, batch_size) if stop == len(order) else stop // batch_size
                self.steps = first_step + batches
            loss, penalty = totals.sum(axis=0)[:2].tolist()
            if not math.isfinite(loss):
                break
        return Losses(loss / len(order), penalty / len(order))

    def _may_look_ahead(self) -> bool:
        layout = self._layout
        is_large = layout.size * self.dtype.itemsize > _LOOKAHEAD_BYTES and not can_shard(layout)
        return layout.sparse and self.architecture.n_layers > 1 and is_large

    def _lookahead(self, used: bool) -> Lookahead:
        uses, slots = np.zeros((2, self.architecture.widths[0] * used), np.int64)
        return Lookahead(uses, slots, np.zeros((len(self._tasks), MOST_BATCHES * STEP_FIELDS)))

    def _call(
        self,
        workspace: Workspace,
        tables: Tables,
        data: RowArrays,
        epoch: Epoch,
        stretch: Stretch,
        lookahead: Lookahead | None,
        threads: int,
    ) -> None:
        workspace.share_among(threads)
        jobs = max(len(self._tasks), workspace.chunk_rows, threads) if threads > 1 else 0
        counters = np.zeros(scheduling.FIRST_CLAIM + scheduling.SLOT * jobs, np.int64)
        shares = [
            functools.partial(
                run_stretch, tables, workspace.buffers(self._state, thread), data, epoch,
                stretch, lookahead, Worker(counters, thread, threads),
            )
            for thread in range(threads)
        ]  # fmt: skip
        if self._calls is not None:
            self._calls += (share.args for share in shares)
        started, cpu_seconds = working_time(), 0.0
        if threads == 1:
            shares[0]()
        else:
            cpu_seconds = run_together(shares, lambda: counters.put(scheduling.ABANDONED, 1))
        if workspace.trains:
            rows = stretch.stop - stretch.start
            self._chooser.record(threads, rows, working_time() - started, cpu_seconds)
