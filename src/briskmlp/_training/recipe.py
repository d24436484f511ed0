"""How one network is built and trained: its shape, its first weights and its optimiser."""

import itertools
import math
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from .._arrays import Array
from .._engine.engine import Engine
from .._engine.prediction import predict
from .._engine.rows import Rows
from .._model.encoder import Encoder
from .._model.ensemble import embedding_for
from .._model.losses import Loss
from .._model.target import Target
from .._network.architecture import Architecture, Network, Optimiser, Parameters, glorot
from .inputs import Inputs
from .lbfgs import minimise
from .monotone import ProjectedEngine, Signs, projected

PLAIN_LEVELS = 100  # of one category in a plain network; rarer ones share an input

_STARTING_ROWS = 512  # on which the first weights are set
_FIRST_OUTPUT_SPREAD = 0.1  # a network that starts with opinions must first unlearn them


@dataclass(frozen=True)
class Recipe:
    """One network of an ensemble: learned embeddings and gains, AdamW and a cosine schedule."""

    hidden: tuple[int, ...]
    steps: int
    batch_size: int
    rate: float
    activation: str = "relu"
    dropout: float = 0.1
    weight_decay: float = 0.02
    frequencies: int = 0  # of each number's periodic embedding
    frequency_scale: float = 0.1
    piecewise_linear: bool = True  # whether numbers get that embedding
    swap_noise: float = 0.0  # the share of a batch's values that are taken from other rows
    derived: tuple[str, ...] = ()  # the kinds of derived column that it reads, if any were found
    ignored: tuple[int, ...] = ()  # features: numbers count from 0, and categories back from -1
    signs: Signs | None = None  # monotone constraints
    loss: str | None = None  # trained on in place of the target's own
    precision: str = "float32"
    checks: int = 24  # of the held-out rows, in a run
    patience: float = math.inf  # checks without a gain, after which it stops
    split: int = 0  # which of the fit's splits it trains and is checked on
    bag: int = 0  # networks of one bag are calibrated together, and get one share of the mix
    is_validated: bool = True  # whether its held-out rows count in choosing that share
    start: Network | None = field(default=None, repr=False, compare=False)  # to train on from

    penalty: ClassVar[float] = 0.0
    is_plain: ClassVar[bool] = False

    def architecture(self, encoder: Encoder, target: Target) -> Architecture:
        if self.start:
            return self.start.architecture
        embedding = embedding_for(encoder, self.frequencies, self.piecewise_linear)
        widths = (embedding.width, *self.hidden, target.n_outputs)
        return Architecture(widths, self.activation, target.loss.output, True, embedding)

    @property
    def drawn_rows(self) -> int:
        """The rows that are drawn for each step."""
        return self.batch_size

    def cost(self, encoder: Encoder, target: Target) -> float:
        """The weights of its layers, times the rows that they are trained on."""
        return float(self.steps * self.batch_size * weights_in(self.architecture(encoder, target)))

    def first_network(
        self, architecture: Architecture, x: Inputs, rows: Array, rng: np.random.Generator
    ) -> Network:
        """A float32 network whose units all vary, and bend, within these rows of `x`."""
        sample = x[rng.choice(rows, min(_STARTING_ROWS, len(rows)), replace=False)]
        shapes = architecture.shapes().items()
        drawn = {name: self._drawn(name, shape, rng).astype(np.float32) for name, shape in shapes}
        parameters = projected(Network(architecture, drawn), self.signs).parameters
        # With both at 0 neither has a gradient, so they stay there.
        unread = self._unread(architecture)
        parameters["scales"][unread], parameters["weights.0"][unread] = 0, 0
        for layer in range(architecture.n_layers):
            upto = replace(architecture, widths=architecture.widths[: layer + 2], output="identity")
            z = predict(Network(upto, {name: parameters[name] for name in upto.shapes()}), sample)
            spread = z.std(axis=0)
            spread[spread < 1e-3] = 1.0
            if layer == architecture.n_layers - 1:
                spread /= _FIRST_OUTPUT_SPREAD
            # Each unit bends at a random point among five of the rows.
            mix = rng.dirichlet(np.ones(5), z.shape[1]).T
            corners = np.take_along_axis(z, rng.integers(len(z), size=mix.shape), axis=0)
            parameters[f"weights.{layer}"] /= spread
            parameters[f"biases.{layer}"][:] = -(mix * corners).sum(axis=0) / spread
        return Network(architecture, parameters)

    def _unread(self, architecture: Architecture) -> Array:
        """The places among the first layer's inputs of those that ignored features give."""
        assert architecture.embedding
        owners = architecture.embedding.owners()
        return np.flatnonzero(np.isin(owners, np.mod(self.ignored, owners.max() + 1)))

    def _drawn(self, name: str, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        match name.partition(".")[0]:
            case "scales" | "gains":
                return np.ones(shape)
            case "biases":
                return np.zeros(shape)
            case "wave_frequencies":
                return rng.normal(0, self.frequency_scale, shape)
            case "wave_phases":
                return rng.uniform(-np.pi, np.pi, shape)
            case "wave_weights" | "wave_offsets":
                return rng.uniform(-0.25, 0.25, shape)
            case "weights":
                return rng.normal(0, shape[0] ** -0.5, shape)
            case "levels":
                return rng.normal(0, 0.06, shape)
            case "ramps":
                values = rng.normal(0, 0.5 * shape[0] ** -0.5, shape)
                values[:, 0] = 3 / shape[0]  # the number's rank, from -1.5 to 1.5
                return values
        raise ValueError(f"The parameter {name} has no starting values.")

    def engine(self, network: Network, loss: Loss, dropout_seed: int, n_jobs: int | None) -> Engine:
        objective = replace(loss.objective, penalty=self.penalty)
        objective = replace(objective, loss=self.loss) if self.loss else objective
        optimiser = self._optimiser(network.parameters, dropout_seed)
        options: Any = {"n_jobs": n_jobs, "precision": self.precision}
        if self.signs is None:
            return Engine(network, objective, optimiser, **options)
        return ProjectedEngine(network, objective, optimiser, **options).constrain(self.signs)

    def _optimiser(self, parameters: Parameters, dropout_seed: int) -> Optimiser:
        sizes = {name: len(values) for name, values in parameters.items()}
        if self.ignored:
            sizes["weights.0"] = max(1, int(np.count_nonzero(parameters["scales"])))
        scales = tuple((name, *_factors(name, size)) for name, size in sizes.items())
        return Optimiser("adam", 0.9, 0.95, 1e-8, True, dropout_seed, scales)

    def train(
        self, engine: Engine, inputs: Inputs, order: Array, progress: Array, seed: tuple[int, ...]
    ) -> float:
        """Take a step on each batch of `order`, at its share of the run, and give the mean loss.

        The rate warms up over 5% of the run and falls to 0 on a cosine. Weight decay and dropout
        hold for half of the run, then fall on a cosine too.
        """
        if self.swap_noise:
            assert engine.architecture.embedding
            numbers, rng = engine.architecture.embedding.numeric, np.random.default_rng(seed)
            inputs = Inputs(_swapped(inputs.take(order), self.swap_noise, numbers, rng))
            order = np.arange(len(order))
        rates = self.rate * np.minimum(progress / 0.05, 1) * (1 + np.cos(np.pi * progress)) / 2
        late = (1 + np.cos(np.pi * (2 * progress - 1).clip(0, 1))) / 2
        schedule = np.column_stack([rates, self.weight_decay * late, self.dropout * late])
        return inputs.train(engine, order, self.batch_size, schedule)


@dataclass(frozen=True)
class PlainRecipe(Recipe):
    """One textbook network on scaled numbers and one-hot categories, at a constant rate."""

    solver: str = "adam"

    penalty = 1e-4
    is_plain = True

    @property
    def drawn_rows(self) -> int:
        return 1 if self.solver == "lbfgs" else self.batch_size  # its steps take all rows, undrawn

    def architecture(self, encoder: Encoder, target: Target) -> Architecture:
        embedding = replace(embedding_for(encoder, 0, False), one_hot_limit=PLAIN_LEVELS)
        widths = (embedding.width, *self.hidden, target.n_outputs)
        return Architecture(widths, self.activation, target.loss.output, False, embedding)

    def first_network(
        self, architecture: Architecture, x: Inputs, rows: Array, rng: np.random.Generator
    ) -> Network:
        state = np.random.RandomState(rng.integers(2**31))
        layers = glorot(replace(architecture, embedding=None), state, np.float32).parameters
        scales = np.ones(architecture.widths[0], np.float32)
        return Network(architecture, layers | {"scales": scales})

    def _optimiser(self, parameters: Parameters, dropout_seed: int) -> Optimiser:
        rule = {"adam": "adam", "sgd": "nesterov", "lbfgs": "keep_gradient"}[self.solver]
        fixed = (("scales", 0.0, 0.0),)
        return Optimiser(rule, 0.9, 0.999, 1e-8, self.dropout > 0, dropout_seed, fixed)

    def train(
        self, engine: Engine, inputs: Inputs, order: Array, progress: Array, seed: tuple[int, ...]
    ) -> float:
        if self.solver != "lbfgs":
            schedule = np.array([[self.rate, self.weight_decay, self.dropout]])
            return inputs.train(engine, order, self.batch_size, schedule)
        rows, steps, losses = inputs.rows, engine.steps, list[float]()

        def count(loss: float) -> bool:
            losses.append(loss)
            return False

        options = {"maxiter": len(progress), "maxfun": 15 * self.steps, "gtol": 1e-4}
        loss = minimise(engine, rows, np.arange(len(rows)), 1.0, options, count).loss
        engine.steps = steps + len(losses)
        return loss


def weights_in(architecture: Architecture) -> int:
    """The number of weights in a network's layers, which every row meets."""
    return sum(map(math.prod, itertools.pairwise(architecture.widths)))


def _factors(name: str, size: int) -> tuple[float, float]:
    """A parameter's factors on the rate and on weight decay.

    Adam's steps do not depend on the gradient's size, so a sum of `size` terms needs 1/√size.
    """
    return {
        "weights": (size**-0.5, 1.0),
        "biases": (0.1, 0.0),
        "scales": (6.0, 6.0),
        "ramps": (0.3 * size**-0.5, 0.3),
        "levels": (0.1, 0.3),
    }.get(name.partition(".")[0], (0.1, 0.01))


def _swapped(rows: Rows, share: float, numbers: int, rng: np.random.Generator) -> Rows:
    """Overwrite some values with other rows', so that a network cannot lean on one column."""
    x, (height, width) = rows.x.ravel(), rows.shape
    count = int(share * height * (width - numbers))
    places = rng.integers(height, size=(2, count), dtype=np.int32) * np.intp(width)
    # A number has two columns: its scaled value, and its position.
    columns = rng.integers(width - numbers, size=count, dtype=np.int32)
    places += columns + numbers
    for takers, givers in places, places[:, columns < numbers] - numbers:
        x[takers] = x[givers]
    return rows
