"""What a network is trained towards, and by which rule."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Objective:
    """The weighted mean over a batch of `loss`, plus penalty/2 · ΣW² over the batch's weight."""

    loss: str = "squared_error"  # the name of a formula in `_kernels/losses.py`
    parameter: float = 0.0  # such as a threshold, a quantile or a power
    penalty: float = 0.0
    ceiling: float = math.inf  # the most that one term of a log loss counts; δ ignores it


@dataclass(frozen=True)
class Optimiser:
    rule: str = "keep_gradient"  # a lower-case name from `codes.Rule`
    momentum: float = 0.0  # β₁ for Adam
    beta_2: float = 0.0
    epsilon: float = 1e-8
    uses_dropout: bool = False  # the schedule gives its rate
    dropout_seed: int = 0
    # (parameter name, factor on the rate, factor on weight decay). A parameter that is not named
    # has the full rate, and decays only if it is a layer's weights.
    scales: tuple[tuple[str, float, float], ...] = ()
