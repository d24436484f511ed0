"""The buffers in which a chunk of rows goes forward and back, allocated once."""

import numpy as np

from .._kernels.codes import RAMP_OUTPUTS
from .._kernels.products import DOT_ROWS
from .._kernels.records import PLAN
from .architecture import Array
from .layout import Layout, aligned_zeros, odd_multiple, round_up


class Workspace:
    def __init__(self, layout: Layout, chunk_rows: int, trains: bool, uses_dropout: bool) -> None:
        self._layout = layout
        self._size = 0
        self.row_multiple = max(layout.line, DOT_ROWS)  # so that threads share no cache line
        self._rows = round_up(chunk_rows, self.row_multiple)
        self.stages = layout.stages.copy()
        self.plan = np.zeros(1, PLAN)
        self.plan["chunk_rows"] = chunk_rows

        architecture = layout.architecture
        self._place_inputs(trains)
        keeps_slopes = architecture.activation != "relu" or uses_dropout
        for index in range(1, architecture.n_layers):
            buffers = ["values", "errors"] if trains else ["values"]
            if architecture.learned_gains:
                buffers += ["slopes", "bends"]
            elif keeps_slopes:
                buffers += ["slopes"]
            self._place(index, self._stride(architecture.widths[index]), self._rows, buffers)
        stride, outputs = odd_multiple(self._rows, layout.line), architecture.widths[-1]
        self._place(-1, stride, outputs, ["values", "errors"])
        self.plan["targets"] = self._reserve(stride * outputs)
        for name in ("weights", "losses"):
            self.plan[name] = self._reserve(self._rows)
        for name in ("zeros", "one"):
            self.plan[name] = self._reserve(layout.line)
        self.numbers = aligned_zeros(self._size, layout.dtype)
        self.numbers[self.plan["one"]] = 1.0

        tasks, embedding = layout.tasks, architecture.embedding
        gradient = int((tasks["runs"] * (tasks["length"] + 2)).max()) * layout.lanes
        knots = RAMP_OUTPUTS * max(embedding.bins, default=0) if embedding else 0
        self._scratch_size = (gradient if trains else 0) + knots
        self._scratches: list[Array] = []

    def scratches(self, threads: int) -> list[Array]:
        """Room of its own for each thread."""
        while len(self._scratches) < threads:
            self._scratches.append(aligned_zeros(self._scratch_size, self._layout.dtype))
        return self._scratches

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

    def _place_inputs(self, trains: bool) -> None:
        layout, plan = self._layout, self.plan
        width, embedding = layout.architecture.widths[0], layout.architecture.embedding
        if embedding:  # a spare vector in each row takes the embeddings' overshoot
            buffers = ["values", "slopes", "bends", *(["errors"] if trains else [])]
            self._place(0, self._stride(width + 2 * layout.lanes), self._rows, buffers)
            stride = self._stride(embedding.n_columns + layout.lanes)
            plan["gathered"], plan["gathered_stride"] = self._reserve(stride * self._rows), stride
            plan["numeric"], plan["wave_parameters"] = embedding.numeric, layout.wave_offset
            plan["waves"] = embedding.waves if embedding.numeric else 0
        elif not layout.sparse:
            self._place(0, self._stride(width), self._rows, ["values"])
            plan["gathered"] = self.stages[0]["values"]
            plan["gathered_stride"] = self.stages[0]["stride"]
