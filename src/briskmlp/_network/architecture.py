"""A network as plain data, the same on every machine, and the settings of its training."""

import functools
import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._arrays import Array
from .._errors import InputError, require
from .._kernels.codes import LEVEL_OUTPUTS, PERIODIC_OUTPUTS, PIECEWISE_OUTPUTS, Activation, Output

Parameters = dict[str, Array]

MOST_ONE_HOT_LEVELS = 8
_MOST_WAVES = 4096


@dataclass(frozen=True)
class Embedding:
    """How an encoded table becomes the network's inputs.

    The table's columns are each number's scaled value x, then each number's position t among
    its bins, then each category's code. The inputs, each multiplied by a learned scale, are:

    1. x, for every number.
    2. The periodic embedding, for j = 1..3 and every number: c_j + Σ_k V_kj cos(2π w_k x + p_k).
    3. The piecewise-linear embedding, for j = 1..4 and every number that has bins:
       Σ_b R_bj (clip(t - b, 0, 1) - ½).
    4. For every category: a learned vector of 8 if it has more than `one_hot_limit` levels, else
       one-hot (for two levels, only the indicator of code 0). A code outside them gives zeros.

    Model files name the parameters of these two embeddings `wave_*` and `ramps.*`.
    """

    bins: tuple[int, ...]  # for each number; 0 for none
    levels: tuple[int, ...]  # for each category
    waves: int  # the periodic embedding's frequencies k; with none it is left out
    one_hot_limit: int = MOST_ONE_HOT_LEVELS

    @property
    def numeric(self) -> int:
        return len(self.bins)

    @property
    def n_columns(self) -> int:
        return 2 * self.numeric + len(self.levels)

    @property
    def width(self) -> int:
        numbers = self.numeric * (1 + PERIODIC_OUTPUTS if self.waves else 1)
        ramps = PIECEWISE_OUTPUTS * sum(bins > 0 for bins in self.bins)
        return numbers + ramps + sum(level_width(n, self.one_hot_limit) for n in self.levels)

    def owners(self) -> Array:
        """For each input, the place of its feature among the numbers and then the categories."""
        numbers = np.tile(np.arange(self.numeric), 1 + PERIODIC_OUTPUTS * bool(self.waves))
        ramps = np.repeat(np.flatnonzero(self.bins), PIECEWISE_OUTPUTS)
        widths = np.array([level_width(n, self.one_hot_limit) for n in self.levels], np.intp)
        return np.r_[numbers, ramps, self.numeric + np.repeat(np.arange(len(widths)), widths)]

    def shapes(self) -> dict[str, tuple[int, ...]]:
        shapes: dict[str, tuple[int, ...]] = {"scales": (self.width,)}
        if self.waves and self.numeric:
            shapes["wave_frequencies"] = shapes["wave_phases"] = (self.waves, self.numeric)
            shapes["wave_weights"] = (self.waves, PERIODIC_OUTPUTS, self.numeric)
            shapes["wave_offsets"] = (PERIODIC_OUTPUTS, self.numeric)
        for column, bins in enumerate(self.bins):
            if bins:
                shapes[f"ramps.{column}"] = (bins, PIECEWISE_OUTPUTS)
        for column, levels in enumerate(self.levels):
            if levels > self.one_hot_limit:
                shapes[f"levels.{column}"] = (levels, LEVEL_OUTPUTS)
        return shapes


def level_width(levels: int, one_hot_limit: int = MOST_ONE_HOT_LEVELS) -> int:
    """Inputs taken by a category with this many levels."""
    if levels > one_hot_limit:
        return LEVEL_OUTPUTS
    return 1 if levels == 2 else levels


@dataclass(frozen=True)
class Architecture:
    widths: tuple[int, ...]  # inputs, each hidden layer, outputs
    activation: str  # a lower-case name from `codes.Activation`
    output: str  # a lower-case name from `codes.Output`
    learned_gains: bool = False  # h = a + α (f(a) - a), with one α a unit
    embedding: Embedding | None = None

    def __post_init__(self) -> None:
        if len(self.widths) < 2 or min(self.widths) < 1:
            raise InputError(f"A network needs inputs and outputs; got the widths {self.widths}.")
        if self.embedding and self.embedding.width != self.widths[0]:
            raise InputError(
                f"The embedding gives {self.embedding.width} inputs, "
                f"but the network takes {self.widths[0]}."
            )

    @property
    def n_layers(self) -> int:
        """Layers of weights."""
        return len(self.widths) - 1

    @property
    def n_columns(self) -> int:
        """Columns of the matrix that the network reads."""
        return self.embedding.n_columns if self.embedding else self.widths[0]

    @property
    def n_parameters(self) -> int:
        return sum(math.prod(shape) for shape in self.shapes().values())

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Each parameter's name and shape: all weights (fan_in, fan_out), all biases, the rest."""
        layers = list(enumerate(itertools.pairwise(self.widths)))
        shapes: dict[str, tuple[int, ...]] = {f"weights.{i}": fans for i, fans in layers}
        shapes |= {f"biases.{i}": (fan_out,) for i, (_, fan_out) in layers}
        if self.learned_gains:
            shapes |= {f"gains.{i}": (fan_out,) for i, (_, fan_out) in layers[:-1]}
        return shapes | (self.embedding.shapes() if self.embedding else {})


_shapes_of = functools.lru_cache(maxsize=64)(Architecture.shapes)  # for reading only


@dataclass(frozen=True)
class Network:
    architecture: Architecture
    parameters: Parameters

    def __post_init__(self) -> None:
        found = {name: array.shape for name, array in self.parameters.items()}
        expected = _shapes_of(self.architecture)
        if found == expected:
            return
        for name in expected.keys() | found.keys():
            if found.get(name) != expected.get(name):
                raise InputError(
                    f"The parameter {name} has shape {found.get(name)}, not {expected.get(name)}."
                )

    @classmethod
    def from_layers(
        cls, weights: list[Array], biases: list[Array], activation: str, output: str
    ) -> "Network":
        widths = (len(weights[0]), *(len(bias) for bias in biases))
        parameters = {f"weights.{i}": array for i, array in enumerate(weights)}
        parameters |= {f"biases.{i}": array for i, array in enumerate(biases)}
        return cls(Architecture(widths, activation, output), parameters)

    @property
    def weights(self) -> list[Array]:
        return [self.parameters[f"weights.{i}"] for i in range(self.architecture.n_layers)]

    @property
    def biases(self) -> list[Array]:
        return [self.parameters[f"biases.{i}"] for i in range(self.architecture.n_layers)]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.parameters["weights.0"].dtype

    def validate(self) -> None:
        shape, dtypes = self.architecture, {array.dtype.name for array in self.parameters.values()}
        require(dtypes in ({"float32"}, {"float64"}), f"a network's arrays are {sorted(dtypes)}")
        for name, known in (shape.activation, Activation), (shape.output, Output):
            require(name in [code.name.lower() for code in known], f"{name!r} is no activation")
        if embedding := shape.embedding:
            require(all(embedding.levels), "a network has a category without levels")
            require(embedding.waves <= _MOST_WAVES, f"a network has over {_MOST_WAVES:,} waves")


def to_vector(architecture: Architecture, parameters: Parameters) -> Array:
    return np.concatenate([parameters[name].ravel() for name in architecture.shapes()])


def from_vector(architecture: Architecture, vector: Array) -> Parameters:
    shapes = architecture.shapes()
    pieces = np.split(vector, np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1])
    return {name: piece.reshape(shapes[name]) for name, piece in zip(shapes, pieces, strict=True)}


def glorot(architecture: Architecture, rng: np.random.RandomState, dtype: DTypeLike) -> Network:
    """Uniform weights and biases, drawn in scikit-learn's order so that a seed means the same."""
    spread = 2.0 if architecture.activation == "logistic" else 6.0
    parameters = {}
    for layer, fans in enumerate(itertools.pairwise(architecture.widths)):
        bound = math.sqrt(spread / sum(fans))
        for name, shape in ("weights", fans), ("biases", fans[1:]):
            drawn = rng.uniform(-bound, bound, shape)
            parameters[f"{name}.{layer}"] = drawn.astype(dtype, copy=False)
    return Network(architecture, parameters)


@dataclass(frozen=True)
class Objective:
    """The weighted mean over a batch of `loss`, plus penalty/2 · ΣW² over the batch's weight."""

    loss: str = "squared_error"  # the name of a formula in `_kernels/losses.py`
    parameter: float = 0.0  # such as a threshold, a quantile or a power
    penalty: float = 0.0
    ceiling: float = math.inf  # the most that one term of a log loss counts; δ ignores it


@dataclass(frozen=True)
class Optimiser:
    """The rule that turns a gradient into a step, and its constants."""

    rule: str = "keep_gradient"  # a lower-case name from `codes.Rule`
    momentum: float = 0.0  # β₁ for Adam
    beta_2: float = 0.0
    epsilon: float = 1e-8
    uses_dropout: bool = False  # the schedule gives its rate
    dropout_seed: int = 0
    # (parameter name, factor on the rate, factor on weight decay). A parameter that is not named
    # has the full rate, and decays only if it is a layer's weights.
    scales: tuple[tuple[str, float, float], ...] = ()
