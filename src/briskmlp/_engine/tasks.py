"""Cutting the parameters into the blocks that threads share out in an update."""

from collections.abc import Iterator

import numpy as np

from .._arrays import Array
from .._kernels.bfloat16 import ROUNDED_INPUTS
from .._kernels.codes import Part
from .._kernels.products import TILE_ROWS, TILE_VECTORS

# In vectors. A task repays its set-up, and its gradient stays in the L2 cache until it is applied.
_LEAST, _MOST = 80, 2048
_WANTED_TASKS = 12  # enough that threads finish together
_MOST_INPUTS = 256
_MOST_SPARSE_TASKS = 8  # each one reads through all of a chunk's entries
_SPARSE_LEAST = 1024


def _spans(count: int, most: int, multiple: int) -> list[tuple[int, int]]:
    """(start, size) of near-equal pieces of range(count), starting on multiples."""
    pieces = -(-count // max(most, 1))
    size = -(-count // (pieces * multiple)) * multiple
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
            target = max(_SPARSE_LEAST, -(-runs // _MOST_SPARSE_TASKS) * length)
        yield from ((*rows, 0, length) for rows in _spans(runs, target // length, TILE_ROWS))
    else:
        yield 0, runs, 0, length


def split(whole: Array, lanes: int, output_stage: int, is_wide: bool) -> tuple[Array, Array]:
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
