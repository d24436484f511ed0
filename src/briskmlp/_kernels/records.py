"""The tables that describe a network and a run to the kernels.

Offsets count numbers from the start of the parameter vector or of the workspace; -1 means absent.
"""

from typing import Any

import numpy as np

Record = Any  # one row of a table below, whose fields Numba reads as attributes


def _table(integers: str, floats: str = "") -> np.dtype[np.void]:
    fields = [(name, "i8") for name in integers.split()] + [(name, "f8") for name in floats.split()]
    return np.dtype(fields, align=True)


# The inputs, each hidden layer, and the outputs. The outputs' buffers are (units, rows), so that
# losses are vectorised across rows however few the units; the others' are (rows, units).
STAGE = _table(
    "width vectors activation"
    " weights down across biases gains"  # parameters that lead into this stage
    " stride values slopes bends errors"  # workspace
)

# One block of parameters, whose gradient one thread computes and applies. It is `runs` stretches
# of `length` vectors, `pitch` numbers apart. `first` is its first input or its column, and
# `unit` its first unit.
TASK = _table(
    "part stage offset runs length pitch first unit",
    "rate_scale decay_scale penalised",
)

# A column of an encoded table: where its values are read, and its embedding kept and written.
COLUMN = _table("part source size parameters target")

PLAN = _table(
    "mode rule output loss batch_size chunk_rows block_rows sharded"
    " step seed raw_outputs"  # updates made so far; dropout's seed; predict z instead of g
    " numeric waves wave_parameters knots gathered gathered_stride"  # for an encoded table
    " targets weights losses deltas zeros one",  # workspace
    "loss_parameter loss_ceiling penalty momentum beta_2 epsilon",
)

# Rows of the optimiser's state, each laid out like the parameter vector.
PARAMETERS, FIRST_MOMENT, SECOND_MOMENT, GRADIENT, FIRST_SHARD = range(5)
# Columns of a schedule, which has one row for each batch or one for all.
RATE, DECAY, DROPOUT = range(3)
