"""From an encoded table's columns to the network's inputs, and the gradients on the way back.

`_network.architecture.Embedding` gives the formulas and the order of the inputs.
"""

import math

from .codes import LEVEL_OUTPUTS, PERIODIC_OUTPUTS, PIECEWISE_OUTPUTS, Part
from .compiler.arithmetic import Vector
from .compiler.frontend import kernel
from .compiler.values import Grid, Span, lanes, load, repeat, store
from .elementary import cos_turns, sin_turns
from .records import Record, Run

# A vector of columns has, for each periodic term, a frequency, a phase and the outputs' weights;
# then the outputs' offsets.
PERIODIC_FIELDS = 2 + PERIODIC_OUTPUTS
_PERIODIC_OUTPUTS = range(PERIODIC_OUTPUTS)  # loops over it are unrolled
_TURNS_PER_RADIAN = 1 / math.tau


@kernel
def _embed_periodic(plan: Record, parameters: Span, x: Span, out: Span) -> None:
    """Embed one row's numbers. A vector holds adjacent columns, so the last one overshoots."""
    step, numeric, waves = lanes(x), plan.numeric, plan.waves
    length = waves * PERIODIC_FIELDS + PERIODIC_OUTPUTS
    # Backwards, so that an overshoot into the next output is not what is stored last.
    for column in range((numeric - 1) // step * step, -1, -step):
        block = parameters + (plan.periodic_start + column * length)
        offsets, value = block + waves * PERIODIC_FIELDS * step, load(x + column)
        sums = [load(offsets + j * step) for j in _PERIODIC_OUTPUTS]
        for k in range(waves):
            wave = block + k * PERIODIC_FIELDS * step
            cosine = cos_turns(load(wave) * value + load(wave + step) * _TURNS_PER_RADIAN)
            sums = [sums[j] + load(wave + (2 + j) * step) * cosine for j in _PERIODIC_OUTPUTS]
        for j in _PERIODIC_OUTPUTS:
            store(out + (j * numeric + column), sums[j])


def _outputs(position: Span) -> Vector:
    """The outputs of a piecewise-linear embedding, side by side."""
    return load(position, PIECEWISE_OUTPUTS)


def _add(position: Span, vector: Vector) -> None:
    store(position, load(position, vector.lanes) + vector)


@kernel
def _embed_piecewise(rises: Span, bins: int, x: Grid, out: Grid, rows: int, knots: Span) -> None:
    """Sum the rises into the height at each knot once; a row is then one interpolation."""
    height = _outputs(rises).like(0.0)
    for b in range(bins):
        store(knots + b * PIECEWISE_OUTPUTS, height)
        height += _outputs(rises + b * PIECEWISE_OUTPUTS)
    for row in range(rows):
        position = x.entry(row, 0)[0]
        b = max(0, min(int(position), bins - 1))
        knot, rise = (
            _outputs(knots + b * PIECEWISE_OUTPUTS),
            _outputs(rises + b * PIECEWISE_OUTPUTS),
        )
        store(out.entry(row, 0), knot - 0.5 * height + (position - b) * rise)


@kernel
def embed(run: Run, first: int, rows: int) -> None:
    """Fill the inputs' `values`; `bends` keeps them before scaling and `slopes` the scales."""
    plan, stage, columns = run.tables.plan[0], run.tables.stages[0], run.tables.columns
    parameters, work, scratch, *_ = run.buffers
    step, numeric, stride, x_stride = lanes(work), plan.numeric, stage.stride, plan.gathered_stride
    x, unscaled = work + (plan.gathered + first * x_stride), work + (stage.bends + first * stride)
    after_periodic = numeric * (1 + PERIODIC_OUTPUTS) if plan.waves > 0 else numeric
    for row in range(rows):
        read, out = x + row * x_stride, unscaled + row * stride
        for unit in range(0, numeric, step):
            store(out + unit, load(read + unit))
        if plan.waves > 0:
            _embed_periodic(plan, parameters, read, out + numeric)
        for unit in range(after_periodic, stage.vectors * step, step):
            store(out + unit, repeat(work, 0.0))
    for index in range(len(columns)):
        column = columns[index]
        read, out, size = x + column.source, unscaled + column.target, column.size
        if column.part == Part.PIECEWISE:
            rises = parameters + column.parameters
            _embed_piecewise(
                rises, size, Grid(read, x_stride, 1), Grid(out, stride, 1), rows, scratch
            )
            continue
        for row in range(rows):
            code = int(read[row * x_stride])
            if code < 0 or code >= size:  # an unknown level leaves zeros
                continue
            if column.parameters < 0:
                out[row * stride + code] = 1.0
            else:
                level = parameters + (column.parameters + code * LEVEL_OUTPUTS)
                store(out + row * stride, load(level, LEVEL_OUTPUTS))
    values, slopes = work + (stage.values + first * stride), work + (stage.slopes + first * stride)
    for unit in range(0, stage.vectors * step, step):
        scale = load(parameters + (stage.gains + unit))
        for offset in range(unit, unit + rows * stride, stride):
            store(values + offset, load(unscaled + offset) * scale)
            store(slopes + offset, scale)


@kernel
def _periodic_gradient(
    plan: Record, block: Span, x: Span, errors: Span, stride: int, rows: int, out: Span
) -> None:
    """Add the gradient of one vector of columns. Angles are cheaper to recompute than to store."""
    step, numeric, x_stride, zero = lanes(x), plan.numeric, plan.gathered_stride, repeat(x, 0.0)
    for k in range(plan.waves):
        wave, dwave = block + k * PERIODIC_FIELDS * step, out + k * PERIODIC_FIELDS * step
        frequency, phase = load(wave), load(wave + step) * _TURNS_PER_RADIAN
        dfrequency, dphase, dweights = zero, zero, [zero] * PERIODIC_OUTPUTS
        for row in range(rows):
            value, error = load(x + row * x_stride), errors + row * stride
            douts = [load(error + j * numeric) for j in _PERIODIC_OUTPUTS]
            turns = frequency * value + phase
            cosine = cos_turns(turns)
            dweights = [dweights[j] + douts[j] * cosine for j in _PERIODIC_OUTPUTS]
            terms = [douts[j] * load(wave + (2 + j) * step) for j in _PERIODIC_OUTPUTS]
            dangle = sum(terms[1:], terms[0]) * sin_turns(turns)
            dphase -= dangle
            dfrequency -= dangle * value
        for field, sums in enumerate([dfrequency * math.tau, dphase, *dweights]):
            _add(dwave + field * step, sums)
    for j in range(PERIODIC_OUTPUTS):
        doffset = out + (plan.waves * PERIODIC_FIELDS + j) * step
        sums = load(doffset)
        for row in range(rows):
            sums += load(errors + (row * stride + j * numeric))
        store(doffset, sums)


@kernel
def _piecewise_gradient(
    bins: int, x: Span, x_stride: int, errors: Span, stride: int, rows: int, out: Span, sums: Span
) -> None:
    """Add one column's gradient. A bin counts fully for rows in later bins, partly for its own."""
    zero = _outputs(out).like(0.0)
    for b in range(bins):
        store(sums + b * PIECEWISE_OUTPUTS, zero)
    later = zero
    for row in range(rows):
        position, error = x[row * x_stride], _outputs(errors + row * stride)
        b = max(0, min(int(position), bins - 1))
        _add(sums + b * PIECEWISE_OUTPUTS, error)
        _add(out + b * PIECEWISE_OUTPUTS, (position - b) * error)
        later += 0.5 * error
    for b in range(bins):
        later -= _outputs(sums + b * PIECEWISE_OUTPUTS)
        _add(out + b * PIECEWISE_OUTPUTS, later)


@kernel
def embedding_gradient(run: Run, task: Record, out: Span, rows: int) -> None:
    """Add the gradient of the task's embedding to `out`."""
    plan, stage, columns = run.tables.plan[0], run.tables.stages[0], run.tables.columns
    parameters, work, scratch, *_ = run.buffers
    x, x_stride = work + plan.gathered, plan.gathered_stride
    errors, stride = work + stage.errors, stage.stride
    if task.part == Part.PERIODIC:
        errors = errors + (plan.numeric + task.first)
        _periodic_gradient(
            plan, parameters + task.offset, x + task.first, errors, stride, rows, out
        )
        return
    column = columns[task.first]
    x, errors, size = x + column.source, errors + column.target, column.size
    if task.part == Part.PIECEWISE:
        _piecewise_gradient(size, x, x_stride, errors, stride, rows, out, scratch)
        return
    for row in range(rows):
        code = int(x[row * x_stride])
        if code >= 0 and code < size:
            _add(out + code * LEVEL_OUTPUTS, load(errors + row * stride, LEVEL_OUTPUTS))
