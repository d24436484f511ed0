"""The bfloat16 products against a reference that rounds alike."""

import warnings

import numpy as np
import pytest
import scipy.sparse

from briskmlp._engine import precision
from briskmlp._engine.engine import Engine
from briskmlp._engine.rows import Rows
from briskmlp._kernels.compiler.host import HAS_BFLOAT16
from briskmlp._network import reference
from briskmlp._network.architecture import Architecture, Network, Objective, Optimiser
from tests.network import cases

needs_the_instruction = pytest.mark.skipif(not HAS_BFLOAT16, reason="needs AVX512-BF16")
KINDS = ["dense", "sparse", "table"]


def problem(kind, widths, count, activation, rng):
    architecture = Architecture((*widths, 3), activation, "identity")
    if kind == "table":
        architecture = cases.table_architecture(cases.EMBEDDINGS[0], widths[1:], 3, activation)
    x = cases.random_inputs(architecture, count, rng).astype(np.float32)
    y = cases.random_targets(architecture, count, rng)
    rows = Rows.of(scipy.sparse.csr_array(x) if kind == "sparse" else x, y, dtype=np.float32)
    return cases.random_network(architecture, rng, np.float32), x.astype(float), y, rows


def test_the_reference_rounds_to_nearest_even():
    x = np.array([1 + 2**-8, 1 + 3 * 2**-8, -1 - 2**-8 - 2**-20, 0, 255.5, 3e38])
    expected = [1, 1 + 2**-6, -1 - 2**-7, 0, 256, 226 * 2.0**120]
    np.testing.assert_array_equal(reference.to_bfloat16(x), expected)


@needs_the_instruction
@pytest.mark.parametrize("kind", KINDS)
def test_gradients_at_awkward_sizes(kind):
    rng, sizes = np.random.default_rng(0), [1, 2, 3, 15, 16, 17, 33, 64, 81]
    shapes = [rng.choice(sizes, rng.integers(3, 5)).tolist() for _ in range(40)]
    misses = []
    for widths in [*shapes, (531, 403, 130)]:
        count, activation = rng.choice([2, 3, 17, 101, 601]), rng.choice(["relu", "logistic"])
        network, x, y, rows = problem(kind, widths, count, str(activation), rng)
        engine = Engine(network, sparse=kind == "sparse", precision="bfloat16")
        losses, gradient = next(engine.gradients(rows, np.arange(count)))
        found = engine.network(gradient).parameters
        if kind != "table":  # the spare lanes of waves are overwritten, and may hold anything
            np.testing.assert_array_equal(engine.packed(found), gradient)  # zeros stay zeros

        exact = {name: array.astype(float) for name, array in network.parameters.items()}
        value, expected = reference.objective_and_gradients(
            Network(network.architecture, exact), Objective(), x, y,
            rounded=range(kind == "sparse", len(widths) - 1),
        )  # fmt: skip
        assert losses.data == pytest.approx(value, rel=1e-4)
        norm = np.linalg.norm
        misses.append(max(norm(found[k] - v) / (norm(v) + 1e-9) for k, v in expected.items()))
    # Where float32's sum falls on the other side of a tie, an operand differs by 1 in 256.
    # Without the same rounding, the usual miss is 3e-3 or more.
    assert np.median(misses) < 2e-5
    assert max(misses) < 1e-2


@needs_the_instruction
@pytest.mark.parametrize("kind", KINDS)
def test_each_step_uses_the_weights_of_the_last(kind):
    """A call starts by rounding all weights, so one call must match a call for each batch."""
    network, _, _, rows = problem(kind, (300, 130, 70), 90, "tanh", np.random.default_rng(0))
    settings = {"optimiser": Optimiser("momentum", 0.9), "sparse": kind == "sparse"}
    whole, stepwise = (Engine(network, **settings, precision="bfloat16") for _ in range(2))
    plain, schedule = Engine(network, **settings), np.array([[0.01, 0, 0]])
    for engine in whole, plain:
        engine.train(rows, np.arange(90), 30, schedule)
    for batch in np.arange(90).reshape(3, 30):
        stepwise.train(rows, batch, 30, schedule)
    np.testing.assert_array_equal(whole.flat, stepwise.flat)
    assert 0 < np.abs(whole.flat - plain.flat).max() < 1e-3

    plain.load(whole.network().parameters)
    np.testing.assert_array_equal(*(e.predict(rows, np.arange(90)) for e in (whole, plain)))


def test_a_cpu_without_the_instruction_trains_in_float32_and_says_so_once(monkeypatch):
    monkeypatch.setattr(precision, "HAS_BFLOAT16", False)
    precision._warn_once.cache_clear()
    network, _, _, rows = problem("dense", (5, 9), 8, "relu", np.random.default_rng(0))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        engines = [Engine(network, precision=name) for name in ("bfloat16", "bfloat16", "float32")]
    assert ["AVX512-BF16" in str(warning.message) for warning in caught] == [True]
    assert len({next(e.gradients(rows, np.arange(8)))[1].tobytes() for e in engines}) == 1
