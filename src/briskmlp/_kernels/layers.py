"""The forward and backward passes for a block of rows, and the dense gradients for a chunk."""

from .activations import activate, apply_slopes
from .codes import Part
from .compiler.frontend import inlined, kernel
from .compiler.values import Grid, Span, lanes, load, prefetch, repeat, store, total
from .products import AS_IS, RELU, THROUGH_RELU, Finish, multiply, multiply_transposed
from .records import Record

PREFETCH_ROWS = 8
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


@inlined
def rows_of(stage: Record, work: Span, buffer: int, first: int) -> Grid:
    """A stage's buffer as (rows, vectors), from row `first`."""
    return Grid(work + (buffer + first * stage.stride), stage.stride, lanes(work))


@inlined
def weights_of(stage: Record, parameters: Span) -> Grid:
    return Grid(parameters + stage.weights, stage.down, stage.across)


@inlined
def activate_hidden(
    plan: Record,
    stages: Record,
    index: int,
    parameters: Span,
    work: Span,
    first: int,
    rows: int,
    dropout: float,
    step: int,
    row_in_batch: int,
) -> None:
    stage = stages[index]
    stream = (plan.seed + step * (len(stages) - 1) + index) * STREAM_SPACING
    counter = stream + row_in_batch * stage.width
    activate(stage, work, parameters + stage.gains, first, rows, dropout, counter)


@inlined
def back_through(stage: Record) -> Finish:
    """For the product that gives a stage's errors."""
    return Finish(THROUGH_RELU if stage.slopes < 0 else AS_IS, stage.values - stage.errors)


@inlined
def forward(
    plan: Record,
    stages: Record,
    parameters: Span,
    work: Span,
    first: int,
    rows: int,
    skip_first_product: bool,
    dropout: float,
    step: int,
    row_in_batch: int,
) -> None:
    """From the inputs' `values` to z in the outputs' `values`."""
    last = len(stages) - 1
    for index in range(1, last):
        below, stage = stages[index - 1], stages[index]
        if index > 1 or not skip_first_product:
            inputs = Grid(work + (below.values + first * below.stride), below.stride, 1)
            biases = Grid(parameters + stage.biases, 0, lanes(work))
            out, weights = rows_of(stage, work, stage.values, first), weights_of(stage, parameters)
            finish = Finish(RELU if stage.slopes < 0 else AS_IS, 0)
            multiply(out, biases, inputs, weights, rows, stage.vectors, below.width, finish)
        if stage.slopes >= 0:
            activate_hidden(
                plan, stages, index, parameters, work, first, rows, dropout, step, row_in_batch
            )
    below, stage = stages[last - 1], stages[last]
    logits = work + (stage.values + first)
    if last > 1 or not skip_first_product:
        out, inputs = Grid(logits, stage.stride, 1), rows_of(below, work, below.values, first)
        weights = weights_of(stage, parameters)
        multiply_transposed(
            out,
            work + plan.zeros,
            weights,
            inputs,
            stage.width,
            rows,
            below.vectors,
            Finish(AS_IS, 0),
        )
    for unit in range(stage.width):
        bias = repeat(work, parameters[stage.biases + unit])
        for row in range(unit * stage.stride, unit * stage.stride + rows, lanes(work)):
            store(logits + row, load(logits + row) + bias)


@inlined
def backward(
    plan: Record, stages: Record, parameters: Span, work: Span, first: int, rows: int
) -> None:
    """From δ to each stage's errors, e = (Wᵀ δ) ⊙ f'(a), down to the last that has any."""
    last = len(stages) - 1
    for index in range(last, 0, -1):
        below, stage = stages[index - 1], stages[index]
        if below.errors < 0:
            return
        out, weights = rows_of(below, work, below.errors, first), weights_of(stage, parameters)
        finish = back_through(below)
        if index == last:
            deltas = Grid(work + (stage.errors + first), 1, stage.stride)
            zeros = Grid(work + plan.zeros, 0, 0)
            multiply(out, zeros, deltas, weights, rows, below.vectors, stage.width, finish)
        else:
            errors = rows_of(stage, work, stage.errors, first)
            multiply_transposed(
                out, work + plan.zeros, errors, weights, rows, below.width, stage.vectors, finish
            )
        if below.slopes >= 0:
            apply_slopes(below, work, first, rows)


@inlined
def dense_gradient(
    plan: Record, stages: Record, task: Record, work: Span, out: Grid, adds: bool, rows: int
) -> None:
    """The task's gradient summed over the chunk, as (runs, length) vectors in `out`."""
    stage, step = stages[task.stage], lanes(work)
    if task.part == Part.OUTPUT_BIASES:
        for unit in range(stage.width):
            deltas, sums = work + (stage.errors + unit * stage.stride), repeat(work, 0.0)
            for row in range(0, rows, step):
                sums += load(deltas + row)
            out.start[unit] = total(sums) + (out.start[unit] if adds else 0.0)
        for unit in range(stage.width, task.length * step):
            out.start[unit] = 0.0
        return
    if task.part == Part.WEIGHTS:  # ∇W = xᵀ e; a run is one vector of units, for every input
        below = stages[task.stage - 1]
        left = Grid(work + (below.values + task.first), 1, below.stride)
        right = rows_of(stage, work, stage.errors + task.unit, 0)
        out, height, vectors = Grid(out.start, out.across, out.down), task.length, task.runs
    elif task.part == Part.OUTPUT_WEIGHTS:  # ∇W = δᵀ h; a run is one unit's weights
        below = stages[task.stage - 1]
        left = Grid(work + (stage.errors + task.unit * stage.stride), stage.stride, 1)
        right = rows_of(below, work, below.values + task.first, 0)
        height, vectors = task.runs, task.length
    else:  # a sum over rows, as a product with ones
        left = Grid(work + plan.one, 0, 0)
        right = rows_of(stage, work, stage.errors if task.part == Part.BIASES else stage.bends, 0)
        height, vectors = 1, task.length
    start = out if adds else Grid(work + plan.zeros, 0, 0)
    multiply(out, start, left, right, height, vectors, rows, Finish(AS_IS, 0))
