"""The forward and backward passes for a block of rows, and the dense gradients for a chunk."""

from typing import Any

from .activations import activate, activation_and_slope
from .bfloat16 import add_paired_products, round_rows
from .codes import Part
from .compiler.arithmetic import is_one, total
from .compiler.frontend import inlined, kernel
from .compiler.values import Grid, Span, lanes, load, prefetch, repeat, store
from .compiling import EntryPoint
from .losses import activate_outputs
from .products import (
    AS_IS,
    RELU,
    THROUGH_GAINS,
    THROUGH_RELU,
    THROUGH_SLOPES,
    TILE_ROWS,
    TILE_VECTORS,
    Finish,
    Product,
    multiply,
    multiply_transposed,
)
from .records import Buffers, Record, RowBlock, Run

PREFETCH_ROWS = 8
PACKED_INPUTS = 64  # the fewest in a task that repay packing its gradient's operands
# Spreads the dropout streams of successive steps and layers over the 32-bit counters.
STREAM_SPACING = 0x9E3779B1


@kernel
def gather(
    out: Span, stride: int, source: Span, width: int, order: Span, rows: int, rows_left: int
) -> None:
    """Copy the rows of `source` that `order` names. It has `rows_left` entries to look ahead in."""
    step = lanes(out)
    distance = (
        max(rows, PREFETCH_ROWS) if width <= 16 * step else 2
    )  # long rows prefetch themselves
    for row in range(rows):
        if row + distance < rows_left:
            ahead = source + order[row + distance] * width
            for column in range(0, min(width, 16 * step), 2 * step):
                prefetch(ahead + column)
            prefetch(ahead + (width - 1))
        read, written = source + order[row] * width, out + row * stride
        if width < step:
            for column in range(width):
                written[column] = read[column]
            continue
        for column in range(0, width - step, step):
            store(written + column, load(read + column))
        store(written + (width - step), load(read + (width - step)))  # overlaps the one before


def rows_of(stage: Record, work: Span, buffer: int, first: int) -> Grid:
    """A stage's buffer as (rows, vectors), from row `first`."""
    return Grid(work + (buffer + first * stage.stride), stage.stride, lanes(work))


def weights_of(stage: Record, parameters: Span) -> Grid:
    return Grid(parameters + stage.weights, stage.down, stage.across)


def round_buffer(
    plan: Record, stage: Record, work: Span, buffer: int, rounded: int, first: int, rows: int
) -> None:
    """Round a block of a buffer to bfloat16, in pairs of units and in pairs of rows."""
    unit_pairs = work + (rounded + first // 2 * stage.stride)
    source, zeros = work + (buffer + first * stage.stride), work + plan.zeros
    round_rows(
        source, unit_pairs, unit_pairs + stage.half, zeros, stage.stride, rows, stage.vectors
    )


def _unit_pairs(stage: Record, work: Span, rounded: int, first: int) -> Grid:
    return Grid(work + (rounded + first // 2 * stage.stride), stage.stride // 2, 1)


def _paired(product: Product, left: Grid, right: Grid) -> Product:
    """The same product on bfloat16 copies of its operands."""
    depth = (product.depth + 1) // 2
    return product._replace(left=left, right=right, depth=depth, add=add_paired_products)


@inlined
def multiply_hidden(
    below: Record, stage: Record, buffers: Buffers, source: Span, first: int, rows: int,
    vector: int, vectors: int,
) -> None:  # fmt: skip
    """a = x W + b for some rows and some vectors of units. x lies in the workspace `source`."""
    step, parameters = lanes(source), buffers.state
    inputs = Grid(source + (below.values + first * below.stride), below.stride, 1)
    out = rows_of(stage, buffers.work, stage.values + vector * step, first)
    biases = Grid(parameters + (stage.biases + vector * step), 0, step)
    weights = weights_of(stage, parameters + vector * stage.across)
    finish = Finish(RELU if stage.slopes < 0 else AS_IS)
    product = Product(out, biases, inputs, weights, below.width, finish)
    if buffers.rounded is not None:
        panels = buffers.rounded + (stage.rounded + vector * stage.rounded_across)
        inputs = _unit_pairs(below, source, below.rounded_values, first)
        product = _paired(product, inputs, Grid(panels, step, stage.rounded_across))
    multiply(product, rows, vectors)


@inlined
def forward_hidden(run: Run, block: RowBlock, has_first_product: bool) -> None:
    """Take the inputs' `values` through each hidden layer to its `values`."""
    plan, stages, buffers = run.tables.plan[0], run.tables.stages, run.buffers
    work, first, rows = buffers.work, block.first, block.rows
    for index in range(1, len(stages) - 1):
        below, stage = stages[index - 1], stages[index]
        if index > 1 or not has_first_product:
            if buffers.rounded is not None:
                round_buffer(plan, below, work, below.values, below.rounded_values, first, rows)
            multiply_hidden(below, stage, buffers, work, first, rows, 0, stage.vectors)
        if stage.slopes >= 0:
            stream = (plan.seed + block.step * (len(stages) - 1) + index) * STREAM_SPACING
            activate(stage, work, buffers.state + stage.gains, block, stream)


@inlined
def forward(run: Run, block: RowBlock, has_first_product: bool) -> None:
    """Take the inputs' `values` to z in the outputs' `values`."""
    forward_hidden(run, block, has_first_product)
    stages, (parameters, work, scratch, *_) = run.tables.stages, run.buffers
    below, stage, rows = stages[len(stages) - 2], stages[len(stages) - 1], block.rows
    logits, zeros = work + (stage.values + block.first), work + run.tables.plan[0].zeros
    if len(stages) > 2 or not has_first_product:
        out, inputs = Grid(logits, stage.stride, 1), rows_of(below, work, below.values, block.first)
        product = Product(
            out, Grid(zeros, 0, 0), weights_of(stage, parameters), inputs, below.width
        )
        multiply_transposed(product, stage.width, rows, stage.width, scratch)
    for unit in range(stage.width):
        bias = repeat(work, parameters[stage.biases + unit])
        for row in range(unit * stage.stride, unit * stage.stride + rows, lanes(work)):
            store(logits + row, load(logits + row) + bias)


@inlined
def _through_activation(stage: Record) -> Finish:
    if stage.slopes < 0:
        return Finish(THROUGH_RELU, stage.values - stage.errors)
    kind = THROUGH_GAINS if stage.gains >= 0 else THROUGH_SLOPES
    return Finish(kind, stage.slopes - stage.errors, stage.bends - stage.errors)


@inlined
def backward(run: Run, first: int, rows: int) -> None:
    """Take δ back to each hidden stage's errors, e = (Wᵀ δ) ⊙ f'(a), and to a table's inputs."""
    plan, stages, buffers = run.tables.plan[0], run.tables.stages, run.buffers
    last, parameters, work = len(stages) - 1, buffers.state, buffers.work
    zeros = Grid(work + plan.zeros, 0, 0)
    for index in range(last, 0, -1):
        below, stage = stages[index - 1], stages[index]
        if buffers.rounded is not None and stage.rounded_errors >= 0:
            round_buffer(plan, stage, work, stage.errors, stage.rounded_errors, first, rows)
        if below.errors < 0:
            return
        out, weights = rows_of(below, work, below.errors, first), weights_of(stage, parameters)
        deltas = Grid(work + (stage.errors + first), 1, stage.stride)
        finish = _through_activation(below).only_if(index > 1)
        product = Product(out, zeros, deltas, weights, stage.width, finish)
        if index == last:
            multiply(product, rows, below.vectors)
        elif buffers.rounded is not None:
            weights = Grid(buffers.rounded + stage.transposed, lanes(work), stage.transposed_across)
            errors = _unit_pairs(stage, work, stage.rounded_errors, first)
            multiply(_paired(product, errors, weights), rows, below.vectors)
        else:
            product = product._replace(left=rows_of(stage, work, stage.errors, first))
            usual_rows = rows if is_one(rows) else plan.chunk_rows
            multiply_transposed(product, rows, below.width, usual_rows, buffers.scratch)


@inlined
def _packed(room: Span, source: Grid, rows: int, vectors: int) -> Grid:
    """A compact copy of (rows, vectors). Rows that lie pages apart would overrun the TLB."""
    copy = Grid(room, (vectors | 1) * lanes(room), lanes(room))
    for row in range(rows):
        for vector in range(vectors):
            store(copy.entry(row, vector), load(source.entry(row, vector)))
    return copy


@inlined
def dense_gradient(run: Run, task: Record, out: Grid, adds: bool, rows: int) -> None:
    """The task's gradient summed over the chunk, as (runs, length) vectors in `out`."""
    plan, stages, buffers = run.tables.plan[0], run.tables.stages, run.buffers
    stage, work, step = stages[task.stage], buffers.work, lanes(buffers.work)
    if task.part == Part.OUTPUT_BIASES:
        for unit in range(stage.width):
            deltas, sums = work + (stage.errors + unit * stage.stride), repeat(work, 0.0)
            for row in range(0, rows, step):
                sums += load(deltas + row)
            out.start[unit] = total(sums) + (out.start[unit] if adds else 0.0)
        for unit in range(stage.width, task.length * step):
            out.start[unit] = 0.0
        return
    below, source = stages[max(task.stage - 1, 0)], buffers.inputs if task.stage == 1 else work
    if task.part == Part.WEIGHTS:  # ∇W = xᵀ e; a run is one vector of units, for every input
        left = Grid(source + (below.values + task.first), 1, below.stride)
        right = rows_of(stage, work, stage.errors + task.unit, 0)
        out, vectors = Grid(out.start, out.across, out.down), task.runs
        height = (task.length + TILE_ROWS - 1) & -TILE_ROWS  # inputs and panels are padded
        if plan.packed >= 0 and height >= PACKED_INPUTS and vectors >= TILE_VECTORS:
            room, inputs = buffers.scratch + plan.packed, (height + step - 1) // step
            right = _packed(room, right, rows, vectors)
            copy = _packed(right.entry(rows, 0), Grid(left.start, left.across, step), rows, inputs)
            left = Grid(copy.start, 1, copy.down)
    elif task.part == Part.OUTPUT_WEIGHTS:  # ∇W = δᵀ h; a run is one unit's weights
        left = Grid(work + (stage.errors + task.unit * stage.stride), stage.stride, 1)
        right = rows_of(below, work, below.values + task.first, 0)
        height, vectors = task.runs, task.length
    else:  # a sum over rows, as a product with ones
        left = Grid(work + plan.one, 0, 0)
        right = rows_of(stage, work, stage.errors if task.part == Part.BIASES else stage.bends, 0)
        height, vectors = 1, task.length
    product = Product(out, out if adds else Grid(work + plan.zeros, 0, 0), left, right, rows)
    if buffers.rounded is not None and task.part == Part.WEIGHTS:
        left = Grid(source + (below.rounded_values + below.half + task.first), 1, below.stride)
        right = rows_of(stage, work, stage.rounded_errors + stage.half + task.unit, 0)
        multiply(_paired(product, left, right), height, vectors)
    else:
        multiply(product, height, vectors)


@EntryPoint
def dense_layer(
    x: Any,  # (rows, fan_in)
    weights: Any,
    biases: Any,
    function: int,  # an Output for the last layer, else an Activation
    is_last: bool,
    out: Any,  # (rows, fan_out)
    scratch: Any,  # at least (fan_out + 1) · lanes numbers
) -> None:
    """One layer for a handful of rows, straight from (fan_in, fan_out) weights.

    Packing the weights for the tiled products would take longer than using them once.
    """
    fan_in, fan_out = weights.shape
    a, step = scratch, lanes(scratch)
    whole = fan_out - fan_out % step
    for row in range(len(x)):
        inputs, result = x + row * x.shape[1], out + row * fan_out
        store(a + whole, repeat(a, 0.0))
        for unit in range(fan_out):
            a[unit] = biases[unit]
        for i in range(fan_in):
            value, line = inputs[i], weights + i * fan_out
            for unit in range(0, whole, step):
                store(a + unit, load(line + unit) * value + load(a + unit))
            for unit in range(whole, fan_out):
                a[unit] += line[unit] * value
        if is_last:  # the outputs want a vector for each unit
            for unit in range(fan_out - 1, -1, -1):
                store(a + unit * step, repeat(a, a[unit]))
            activate_outputs(function, a, a, fan_out, step)
        else:
            for unit in range(0, fan_out, step):
                store(a + unit, activation_and_slope(function, load(a + unit))[0])
        for unit in range(fan_out):
            result[unit] = a[unit * step if is_last else unit]
