"""The two matrix products, left · right and left · rightᵀ, which serve every layer.

Each result is summed in one fixed order, whatever tile or thread it falls to.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from .activations import relu, through_relu
from .compiler.arithmetic import Vector, is_one
from .compiler.frontend import inlined, kernel
from .compiler.host import IS_ARM, REGISTERS, VECTOR_BYTES
from .compiler.values import Grid, Span, lanes, load, load_repeated, prefetch, repeat, store

# A tile's sums, one row of operands and a broadcast value must all stay in registers.
TILE_ROWS = 4
TILE_VECTORS = 3 if REGISTERS < 32 else 4
# Steps of the inner dimension for which a strip of the right operand stays in the L1 cache.
_DEPTH_BLOCK = min(256, 8192 // VECTOR_BYTES)
LONGEST_STRIP = 3 * _DEPTH_BLOCK // 2  # the last block takes in a short rest
# Vectors of the inner dimension for which the left operand of the dot products stays in L2.
_DOT_DEPTH_BLOCK = 2048 // VECTOR_BYTES
DOT_ROWS = 4
_ROWS_A_VECTOR = 3  # of depth, from which transposing costs less than dot products do
_ROW_VECTORS = 8  # in a tile of one row: enough sums to hide the latency of an addition
_TILES, _ROW_TILES = range(1, TILE_VECTORS + 1), range(1, _ROW_VECTORS + 1)
_TALLEST = 6 if IS_ARM else 8  # Arm holds a register for each row's factor
# For each width: the tallest tile that fits, and one for the rows that are left.
_TILE_HEIGHTS = {
    size: sorted({min(_TALLEST, 3 * REGISTERS // 4 // size), TILE_ROWS}, reverse=True)
    for size in _TILES
}

AS_IS, RELU, THROUGH_RELU, THROUGH_SLOPES, THROUGH_GAINS = range(5)


class Finish(NamedTuple):
    """Plain ReLU, or an activation's derivative, applied while the results are still at hand.

    THROUGH_GAINS also turns `bends` into each row's ∂J/∂gain.
    """

    kind: Any = AS_IS
    to_slopes: Any = 0  # from a result's place to its unit's slope, or for THROUGH_RELU to its h
    to_bends: Any = 0

    def only_if(self, holds: Any) -> "Finish":
        return self._replace(kind=self.kind * holds)


@inlined
def _store_results(places: list[Span], results: list[Vector], finish: Finish) -> None:
    if finish.kind == RELU:
        results = [relu(result) for result in results]
    elif finish.kind == THROUGH_RELU:
        cells = [*zip(places, results, strict=True)]
        results = [through_relu(load(place + finish.to_slopes, e.lanes), e) for place, e in cells]
    for place, result in zip(places, results, strict=True):
        store(place, result)


@kernel
def _apply_slopes(out: Grid, rows: int, vectors: range, finish: Finish) -> None:
    """Turn ∂J/∂h into ∂J/∂a in place. Unrolled into every tile, this would be slow to compile."""
    for row in range(rows):
        errors = [out.entry(row, 0) + j * lanes(out.start) for j in vectors]
        if finish.kind == THROUGH_GAINS:
            for place in errors:
                store(place + finish.to_bends, load(place + finish.to_bends) * load(place))
        for place in errors:
            store(place, load(place + finish.to_slopes) * load(place))


@inlined
def _finish_rows(out: Grid, rows: int, vectors: int, finish: Finish) -> None:
    if finish.kind >= THROUGH_SLOPES:
        for unit in range(0, vectors * lanes(out.start), lanes(out.start)):
            _apply_slopes(out._replace(start=out.start + unit), rows, range(1), finish)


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


def _from(grid: Grid, i: Any, j: Any) -> Grid:
    return grid._replace(start=grid.entry(i, j))


def _places(grid: Grid, rows: int, columns: int) -> list[Span]:
    """The first entries of a grid, row by row."""
    lines = [grid.start + i * grid.down for i in range(rows)]
    offsets = [j * grid.across for j in range(columns)]
    return [line + offset for line in lines for offset in offsets]


@inlined
def _tile(rows: int, vectors: int, product: Product, row: int, vector: int) -> None:
    """Write a tile of `rows` by `vectors` results, both constants, summed in registers."""
    out, start, left, right, depth, finish, add = product
    cells = [(i, j) for i in range(rows) for j in range(vectors)]
    sums = [load(place) for place in _places(_from(start, row, vector), rows, vectors)]
    lines = [left.entry(row + i, 0) for i in range(rows)]
    columns = [right.entry(0, vector + j) for j in range(vectors)]
    if rows == 1:  # else each address is derived from the last, and that chain sets the pace
        columns = [column.pinned() for column in columns]
    for k in range(depth):
        strip = [load(column + k * right.down) for column in columns]
        factors = [load_repeated(line + k * left.across) for line in lines]
        sums = [add(sums[n], factors[i], strip[j]) for n, (i, j) in enumerate(cells)]
    _store_results(_places(_from(out, row, vector), rows, vectors), sums, finish)


def _prefetch_tile(out: Grid, row: int, rows: int, vectors: int) -> None:
    for place in _places(_from(out, row, 0), rows, vectors):
        prefetch(place, True)


@inlined
def _multiply_row(product: Product, row: int, vectors: int) -> None:
    for vector in range(0, vectors, _ROW_VECTORS):
        count = min(vectors - vector, _ROW_VECTORS)
        for size in _ROW_TILES:
            if count == size:
                _tile(1, size, product, row, vector)
    _finish_rows(_from(product.out, row, 0), 1, vectors, product.finish)


@kernel
def _multiply_rows(product: Product, start: int, stop: int, vectors: int) -> None:
    for row in range(start, stop):
        _multiply_row(product, row, vectors)


@inlined
def multiply(product: Product, rows: int, vectors: int) -> None:
    """Write a product's rows. One that is known to be alone is too short to repay a call."""
    if is_one(rows):
        _multiply_row(product, 0, vectors)
    elif rows < TILE_ROWS:
        _multiply_rows(product, 0, rows, vectors)
    else:
        _multiply_tiles(product, rows, vectors, None)


@inlined
def _strip_vectors(left: int) -> int:
    """The next strip's width. A narrow one has too few sums to hide latency: 3 + 3 beats 4 + 2."""
    return left if left <= TILE_VECTORS else min((left + 1) // 2, TILE_VECTORS)


@kernel
def _multiply_strip(product: Product, rows: int, vectors: int, is_far: bool) -> None:
    """Write a product at most TILE_VECTORS wide. `is_far` if its sums have left the cache."""
    out, finish = product.out, product.finish
    for size in _TILES:
        if vectors == size:
            row = 0
            for height in _TILE_HEIGHTS[size]:
                whole = math.lcm(height, TILE_ROWS)
                stop = row + (rows - row) // whole * whole
                while row < stop:
                    if is_far:
                        _prefetch_tile(out, row + height, height, size)
                    _tile(height, size, product, row, 0)
                    if finish.kind >= THROUGH_SLOPES:
                        _apply_slopes(_from(out, row, 0), height, range(size), finish)
                    row += height
    if rows % TILE_ROWS:
        _multiply_rows(product, rows - rows % TILE_ROWS, rows, vectors)


def transposed(rows: list[Vector]) -> list[Vector]:
    """Transpose each of the square matrices that lie side by side in these vectors."""
    width = rows[0].lanes
    for size in (len(rows) >> shift for shift in range(1, len(rows).bit_length())):
        low = [lane + (width - size) * (lane & size > 0) for lane in range(width)]
        high = [lane + size for lane in low]
        rows = [
            rows[i & ~size].pick(high if i & size else low, rows[i | size])
            for i in range(len(rows))
        ]
    return rows


@inlined
def _transposed_strip(right: Grid, steps: int, vectors: int, room: Span) -> Grid:
    """A copy of (vectors · lanes, steps) numbers as (steps, vectors) vectors."""
    step = lanes(room)
    strip = Grid(room, vectors * step, step)
    for vector in range(vectors):
        for k in range(0, steps, step):
            square = _from(right, vector * step, k // step)
            for i, line in enumerate(transposed([load(at) for at in _places(square, step, 1)])):
                store(strip.entry(k + i, vector), line)
    return strip


@kernel
def _multiply_tiles(whole: Product, rows: int, vectors: int, room: Span | None) -> None:
    """Write a product, strip by strip. With `room` for one, `right` is given transposed."""
    out, start, left, right, depth, last, add = whole
    done, step = 0, lanes(out.start)
    while done < depth:
        steps, vector = depth - done if depth - done <= LONGEST_STRIP else _DEPTH_BLOCK, 0
        finish, factors = last.only_if(done + steps == depth), _from(left, 0, done)
        while vector < vectors:
            count, strip = _strip_vectors(vectors - vector), _from(right, done, vector)
            if room is not None:
                source = _from(right, vector * step, done // step)
                strip = _transposed_strip(source, steps, count, room)
            sums = _from(out, 0, vector), _from(start, 0, vector)
            product = Product(*sums, factors, strip, steps, finish, add)
            _multiply_strip(product, rows, count, depth > 4 * _DEPTH_BLOCK)
            vector += count
        start, done = out, done + steps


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
    _store_results([out.entry(row + i, column + j) for i, j in cells], results, finish)


@inlined
def multiply_transposed(
    product: Product, rows: int, columns: int, usual_rows: int, room: Span
) -> None:
    """Write the matrix product out = left · rightᵀ, where `start` is zeros.

    `left` is (rows, depth) and `out` (rows, columns) adjacent numbers, and `right` is (columns,
    depth) in vectors. All are padded to whole vectors. Transposing costs the same for any number
    of rows, and dot products must add up their lanes. `usual_rows` chooses between them, so that
    the order of a sum does not depend on how threads share the rows out.
    """
    out, zeros, left, right, depth, finish, _ = product
    step = lanes(room)
    vectors = (depth + step - 1) // step
    if not is_one(usual_rows) and usual_rows >= _ROWS_A_VECTOR * min(vectors, _DOT_DEPTH_BLOCK):
        product = product._replace(out=out._replace(across=step), left=left._replace(across=1))
        _multiply_tiles(product, rows, (columns + step - 1) // step, room)
    else:
        _multiply_by_dots(out, zeros.start, left, right, rows, columns, vectors, finish)


@kernel
def _multiply_by_dots(
    out: Grid, zeros: Span, left: Grid, right: Grid,
    rows: int, columns: int, depth: int, last: Finish,
) -> None:  # fmt: skip
    out, start, step = Grid(out.start, out.down, 1), Grid(zeros, 0, 0), lanes(zeros)
    left = Grid(left.start, left.down, step)
    while True:
        steps = depth if 2 * depth <= 3 * _DOT_DEPTH_BLOCK else _DOT_DEPTH_BLOCK
        finish = last.only_if(steps == depth)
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
            _finish_rows(out, rows, (columns + step - 1) // step, last)
            return
        start, left, right = out, _from(left, 0, steps), _from(right, 0, steps)
