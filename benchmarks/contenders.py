"""One training job in each library, from the same data and the same initial weights."""

import itertools
import os
import time
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

Trainer = Callable[[int], list[float]]  # epochs -> each epoch's mean loss, from a fresh start
RATE = 1e-3


@dataclass(frozen=True)
class Workload:
    name: str
    widths: tuple[int, ...]
    batch: int
    rows: int
    solver: str = "adam"
    momentum: float = 0.0
    over_sklearn: float = 1.0  # the speed-ups wanted
    over_fastest: float = 1.0
    dtype: str = "float32"
    precision: str = "float32"  # of the hidden layers' products

    @property
    def flops(self) -> int:
        """Of the products for one row: forward, weight gradients, and errors but the inputs'."""
        sizes = [a * b for a, b in itertools.pairwise(self.widths)]
        return 6 * sum(sizes) - 2 * sizes[0]

    def data(self) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(0)
        x = rng.standard_normal((self.rows, self.widths[0]), np.float32)
        scores = x @ rng.standard_normal((self.widths[0], max(2, self.widths[-1])))
        return x.astype(self.dtype), scores.argmax(axis=1)

    def initial_layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """What scikit-learn and briskmlp draw from random_state=0."""
        rng, layers = np.random.RandomState(0), []
        for fans in itertools.pairwise(self.widths):
            bound = (6 / sum(fans)) ** 0.5
            weights, biases = rng.uniform(-bound, bound, fans), rng.uniform(-bound, bound, fans[1])
            layers.append((weights.astype(self.dtype), biases.astype(self.dtype)))
        return layers


def _estimator_trainer(estimator: Any, workload: Workload, **options: Any) -> Trainer:
    x, y = workload.data()
    model = estimator(
        workload.widths[1:-1],
        solver=workload.solver,
        batch_size=workload.batch,
        momentum=workload.momentum,
        n_iter_no_change=np.inf,
        random_state=0,
        **options,
    )
    return lambda epochs: model.set_params(max_iter=epochs).fit(x, y).loss_curve_


def briskmlp_trainer(workload: Workload) -> Trainer:
    from briskmlp import MLPClassifier

    return _estimator_trainer(MLPClassifier, workload, precision=workload.precision)


def sklearn_trainer(workload: Workload) -> Trainer:
    from sklearn.neural_network import MLPClassifier

    return _estimator_trainer(MLPClassifier, workload)


def torch_trainer(workload: Workload) -> Trainer:
    import torch
    from torch.nn import functional

    x, y = map(torch.from_numpy, workload.data())
    binary = workload.widths[-1] == 1
    y = y.to(x.dtype)[:, None] if binary else y
    loss_of = functional.binary_cross_entropy_with_logits if binary else functional.cross_entropy
    start, is_rounded = workload.initial_layers(), workload.precision == "bfloat16"

    def train(epochs: int) -> list[float]:
        layers = [[torch.tensor(a.T.copy(), requires_grad=True) for a in pair] for pair in start]
        parameters = list(itertools.chain(*layers))
        if workload.solver == "adam":
            optimiser: Any = torch.optim.Adam(parameters, RATE, fused=True)
        else:
            momentum = workload.momentum
            optimiser = torch.optim.SGD(
                parameters, RATE, momentum, nesterov=momentum > 0, fused=True
            )
        curve = []
        for _ in range(epochs):
            order, total = torch.randperm(len(x)), 0.0
            for h, labels in zip(
                x[order].split(workload.batch), y[order].split(workload.batch), strict=True
            ):
                with torch.autocast("cpu", torch.bfloat16) if is_rounded else nullcontext():
                    for layer in layers[:-1]:
                        h = functional.linear(h, *layer).relu_()
                    loss = loss_of(functional.linear(h, *layers[-1]), labels)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                total += loss.item() * len(labels)
            curve.append(total / len(x))
        return curve

    return train


def compiled_torch_trainer(workload: Workload) -> Trainer:
    """The whole step is one graph, with its gradient and update, so that no eager code is left."""
    import torch
    from torch.nn import functional

    torch.compiler.config.recompile_limit = 64  # past it, a workload would run eagerly
    x, y = map(torch.from_numpy, workload.data())
    binary = workload.widths[-1] == 1
    y = y.to(x.dtype)[:, None] if binary else y
    loss_of = functional.binary_cross_entropy_with_logits if binary else functional.cross_entropy
    start, momentum = list(itertools.chain(*workload.initial_layers())), workload.momentum
    narrow = torch.bfloat16 if workload.precision == "bfloat16" else x.dtype

    def objective(parameters: Any, h: Any, labels: Any) -> Any:
        for weights, biases in zip(parameters[:-2:2], parameters[1:-2:2], strict=True):
            h = (h.to(narrow) @ weights.to(narrow) + biases).relu()
        return loss_of(h @ parameters[-2] + parameters[-1], labels)

    @torch.compile(fullgraph=True, dynamic=False, options={"cpp_wrapper": True})
    def step(parameters: Any, firsts: Any, seconds: Any, count: Any, total: Any, rows: Any) -> None:
        gradients, loss = torch.func.grad_and_value(objective)(parameters, x[rows], y[rows])
        total += loss
        count += 1
        for theta, g, first, second in zip(parameters, gradients, firsts, seconds, strict=True):
            if workload.solver == "adam":
                first.lerp_(g, 0.1)
                second.lerp_(g * g, 0.001)
                rate = RATE * (1 - 0.999**count).sqrt() / (1 - 0.9**count)
                theta -= rate * first / (second.sqrt() + 1e-8)
            else:
                theta -= RATE * (g + momentum * first.mul_(momentum).add_(g) if momentum else g)

    def train(epochs: int) -> list[float]:
        parameters = [torch.tensor(array) for array in start]
        moments = [[torch.zeros_like(theta) for theta in parameters] for _ in range(2)]
        count, curve = x.new_zeros(1), []  # a float64 of no dimensions would not be updated
        for _ in range(epochs):
            total, batches = x.new_zeros(1), torch.randperm(len(x)).split(workload.batch)
            for rows in batches:
                step(parameters, *moments, count, total, rows)
            curve.append(total.item() / len(batches))
        return curve

    return train


def jax_trainer(workload: Workload) -> Trainer:
    import jax
    import optax

    jax.config.update("jax_enable_x64", workload.dtype == "float64")
    x, y = map(jax.numpy.asarray, workload.data())
    momentum, start = workload.momentum, workload.initial_layers()
    optimiser = optax.adam(RATE)
    if workload.solver == "sgd":
        optimiser = optax.sgd(RATE, momentum or None, nesterov=momentum > 0)

    def loss_of(layers: Any, h: Any, labels: Any) -> Any:
        for weights, biases in layers[:-1]:
            if workload.precision == "bfloat16":
                h, weights = h.astype("bfloat16"), weights.astype("bfloat16")
            h = jax.nn.relu(jax.numpy.dot(h, weights, preferred_element_type=x.dtype) + biases)
        z = h @ layers[-1][0] + layers[-1][1]
        if workload.widths[-1] == 1:
            return optax.sigmoid_binary_cross_entropy(z[:, 0], labels).mean()
        return optax.softmax_cross_entropy_with_integer_labels(z, labels).mean()

    @jax.jit
    def epoch(carried: Any, x: Any, y: Any, batches: Any) -> Any:
        def step(carried: Any, batch: Any) -> Any:
            layers, state = carried
            loss, gradients = jax.value_and_grad(loss_of)(layers, *batch)
            updates, state = optimiser.update(gradients, state)
            return (optax.apply_updates(layers, updates), state), loss

        carried, losses = jax.lax.scan(step, carried, (x[batches], y[batches]))
        return carried, losses.mean()

    def train(epochs: int) -> list[float]:
        rng, layers = np.random.default_rng(0), jax.tree.map(jax.numpy.asarray, start)
        carried, curve = (layers, optimiser.init(layers)), []
        for _ in range(epochs):
            # NumPy shuffles sooner than XLA does.
            batches = rng.permutation(workload.rows).astype(np.int32).reshape(-1, workload.batch)
            carried, loss = epoch(carried, x, y, batches)
            curve.append(float(loss))
        return curve

    return train


TRAINERS = {
    "briskmlp": briskmlp_trainer,
    "scikit-learn": sklearn_trainer,
    "PyTorch": torch_trainer,
    "torch.compile": compiled_torch_trainer,
    "JAX": jax_trainer,
}
_trainers: dict[Workload, Trainer] = {}


def timed_run(library: str, workload: Workload, epochs: int) -> tuple[float, list[float]]:
    """Called in the library's own process."""
    warnings.simplefilter("ignore")
    if workload not in _trainers:
        if all(other.name != workload.name for other in _trainers):
            _trainers.clear()
        _trainers[workload] = TRAINERS[library](workload)
    started = time.perf_counter()
    curve = _trainers[workload](epochs)
    return time.perf_counter() - started, curve


def keep_to_one_core() -> None:
    """Before a library is imported. XLA has no setting, and sizes its pool by the affinity."""
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    import threadpoolctl

    threadpoolctl.threadpool_limits(1)


# Read by each library as it loads.
AVX2_ALONE = {
    "BRISKMLP_CPU_NAME": "haswell",
    "BRISKMLP_CPU_FEATURES": "+avx,+avx2,+fma",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}
