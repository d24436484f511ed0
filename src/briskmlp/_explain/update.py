"""The update that the estimator would make next, in the textbook's terms."""

from dataclasses import dataclass, field, replace

import numpy as np

from .._engine.engine import Engine
from .._engine.rows import Rows
from .._estimators.mlp.stochastic import StochasticRun
from .._network import reference
from .._network.architecture import Parameters, to_vector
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
    optimiser, state, scale = run.engine.optimiser, run.engine.optimiser_state(), batch.scale
    rate, shrink = run.schedule.rate, run.schedule.rate * run.schedule.weight_decay
    if optimiser.rule == "adam":  # a gradient times c gives the same step, with m, √s and ε times c
        optimiser, factors = (
            replace(optimiser, epsilon=optimiser.epsilon * scale),
            (scale, scale**2),
        )
        names, constants = "ms", {"β₁": optimiser.momentum, "β₂": optimiser.beta_2}
        constants["ε"] = optimiser.epsilon
    else:
        rate, factors = rate / scale, (1.0, 1.0)
        names, constants = ("", {}) if optimiser.rule == "sgd" else ("u", {"μ": optimiser.momentum})
    old = [
        {
            name: factor * (moment[name] if moment else 0 * array)
            for name, array in gradients.items()
        }
        for moment, factor in zip((state.first_moment, state.second_moment), factors, strict=True)
    ]
    after: Parameters = {}
    new: tuple[Parameters, Parameters] = ({}, {})
    for name, theta in batch.network.parameters.items():
        decay = shrink if name.startswith("weights") else 0.0
        after[name], new[0][name], new[1][name] = reference.update(
            optimiser,
            theta,
            gradients[name],
            old[0][name],
            old[1][name],
            state.steps + 1,
            rate,
            decay,
        )
    before_state, after_state = (
        dict(zip(names, map(Weights.from_parameters, moments), strict=False))
        for moments in (old, new)
    )
    update = Update(
        optimiser.rule, state.steps + 1, rate, constants, shrink, before_state, after_state
    )
    return update, Weights.from_parameters(after), notes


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
    """L-BFGS keeps nothing between fits, and its first iteration searches along the gradient."""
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
