"""How the presets choose their networks, and each one's share."""

import numpy as np
import pytest

from briskmlp import TabularRegressor
from briskmlp._model.losses import SquaredError
from briskmlp._model.target import RegressionTarget
from briskmlp._training.ensemble import mixing_shares
from briskmlp._training.presets import Overrides, plan_for


def waves(noise):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, size=(390, 4))
    return X, np.sin(4 * X[:, 0]) * X[:, 1] + X[:, 2] * X[:, 3] + noise * rng.normal(size=len(X))


def depths(preset, noise):
    """Each network's number of hidden layers, and its widest."""
    networks = TabularRegressor(preset).fit(*waves(noise))._model.ensemble.networks
    return {(len(own := each.architecture.widths[1:-1]), max(own)) for each in networks}


@pytest.mark.parametrize(("preset", "largest"), [("fast", (3, 64)), ("default", (3, 128))])
def test_only_a_clean_table_gets_the_largest_networks(preset, largest):
    assert largest in depths(preset, noise=0.0)
    assert largest not in depths(preset, noise=1.0)


@pytest.mark.parametrize("rows", [500, 5000, 500_000])
def test_the_best_preset_starts_with_the_networks_of_the_default(rows):
    target = RegressionTarget((0,), (1,), (0,), (1,))
    default, best = (
        plan_for(preset, rows, 5, target, Overrides(), None).search
        for preset in ("default", "best")
    )
    assert (best.pilot, best.folds, best.validated) == (
        default.pilot,
        default.folds,
        default.validated,
    )
    for own, theirs in (
        (best.configurations, default.configurations),
        (best.if_overfit, default.if_overfit),
        (best.if_shifted, default.if_shifted),
    ):
        assert len(own) > len(theirs)
        assert own[: len(theirs)] == theirs


def mixed(rows, noises, rng):
    """The shares and variances of bags that predict noise of these sizes, for a target of noise."""
    y = rng.normal(size=(rows, 1))
    predictions = np.array([noise * rng.normal(size=y.shape) for noise in noises])
    return mixing_shares(predictions, y, np.ones(rows), SquaredError())


def test_shares_follow_clear_gaps_and_not_chance():
    rng = np.random.default_rng(0)
    assert mixed(5000, [0.05, 2], rng)[0][0] > 0.95
    assert np.mean([mixed(60, [0.05] * 4, rng)[0].max() for _ in range(10)]) < 0.7


def test_each_bag_is_found_to_have_its_own_variance():
    noises = np.array([0.1, 0.2, 0.4])
    _, variances = mixed(200_000, noises, np.random.default_rng(0))
    np.testing.assert_allclose(variances, noises**2 / (1 + noises**2), rtol=0.05)
