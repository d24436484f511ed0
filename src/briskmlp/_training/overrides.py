"""The user's own settings, laid over a preset's plan."""

import itertools
import math
from dataclasses import dataclass, replace

from .._errors import InputError
from .monotone import MONOTONE_ACTIVATIONS, Signs
from .recipe import Plan, Recipe


@dataclass(frozen=True)
class Overrides:
    """None leaves the preset's value."""

    hidden: tuple[int, ...] | None = None
    activation: str | None = None
    rate: float | None = None
    batch_size: int | None = None
    dropout: float | None = None
    weight_decay: float | None = None
    epochs: int | None = None
    n_networks: int | None = None
    precision: str = "float32"

    def applied_to(self, plan: Plan, rows: int, signs: Signs | None) -> Plan:
        """With `n_networks` there is no race, and the plan's members are repeated as needed."""
        if signs and self.activation not in (None, *MONOTONE_ACTIVATIONS):
            raise InputError(
                f"activation={self.activation!r} is not monotone, so it cannot go with monotone. "
                f"Use one of {', '.join(MONOTONE_ACTIVATIONS)}."
            )
        members = itertools.islice(
            itertools.cycle(plan.members), self.n_networks or len(plan.members)
        )
        race = None if self.n_networks else plan.race
        if race:
            scout, *entries = (
                replace(each, recipes=tuple(self._laid_over(r, rows, signs) for r in each.recipes))
                for each in (race.scout, *race.entries)
            )
            race = replace(race, scout=scout, entries=tuple(entries))
        return Plan(plan.slots, tuple(self._laid_over(m, rows, signs) for m in members), race)

    def _laid_over(self, recipe: Recipe, rows: int, signs: Signs | None) -> Recipe:
        if signs:
            recipe = replace(recipe, activation="relu", signs=signs)
        given = {name: value for name, value in vars(self).items() if value is not None}
        recipe = replace(recipe, **{name: given[name] for name in given.keys() & vars(recipe)})
        batch_size = min(recipe.batch_size, rows)
        steps = math.ceil(self.epochs * rows / batch_size) if self.epochs else recipe.steps
        return replace(recipe, batch_size=batch_size, steps=steps)
