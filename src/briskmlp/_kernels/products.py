"""The two matrix products. Between them they serve every layer without a transpose.

Each result is summed in one fixed order, whatever tile or thread it falls to.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from .activations import relu, through_relu
from .compiler.arithmetic import Vector
from .compiler.frontend import inlined, kernel
from .compiler.host import REGISTERS, VECTOR_BYTES
from .compiler.values import Grid, Span, lanes, load, load_repeated, prefetch, repeat, store

# A tile's sums, one row of operands and a broadcast value must all stay in registers.
TILE_ROWS = 4
TILE_VECTORS = 3 if REGISTERS < 32 else 4
# Steps of the inner dimension for which a strip of the right operand stays in the L1 cache.
_DEPTH_BLOCK = min(256, 8192 // VECTOR_BYTES)
# Vectors of the inner dimension for which the left operand of the dot products stays in L2.
_DOT_DEPTH_BLOCK = 2048 // VECTOR_BYTES
DOT_ROWS = 4
_ROW_VECTORS = 8  # in a tile of one row: enough sums to hide the latency of an addition
_TILES, _ROW_TILES = range(1, TILE_VECTORS + 1), range(1, _ROW_VECTORS + 1)

AS_IS, RELU, THROUGH_RELU = range(3)


class Finish(NamedTuple):
    """Plain ReLU, or its derivative, applied while the results are still in registers."""

    kind: Any = AS_IS
    to_values: Any = 0  # for THROUGH_RELU: from a result's place to that of its unit's h


@inlined
def _store_finished(places: list[Span], results: list[Vector], finish: Finish) -> None:
    if finish.kind == AS_IS:
        for place, result in zip(places, results, strict=True):
            store(place, result)
    elif finish.kind == RELU:
        for place, result in zip(places, results, strict=True):
            store(place, relu(result))
    else:
        for place, result in zip(places, results, strict=True):
            store(place, through_relu(load(place + finish.to_values, result.lanes), result))


def add_product(sums: Vector, left: Vector, right: Vector) -> Vector:
    return left.apply("fmuladd", right, sums)


class Product(NamedTuple):
    """The operands of the matrix product out = start + left · right.

    `left` is (rows, depth) numbers; its two strides let it be a transpose. `right` is
    (depth, vectors) and `out` and `start` are (rows, vectors), all in vectors.
    """

    out: Grid
    start: Grid
    left: Grid
    right: Grid
    depth: int
    finish: Finish = Finish()
    add: Callable[[Vector, Vector, Vector], Vector] = add_product


@inlined
def _tile(rows: int, vectors: int, product: Product, row: int, vector: int) -> None:
    """Write a tile of `rows` by `vectors` results, both constants, summed in registers."""
    out, start, left, right, depth, finish, add = product
    cells = [(i, j) for i in range(rows) for j in range(vectors)]
    sums = [load(start.entry(row + i, vector + j)) for i, j in cells]
    lines = [left.entry(row + i, 0) for i in range(rows)]
    columns = [right.entry(0, vector + j) for j in range(vectors)]
    if rows == 1:  # else each address is derived from the last, and that chain sets the pace
        columns = [column.pinned() for column in columns]
    for k in range(depth):
        strip = [load(column + k * right.down) for column in columns]
        factors = [load_repeated(line + k * left.across) for line in lines]
        sums = [add(sums[n], factors[i], strip[j]) for n, (i, j) in enumerate(cells)]
    _store_finished([out.entry(row + i, vector + j) for i, j in cells], sums, finish)


def _prefetch_tile(out: Grid, row: int, vector: int, vectors: int) -> None:
    for i, j in itertools.product(range(TILE_ROWS), range(vectors)):
        prefetch(out.entry(row + i, vector + j), True)


@inlined
def _multiply_row(product: Product, row: int, vectors: int) -> None:
    for vector in range(0, vectors, _ROW_VECTORS):
        count = min(vectors - vector, _ROW_VECTORS)
        for size in _ROW_TILES:
            if count == size:
                _tile(1, size, product, row, vector)


def multiply(product: Product, rows: int, vectors: int) -> None:
    """Write a product's rows. One that is known to be alone is too short to repay a call."""
    if isinstance(rows, int) and rows == 1:
        _multiply_row(product, 0, vectors)
    else:
        _multiply_tiles(product, rows, vectors)


@kernel
def _multiply_tiles(whole: Product, rows: int, vectors: int) -> None:
    tiled_rows = rows - rows % TILE_ROWS
    out, start, left, right, depth, last, add = whole
    while True:
        steps = depth if 2 * depth <= 3 * _DEPTH_BLOCK else _DEPTH_BLOCK
        finish = Finish(last.kind if steps == depth else AS_IS, last.to_values)
        product, vector = Product(out, start, left, right, steps, finish, add), 0
        while tiled_rows > 0 and vector < vectors:
            count = min(vectors - vector, TILE_VECTORS)
            # A tile one vector wide has too few sums to hide the latency: 2 + 2 beats 3 + 1.
            count -= vectors - vector == TILE_VECTORS + 1
            for size in _TILES:
                if count == size:
                    for row in range(0, tiled_rows, TILE_ROWS):
                        if whole.depth > 4 * _DEPTH_BLOCK:  # sums leave the cache between blocks
                            _prefetch_tile(out, row + TILE_ROWS, vector, size)
                        _tile(TILE_ROWS, size, product, row, vector)
            vector += count
        for row in range(tiled_rows, rows):
            _multiply_row(product, row, vectors)
        depth -= steps
        if depth <= 0:
            return
        start = out
        left = Grid(left.entry(0, steps), left.down, left.across)
        right = Grid(right.entry(steps, 0), right.down, right.across)


def _interleaved(width: int, segment: int, group: int) -> list[int]:
    """Groups of lanes from two vectors in turn, out of the low half of each segment.

    A shuffle within segments of 128 bits is one cheap instruction on every CPU.
    """
    return [
        source + start + lane
        for first in range(0, width, segment)
        for start in range(first, first + segment // 2, group)
        for source in (0, width)
        for lane in range(group)
    ]


def _lane_sums(vectors: list[Vector]) -> Vector:
    """A short vector whose lane i is the sum of the lanes of vectors[i]."""
    count, width = len(vectors), vectors[0].lanes
    group = 1
    while len(vectors) > 1:
        # Interleave the low halves of two vectors, and add their high halves to that.
        segment = max(2 * group, 128 // vectors[0].bits)
        low = _interleaved(width, segment, group)
        high = [lane + segment // 2 for lane in low]
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [first.pick(low, second) + first.pick(high, second) for first, second in pairs]
        group *= 2
    [result] = vectors
    while result.lanes > count:
        half = result.lanes // 2
        result = result.pick(range(half)) + result.pick(range(half, 2 * half))
    return result


@inlined
def _dot_tile(
    rows: int, out: Grid, start: Grid, left: Grid, right: Grid,
    row: int, column: int, depth: int, finish: Finish,
) -> None:  # fmt: skip
    """Write a tile of `rows`, a constant, by DOT_ROWS dot products."""
    sums = [[repeat(out.start, 0.0)] * rows] * DOT_ROWS
    for k in range(depth):
        strip = [load(left.entry(row + i, k)) for i in range(rows)]
        # Each other operand is loaded just before its use, as 16 registers hold no second one.
        sums = [
            [add_product(line[i], strip[i], other) for i in range(rows)]
            for j, line in enumerate(sums)
            for other in [load(right.entry(column + j, k))]
        ]
    group = min(DOT_ROWS, lanes(out.start))
    cells = [(i, j) for i in range(rows) for j in range(0, DOT_ROWS, group)]
    results = [
        load(start.entry(row + i, column + j), group)
        + _lane_sums([s[i] for s in sums[j : j + group]])
        for i, j in cells
    ]
    _store_finished([out.entry(row + i, column + j) for i, j in cells], results, finish)


@kernel
def multiply_transposed(
    out: Grid,
    zeros: Span,
    left: Grid,
    right: Grid,
    rows: int,
    columns: int,
    depth: int,
    last: Finish,
) -> None:
    """Write the matrix product out = left · rightᵀ.

    `left` is (rows, depth) and `right` (columns, depth), in vectors. `out` is (rows, columns)
    adjacent numbers. Columns are taken DOT_ROWS at a time, so `right` and `out` must be padded.
    """
    out, start, step = Grid(out.start, out.down, 1), Grid(zeros, 0, 0), lanes(zeros)
    left = Grid(left.start, left.down, step)
    while True:
        steps = depth if 2 * depth <= 3 * _DOT_DEPTH_BLOCK else _DOT_DEPTH_BLOCK
        finish = Finish(last.kind if steps == depth else AS_IS, last.to_values)
        for column in range(0, columns, DOT_ROWS):
            row = 0
            while row + TILE_VECTORS <= rows:
                _dot_tile(TILE_VECTORS, out, start, left, right, row, column, steps, finish)
                row += TILE_VECTORS
            if row + 2 <= rows:
                _dot_tile(2, out, start, left, right, row, column, steps, finish)
                row += 2
            if row < rows:
                _dot_tile(1, out, start, left, right, row, column, steps, finish)
        depth -= steps
        if depth <= 0:
            return
        start = out
        left = Grid(left.entry(0, steps), left.down, step)
        right = Grid(right.entry(0, steps), right.down, right.across)
