"""Derived columns that are learned from the target."""

from collections.abc import Callable
from dataclasses import dataclass

from ..._arrays import Array
from ..._model.derived.base import Derivation


@dataclass(frozen=True, eq=False)
class Learned:
    #: Fitted on all training rows. It is what the model keeps, for new rows.
    derivation: Derivation
    #: Its columns (names, training rows) for the network that holds out a fold. They owe nothing
    #: to that fold's targets, nor a row's values to the targets of its own fold. With None, no
    #: fold is held out. Threads may call it side by side.
    cross_fitted: Callable[[int | None], Array]
