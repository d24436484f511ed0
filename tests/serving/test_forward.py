"""The stacked NumPy networks against the reference."""

from dataclasses import replace

import numpy as np
import pytest

from briskmlp._kernels.codes import Activation
from briskmlp._model import forward
from briskmlp._model.encoder import Knots
from briskmlp._model.ensemble import Ensemble, network_inputs
from briskmlp._model.target import ClassTarget
from briskmlp._network import reference
from briskmlp._training import forward as kernels
from tests.network.cases import random_network
from tests.saving.cases import THREE_CLASSES, dirty_table, untrained, varied_members
from tests.tables import table_of


@pytest.fixture(scope="module")
def encoded():
    model = untrained(dirty_table(150, 0))._model
    encoder = model.ensemble.encoder
    return encoder, network_inputs(encoder, table_of(dirty_table(40, 1, wild=True), model.schema))


@pytest.mark.parametrize("target", [THREE_CLASSES, ClassTarget(np.array([0, 1]))])
def test_any_mixture_of_networks_gives_the_reference_mean(encoded, target, monkeypatch):
    (encoder, x), rng = encoded, np.random.default_rng(0)
    names = [code.name.lower() for code in Activation]
    shapes = [shape for name in names for shape in varied_members(encoder, target, name)] * 2
    whole = shapes[0].embedding
    for every in 1, 2, len(whole.bins):  # the same layers, with no waves and ever fewer ramps
        bins = tuple(count * (at % every == 0) for at, count in enumerate(whole.bins))
        plain = replace(whole, waves=0, bins=bins)
        widths = (plain.width, *shapes[0].widths[1:])
        shapes.append(replace(shapes[0], widths=widths, embedding=plain, activation="silu"))
    networks = [random_network(shape, rng, np.float32) for shape in rng.permutation(shapes)]
    for network in networks:
        if len(network.weights) == 3:  # these leave half of their inputs unread
            network.weights[0][::2] = 0
            network.parameters["gains.0"][:3] = 0, 1e-8, -1
    shares = rng.dirichlet([5] * len(networks))
    expected = sum(
        share * reference.forward(network, x.astype(float)).g
        for share, network in zip(shares, networks, strict=True)
    )
    monkeypatch.setattr(forward, "_BLOCK_NUMBERS", 1)
    ensemble = Ensemble(encoder, tuple(networks), tuple(shares))
    np.testing.assert_allclose(forward.numpy_forward(ensemble, x), expected, atol=2e-6)
    np.testing.assert_allclose(forward.numpy_forward(ensemble, x[:1]), expected[:1], atol=2e-6)


@pytest.mark.parametrize("repeats", [1, 15, 40])
def test_positions_are_interpolated_alike_in_few_rows_and_in_many(repeats):
    rng = np.random.default_rng(0)
    crowded = (-1.0, 0.0, 1e-9, 2e-9, 3e-9, 1e6, 2e6, 3e6)  # several to a cell of the grid
    knots = [(), tuple(np.sort(rng.normal(size=50))), crowded, (), (0.0, 1.0)]
    values = np.r_[rng.normal(size=200), knots[1], crowded, -0.0, 1, 2.5e-9, 1e15, -1e15]
    u, among = np.tile(values, (len(knots), 1)), Knots(knots)
    expected = [np.interp(values, own, range(len(own))) if own else 0 * values for own in knots]
    alone = np.hstack([among.positions(column[:, None]) for column in u.T])
    np.testing.assert_allclose(alone, expected, atol=1e-12)
    many = among.positions(np.tile(u, repeats))
    np.testing.assert_array_equal(many, np.tile(alone, repeats).astype(np.float32))


@pytest.mark.parametrize("count", [1, 9])
def test_the_kernels_give_the_same_bits_on_any_threads(encoded, count, monkeypatch):
    (encoder, x), rng = encoded, np.random.default_rng(0)
    shape = varied_members(encoder, THREE_CLASSES, "silu")[0]
    networks = tuple(random_network(shape, rng, np.float32) for _ in range(count))
    ensemble = Ensemble(encoder, networks, tuple(rng.dirichlet([5] * count)))
    expected = np.vstack([kernels.kernel_forward(1, ensemble, row[None]) for row in x])
    np.testing.assert_allclose(expected, forward.numpy_forward(ensemble, x), atol=2e-6)
    monkeypatch.setattr(kernels, "_BLOCK_ROWS", 6)
    monkeypatch.setattr(kernels, "useful_threads", lambda network, rows: rows)
    monkeypatch.setattr(kernels, "fair_share", lambda n_jobs: n_jobs)
    for threads in 1, 2, 3:
        np.testing.assert_array_equal(kernels.kernel_forward(threads, ensemble, x), expected)
