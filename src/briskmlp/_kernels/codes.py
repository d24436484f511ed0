"""The run-time values that select a formula. One compiled kernel serves all of them."""

from enum import IntEnum


class Activation(IntEnum):
    IDENTITY = 0
    RELU = 1
    LEAKY_RELU = 2
    LOGISTIC = 3
    TANH = 4
    GELU = 5
    SILU = 6


class Output(IntEnum):
    IDENTITY = 0
    LOGISTIC = 1
    SOFTMAX = 2
    EXP = 3


class Rule(IntEnum):
    """What is done with a batch's gradient."""

    KEEP_GRADIENT = 0  # store it as the first moment and leave the parameters alone
    SGD = 1
    MOMENTUM = 2
    NESTEROV = 3
    ADAM = 4


# How many arrays like the parameters each rule keeps.
MOMENTS = {Rule.KEEP_GRADIENT: 1, Rule.SGD: 0, Rule.MOMENTUM: 1, Rule.NESTEROV: 1, Rule.ADAM: 2}


class Mode(IntEnum):
    PREDICT = 0
    EVALUATE = 1
    TRAIN = 2


class Part(IntEnum):
    """The kinds of parameter, each with its own gradient. The kernels rely on this order."""

    WEIGHTS = 0
    BIASES = 1
    OUTPUT_WEIGHTS = 2
    GAINS = 3
    OUTPUT_BIASES = 4
    SPARSE_WEIGHTS = 5
    PERIODIC = 6
    PIECEWISE = 7
    LEVELS = 8
    SCALES = 9


LEAKY_SLOPE = 0.01
# GELU in its tanh form: z · sigmoid(GELU_LINEAR z + GELU_CUBIC z³).
GELU_LINEAR = 1.5957691216057308
GELU_CUBIC = 0.044715 * GELU_LINEAR

# Outputs of a column's embeddings.
PERIODIC_OUTPUTS = 3
PIECEWISE_OUTPUTS = 4
LEVEL_OUTPUTS = 8
