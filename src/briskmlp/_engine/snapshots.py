"""An optimiser's state in the kernels' layout, unpacked only when somebody asks."""

from typing import Any

from .._kernels.records import FIRST_MOMENT
from .engine import Engine, OptimiserState
from .layout import layout_for

MOMENTS_OF_RULE = {"sgd": 0, "momentum": 1, "nesterov": 1, "adam": 2}


class PackedState:
    """Without `copy` it shares the engine's memory, so the engine must train no further."""

    def __init__(self, engine: Engine, sparse: bool, copy: bool) -> None:
        moments = engine._state[FIRST_MOMENT:][: MOMENTS_OF_RULE[engine.optimiser.rule]]
        self._steps, self._moments = engine.steps, moments.copy() if copy else moments
        self._layout = engine.architecture, engine.dtype, sparse

    def unpacked(self) -> OptimiserState:
        first, second, *_ = *map(layout_for(*self._layout).unpack, self._moments), None, None
        return OptimiserState(self._steps, first, second)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the unpacked state, as another CPU has another layout."""
        state = self.unpacked()
        return OptimiserState, (state.steps, state.first_moment, state.second_moment)
