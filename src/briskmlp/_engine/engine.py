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
from .._kernels.codes import MOMENTS, Mode, Output, Rule
from .._kernels.compiling import working_time
from .._kernels.epoch import run_stretch
from .._kernels.losses import LOSS_CODES
from .._kernels.online import run_online
from .._kernels.records import (
    FIRST_MOMENT,
    FIRST_SHARD,
    PARAMETERS,
    Epoch,
    RowArrays,
    Stretch,
    Tables,
    Worker,
)
from .._kernels.sparse import MOST_BATCHES, STEP_FIELDS, Lookahead
from .._network.architecture import Network, Objective, Optimiser, Parameters, to_vector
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
    """A run's mean loss and penalty. A batch counts by its rows, with its loss before its step."""

    data: float
    penalty: float


@dataclass(frozen=True)
class OptimiserState:
    steps: int
    first_moment: Parameters | None  # the velocity, under momentum
    second_moment: Parameters | None


class Engine:
    """A network in the kernels' layout, which trains and predicts, for one thread at a time."""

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
        self.steps, self._rule = 0, Rule[optimiser.rule.upper()]
        self.cancelled: threading.Event | None = None
        self.layout = layout = layout_for(self.architecture, self.dtype, sparse)
        rows = FIRST_SHARD + MOST_SHARDS * can_shard(layout)
        self._state = aligned_zeros(rows * layout.size, self.dtype).reshape(rows, layout.size)
        self._rounded = None
        if self.precision == "bfloat16" and self.dtype == np.float32 and layout.rounded_size:
            self._rounded = aligned_zeros(layout.rounded_size, self.dtype)
        self._chooser = ThreadChooser()
        self._workspaces: dict[tuple[int, bool, object], Workspace] = {}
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
        self.layout.pack(parameters, self.flat)

    def packed(self, parameters: Parameters) -> Array:
        """A new array in the layout of `flat`."""
        flat = np.zeros_like(self.flat)
        self.layout.pack(parameters, flat)
        return flat

    def network(self, flat: Array | None = None) -> Network:
        """A portable copy of the parameters, or of an earlier copy of `flat`."""
        return Network(self.architecture, self.layout.unpack(self.flat if flat is None else flat))

    @property
    def moments(self) -> Array:
        """The live moments that the update rule keeps, a row each, laid out as `flat`."""
        return self._state[FIRST_MOMENT : FIRST_MOMENT + MOMENTS[self._rule]]

    def optimiser_state(self) -> OptimiserState:
        first, second, *_ = *map(self.layout.unpack, self.moments), None, None
        return OptimiserState(self.steps, first, second)

    def restore_optimiser(self, state: OptimiserState) -> None:
        self.steps = state.steps
        for row, moment in zip(
            self.moments, (state.first_moment, state.second_moment), strict=False
        ):
            if moment is not None:
                self.layout.pack(moment, row)

    def train(self, rows: Rows, order: Array, batch_size: int, schedule: Array) -> Losses:
        """Update once for each batch of `order`, the last batch short. Stop at a non-finite loss.

        `schedule` is (rate, weight decay, dropout), in one row for all or a row for each batch.
        """
        if schedule.shape not in ((1, 3), (ceil_div(len(order), batch_size), 3)):
            raise ValueError(f"A schedule of shape {schedule.shape} does not fit the batches.")
        return self._run(Mode.TRAIN, rows, order, batch_size, contiguous(schedule, np.float64))

    def gradients(self, rows: Rows, order: Array) -> Iterator[tuple[Losses, Array]]:
        """Yield the objective and its gradient on `order` as one batch, at what `flat` holds.

        The gradient is laid out as `flat`, and the next overwrites it. If it takes one call of the
        kernel, on one thread, that is repeated without being set up anew.
        """
        if self._rule != Rule.KEEP_GRADIENT:
            raise ValueError("Only an engine without an update rule keeps its gradient.")
        calls: list[Any] = []
        while len(calls) != 1 or rows.is_sparse or self._rounded is not None:
            calls.clear()
            yield self._run(Mode.TRAIN, rows, order, len(order), calls=calls), self.moments[0]
        *_, epoch, _, _, worker = calls[0]
        again, gradient = run_stretch.bound(*calls[0]), self.moments[0]
        while True:
            epoch.totals[:], worker.counters[:] = 0, 0
            again()
            loss, penalty = epoch.totals.sum(axis=0)[:2].tolist()
            yield Losses(loss / len(order), penalty / len(order)), gradient

    def positions(self) -> Array:
        """Where in `flat` each number of `to_vector` lies."""
        places = np.arange(self.layout.size, dtype=f"i{self.dtype.itemsize}")
        return to_vector(self.architecture, self.layout.unpack(places)).astype(np.intp)

    def loss(self, rows: Rows, order: Array) -> float:
        """The weighted mean loss, without dropout or penalty."""
        return self._run(Mode.EVALUATE, rows, order, len(order)).data

    def evaluate(self, rows: Rows, order: Array) -> tuple[float, Array]:
        """The weighted mean loss and the predictions, from one pass."""
        g = np.full((len(order), self.architecture.widths[-1]), np.nan, self.dtype)
        return self._run(Mode.EVALUATE, rows, order, len(order), out=g).data, g

    def predict(
        self,
        rows: Rows,
        order: Array,
        *,
        raw: bool = False,
        out: Array | None = None,
        caller: int = 0,
    ) -> Array:
        """The outputs g, or z if `raw`, for `order`. Threads may call it, as a `caller` each."""
        shape = (len(order), self.architecture.widths[-1])
        out = np.empty(shape, self.dtype) if out is None else out
        if len(order):
            self._run(Mode.PREDICT, rows, order, len(order), out=out, raw=raw, caller=caller)
        return out

    def bound_predict(self, x: Array, out: Array) -> Callable[[], object]:
        """A call that writes g for whatever one row `x` then holds to `out`, checked only once."""
        rows, calls = Rows.of(x, dtype=self.dtype), list[Any]()
        if len(x) != 1 or rows.x.ctypes.data != x.ctypes.data:
            raise ValueError(f"A bound input needs one row of a C-ordered {self.dtype} array.")
        self._run(Mode.PREDICT, rows, np.arange(1), 1, out=out, caller=object(), calls=calls)
        return run_stretch.bound(*calls[0])

    def _check(self, mode: Mode, rows: Rows, order: Array, out: Array | None) -> None:
        columns, outputs = self.architecture.n_columns, self.architecture.widths[-1]
        if rows.shape[1] != columns:
            raise InputError(f"X has {rows.shape[1]} columns, but the network reads {columns}.")
        if rows.x.dtype != self.dtype or rows.is_sparse != self.layout.sparse:
            raise ValueError("The rows were prepared for another kind of engine.")
        if mode != Mode.PREDICT and rows.y.shape not in ((len(rows), 1), (len(rows), outputs)):
            raise InputError(f"y has shape {rows.y.shape}, but there are {outputs} outputs.")
        if not len(order) or order.view(np.uint64).max() >= len(rows):
            raise ValueError("The order is empty or names rows that do not exist.")
        needed = (len(order), outputs), self.dtype, True
        if out is not None and (out.shape, out.dtype, out.flags.carray) != needed:
            raise ValueError(f"Predictions need a C-ordered {self.dtype} array of {needed[0]}.")

    def _workspace(self, mode: Mode, batch_size: int, caller: object) -> Workspace:
        layout, trains = self.layout, mode == Mode.TRAIN
        chunk_rows = work.rows_in_chunk(layout, batch_size)
        key = (chunk_rows, trains, caller)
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
        plan["rule"] = self._rule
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
        schedule: Array = _NO_SCHEDULE,
        out: Array | None = None,
        raw: bool = False,
        caller: object = 0,
        calls: list[Any] | None = None,
    ) -> Losses:
        """Work through `order` in slices. `calls` receives the arguments of each kernel call."""
        order = contiguous(order, np.int64)
        self._check(mode, rows, order, out)
        workspace = self._workspace(mode, batch_size, caller)
        plan, first_step = workspace.plan[0], self.steps
        plan["mode"], plan["batch_size"], plan["raw_outputs"] = mode, batch_size, raw
        plan["step"], plan["writes_predictions"] = first_step, out is not None
        if mode != Mode.PREDICT:
            plan["loss"] = LOSS_CODES[self.objective.loss, self.architecture.output]
        chunk_rows = workspace.chunk_rows
        chunk_work, useful_threads = work.chunk_cost(
            self.layout, mode, rows, len(order), batch_size, workspace
        )

        batch_weights = _NO_WEIGHTS
        if len(rows.weights) and mode != Mode.PREDICT:
            starts = np.arange(0, len(order), batch_size)
            batch_weights = np.add.reduceat(rows.weights[order], starts)
        totals = np.zeros((max(len(self._tasks), MOST_SHARDS), scheduling.SLOT))
        columns = self.layout.columns if self.architecture.embedding else None
        tables = Tables(workspace.plan, workspace.stages, columns, self._tasks)
        data = RowArrays(rows.x, rows.x_columns, rows.x_starts, rows.y, rows.weights)
        predictions = np.empty((0, 1), self.dtype) if out is None else out
        epoch = Epoch(order, batch_weights, schedule, totals, predictions)

        if workspace.rounded is not None:  # `flat` may have been written to since the last call
            round_all_weights(tables, workspace.buffers(self._state, 0))

        architecture = self.architecture
        is_plain = not (rows.is_sparse or architecture.embedding or architecture.learned_gains)
        online = mode == Mode.TRAIN and batch_size == 1 and is_plain and useful_threads <= 1
        if online or (useful_threads <= 1 and can_shard(self.layout)):  # nobody to share with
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
                self._call(workspace, tables, (data, epoch, stretch, lookahead), threads, calls)
            if mode == Mode.TRAIN:
                batches = ceil_div(stop, batch_size) if stop == len(order) else stop // batch_size
                self.steps = first_step + batches
            loss, penalty = totals.sum(axis=0)[:2].tolist()
            if not math.isfinite(loss):
                break
        return Losses(loss / len(order), penalty / len(order))

    def _may_look_ahead(self) -> bool:
        layout = self.layout
        is_large = layout.size * self.dtype.itemsize > _LOOKAHEAD_BYTES and not can_shard(layout)
        return layout.sparse and self.architecture.n_layers > 1 and is_large

    def _lookahead(self, used: bool) -> Lookahead:
        uses, slots = np.zeros((2, self.architecture.widths[0] * used), np.int64)
        return Lookahead(uses, slots, np.zeros((len(self._tasks), MOST_BATCHES * STEP_FIELDS)))

    def _call(
        self, workspace: Workspace, tables: Tables, job: Any, threads: int, calls: list[Any] | None
    ) -> None:
        """Run one slice on this many threads. `job` is (data, epoch, stretch, lookahead)."""
        workspace.share_among(threads)
        jobs = max(len(self._tasks), workspace.chunk_rows, threads) if threads > 1 else 0
        counters = np.zeros(scheduling.FIRST_CLAIM + scheduling.SLOT * jobs, np.int64)
        arguments = [
            (
                tables,
                workspace.buffers(self._state, number),
                *job,
                Worker(counters, number, threads),
            )
            for number in range(threads)
        ]
        if calls is not None:
            calls += arguments
        started, cpu_seconds = working_time(), 0.0
        if threads == 1:
            run_stretch(*arguments[0])
        else:
            shares = [functools.partial(run_stretch, *own) for own in arguments]
            cpu_seconds = run_together(shares, lambda: counters.put(scheduling.ABANDONED, 1))
        if workspace.trains:
            rows = job[2].stop - job[2].start
            self._chooser.record(threads, rows, working_time() - started, cpu_seconds)
