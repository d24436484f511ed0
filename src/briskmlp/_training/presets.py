"""How the presets shape and train their networks. docs/accuracy.md gives the reasons."""

import math
from dataclasses import replace

import numpy as np

from .._model.encoder import Encoder
from .._model.target import ClassTarget, Target
from .recipe import Plan, Recipe

PRESETS = ("fast", "default", "best")
_MOST_HELD_OUT = 20_000  # rows; more would choose no better, and are of more use in training


def _base_recipe(rows: int, target: Target) -> Recipe:
    batch_size = min(rows, 64 if rows < 1500 else 128 if rows < 8000 else 256)
    # Large tables need more steps but fewer epochs: 5 at a million rows, and never under 1.
    steps = min(200 + rows, 2000)
    steps = max(steps, int(2000 * (rows / 25_000) ** 0.62), math.ceil(rows / batch_size))
    if isinstance(target, ClassTarget):
        return Recipe((128, 128, 128), steps, batch_size, 0.06)
    return Recipe((128, 128, 128), steps, batch_size, 0.12, "silu")


def _varied(base: Recipe) -> list[Recipe]:
    """No setting suits every table, and members that differ gain more from being averaged."""
    other = "silu" if base.activation == "relu" else "relu"
    return [
        base,
        replace(base, activation="silu", weight_decay=0.06, dropout=0.15),
        replace(base, activation=other, dropout=0.05),
        replace(base, weight_decay=0.06, dropout=0.2),
        replace(base, activation="silu", waves=8),
    ]


def _team(recipes: list[Recipe], team: int) -> list[Recipe]:
    return [replace(recipe, fold=fold, team=team) for fold, recipe in enumerate(recipes)]


def plan_for(preset: str, rows: int, target: Target, intervals: bool) -> Plan:
    """`rows` is the size of the whole training set."""
    base = _base_recipe(rows, target)
    if preset == "fast":
        steps = max(int(0.6 * base.steps), math.ceil(rows / base.batch_size))
        quick = replace(base, hidden=(96, 96), steps=steps)
        slots, members = 8, _team(_varied(quick)[:2], 0)
    else:
        slots, members = 5, _team(_varied(base), 0)
    if preset == "best":
        flexible = replace(
            base, hidden=(192, 192, 192), steps=int(1.5 * base.steps), weight_decay=0.01
        )
        cautious = replace(base, hidden=(128,), activation="silu", weight_decay=0.15, dropout=0.3)
        members += _team(
            [replace(flexible, waves=8 * (i % 2), frequency_scale=3.0) for i in range(5)], 1
        )
        members += _team([cautious] * 5, 2)
    return Plan(max(slots, rows // _MOST_HELD_OUT), tuple(members))


def anchor_plan(rows: int, precision: str) -> Plan:
    """The networks that give the shape of intervals."""
    batch_size = min(rows, 64 if rows < 1500 else 128)
    steps = int(np.clip(0.25 * rows, 150, 2000 * max(1, rows / 25_000) ** 0.62))
    recipe = Recipe((64, 64), steps, batch_size, 0.03, "silu", 0.1, 0.05, precision=precision)
    return Plan(4, tuple(_team([recipe] * 4, 0)))


def student_recipe(encoder: Encoder, directions: dict[str, int], precision: str) -> Recipe:
    """The network that learns an ensemble's outputs. They have no noise, so it has no dropout."""
    signs = tuple(directions.get(number.column, 0) for number in encoder.numbers)
    activation = "relu" if directions else "silu"
    return Recipe(
        (96, 96, 64), 6000, 256, 0.1, activation, 0.0, 0.002, directions=signs, precision=precision
    )
