"""Copies of a hidden layer's operands, rounded to bfloat16, for the CPU's paired multiply-add.

That instruction multiplies two pairs of bfloat16 and adds both products to a float32. So a copy
holds, in each 32-bit word, two numbers that are neighbours along the summed axis, and the product
is the usual one at half the depth. A matrix that is summed along both its axes has two copies:

    a = x W      x in pairs of units   W in pairs of inputs
    e Wᵀ         e in pairs of units   Wᵀ in pairs of units
    ∇W = xᵀ e    x in pairs of rows    e in pairs of rows
"""

from .codes import Part
from .compiler.arithmetic import Vector, call
from .compiler.frontend import kernel
from .compiler.values import Span, lanes, load, store
from .compiling import EntryPoint
from .products import transposed
from .records import Buffers, Record, Tables

ROUNDED_INPUTS = 16  # weights are rounded and transposed this many inputs at a time


def add_paired_products(sums: Vector, left: Vector, right: Vector) -> Vector:
    pairs = left.view("bfloat"), right.view("bfloat")
    return sums.named(call("llvm.x86.avx512bf16.dpbf16ps.512", sums.type, sums, *pairs))


def _rounded(low: Vector, high: Vector) -> Vector:
    """Two vectors in one register, each number rounded to the nearest, ties to even."""
    result = Vector("bfloat", 2 * low.lanes, "")
    name = call("llvm.x86.avx512bf16.cvtne2ps2bf16.512", result.type, high, low)
    return result.named(name).view("i16")


def _zipped(first: Vector, second: Vector, start: int, other_start: int) -> Vector:
    """Words that pair 16 numbers of `first` with 16 of `second`."""
    order = [lane for i in range(16) for lane in (start + i, 32 + other_start + i)]
    return first.pick(order, second).view("float")


@kernel
def round_rows(
    source: Span,
    unit_pairs: Span,
    row_pairs: Span,
    zeros: Span,
    stride: int,
    rows: int,
    vectors: int,
) -> None:
    """Write both bfloat16 copies of (rows, units). In all three, rows lie `stride` apart."""
    step = lanes(source)
    for row in range(0, rows, 2):
        upper, half = source + row * stride, row // 2 * stride
        lower, advance = (upper + stride, step) if row + 1 < rows else (zeros, 0)
        for vector in range(vectors):
            both = _rounded(load(upper + vector * step), load(lower + vector * advance))
            store(row_pairs + (half + vector * step), _zipped(both, both, 0, step))
            words, place = both.view("float"), unit_pairs + (half + vector * (step // 2))
            store(place, words.pick(range(step // 2)))
            store(place + stride // 2, words.pick(range(step // 2, step)))


@kernel
def round_weights(
    plan: Record, stage: Record, task: Record, state: Span, work: Span, rounded: Span
) -> None:
    """Write a task's bfloat16 W and Wᵀ. The first layer needs no Wᵀ unless it has embeddings."""
    step = lanes(state)
    for run in range(task.runs):
        panel, vector = state + (task.offset + run * task.pitch), task.unit // step + run
        for first in range(0, task.length, ROUNDED_INPUTS):
            rows: list[Vector] = []
            for group in 0, 4, 8, 12:  # a panel is padded with zeros to a multiple of 4 inputs
                is_inside = first + group < task.length
                start, advance = (
                    (panel + (first + group) * step, step) if is_inside else (work + plan.zeros, 0)
                )
                rows = [*rows, *(load(start + i * advance) for i in range(4))]
            both, inputs = [_rounded(rows[i], rows[i + 8]) for i in range(8)], task.first + first
            place = rounded + (stage.rounded + vector * stage.rounded_across + inputs // 2 * step)
            for i, half in [(i, half) for half in (0, 1) for i in range(0, 8, 2)]:
                pairs = _zipped(both[i], both[i + 1], half * step, half * step)
                store(place + (4 * half + i // 2) * step, pairs)
            if stage.transposed >= 0:
                place = rounded + (stage.transposed + inputs // step * stage.transposed_across)
                for i, pairs in enumerate(transposed([b.view("float") for b in both])):
                    store(place + (8 * vector + i) * step, pairs)


@EntryPoint
def round_all_weights(tables: Tables, buffers: Buffers) -> None:
    for index in range(len(tables.tasks)):
        task = tables.tasks[index]
        if task.part == Part.WEIGHTS:
            stage = tables.stages[task.stage]
            round_weights(tables.plan[0], stage, task, buffers.state, buffers.work, buffers.rounded)
