"""A sweep for settings at which briskmlp is slower than scikit-learn: `make bench-more`."""

import math
import time
import warnings
from typing import Any

import numpy as np
import scipy.sparse
import sklearn.neural_network
from threadpoolctl import threadpool_limits

import briskmlp

from .common import against, machine, print_header, print_row, seconds

WORST_WANTED = 1.2
BASE = {"rows": 10_000, "features": 20, "classes": 2, "dtype": np.float32, "density": 1.0}
SWEEPS: dict[str, list[dict[str, Any]]] = {
    "one hidden layer, 1 to 2,048": [{"hidden_layer_sizes": (w,)} for w in (1, 9, 33, 257, 2048)],
    "two hidden layers, 1 to 2,048": [
        {"hidden_layer_sizes": (w, w), "rows": rows, "max_iter": 2}
        for w, rows in ((1, 10_000), (65, 10_000), (512, 2000), (1024, 1000), (2048, 600))
    ],
    "the same in float64": [
        {"hidden_layer_sizes": (w, w), "rows": rows, "max_iter": 2, "dtype": np.float64}
        for w, rows in ((65, 10_000), (512, 2000), (2048, 400))
    ],
    "no hidden layer": [{"hidden_layer_sizes": (), "classes": k} for k in (2, 10)],
    "batch 2 to all rows": [
        {"batch_size": size, "rows": min(10_000, 200 * size)} for size in (2, 7, 1000, 10_000)
    ],
    "large batches, wide layers": [
        {"hidden_layer_sizes": (w, w), "batch_size": 2048, "rows": 2048, "max_iter": 2}
        for w in (256, 1024, 2048)
    ],
    "activations": [{"activation": name} for name in ("identity", "logistic", "tanh")],
    "sgd": [{"solver": "sgd", "momentum": momentum} for momentum in (0.0, 0.9)],
    "lbfgs": [
        {"solver": "lbfgs", "hidden_layer_sizes": hidden, "rows": rows, "max_iter": 10}
        for hidden, rows in (((100,), 10_000), ((100,), 200), ((256, 256), 2000))
    ],
    "1,000 classes; 3,000 features": [
        {"classes": 1000, "rows": 4000},
        {"features": 3000, "rows": 2000},
    ],
    "sparse": [
        {"features": features, "density": density, "rows": 2000, "hidden_layer_sizes": hidden}
        for features, density, hidden in (
            (20_000, 0.002, (100,)),
            (300, 0.3, (100,)),
            (20_000, 0.002, ()),
        )
    ],
    "100 rows": [{"rows": 100, "max_iter": 50}],
}


def speed_up(case: dict[str, Any]) -> float:
    """Against the better of scikit-learn on one thread and on all; the best of two runs each."""
    data, rng = BASE | case, np.random.default_rng(0)
    shape = (data["rows"], data["features"])
    if data["density"] < 1:
        x = scipy.sparse.random_array(shape, density=data["density"], format="csr", rng=rng)
    else:
        x = rng.standard_normal(shape)
    x, y = x.astype(data["dtype"]), np.arange(shape[0]) % data["classes"]
    settings = {"max_iter": 3, "tol": 0, "n_iter_no_change": np.inf, "random_state": 0}
    settings |= {name: value for name, value in case.items() if name not in BASE}

    def timed(library: Any, threads: int | None) -> float:
        time.sleep(0.1)  # BLAS threads spin for a while
        with threadpool_limits(threads):
            return seconds(lambda: library.MLPClassifier(**settings).fit(x, y))

    turns = [(briskmlp, None), (sklearn.neural_network, None), (sklearn.neural_network, 1)]
    ours, *theirs = np.min([[timed(*turn) for turn in turns] for _ in range(2)], axis=0)
    return min(theirs) / ours


def main() -> None:
    warnings.simplefilter("ignore")
    print(machine())
    print_header(["Sweep", "Times scikit-learn's speed, case by case"])
    worst = math.inf
    for name, cases in SWEEPS.items():
        ratios = [speed_up(case) for case in cases]
        print_row([name, ", ".join(f"{ratio:.1f}" for ratio in ratios)])
        worst = min(worst, *ratios)
    print(f"\nThe worst case (wanted): {against(worst, WORST_WANTED)}")


if __name__ == "__main__":
    main()
