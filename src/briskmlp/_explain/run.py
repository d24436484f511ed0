"""The settings of a training run that the trace page offers, and the estimator that makes it."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

ADAM_RATE = 0.01
MOMENTUM = 0.9


@dataclass(frozen=True)
class RunSettings:
    """The settings of a run. The defaults are the textbook's: a row at a time, and no penalty."""

    hidden: tuple[int, ...]
    learning_rate: float
    epochs: int
    loss: str = "log_loss"
    output_activation: str = "auto"
    activation: str = "tanh"
    solver: str = "sgd"  # or "momentum", "nesterov", "adam" or "lbfgs"
    decay: float = 0.0  # p in η₀ / (1 + epoch)^p
    batch_size: int = 1
    seed: int = 0

    def changed(self, **changes: Any) -> Self:
        """These settings with some changed. Adam brings a rate of its own, unless one is given."""
        if changes.get("solver") == "adam":
            changes.setdefault("learning_rate", ADAM_RATE)
        return replace(self, **changes)

    def parameters(self) -> dict[str, Any]:
        """The settings as parameters of MLPClassifier or MLPRegressor."""
        has_momentum = self.solver in ("momentum", "nesterov")
        output = self.output_activation
        return {
            "hidden_layer_sizes": self.hidden,
            "activation": self.activation,
            "loss": self.loss,
            **({} if output == "auto" else {"output_activation": output}),
            "solver": "sgd" if has_momentum else self.solver,
            "momentum": MOMENTUM if has_momentum else 0.0,
            "nesterovs_momentum": self.solver == "nesterov",
            "learning_rate": "epoch_decay" if self.decay else "constant",
            "learning_rate_init": self.learning_rate,
            "power_t": self.decay,
            "batch_size": self.batch_size,
            "max_iter": self.epochs,
            "alpha": 0.0,
            "tol": 0.0,
            "n_iter_no_change": math.inf,
            "random_state": self.seed,
        }
