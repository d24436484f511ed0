"""The user's own settings, laid over a preset's plan."""

import itertools
import math
from dataclasses import dataclass, replace

from .recipe import Plan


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

    def applied_to(self, plan: Plan, rows: int) -> Plan:
        given = {name: value for name, value in vars(self).items() if value is not None}
        count, epochs = given.pop("n_networks", len(plan.members)), given.pop("epochs", None)
        members = []
        for recipe in itertools.islice(itertools.cycle(plan.members), count):
            recipe = replace(recipe, **given)
            batch_size = min(recipe.batch_size, rows)
            steps = math.ceil(epochs * rows / batch_size) if epochs else recipe.steps
            members.append(replace(recipe, batch_size=batch_size, steps=steps))
        return replace(plan, members=tuple(members))
