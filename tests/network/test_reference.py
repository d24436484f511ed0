"""The reference against finite differences and a step worked by hand."""

from dataclasses import replace

import numpy as np
import pytest

from briskmlp._network import reference
from briskmlp._network.architecture import Architecture, Network, Objective, from_vector, to_vector
from tests.network import cases


def assert_matches_finite_differences(architecture, objective):
    rng = np.random.default_rng(0)
    network = cases.random_network(architecture, rng)
    x, y = cases.random_inputs(architecture, 6, rng), cases.random_targets(architecture, 6, rng)
    weights, masks = rng.uniform(0.5, 2, 6), cases.dropout_masks(architecture, 6, 0.25, 1, 0)
    objective = replace(objective, penalty=0.3)

    def evaluate(vector):
        moved = Network(architecture, from_vector(architecture, vector))
        return reference.objective_and_gradients(moved, objective, x, y, weights, masks)

    vector = to_vector(architecture, network.parameters)
    nudges = 1e-6 * np.eye(len(vector))
    slopes = [(evaluate(vector + step)[0] - evaluate(vector - step)[0]) / 2e-6 for step in nudges]
    np.testing.assert_allclose(to_vector(architecture, evaluate(vector)[1]), slopes, atol=2e-8)


@pytest.mark.parametrize("activation", cases.ACTIVATIONS)
@pytest.mark.parametrize(("output", "objective"), cases.PAIRINGS)
def test_every_pairing_and_activation(activation, output, objective):
    assert_matches_finite_differences(Architecture((3, 4, 3, 3), activation, output), objective)


@pytest.mark.parametrize("embedding", cases.EMBEDDINGS)
def test_embeddings_scales_and_gains(embedding):
    architecture = cases.table_architecture(embedding, (3,), 2, "silu")
    assert_matches_finite_differences(architecture, Objective())


def test_the_step_worked_by_hand():
    weights = [np.array([[0.5, 0.25], [-0.5, 0.1]]).T, np.array([[1.0], [-1.0]])]
    network = Network.from_layers(
        weights, [np.array([0, 0.1]), np.array([-0.5])], "relu", "logistic"
    )
    x, y = np.array([[1.0, 2.0]]), np.array([[1.0]])
    loss, gradients = reference.objective_and_gradients(network, Objective("log_loss"), x, y)
    assert loss == pytest.approx(0.47408, abs=1e-5)
    np.testing.assert_allclose(gradients["weights.0"].T, [[-0.37754, -0.75508], [0, 0]], atol=1e-5)
    np.testing.assert_allclose(gradients["biases.1"], [-0.37754], atol=1e-5)
