"""The update that the estimator would make next, in the textbook's terms."""

from dataclasses import dataclass, field, replace

import numpy as np

from .._arrays import Array
from .._engine.engine import Engine
from .._engine.rows import Rows
from .._estimators.mlp.stochastic import StochasticRun
from .._network import reference
from .._network.architecture import Parameters, from_vector, to_vector
from .._training.lbfgs import minimise
from .batch import Batch
from .weights import Weights


@dataclass(frozen=True)
class Update:
    """How the gradient became new weights."""

    rule: str  # "sgd", "momentum", "nesterov", "adam" or "lbfgs"
    number: int  # t, counted from 1 since the optimiser started
    learning_rate: float  # the textbook's η
    constants: dict[str, float] = field(default_factory=dict)  # μ; or β₁, β₂ and ε
    shrink: float = 0.0  # the share of each weight that weight decay removes
    # The velocity "u", or Adam's moments "m" and "s".
    state_before: dict[str, Weights] = field(default_factory=dict)
    state_after: dict[str, Weights] = field(default_factory=dict)


def next_update(batch: Batch, gradients: Parameters) -> tuple[Update, Weights, list[str]]:
    """The update, the weights after it, and what a reader should know about it."""
    if batch.estimator.solver == "lbfgs":
        return _line_search(batch, gradients)
    run, notes = _resumed_run(batch)
    optimiser, state = run.engine.optimiser, run.engine.optimiser_state()
    rate, shrink = run.schedule.rate, run.schedule.rate * run.schedule.weight_decay
    scale, architecture = batch.formula.scale, batch.network.architecture
    theta, gradient = (to_vector(architecture, p) for p in (batch.network.parameters, gradients))
    old = [
        to_vector(architecture, moment) if moment else 0 * theta
        for moment in (state.first_moment, state.second_moment)
    ]
    if optimiser.rule == "adam":  # a gradient times c gives the same step, with m, √s and ε times c
        optimiser = replace(optimiser, epsilon=optimiser.epsilon * scale)
        old, names = [old[0] * scale, old[1] * scale**2], "ms"
        constants = {"β₁": optimiser.momentum, "β₂": optimiser.beta_2, "ε": optimiser.epsilon}
    else:
        rate /= scale
        names, constants = ("", {}) if optimiser.rule == "sgd" else ("u", {"μ": optimiser.momentum})
    number = state.steps + 1
    decay = shrink * (np.arange(len(theta)) < sum(w.size for w in batch.network.weights))
    after, *new = reference.update(optimiser, theta, gradient, old[0], old[1], number, rate, decay)

    def weights(vector: Array) -> Weights:
        return Weights.from_parameters(from_vector(architecture, vector))

    states = (dict(zip(names, map(weights, moments), strict=False)) for moments in (old, new))
    update = Update(optimiser.rule, number, rate, constants, shrink, *states)
    return update, weights(after), notes


def _resumed_run(batch: Batch) -> tuple[StochasticRun, list[str]]:
    """The run that `partial_fit` would start, which knows the current rate and moments."""
    model, notes = batch.estimator, []
    model.early_stopping = False
    previous = getattr(model, "_optimizer", None)
    if previous and model.learning_rate == "cosine" and previous.schedule.epoch >= model.max_iter:
        model.learning_rate = "constant"
        notes.append("The cosine schedule has reached 0, so this step uses learning_rate_init.")
    rows = len(batch.examples.chosen)
    size = 200 if model.batch_size == "auto" else model.batch_size
    if size < rows:
        notes.append(f"All {rows:,} rows form one batch here; fit would take {size:,} at a time.")
    return StochasticRun(model, batch.network, batch.examples, None, batch.rng, True, None), notes


def _line_search(batch: Batch, gradients: Parameters) -> tuple[Update, Weights, list[str]]:
    """The first iteration of L-BFGS, along the gradient, as it keeps nothing between fits."""
    model, network = batch.estimator, batch.network
    engine = Engine(network, model._objective(network.dtype))
    rows = Rows.of(batch.x, batch.y, batch.row_weights, dtype=network.dtype)
    options = {"maxiter": 1, "gtol": model.tol}
    minimise(engine, rows, batch.examples.chosen, model._loss_scale(), options, lambda _: False)
    after = engine.network().parameters
    start, end, slope = (
        to_vector(network.architecture, part) for part in (network.parameters, after, gradients)
    )
    rate = float(np.linalg.norm(end - start) / np.linalg.norm(slope)) if slope.any() else 0.0
    note = (
        "L-BFGS has no learning rate. This is its first iteration from these weights, in which a "
        "line search finds η; later ones also use the curvature seen so far."
    )
    return Update("lbfgs", 1, rate), Weights.from_parameters(after), [note]
