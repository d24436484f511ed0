"""The kernels against the reference. `test_other_targets` runs this file for other CPUs."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse

from briskmlp._engine import passes, work
from briskmlp._engine.engine import Engine
from briskmlp._engine.prediction import apply_layer, predict
from briskmlp._engine.rows import Rows
from briskmlp._engine.threads import ThreadChooser
from briskmlp._kernels.codes import Activation
from briskmlp._kernels.compiler.host import lane_count
from briskmlp._network import reference
from briskmlp._network.architecture import Architecture, Network, Objective, Optimiser, to_vector
from tests.network import cases

TOLERANCE = {np.float32: 3e-5, np.float64: 1e-12}
both_types = pytest.mark.parametrize("dtype", [np.float32, np.float64], ids=["float32", "float64"])


def assert_close(actual, expected, dtype):
    scale = max(1.0, np.abs(expected).max())
    np.testing.assert_allclose(actual, expected, rtol=0, atol=TOLERANCE[dtype] * scale)


def in_float64(network):
    parameters = {name: array.astype(float) for name, array in network.parameters.items()}
    return Network(network.architecture, parameters)


def check_passes(architecture, objective, count, dtype, sparse=False, labels=False):
    rng = np.random.default_rng(count)
    network = cases.random_network(architecture, rng, dtype)
    x = cases.random_inputs(architecture, count, rng).astype(dtype)
    y, weights = cases.random_targets(architecture, count, rng), rng.uniform(0.5, 2, count)
    if sparse:
        x *= rng.random(x.shape) < 0.4
    given = scipy.sparse.csr_array(x) if sparse else x
    rows = Rows.of(given, y.argmax(axis=1) if labels else y, weights, dtype=dtype)
    objective = replace(objective, penalty=0.3)
    engine = Engine(network, objective, sparse=sparse)
    gradients = engine.gradients(rows, rng.permutation(count))
    engine.flat[:] /= 2
    next(gradients)  # the one that is checked is a repeat, at other weights
    engine.load(network.parameters)
    losses, gradient = next(gradients)

    exact, x = in_float64(network), x.astype(float)
    value, expected = reference.objective_and_gradients(exact, objective, x, y, weights)
    assert_close(sum(losses), value, dtype)
    assert_close(gradient[engine.positions()], to_vector(architecture, expected), dtype)
    passed = reference.forward(exact, x)
    assert_close(predict(network, given), passed.g, dtype)
    assert_close(predict(network, given, raw=True), passed.z, dtype)
    plain = replace(objective, penalty=0.0)
    value, _ = reference.objective_and_gradients(exact, plain, x, y, weights)
    assert_close(engine.loss(rows, np.arange(count)), value, dtype)
    loss, g = engine.evaluate(rows, np.arange(count))
    assert_close(loss, value, dtype)
    assert_close(g, passed.g, dtype)


def awkward_sizes(dtype):
    lanes = lane_count(dtype)
    return [1, 2, 3, 5, lanes - 1, lanes, lanes + 1, 4 * lanes, 5 * lanes - 1, 13 * lanes + 1]


@both_types
@pytest.mark.parametrize(("output", "objective"), cases.PAIRINGS)
def test_dense_pairings_and_activations(dtype, output, objective):
    assert len(cases.ACTIVATIONS) == len(Activation)
    for activation in cases.ACTIVATIONS:
        architecture = Architecture((5, 11, 7, 3), activation, output)
        check_passes(architecture, objective, 19, dtype, labels=output == "softmax")


@both_types
@pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
def test_awkward_sizes(dtype, sparse):
    rng, sizes = np.random.default_rng(0), awkward_sizes(dtype)
    for _ in range(80):
        widths = tuple(rng.choice(sizes, rng.integers(2, 5)).tolist())
        architecture = Architecture(widths, str(rng.choice(["tanh", "logistic"])), "identity")
        check_passes(architecture, Objective(), int(rng.choice([*sizes, 600])), dtype, sparse)


@both_types
@pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
def test_layers_split_into_tasks_and_depth_blocks(dtype, sparse):
    for widths in (701, 403, 130, 97), (3001, 9), (5, 1500, 2):
        check_passes(
            Architecture(widths, "silu", "softmax"), Objective("log_loss"), 37, dtype, sparse
        )


@both_types
@pytest.mark.parametrize("embedding", cases.EMBEDDINGS)
def test_table_embeddings(dtype, embedding):
    for hidden, count in ((), 5), ((9,), 1), ((17, 6), 23), ((8,), 600):
        architecture = cases.table_architecture(embedding, hidden, 2, "silu")
        check_passes(architecture, Objective(), count, dtype)


def reference_training(network, objective, optimiser, x, y, batch_size, schedule):
    architecture, parameters = network.architecture, dict(network.parameters)
    moments = dict.fromkeys(parameters, (0.0, 0.0))
    scales = {name: factors for name, *factors in optimiser.scales}
    total = 0.0
    for step, start in enumerate(range(0, len(x), batch_size)):
        batch, (rate, decay, dropout) = slice(start, start + batch_size), schedule[step]
        masks = cases.dropout_masks(architecture, len(x[batch]), dropout, 7, step)
        value, gradients = reference.objective_and_gradients(
            Network(architecture, parameters), objective, x[batch], y[batch], masks=masks
        )
        total += value * len(x[batch])
        for name, theta in parameters.items():
            rate_scale, decay_scale = scales.get(name, (1, name.startswith("weights")))
            parameters[name], *moments[name] = reference.update(
                optimiser, theta, gradients[name], *moments[name], step + 1,
                rate * rate_scale, rate * decay * decay_scale,
            )  # fmt: skip
    return total / len(x), parameters


@both_types
@pytest.mark.parametrize("kind", ["dense", "sparse", "table"])
@pytest.mark.parametrize("rule", ["sgd", "momentum", "nesterov", "adam"])
def test_updates_with_dropout_decay_and_a_short_last_batch(dtype, kind, rule):
    architecture = Architecture((6, 13, 9, 3), "tanh", "softmax")
    if kind == "table":
        architecture = cases.table_architecture(cases.EMBEDDINGS[0], (13, 9), 3, "tanh", "softmax")
    objective = Objective("log_loss", penalty=0.01)
    scales = (("biases.0", 0.5, 0.2), ("scales", 3.0, 2.0))
    optimiser = Optimiser(rule, 0.8, 0.95, 1e-3, True, dropout_seed=7, scales=scales)
    for count, batch_size in (9, 1), (22, 7), (1100, 500):
        rng = np.random.default_rng(count)
        network = cases.random_network(architecture, rng, dtype)
        x = cases.random_inputs(architecture, count, rng).astype(dtype)
        y = cases.random_targets(architecture, count, rng)
        schedule = rng.choice([0.125, 0.25], (-(-count // batch_size), 3)) * [0.1, 1, 1]
        engine = Engine(network, objective, optimiser, sparse=kind == "sparse")
        rows = Rows.of(scipy.sparse.csr_array(x) if kind == "sparse" else x, y, dtype=dtype)
        losses = engine.train(rows, np.arange(count), batch_size, schedule)
        loss, expected = reference_training(
            in_float64(network), objective, optimiser, x.astype(float), y, batch_size, schedule
        )
        assert engine.steps == len(schedule)
        assert_close(sum(losses), loss, dtype)
        trained = to_vector(architecture, engine.network().parameters)
        assert_close(trained, to_vector(architecture, expected), dtype)


@both_types
@pytest.mark.parametrize(("output", "objective"), cases.PAIRINGS)
def test_one_row_at_a_time_at_awkward_sizes(dtype, output, objective, monkeypatch):
    monkeypatch.setattr(work, "_SLICE_WORK", 1e4)
    rng, sizes = np.random.default_rng(len(output + objective.loss)), awkward_sizes(dtype)
    shapes = [tuple(rng.choice(sizes, rng.integers(2, 5)).tolist()) for _ in range(14)]
    objective, schedule = replace(objective, penalty=0.1), np.tile([0.002, 0.1, 0.0], (5, 1))
    for index, widths in enumerate([*shapes, (301, 97, 70)]):
        architecture = Architecture(widths, cases.ACTIVATIONS[index % 7], output)
        network = cases.random_network(architecture, rng, dtype)
        x = cases.random_inputs(architecture, 5, rng).astype(dtype)
        y, weights = cases.random_targets(architecture, 5, rng), rng.uniform(0.5, 2, 5)
        given = y.argmax(axis=1) if output == "softmax" and widths[-1] > 1 else y
        rows, order = Rows.of(x, given, weights, dtype=dtype), rng.permutation(5)
        engine = Engine(network, objective, Optimiser("sgd"))
        losses = engine.train(rows, order, 1, schedule)

        parameters, total = in_float64(network).parameters, 0.0
        for row in order[:, None]:
            value, gradients = reference.objective_and_gradients(
                Network(architecture, parameters), objective, x[row].astype(float), y[row],
                weights[row],
            )  # fmt: skip
            total += value
            for name, theta in parameters.items():
                decay = 0.1 * name.startswith("weights")
                parameters[name] = theta - 0.002 * (gradients[name] + decay * theta)
        assert_close(sum(losses), total / 5, dtype)
        trained = to_vector(architecture, engine.network().parameters)
        assert_close(trained, to_vector(architecture, parameters), dtype)


@pytest.mark.filterwarnings("ignore:precision=")
@pytest.mark.parametrize("precision", ["float32", "float64", "bfloat16"])
@pytest.mark.parametrize("kind", ["dense", "sparse", "table"])
@pytest.mark.parametrize("hidden", [(200, 70), (9,)], ids=["wide", "sharded"])
def test_any_thread_count_gives_the_same_bits(precision, kind, hidden, monkeypatch):
    dtype = np.float64 if precision == "float64" else np.float32
    options = {"sparse": kind == "sparse", "precision": precision.replace("64", "32")}
    architecture = Architecture((300, *hidden, 5), "relu", "softmax")
    if kind == "table":
        architecture = cases.table_architecture(cases.EMBEDDINGS[0], hidden, 5, "relu", "softmax")
    rng = np.random.default_rng(0)
    network = cases.random_network(architecture, rng, dtype)
    x, y = cases.random_inputs(architecture, 1100, rng), rng.integers(5, size=1100)
    rows = Rows.of(scipy.sparse.csr_array(x) if kind == "sparse" else x, y, dtype=dtype)
    monkeypatch.setattr(work, "_THREAD_WORK", 1)
    monkeypatch.setattr(work, "_SHARDED_THREAD_WORK", 1)
    monkeypatch.setattr(ThreadChooser, "choose", lambda _, threads, in_doubt: threads)
    monkeypatch.setattr(work, "_THREAD_START_WORK", 0)
    for batch_size in 3, 100, 500:
        results = set()
        for threads in 1, 2, 5:
            monkeypatch.setattr(passes, "fair_share", lambda _, threads=threads: threads)
            optimiser = Optimiser("adam", 0.9, 0.99, uses_dropout=True)
            objective = Objective("log_loss", penalty=0.1)
            engine = Engine(network, objective, optimiser, **options)
            losses = engine.train(rows, np.arange(1100), batch_size, np.array([[0.01, 0.1, 0.1]]))
            results.add((losses, to_vector(architecture, engine.network().parameters).tobytes()))
        assert len(results) == 1


@both_types
def test_dense_few_rows(dtype):
    rng = np.random.default_rng(0)
    for width in awkward_sizes(dtype):
        x, weights, biases = (rng.normal(size=s).astype(dtype) for s in [(3, 4), (4, width), width])
        a = x.astype(float) @ weights + biases
        for name in cases.ACTIVATIONS:
            expected = reference.activate(name, a)[0]
            assert_close(apply_layer(x, weights, biases, name, False), expected, dtype)
        for name in "identity", "logistic", "softmax", "exp":
            expected = reference.activation(name, a)
            assert_close(apply_layer(x, weights, biases, name, True), expected, dtype)


@both_types
def test_dense_functions_are_accurate_over_the_whole_range(dtype):
    sizes = np.concatenate([np.geomspace(1e-20, 80, 500), [1e4, 1e30]])
    a = np.concatenate([-sizes, [0], sizes]).astype(dtype)[:, None]
    one, zero, info = np.ones((1, 1)), np.zeros(1), np.finfo(dtype)
    for name in "tanh", "logistic":
        expected = reference.activate(name, a.astype(float))[0]
        actual = apply_layer(a, one, zero, name, False)
        np.testing.assert_allclose(actual, expected, rtol=4 * info.eps, atol=2 * info.tiny)
    for name in cases.ACTIVATIONS:
        assert np.isnan(apply_layer(np.full((1, 1), np.nan, dtype), one, zero, name, False)).all()


@both_types
def test_dense_confident_mistakes_cost_their_logit(dtype):
    network = Network.from_layers(
        [np.ones((1, 1), dtype)], [np.zeros(1, dtype)], "relu", "logistic"
    )
    rows = Rows.of(np.array([[17.0], [-500.0]]), np.array([0, 1]), dtype=dtype)
    engine = Engine(network, Objective("log_loss"))
    assert engine.loss(rows, np.arange(2)) == pytest.approx(258.5)


def test_a_bound_prediction_follows_its_buffer():
    rng, architecture = (
        np.random.default_rng(0),
        cases.table_architecture(cases.EMBEDDINGS[0], (9,), 2),
    )
    network = cases.random_network(architecture, rng, np.float32)
    x = cases.random_inputs(architecture, 3, rng).astype(np.float32)
    row, out = np.zeros_like(x[:1]), np.zeros((1, 2), np.float32)
    call = Engine(network).bound_predict(row, out)
    for row[0], expected in zip(x, predict(network, x), strict=True):
        call()
        np.testing.assert_array_equal(out[0], expected)


def test_shapes_are_checked_before_the_kernels_run():
    network = cases.random_network(
        Architecture((3, 2), "relu", "identity"), np.random.default_rng(0)
    )
    engine, x = Engine(network), np.zeros((4, 3))
    with pytest.raises(ValueError, match="5 columns"):
        engine.predict(Rows.of(np.zeros((4, 5)), dtype=float), np.arange(4))
    with pytest.raises(ValueError, match="2 outputs"):
        engine.loss(Rows.of(x, np.zeros((4, 3)), dtype=float), np.arange(4))
    for row in -1, 4:
        with pytest.raises(ValueError, match="do not exist"):
            engine.predict(Rows.of(x, dtype=float), np.array([row]))
    broken = scipy.sparse.csr_array(np.eye(3))
    broken.indices[0] = 3
    with pytest.raises(ValueError, match="not a valid sparse matrix"):
        Rows.of(broken, dtype=float)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_wide_layers_gradient_from_packed_operands(dtype):
    rng, shape = np.random.default_rng(0), Architecture((1031, 150, 70, 1), "tanh", "identity")
    x, y = rng.normal(size=(101, 1031)), np.ones(101)
    engine = Engine(network := cases.random_network(shape, rng, dtype))
    _, found = next(engine.gradients(Rows.of(x, y, dtype=dtype), np.arange(101)))
    assert engine.workspace(True, 101, 0).plan["packed"] >= 0
    _, expected = reference.objective_and_gradients(network, Objective(), x, y[:, None])
    assert_close(found, engine.packed(expected), dtype)
