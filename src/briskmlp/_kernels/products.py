"""The two matrix products. Between them they serve every layer without a transpose.

Each result is summed in one fixed order, whatever tile or thread it falls to.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .activations import relu, through_relu
from .bridge import lanes, traced
from .compiling import inlined, kernel
from .host import TILE_ROWS, TILE_VECTORS, VECTOR_BYTES
from .values import Grid, Index, Span, Variable, Vector, vector_of

# Steps of the inner dimension for which a strip of the right operand stays in the L1 cache.
_DEPTH_BLOCK = min(256, 8192 // VECTOR_BYTES)
# Vectors of the inner dimension for which the left operand of the dot products stays in L2.
_DOT_DEPTH_BLOCK = 2048 // VECTOR_BYTES
DOT_ROWS = 4
_ROW_VECTORS = 8  # in a tile of one row: enough sums to hide the latency of an addition

AS_IS, RELU, THROUGH_RELU = range(3)


class Finish(NamedTuple):
    """Plain ReLU, or its derivative, applied while the results are still in registers."""

    kind: Any
    to_values: Any  # for THROUGH_RELU: from a result's place to that of its unit's h


def _store_finished(results: list[tuple[Span, Vector]], finish: Finish) -> None:
    with finish.kind.when_equal(AS_IS):
        for place, result in results:
            place.store(result)
    with finish.kind.when_equal(RELU):
        for place, result in results:
            place.store(relu(result))
    with finish.kind.when_equal(THROUGH_RELU):
        for place, result in results:
            place.store(through_relu((place + finish.to_values).load(result.lanes), result))


@traced("span")
def entry(grid: Grid, i: Index | int, j: Index | int) -> Span:
    return grid.start + (i * grid.down + j * grid.across)


def _product_tile(rows: int, vectors: int) -> Callable[..., None]:
    @traced("nothing")
    def tile(
        out: Grid,
        start: Grid,
        left: Grid,
        right: Grid,
        row: Index,
        vector: Index,
        depth: Index,
        finish: Finish,
    ) -> None:
        cells = [(i, j) for i in range(rows) for j in range(vectors)]
        sums = {(i, j): Variable(entry(start, row + i, vector + j).load()) for i, j in cells}
        columns = [entry(right, 0, vector + j) for j in range(vectors)]
        if rows == 1:  # else each address is derived from the last, and that chain sets the pace
            columns = [column.pinned() for column in columns]
        with depth.times() as k:
            strip = [(column + k * right.down).load() for column in columns]
            for i in range(rows):
                factor = left.start.repeat(entry(left, row + i, k)[0])
                for j in range(vectors):
                    sums[i, j].add_product(factor, strip[j])
        results = [(entry(out, row + i, vector + j), sums[i, j].get()) for i, j in cells]
        _store_finished(results, finish)

    return tile


_full_tile = _product_tile(TILE_ROWS, TILE_VECTORS)
_tile_of_2 = _product_tile(TILE_ROWS, 2)
_tile_of_1 = _product_tile(TILE_ROWS, 1)
_ROW_TILES = {count: _product_tile(1, count) for count in range(1, _ROW_VECTORS + 1)}


@traced("nothing")
def _row_tile(count: Index, *arguments: Any) -> None:
    for vectors, tile in _ROW_TILES.items():
        with count.when_equal(vectors):
            tile(*arguments)


@inlined
def multiply_row(
    out: Grid,
    start: Grid,
    left: Grid,
    right: Grid,
    row: int,
    vectors: int,
    depth: int,
    finish: Finish,
) -> None:
    """One row of `multiply`."""
    for vector in range(0, vectors, _ROW_VECTORS):
        count = min(vectors - vector, _ROW_VECTORS)
        _row_tile(count, out, start, left, right, row, vector, depth, finish)


@kernel
def multiply(
    out: Grid,
    start: Grid,
    left: Grid,
    right: Grid,
    rows: int,
    vectors: int,
    depth: int,
    last: Finish,
) -> None:
    """out = start + left · right.

    `left` is (rows, depth) numbers; its two strides let it be a transpose. `right` is
    (depth, vectors) and `out` and `start` are (rows, vectors), all in vectors.
    """
    tiled_rows = rows - rows % TILE_ROWS
    while True:
        steps = depth if 2 * depth <= 3 * _DEPTH_BLOCK else _DEPTH_BLOCK
        finish = Finish(last.kind if steps == depth else AS_IS, last.to_values)
        vector = 0
        while tiled_rows > 0 and vector < vectors:
            remaining = vectors - vector
            # A tile one vector wide has too few sums to hide the latency: 2 + 2 beats 3 + 1.
            if remaining >= TILE_VECTORS and (remaining != 4 or TILE_VECTORS == 4):
                for row in range(0, tiled_rows, TILE_ROWS):
                    _full_tile(out, start, left, right, row, vector, steps, finish)
                vector += TILE_VECTORS
            elif remaining >= 2:
                for row in range(0, tiled_rows, TILE_ROWS):
                    _tile_of_2(out, start, left, right, row, vector, steps, finish)
                vector += 2
            else:
                for row in range(0, tiled_rows, TILE_ROWS):
                    _tile_of_1(out, start, left, right, row, vector, steps, finish)
                vector += 1
        for row in range(tiled_rows, rows):
            multiply_row(out, start, left, right, row, vectors, steps, finish)
        depth -= steps
        if depth <= 0:
            return
        start = out
        left = Grid(entry(left, 0, steps), left.down, left.across)
        right = Grid(entry(right, steps, 0), right.down, right.across)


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


def _dot_tile(rows: int) -> Callable[..., None]:
    @traced("nothing")
    def tile(
        out: Grid,
        start: Grid,
        left: Grid,
        right: Grid,
        row: Index,
        column: Index,
        depth: Index,
        finish: Finish,
    ) -> None:
        zero = out.start.repeat(0.0)
        sums = [[Variable(zero) for _ in range(DOT_ROWS)] for _ in range(rows)]
        with depth.times() as k:
            strip = [entry(left, row + i, k).load() for i in range(rows)]
            for j in range(DOT_ROWS):
                other = entry(right, column + j, k).load()
                for i in range(rows):
                    sums[i][j].add_product(strip[i], other)
        group = min(DOT_ROWS, vector_of(out.start.element).count)
        results = []
        for i in range(rows):
            for j in range(0, DOT_ROWS, group):
                partial = [variable.get() for variable in sums[i][j : j + group]]
                before = entry(start, row + i, column + j).load(group)
                results.append((entry(out, row + i, column + j), before + _lane_sums(partial)))
        _store_finished(results, finish)

    return tile


_full_dots = _dot_tile(TILE_VECTORS)
_dots_of_2 = _dot_tile(2)
_dots_of_1 = _dot_tile(1)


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
    """out = left · rightᵀ.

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
                _full_dots(out, start, left, right, row, column, steps, finish)
                row += TILE_VECTORS
            if row + 2 <= rows:
                _dots_of_2(out, start, left, right, row, column, steps, finish)
                row += 2
            if row < rows:
                _dots_of_1(out, start, left, right, row, column, steps, finish)
        depth -= steps
        if depth <= 0:
            return
        start = out
        left = Grid(entry(left, 0, steps), left.down, step)
        right = Grid(entry(right, 0, steps), right.down, right.across)
