"""Where each parameter lies in the kernels' flat vector, and the tasks that update them.

Widths are padded with zeros to whole vectors. A hidden layer's weights are kept in panels, one
vector of units wide and every input long, so that products and updates stream through memory.
The output layer's are kept unit by unit, so that one output costs one dot product and not a vector
of them. Under sparse input the first layer's are kept input by input.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array
from .._kernels.bfloat16 import ROUNDED_INPUTS
from .._kernels.codes import LEVEL_OUTPUTS, PERIODIC_OUTPUTS, PIECEWISE_OUTPUTS, Activation, Part
from .._kernels.compiler.host import CACHE_LINE_BYTES, VECTOR_BYTES, lane_count
from .._kernels.embeddings import BIN_GROUP, PERIODIC_FIELDS
from .._kernels.products import DOT_ROWS, TILE_ROWS, TILE_VECTORS
from .._kernels.records import COLUMN, STAGE, TASK
from .._network.architecture import Architecture, Embedding, Parameters, level_width

_VECTOR = np.dtype((np.void, VECTOR_BYTES))
# From here on, threads would spend longer passing the first layer's weights between their cores
# than each spends gathering all rows of a chunk.
_WIDE_INPUTS, _WIDE_UNITS = 256, 192
_FEW_NUMBERS = 4096  # are packed sooner one by one, through an index, than through views
# In vectors. A task repays its set-up, and its gradient stays in the L2 cache until it is applied.
_LEAST, _MOST = 80, 2048
_WANTED_TASKS = 12  # enough that threads finish together
_MOST_INPUTS = 256
_MOST_SPARSE_TASKS = 8  # each one reads through all of a chunk's entries
_SPARSE_LEAST = 1024


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


def round_up(count: int, multiple: int) -> int:
    return ceil_div(count, multiple) * multiple


def odd_multiple(count: int, unit: int) -> int:
    """The next odd multiple of `unit`. Strides of a power of two would share cache sets."""
    return (ceil_div(count, unit) | 1) * unit


def aligned_zeros(count: int, dtype: np.dtype[Any]) -> Array:
    spare = np.zeros(count + CACHE_LINE_BYTES // dtype.itemsize, dtype)
    skipped = -spare.__array_interface__["data"][0] % CACHE_LINE_BYTES // dtype.itemsize
    return spare[skipped : skipped + count]


class _Place(NamedTuple):
    """A parameter seen as (*outer, width), its last axis cut into vectors `across` apart."""

    offset: int
    outer: tuple[int, ...]
    outer_strides: tuple[int, ...]
    width: int
    across: int
    transposed: bool = False


class ParameterLayout:
    """The places of a network's parameters in the flat vector, and the tasks that update them."""

    def __init__(self, architecture: Architecture, dtype: np.dtype[Any], sparse: bool) -> None:
        self.architecture, self.dtype, self.sparse = architecture, dtype, sparse
        self.lanes = lane_count(dtype)
        self.line = CACHE_LINE_BYTES // dtype.itemsize
        inputs, units, *others = architecture.widths
        is_dense = bool(others) and not sparse and not architecture.embedding
        self.is_wide = is_dense and inputs >= _WIDE_INPUTS and units >= _WIDE_UNITS
        self.shapes = architecture.shapes()
        self.size = self.rounded_size = 0
        self.periodic_start = self.first_level = -1
        self._places: dict[str, _Place] = {}
        self._spans: dict[str, slice] = {}  # of the parameters that are kept as they are
        self._tasks: list[tuple[int, ...]] = []
        self.task_parameters: list[str] = []  # the parameter that each whole task updates
        self._columns: list[tuple[int, ...]] = []

        self.stages = np.full(len(architecture.widths), -1, STAGE)
        self.stages["width"] = architecture.widths
        self.stages["vectors"] = [self._vectors(width) for width in architecture.widths]
        self.stages["activation"] = Activation[architecture.activation.upper()]
        if architecture.embedding:
            self._place_embedding(architecture.embedding)
        for layer in range(architecture.n_layers):
            self._place_layer(layer)
        self.size = odd_multiple(self.size, self.line)
        self.whole_tasks = whole = np.array([(*task, 1, 0, 0, 0) for task in self._tasks], TASK)
        whole["penalised"] = [name.startswith("weights.") for name in self.task_parameters]
        whole["decay_scale"] = whole["penalised"]
        self.tasks, self.task_sources = _split(
            whole, self.lanes, architecture.n_layers, self.is_wide
        )
        self.columns = np.array(self._columns, COLUMN)
        self._indices = {
            name: self._index(name)
            for name, shape in self.shapes.items()
            if math.prod(shape) <= _FEW_NUMBERS and name not in self._spans
        }

    def _index(self, name: str) -> Array:
        """Where each of a parameter's numbers lies, in the parameter's shape."""
        place, shape = self._places[name], self.shapes[name]
        vector, lane = np.divmod(np.arange(place.width), self.lanes)
        index = place.offset + vector * place.across + lane
        for count, stride in zip(place.outer[::-1], place.outer_strides[::-1], strict=True):
            index = np.add.outer(np.arange(count) * stride, index)
        return np.ascontiguousarray(index.T if place.transposed else index).reshape(shape)

    def pack(self, parameters: Parameters, flat: Array) -> None:
        for name, span in self._spans.items():
            flat[span] = parameters[name].ravel()
        for name, place in self._places.items():
            if name in self._indices:
                flat[self._indices[name]] = parameters[name]
                continue
            array = parameters[name].T if place.transposed else parameters[name]
            for packed, plain in self._pairs(place, flat, np.ascontiguousarray(array, flat.dtype)):
                packed[...] = plain

    def unpack(self, flat: Array) -> Parameters:
        parameters = {}
        for name, shape in self.shapes.items():
            if name in self._spans:
                parameters[name] = flat[self._spans[name]].reshape(shape).copy()
                continue
            if name in self._indices:
                parameters[name] = flat.take(self._indices[name])
                continue
            place = self._places[name]
            array = np.empty(shape[::-1] if place.transposed else shape, flat.dtype)
            for packed, plain in self._pairs(place, flat, array):
                plain[...] = packed
            parameters[name] = np.ascontiguousarray(array.T) if place.transposed else array
        return parameters

    def _pairs(self, place: _Place, flat: Array, array: Array) -> list[tuple[Array, Array]]:
        """Matching views of `flat` and a C-ordered `array`: the whole vectors, and any rest."""
        view, array = self._view(place, flat), array.reshape(*place.outer, place.width)
        if place.across == self.lanes:  # a row's vectors are adjacent
            return [(view.reshape(*place.outer, -1)[..., : place.width], array)]
        whole, rest = divmod(place.width, self.lanes)
        pairs = [(view[..., whole, :rest], array[..., -rest:])] if rest else []
        if whole:  # NumPy copies one opaque item far sooner than a row of eight numbers
            head = array[..., : whole * self.lanes].view(_VECTOR)
            pairs.append((view[..., :whole, :].view(_VECTOR)[..., 0], head))
        return pairs

    def _view(self, place: _Place, flat: Array) -> Array:
        shape = (*place.outer, self._vectors(place.width), self.lanes)
        strides = [stride * flat.itemsize for stride in (*place.outer_strides, place.across, 1)]
        return np.ndarray(shape, flat.dtype, flat, place.offset * flat.itemsize, strides)

    def _vectors(self, width: int) -> int:
        return ceil_div(width, self.lanes)

    def _reserve(self, count: int) -> int:
        offset = self.size
        self.size += round_up(count, self.line)
        return offset

    def _add_task(
        self,
        name: str,
        part: Part,
        stage: int,
        offset: int,
        runs: int,
        length: int,
        pitch: int = 0,
        first: int = 0,
    ) -> None:
        self._tasks.append((part, stage, offset, runs, length, pitch, first, 0))
        self.task_parameters.append(name)

    def _place_flat(self, name: str, part: Part, stage: int, first: int = 0) -> int:
        """A parameter kept as it is and updated in one piece."""
        count = math.prod(self.shapes[name])
        padded = round_up(count, BIN_GROUP * PIECEWISE_OUTPUTS if part == Part.PIECEWISE else 1)
        offset = self._reserve(round_up(padded, self.lanes))
        self._spans[name] = slice(offset, offset + count)
        self._add_task(name, part, stage, offset, 1, self._vectors(padded), first=first)
        return offset

    def _place_layer(self, layer: int) -> None:
        name, stage = f"weights.{layer}", self.stages[layer + 1]
        is_output, is_sparse = layer == self.architecture.n_layers - 1, self.sparse and layer == 0
        if is_output or is_sparse:
            place = self._place_by_rows(name, layer + 1, is_output, is_sparse)
        else:
            place = self._place_in_panels(name, layer + 1)
        self._places[name] = place
        stage["weights"], stage["across"] = place.offset, place.across
        stage["down"] = place.outer_strides[0]
        part = Part.OUTPUT_BIASES if is_output else Part.BIASES
        stage["biases"] = self._place_flat(f"biases.{layer}", part, layer + 1)
        if f"gains.{layer}" in self.shapes:
            stage["gains"] = self._place_flat(f"gains.{layer}", Part.GAINS, layer + 1)

    def _place_in_panels(self, name: str, stage: int) -> _Place:
        (fan_in, fan_out), lanes = self.shapes[name], self.lanes
        goes_back = stage > 1 or self.architecture.embedding  # whether errors do, through Wᵀ
        inputs = round_up(fan_in, lanes) if goes_back else fan_in
        vectors, panel = self._vectors(fan_out), odd_multiple(inputs, DOT_ROWS) * lanes
        offset = self._reserve(vectors * panel)
        self._add_task(name, Part.WEIGHTS, stage, offset, vectors, fan_in, panel)
        self._place_rounded(stage, "rounded", fan_in, fan_out)
        if goes_back:
            self._place_rounded(stage, "transposed", fan_out, fan_in)
        return _Place(offset, (fan_in,), (lanes,), fan_out, panel)

    def _place_rounded(self, stage: int, field: str, depth: int, width: int) -> None:
        """A bfloat16 copy of a matrix, in panels whose every vector holds two of its rows."""
        panel = (round_up(depth, ROUNDED_INPUTS) // 2 + 1) * self.lanes
        self.stages[stage][field], self.stages[stage][f"{field}_across"] = self.rounded_size, panel
        self.rounded_size += self._vectors(width) * panel

    def _place_by_rows(self, name: str, stage: int, is_output: bool, is_sparse: bool) -> _Place:
        height, width = self.shapes[name][::-1] if is_output else self.shapes[name]
        vectors = self._vectors(width)
        pitch = (vectors if is_sparse or vectors % 8 else vectors + 2) * self.lanes
        offset = self._reserve(height * pitch)
        part = Part.SPARSE_WEIGHTS if is_sparse else Part.OUTPUT_WEIGHTS
        self._add_task(name, part, stage, offset, height, vectors, pitch)
        return _Place(offset, (height,), (pitch,), width, self.lanes, transposed=is_output)

    def _place_embedding(self, embedding: Embedding) -> None:
        self.stages[0]["gains"] = self._place_flat("scales", Part.SCALES, 0)
        numeric = target = embedding.numeric
        if "wave_weights" in self.shapes:
            self._place_periodic(embedding.waves, numeric)
            target += PERIODIC_OUTPUTS * numeric
        for number, bins in enumerate(embedding.bins):
            if bins:
                offset = self._place_flat(f"ramps.{number}", Part.PIECEWISE, 0, len(self._columns))
                self._columns.append((Part.PIECEWISE, numeric + number, bins, offset, target))
                target += PIECEWISE_OUTPUTS
        self.first_level = target
        for category, levels in enumerate(embedding.levels):
            offset, size = -1, level_width(levels, embedding.one_hot_limit)
            if levels > embedding.one_hot_limit:
                name, size = f"levels.{category}", levels
                offset = self._place_flat(name, Part.LEVELS, 0, len(self._columns))
            self._columns.append((Part.LEVELS, 2 * numeric + category, size, offset, target))
            target += LEVEL_OUTPUTS if offset >= 0 else size

    def _place_periodic(self, waves: int, numeric: int) -> None:
        lanes, length = self.lanes, waves * PERIODIC_FIELDS + PERIODIC_OUTPUTS
        block, wave = length * lanes, PERIODIC_FIELDS * lanes
        offset = self.periodic_start = self._reserve(self._vectors(numeric) * block)
        for name, start, outer, strides in (
            ("wave_frequencies", 0, (waves,), (wave,)),
            ("wave_phases", lanes, (waves,), (wave,)),
            ("wave_weights", 2 * lanes, (waves, PERIODIC_OUTPUTS), (wave, lanes)),
            ("wave_offsets", waves * wave, (PERIODIC_OUTPUTS,), (lanes,)),
        ):
            self._places[name] = _Place(offset + start, outer, strides, numeric, block)
        for vector in range(self._vectors(numeric)):
            start = offset + vector * block
            self._add_task("wave_weights", Part.PERIODIC, 0, start, 1, length, first=vector * lanes)


def _spans(count: int, most: int, multiple: int) -> list[tuple[int, int]]:
    """(start, size) of near-equal pieces of range(count), starting on multiples."""
    pieces = ceil_div(count, max(most, 1))
    size = ceil_div(count, pieces * multiple) * multiple
    return [(start, min(size, count - start)) for start in range(0, count, size)]


def _pieces(task: np.void, target: int, by_units: bool) -> Iterator[tuple[int, int, int, int]]:
    """A task's pieces, each as (first run, runs, first vector of each, length)."""
    part, runs, length = int(task["part"]), int(task["runs"]), int(task["length"])
    if part == Part.WEIGHTS and runs * length > target:
        most_runs = min(2 * TILE_VECTORS, max(TILE_VECTORS, target // min(length, _MOST_INPUTS)))
        across = _spans(runs, most_runs, TILE_VECTORS)
        down = _spans(length, min(_MOST_INPUTS, target // across[0][1]), ROUNDED_INPUTS)
        pieces = [(*vectors, *inputs) for inputs in down for vectors in across]
        yield from sorted(pieces) if by_units else pieces
    elif part in (Part.OUTPUT_WEIGHTS, Part.SPARSE_WEIGHTS):
        if part == Part.SPARSE_WEIGHTS:
            target = max(_SPARSE_LEAST, ceil_div(runs, _MOST_SPARSE_TASKS) * length)
        yield from ((*rows, 0, length) for rows in _spans(runs, target // length, TILE_ROWS))
    else:
        yield 0, runs, 0, length


def _split(whole: Array, lanes: int, output_stage: int, is_wide: bool) -> tuple[Array, Array]:
    """Tasks for the parameters that `whole` describes one by one, and the source of each."""
    total = int(whole["runs"] @ whole["length"])
    target = min(max(total // _WANTED_TASKS, _LEAST), _MOST)
    rows = []
    for source, task in enumerate(whole):
        pieces = list(_pieces(task, target, by_units=is_wide and task["stage"] == 1))
        rows += [((i + 0.5) / len(pieces), source, *piece) for i, piece in enumerate(pieces)]
    # In this order, a range of tasks holds about the same part of every layer.
    sources, run, runs, vector, length = np.array([row[1:] for row in sorted(rows)]).T
    tasks = whole[sources]
    tasks["runs"], tasks["length"] = runs, length
    tasks["offset"] += run * tasks["pitch"] + vector * lanes
    # A run is a vector of a hidden layer's units, an output unit, or a sparse input.
    in_panels, is_output = tasks["part"] == Part.WEIGHTS, tasks["stage"] == output_stage
    tasks["unit"] += run * np.where(in_panels, lanes, is_output)
    tasks["first"] += np.where(in_panels, vector, run * ~is_output)
    work = runs * length
    tasks["share"] = (work.cumsum() - work / 2) / total
    return tasks, sources


layout_for = functools.lru_cache(maxsize=64)(ParameterLayout)
