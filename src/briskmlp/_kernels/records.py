"""The records and arrays that describe a network and a run to the kernels.

Offsets count numbers from the start of the parameter vector or of the workspace; -1 means absent.
"""

from typing import Any, NamedTuple

import numpy as np

Record = Any  # one row of a table below, whose fields a kernel reads as attributes


def _table(integers: str, floats: str = "") -> np.dtype[np.void]:
    fields = [(name, "i8") for name in integers.split()] + [(name, "f8") for name in floats.split()]
    return np.dtype(fields, align=True)


# The inputs, each hidden layer, and the outputs. The outputs' buffers are (units, rows), so that
# losses are vectorised across rows however few the units; the others' are (rows, units).
STAGE = _table(
    "width vectors activation"
    " weights down across biases gains"  # parameters that lead into this stage
    " stride values slopes bends errors"  # workspace
    # For bfloat16: the copies of W and Wᵀ, in panels; and those of two buffers, whose pairs of
    # rows lie `half` after their pairs of units.
    " rounded rounded_across transposed transposed_across rounded_values rounded_errors half"
)

# One block of parameters, whose gradient one thread computes and applies. It is `runs` stretches
# of `length` vectors, `pitch` numbers apart. `first` is its first input or its column, and
# `unit` its first unit. `share` is the fraction of all parameters that lie before its middle.
TASK = _table(
    "part stage offset runs length pitch first unit",
    "rate_scale decay_scale penalised share",
)

# A column of an encoded table: where its values are read, and its embedding kept and written.
COLUMN = _table("part source size parameters target")

PLAN = _table(
    "mode rule output loss batch_size chunk_rows block_rows row_multiple sharded splits_units"
    " start stop"  # the slice of the epoch's order to work through; both ends lie between chunks
    " step seed"  # updates made so far; dropout's seed
    " writes_predictions raw_outputs"  # z instead of g
    " gathered gathered_stride"
    " numeric waves periodic_start first_level knots scales"  # for an encoded table
    " packed"  # where in a scratch a wide layer's gradient packs its operands
    " targets weights losses deltas zeros one",  # workspace
    "loss_parameter loss_ceiling penalty momentum beta_2 epsilon"
    " momentum_power beta_2_power",  # β₁ᵗ and β₂ᵗ at the slice's first update
)

# Rows of the optimiser's state, each laid out like the parameter vector.
PARAMETERS, FIRST_MOMENT, SECOND_MOMENT, GRADIENT, FIRST_SHARD = range(5)
# Columns of a schedule, which has one row for each batch or one for all.
RATE, DECAY, DROPOUT = range(3)


# The arguments of a run. Each array is NumPy's on the way in, and a span or table in a kernel.


class Tables(NamedTuple):
    plan: Any  # one row
    stages: Any
    columns: Any  # None unless the input is an encoded table
    tasks: Any


class Buffers(NamedTuple):
    state: Any  # (the rows named above, parameters)
    work: Any
    scratch: Any  # this thread's own
    inputs: Any  # laid out like `work`, which it is unless the first layer is split by units
    rounded: Any  # bfloat16 copies of the weights, if the products use them


class RowArrays(NamedTuple):
    x: Any  # (rows, features), or (1, entries) of a CSR matrix with the next two
    x_columns: Any  # None if x is dense
    x_starts: Any
    y: Any  # (rows, outputs), or (rows, 1) class numbers
    weights: Any  # (rows,) or empty

    @property
    def is_sparse(self) -> bool:
        return self.x_starts is not None


class Epoch(NamedTuple):
    order: Any  # the rows to visit
    batch_weights: Any  # (batches,) or empty
    schedule: Any
    totals: Any  # out: (jobs, SLOT), a job's (loss, penalty) times its batch's rows
    predictions: Any  # out: (len(order), outputs)


class Run(NamedTuple):
    """The four groups above, as the kernels hand them on."""

    tables: Tables
    buffers: Buffers
    data: RowArrays
    epoch: Epoch


class RowBlock(NamedTuple):
    """Rows that one thread takes through the layers together."""

    place: int  # of the first, in the epoch's order
    rows: int
    first: int  # its first row in the workspace
    row_in_batch: int
    step: int
    dropout: float
    scale: float  # 1 over the batch's weight


class Worker(NamedTuple):
    counters: Any  # shared; see `scheduling`
    number: int
    threads: int
