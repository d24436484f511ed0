"""A network loaded into the kernels: its flat parameters, its optimiser's state, its buffers."""

import itertools
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._kernels.codes import MOMENTS, Mode, Output, Rule
from .._kernels.records import FIRST_MOMENT, FIRST_SHARD, PARAMETERS
from .._network.architecture import Network, Objective, Optimiser, Parameters, to_vector
from . import work
from .layout import aligned_zeros, layout_for
from .passes import CancelledError, Losses, Pass
from .precision import usable_precision
from .rows import Rows
from .threads import ThreadChooser
from .workspace import MOST_SHARDS, Workspace, can_shard

__all__ = ["CancelledError", "Engine", "Losses", "OptimiserState"]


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
        self.state = aligned_zeros(rows * layout.size, self.dtype).reshape(rows, layout.size)
        self._rounded = None
        if self.precision == "bfloat16" and self.dtype == np.float32 and layout.rounded_size:
            self._rounded = aligned_zeros(layout.rounded_size, self.dtype)
        self.chooser = ThreadChooser()
        self._workspaces: dict[tuple[int, bool, object], Workspace] = {}
        self.tasks, self.whole_tasks = layout.tasks, layout.whole_tasks
        if scales := {name: factors for name, *factors in optimiser.scales}:
            self.tasks, self.whole_tasks = self.tasks.copy(), self.whole_tasks.copy()
            for task, name in zip(self.whole_tasks, layout.task_parameters, strict=True):
                if name in scales:
                    task["rate_scale"], task["decay_scale"] = scales[name]
            for field in "rate_scale", "decay_scale":
                self.tasks[field] = self.whole_tasks[field][layout.task_sources]
        self.load(network.parameters)

    @property
    def flat(self) -> Array:
        """The live parameters, in a layout that holds only for this architecture on this CPU."""
        return self.state[PARAMETERS]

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
        return self.state[FIRST_MOMENT : FIRST_MOMENT + MOMENTS[self._rule]]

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
        return Pass(self, Mode.TRAIN, rows, order, batch_size, schedule).run()

    def gradients(self, rows: Rows, order: Array) -> Iterator[tuple[Losses, Array]]:
        """Yield the objective and its gradient on `order` as one batch, at what `flat` holds.

        The gradient is laid out as `flat`, and the next overwrites it.
        """
        if self._rule != Rule.KEEP_GRADIENT:
            raise ValueError("Only an engine without an update rule keeps its gradient.")
        return zip(Pass(self, Mode.TRAIN, rows, order).repeats(), itertools.repeat(self.moments[0]))

    def positions(self) -> Array:
        """Where in `flat` each number of `to_vector` lies."""
        places = np.arange(self.layout.size, dtype=f"i{self.dtype.itemsize}")
        return to_vector(self.architecture, self.layout.unpack(places)).astype(np.intp)

    def loss(self, rows: Rows, order: Array) -> float:
        """The weighted mean loss, without dropout or penalty."""
        return Pass(self, Mode.EVALUATE, rows, order).run().data

    def evaluate(self, rows: Rows, order: Array) -> tuple[float, Array]:
        """The weighted mean loss and the predictions, from one pass."""
        g = np.full((len(order), self.architecture.widths[-1]), np.nan, self.dtype)
        return Pass(self, Mode.EVALUATE, rows, order, out=g).run().data, g

    def predict(
        self,
        rows: Rows,
        order: Array,
        *,
        raw: bool = False,
        out: Array | None = None,
        caller: int | None = 0,
    ) -> Array:
        """The outputs g, or z if `raw`, for `order`. Threads may call it, as a `caller` each."""
        shape = (len(order), self.architecture.widths[-1])
        out = np.empty(shape, self.dtype) if out is None else out
        if len(order):
            size = 1 << (len(order) - 1).bit_length()  # so that a few workspaces serve all calls
            Pass(self, Mode.PREDICT, rows, order, size, out=out, raw=raw, caller=caller).run()
        return out

    def bound_predict(self, x: Array, out: Array) -> Callable[[], object]:
        """A call that writes g for whatever one row `x` then holds to `out`, checked only once."""
        rows = Rows.of(x, dtype=self.dtype)
        if len(x) != 1 or rows.x.ctypes.data != x.ctypes.data:
            raise ValueError(f"A bound input needs one row of a C-ordered {self.dtype} array.")
        one_row = Pass(self, Mode.PREDICT, rows, np.arange(1), out=out, caller=object())
        one_row.run()
        return one_row.kernel_call() or one_row.run

    def workspace(self, trains: bool, batch_size: int, caller: object) -> Workspace:
        """The buffers for a pass, which its like use again, unless the `caller` is None."""
        chunk_rows = work.rows_in_chunk(self.layout, batch_size, trains)
        key = (chunk_rows, trains, caller)
        if workspace := self._workspaces.get(key):
            return workspace
        # Under a batch of one row, rounding the weights would take longer than using them.
        rounded = self._rounded if trains and chunk_rows > 1 else None
        dropout = trains and self.optimiser.uses_dropout
        workspace = Workspace(self.layout, chunk_rows, trains, dropout, rounded)
        self._describe(workspace.plan[0])
        if len(self._workspaces) > 64:
            self._workspaces.clear()
        if caller is not None:
            self._workspaces[key] = workspace
        return workspace

    def _describe(self, plan: np.void) -> None:
        objective, optimiser = self.objective, self.optimiser
        plan["output"] = Output[self.architecture.output.upper()]
        plan["rule"] = self._rule
        plan["loss_parameter"], plan["loss_ceiling"] = objective.parameter, objective.ceiling
        plan["penalty"], plan["seed"] = objective.penalty, optimiser.dropout_seed
        plan["momentum"], plan["beta_2"] = optimiser.momentum, optimiser.beta_2
        plan["epsilon"] = max(optimiser.epsilon, np.finfo(self.dtype).tiny)
