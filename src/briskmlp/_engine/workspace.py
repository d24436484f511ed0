"""The buffers in which a chunk of rows goes forward and back, allocated once."""

import numpy as np

from .._arrays import Array
from .._kernels.codes import PIECEWISE_OUTPUTS, Part
from .._kernels.embeddings import BIN_GROUP
from .._kernels.products import DOT_ROWS, LONGEST_STRIP, TILE_ROWS, TILE_VECTORS
from .._kernels.records import PLAN, Buffers
from .layout import ParameterLayout, aligned_zeros, ceil_div, odd_multiple, round_up

_L1_BYTES = 24 * 1024  # what a block may fill of that cache
_SHARD_ROWS = 48  # the fewest that repay summing a gradient of their own
_SHARDED_BYTES = 64 * 1024
MOST_SHARDS = 4
_PACKED_ROW_BYTES, _PACKED_ROWS = 4096, 96  # from which a gradient's operands are packed


def can_shard(layout: ParameterLayout) -> bool:
    return layout.size * layout.dtype.itemsize <= _SHARDED_BYTES


def _shard_rows(layout: ParameterLayout, chunk_rows: int) -> int:
    """The rows in a shard, or 0 if there are none. An even number of shards suits two threads."""
    shards = min(MOST_SHARDS, chunk_rows // _SHARD_ROWS // 2 * 2)
    return round_up(ceil_div(chunk_rows, shards), DOT_ROWS) if shards and can_shard(layout) else 0


class Workspace:
    def __init__(
        self,
        layout: ParameterLayout,
        chunk_rows: int,
        trains: bool,
        uses_dropout: bool,
        rounded: Array | None,
    ) -> None:
        """Lay out the buffers. `rounded` is the room for bfloat16 weights, if products use them."""
        self._layout, self.rounded = layout, rounded
        self._size = 0
        self._row_multiple = max(layout.line, DOT_ROWS)  # so that threads share no cache line
        self.chunk_rows, self.trains = chunk_rows, trains
        self._shard_rows = _shard_rows(layout, chunk_rows) if trains else 0
        # The last shard takes what is left when the others start on multiples.
        most_rows = self._shard_rows + DOT_ROWS // 2 if self._shard_rows else chunk_rows
        self._rows = round_up(most_rows, self._row_multiple)
        self.stages = layout.stages.copy()
        self.plan = np.zeros(1, PLAN)
        self.plan["chunk_rows"], self.plan["sharded"] = chunk_rows, self._shard_rows > 0
        self.plan["row_multiple"] = DOT_ROWS if self._shard_rows else self._row_multiple

        architecture = layout.architecture
        self._place_inputs(trains)
        keeps_slopes = architecture.activation != "relu" or uses_dropout
        for index in range(1, architecture.n_layers):
            buffers = ["values", "errors"] if trains else ["values"]
            if architecture.learned_gains:
                buffers += ["slopes", "bends"]
            elif keeps_slopes or (layout.sparse and index == 1):
                buffers += ["slopes"]
            self._place(index, self._stride(architecture.widths[index]), self._rows, buffers)
            if rounded is not None and self.stages[index]["rounded"] >= 0:
                self._place_rounded(index - 1, "rounded_values")
                self._place_rounded(index, "rounded_errors")
        stride, outputs = odd_multiple(self._rows, layout.line), architecture.widths[-1]
        self._place(-1, stride, outputs, ["values", "errors"])
        self.plan["targets"] = self._reserve(stride * outputs)
        self.plan["deltas"] = self._reserve(round_up(outputs, layout.lanes))  # one row's, adjacent
        for name in ("weights", "losses"):
            self.plan[name] = self._reserve(self._rows)
        for name in ("zeros", "one"):
            self.plan[name] = self._reserve(layout.line)

        tasks = layout.whole_tasks if can_shard(layout) else layout.tasks
        embedding = architecture.embedding
        gradient = int((tasks["runs"] * (tasks["length"] + TILE_ROWS)).max()) * layout.lanes
        knots = 2 * PIECEWISE_OUTPUTS * (max((0, *embedding.bins)) + BIN_GROUP) if embedding else 0
        self.plan["knots"] = round_up(knots, layout.line)  # they come first in a scratch
        self._scratch_size = round_up(knots, layout.line) + (gradient if trains else 0)
        depth = min(round_up(max(architecture.widths[:-1]), layout.lanes), LONGEST_STRIP)
        strip = depth * TILE_VECTORS * layout.lanes  # of a transposed operand
        self._scratch_size = max(self._scratch_size, strip)
        self._place_packed(tasks[tasks["part"] == Part.WEIGHTS])
        self._own: list[tuple[Array, Array]] = []  # pages that a thread never writes cost nothing
        self._is_split = False

    def buffers(self, state: Array, thread: int) -> Buffers:
        """A thread's buffers: its own scratch, its own work if sharded, its own inputs if split."""
        while len(self._own) <= thread:
            work = aligned_zeros(self._size, self._layout.dtype)
            work[self.plan["one"]] = 1.0
            self._own.append((work, aligned_zeros(self._scratch_size, self._layout.dtype)))
        own, scratch = self._own[thread]
        work = own if self._shard_rows else self._own[0][0]
        return Buffers(state, work, scratch, own if self._is_split else work, self.rounded)

    def share_among(self, threads: int, plan: np.void) -> None:
        """Write to a plan how this many threads divide a chunk. `buffers` then gives theirs."""
        layout = self._layout
        self._is_split = (
            self.trains and layout.is_wide and 1 < threads <= layout.stages[1]["vectors"]
        )
        plan["block_rows"], plan["splits_units"] = self._block_rows(threads), self._is_split

    def _block_rows(self, threads: int) -> int:
        """Rows that go through the layers together."""
        if self._shard_rows:
            return self._shard_rows
        layout, rows = self._layout, ceil_div(self.chunk_rows, threads)
        if layout.size * layout.dtype.itemsize <= _L1_BYTES:
            row_bytes = 2 * sum(layout.architecture.widths) * layout.dtype.itemsize
            rows = min(rows, max(1, _L1_BYTES // row_bytes))
        return round_up(rows, self._row_multiple)

    def _reserve(self, count: int) -> int:
        offset = self._size
        self._size += odd_multiple(count, self._layout.line)
        return offset

    def _stride(self, width: int) -> int:
        layout = self._layout
        padded = round_up(width, max(layout.lanes, DOT_ROWS))
        return padded + layout.line if padded % (4 * layout.line) == 0 else padded

    def _place(self, index: int, stride: int, count: int, buffers: list[str]) -> None:
        self.stages[index]["stride"] = stride
        for name in buffers:
            self.stages[index][name] = self._reserve(stride * count)

    def _place_rounded(self, index: int, name: str) -> None:
        stage = self.stages[index]
        stage["half"] = half = odd_multiple(stage["stride"] * self._rows // 2, self._layout.line)
        stage[name] = self._reserve(2 * half)

    def _place_packed(self, tasks: Array) -> None:
        layout, self.plan["packed"] = self._layout, -1
        is_wide = self.stages["stride"][:-1].max() * layout.dtype.itemsize >= _PACKED_ROW_BYTES
        is_long = self.trains and self._rows >= _PACKED_ROWS and self.rounded is None
        if is_wide and is_long and len(tasks):
            row = (tasks["length"] + (tasks["runs"] + 3) * layout.lanes + TILE_ROWS).max()
            self.plan["packed"] = start = round_up(self._scratch_size, layout.line)
            self._scratch_size = start + self._rows * int(row)

    def _place_inputs(self, trains: bool) -> None:
        layout, plan = self._layout, self.plan
        width, embedding = layout.architecture.widths[0], layout.architecture.embedding
        if embedding:  # a spare vector in each row takes the embeddings' overshoot
            buffers = ["values", "bends", "errors"] if trains else ["values"]
            self._place(0, self._stride(width + 2 * layout.lanes), self._rows, buffers)
            stride = self._stride(embedding.n_columns + layout.lanes)
            plan["gathered"], plan["gathered_stride"] = self._reserve(stride * self._rows), stride
            plan["numeric"], plan["periodic_start"] = embedding.numeric, layout.periodic_start
            plan["first_level"] = layout.first_level
            plan["scales"] = self._reserve(width + layout.lanes)
            plan["waves"] = embedding.waves if embedding.numeric else 0
        elif not layout.sparse:
            self._place(0, self._stride(width), self._rows, ["values"])
            plan["gathered"] = self.stages[0]["values"]
            plan["gathered_stride"] = self.stages[0]["stride"]
