"""Every loss's kernel against its twin, and the twin against its own slope."""

import numpy as np
import pytest

from briskmlp._engine.engine import Engine
from briskmlp._engine.rows import Rows
from briskmlp._kernels.losses import LOSS_CODES
from briskmlp._model.losses.regression import DROP_IN_LOSSES
from briskmlp._network import reference
from briskmlp._network.architecture import Architecture, Objective, Optimiser, to_vector
from briskmlp._network.reference_losses import FORMULAS, loss_and_delta
from tests.network import cases

PARAMETERS = {"huber": 0.4, "quantile": 0.8, "quantiles": 3, "tweedie": 1.3}
INDEPENDENT = [pair for pair in FORMULAS if pair[1] != "softmax"]


def test_each_loss_has_a_class_a_kernel_and_a_twin():
    assert LOSS_CODES.keys() == FORMULAS.keys()
    assert {(name, loss().output) for name, loss in DROP_IN_LOSSES.items()} <= FORMULAS.keys()


@pytest.mark.parametrize(("name", "output"), INDEPENDENT)
def test_a_missing_target_adds_nothing_and_delta_is_the_slope(name, output):
    rng, objective = np.random.default_rng(0), Objective(name, PARAMETERS.get(name, 0))
    z, y = rng.normal(size=(6, 3)), rng.uniform(0.1, 1, (6, 3))
    y[0], y[1, 2] = np.nan, np.nan
    losses, delta = loss_and_delta(objective, output, z, y)
    assert losses[0] == delta[1, 2] == 0
    for k, nudge in enumerate(1e-6 * np.eye(3)):
        above, below = (loss_and_delta(objective, output, z + s, y)[0] for s in (nudge, -nudge))
        np.testing.assert_allclose(delta[:, k], (above - below) / 2e-6, atol=1e-7)


@pytest.mark.parametrize("count", [1, 21])
@pytest.mark.parametrize(("name", "output"), INDEPENDENT)
def test_the_kernels_skip_missing_targets_as_the_twin_does(name, output, count):
    rng, objective = np.random.default_rng(0), Objective(name, PARAMETERS.get(name, 0))
    shape = Architecture((4, 5, 3), "tanh", output)
    network, x = cases.random_network(shape, rng), rng.normal(size=(count, 4))
    y = rng.uniform(0.1, 1, (count, 3))
    y[::2, 1], y[5::5] = np.nan, np.nan
    loss, gradients = reference.objective_and_gradients(network, objective, x, y)
    engine, rate = Engine(network, objective, Optimiser("sgd")), np.array([[1.0, 0, 0]])
    found = engine.train(Rows.of(x, y, dtype=float), np.arange(count), count, rate)
    before, after = (to_vector(shape, each.parameters) for each in (network, engine.network()))
    assert found.data == pytest.approx(loss)
    np.testing.assert_allclose(before - after, to_vector(shape, gradients), atol=1e-12)


@pytest.mark.parametrize("name", ["hinge", "poisson"])
def test_a_loss_that_is_unknown_or_does_not_suit_the_output_is_an_error(name):
    shape, ones = Architecture((1, 1), "relu", "identity"), np.ones((1, 1))
    engine = Engine(cases.random_network(shape, np.random.default_rng(0)), Objective(name))
    with pytest.raises(KeyError, match=name):
        engine.loss(Rows.of(ones, ones, dtype=float), np.arange(1))
    with pytest.raises(KeyError, match=name):
        loss_and_delta(Objective(name), "identity", ones, ones)
