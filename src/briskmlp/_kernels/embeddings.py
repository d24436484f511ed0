"""From an encoded table's columns to the network's inputs, and the gradients on the way back.

`_network.architecture.Embedding` gives the formulas and the order of the inputs.
"""

import itertools
import math

from .codes import LEVEL_OUTPUTS, PERIODIC_OUTPUTS, PIECEWISE_OUTPUTS, Part
from .compiler.arithmetic import Vector, joined
from .compiler.frontend import inlined, kernel
from .compiler.values import Grid, Span, lanes, load, load_repeated, prefetch, repeat, store
from .elementary import cos_turns, sin_turns
from .records import Record, Run

# A vector of columns has, for each periodic term, a frequency, a phase and the outputs' weights;
# then the outputs' offsets.
PERIODIC_FIELDS = 2 + PERIODIC_OUTPUTS
_PERIODIC_OUTPUTS = range(PERIODIC_OUTPUTS)  # loops over it are unrolled
BIN_GROUP = 4  # bins that are summed together. A column's rises are padded to a multiple of them
_AHEAD = 16  # numbers along a row, which later columns will need: rows lie too far apart to stream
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


def _bin_and_fraction(position: Span, bins: int) -> tuple[int, Vector]:
    """The bin that a position lies in, and how far along it, for each output."""
    t = load_repeated(position, PIECEWISE_OUTPUTS)
    inside = (t > 0.0).choose(t, 0.0)  # NaN too stays within the table
    whole = (inside < bins - 1).choose(inside, bins - 1).to("i32")
    return whole.first(), t - whole.to(t.element)


def _running_sums(start: Vector, terms: list[Vector]) -> list[Vector]:
    """`start` plus 0, 1, ... of the terms. Only one addition waits for `start`."""
    return [start, *(start + partial for partial in itertools.accumulate(terms))]


@kernel
def _embed_piecewise(
    rises: Span, bins: int, x: Grid, out: Grid, to_bends: int, scale: Span, rows: int, knots: Span
) -> None:
    """Sum the rises into the height at each knot once; a row is then one interpolation."""
    height = _outputs(rises).like(0.0)
    for start in range(0, bins * PIECEWISE_OUTPUTS, BIN_GROUP * PIECEWISE_OUTPUTS):
        places = [start + i * PIECEWISE_OUTPUTS for i in range(BIN_GROUP)]
        *heights, height = _running_sums(height, [_outputs(rises + place) for place in places])
        for place, knot in zip(places, heights, strict=True):
            store(knots + place, knot)
    middle, factor = 0.5 * height, _outputs(scale)
    for row in range(rows):
        b, fraction = _bin_and_fraction(x.entry(row, 0), bins)
        knot, rise = [_outputs(table + b * PIECEWISE_OUTPUTS) for table in (knots, rises)]
        unscaled = fraction * rise + (knot - middle)
        for offset in 0, to_bends:
            prefetch(out.entry(row, _AHEAD) + offset, True)
        store(out.entry(row, 0) + to_bends, unscaled)
        store(out.entry(row, 0), unscaled * factor)


@kernel
def embed(run: Run, first: int, rows: int) -> None:
    """Fill the inputs' `values`. In training, `bends` keeps them before they are scaled."""
    plan, stage, columns = run.tables.plan[0], run.tables.stages[0], run.tables.columns
    parameters, work, scratch, *_ = run.buffers
    step, numeric, stride, x_stride = lanes(work), plan.numeric, stage.stride, plan.gathered_stride
    x, values = work + (plan.gathered + first * x_stride), work + (stage.values + first * stride)
    scales, trains = parameters + stage.gains, stage.errors >= 0
    to_bends = stage.bends - stage.values if trains else 0
    if trains and first == 0:  # the gradients read this copy, while the scales take their step
        for unit in range(0, stage.width, step):
            store(work + (plan.scales + unit), load(scales + unit))
    after_periodic = numeric * (1 + PERIODIC_OUTPUTS) if plan.waves > 0 else numeric
    for row in range(rows):
        read, out = x + row * x_stride, values + row * stride
        for unit in range(0, numeric, step):
            store(out + (to_bends + unit), load(read + unit))
        if plan.waves > 0:
            _embed_periodic(plan, parameters, read, out + (to_bends + numeric))
        for unit in range(0, after_periodic, step):
            store(out + unit, load(out + (to_bends + unit)) * load(scales + unit))
        for unit in range(plan.first_level, stage.vectors * step, step):
            store(out + unit, repeat(work, 0.0))
            store(out + (to_bends + unit), repeat(work, 0.0))
    for index in range(len(columns)):
        column = columns[index]
        read, out, size = x + column.source, values + column.target, column.size
        scale, table = scales + column.target, parameters + column.parameters
        if column.part == Part.PIECEWISE:
            places = Grid(read, x_stride, 1), Grid(out, stride, 1)
            _embed_piecewise(table, size, *places, to_bends, scale, rows, scratch)
            continue
        for row in range(rows):
            code, place = int(read[row * x_stride]), out + row * stride
            if code < 0 or code >= size:  # an unknown level leaves zeros
                continue
            if column.parameters < 0:
                place[to_bends + code] = 1.0
                place[code] = scale[code]
            else:
                level = load(table + code * LEVEL_OUTPUTS, LEVEL_OUTPUTS)
                store(place + to_bends, level)
                store(place, level * load(scale, LEVEL_OUTPUTS))


@kernel
def _periodic_gradient(
    plan: Record, block: Span, x: Span, errors: Span, stride: int, scale: Span, rows: int, out: Span
) -> None:
    """Add the gradient of one vector of columns. Angles are cheaper to recompute than to store."""
    step, numeric, x_stride, zero = lanes(x), plan.numeric, plan.gathered_stride, repeat(x, 0.0)
    factors = [load(scale + j * numeric) for j in _PERIODIC_OUTPUTS]
    for k in range(plan.waves):
        wave, dwave = block + k * PERIODIC_FIELDS * step, out + k * PERIODIC_FIELDS * step
        frequency, phase = load(wave), load(wave + step) * _TURNS_PER_RADIAN
        dfrequency, dphase, dweights = zero, zero, [zero] * PERIODIC_OUTPUTS
        for row in range(rows):
            value, error = load(x + row * x_stride), errors + row * stride
            douts = [load(error + j * numeric) * factors[j] for j in _PERIODIC_OUTPUTS]
            turns = frequency * value + phase
            cosine = cos_turns(turns)
            dweights = [dweights[j] + douts[j] * cosine for j in _PERIODIC_OUTPUTS]
            terms = [douts[j] * load(wave + (2 + j) * step) for j in _PERIODIC_OUTPUTS]
            dangle = sum(terms[1:], terms[0]) * sin_turns(turns)
            dphase -= dangle
            dfrequency -= dangle * value
        for field, sums in enumerate([dfrequency * math.tau, dphase, *dweights]):
            _add(dwave + field * step, sums)
    for j in _PERIODIC_OUTPUTS:
        doffset = out + (plan.waves * PERIODIC_FIELDS + j) * step
        sums = load(doffset)
        for row in range(rows):
            sums += load(errors + (row * stride + j * numeric)) * factors[j]
        store(doffset, sums)


@kernel
def _piecewise_gradient(
    bins: int, x: Grid, errors: Grid, scale: Span, rows: int, out: Span, sums: Span
) -> None:
    """Add one column's gradient. A bin counts fully for rows in later bins, partly for its own."""
    later, pair = _outputs(out).like(0.0), 2 * PIECEWISE_OUTPUTS
    for place in range(0, (bins + BIN_GROUP) * pair, lanes(sums)):
        store(sums + place, repeat(sums, 0.0))
    for row in range(rows):
        (b, fraction), error = (
            _bin_and_fraction(x.entry(row, 0), bins),
            _outputs(errors.entry(row, 0)),
        )
        _add(sums + b * pair, joined([error, fraction * error]))
        later += error
        prefetch(errors.entry(row, _AHEAD))
    factor = _outputs(scale)
    later *= 0.5
    for start in range(0, bins, BIN_GROUP):
        pairs = [sums + (start + i) * pair for i in range(BIN_GROUP)]
        _, *laters = _running_sums(later, [-_outputs(own) for own in pairs])
        for i, (own, later) in enumerate(zip(pairs, laters, strict=True)):
            gradient = later + _outputs(own + PIECEWISE_OUTPUTS)
            _add(out + (start + i) * PIECEWISE_OUTPUTS, gradient * factor)
    for b in range(bins, (bins + BIN_GROUP - 1) & -BIN_GROUP):  # padding must stay 0
        store(out + b * PIECEWISE_OUTPUTS, later.like(0.0))


@inlined
def _scales_gradient(stage: Record, work: Span, rows: int, out: Span) -> None:
    errors, unscaled, stride = work + stage.errors, work + stage.bends, stage.stride
    for row in range(rows):
        for unit in range(0, stage.width, lanes(work)):
            place = row * stride + unit
            _add(out + unit, load(errors + place) * load(unscaled + place))


@kernel
def embedding_gradient(run: Run, task: Record, out: Span, rows: int) -> None:
    """Add the gradient of the task's embedding to `out`. `errors` are of the scaled inputs."""
    plan, stage, columns = run.tables.plan[0], run.tables.stages[0], run.tables.columns
    parameters, work, scratch, *_ = run.buffers
    x, x_stride, scales = work + plan.gathered, plan.gathered_stride, work + plan.scales
    errors, stride = work + stage.errors, stage.stride
    if task.part == Part.SCALES:
        _scales_gradient(stage, work, rows, out)
        return
    if task.part == Part.PERIODIC:
        block, target = parameters + task.offset, plan.numeric + task.first
        _periodic_gradient(
            plan, block, x + task.first, errors + target, stride, scales + target, rows, out
        )
        return
    column = columns[task.first]
    x, errors, scale = x + column.source, errors + column.target, scales + column.target
    size = column.size
    if task.part == Part.PIECEWISE:
        places = Grid(x, x_stride, 1), Grid(errors, stride, 1)
        _piecewise_gradient(size, *places, scale, rows, out, scratch)
        return
    for row in range(rows):
        code = int(x[row * x_stride])
        if code >= 0 and code < size:
            error = load(errors + row * stride, LEVEL_OUTPUTS)
            _add(out + code * LEVEL_OUTPUTS, error * load(scale, LEVEL_OUTPUTS))
