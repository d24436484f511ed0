"""How the presets shape and train their networks. docs/accuracy.md gives the reasons."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .._model.target import ClassTarget, Target
from .monotone import Signs
from .recipe import Entry, Plan, Race, Recipe

PRESETS = ("fast", "default", "best")
_MOST_HELD_OUT = 20_000  # rows; more would choose no better, and are of more use in training
_FEWEST_ROWS_TO_RACE = 100
Changes = dict[str, Any]  # to the fields of a recipe
_RELU: Changes = {"activation": "relu"}
_SILU: Changes = {"activation": "silu"}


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


def _on_folds(recipes: list[Recipe]) -> tuple[Recipe, ...]:
    return tuple(replace(recipe, fold=fold) for fold, recipe in enumerate(recipes))


def plan_for(preset: str, rows: int, target: Target) -> Plan:
    """`rows` is the size of the whole training set."""
    base, most_slots = _base_recipe(rows, target), rows // _MOST_HELD_OUT
    if preset == "fast":
        steps = max(int(0.6 * base.steps), math.ceil(rows / base.batch_size))
        quick = replace(base, hidden=(96, 96), steps=steps)
        if rows < _FEWEST_ROWS_TO_RACE and isinstance(target, ClassTarget):
            return Plan(4, _on_folds(_varied(quick)[:4]))  # to calibrate on every row
        return Plan(max(8, most_slots), _on_folds(_varied(quick)[:2]))
    members = _on_folds(_varied(base))
    if preset == "best":
        flexible = replace(
            _sized(base, (192, 192, 192), 1.5), weight_decay=0.01, frequency_scale=3.0
        )
        cautious = replace(base, hidden=(128,), activation="silu", weight_decay=0.15, dropout=0.3)
        members += _on_folds([replace(flexible, team=1, waves=8 * (i % 2)) for i in range(5)])
        members += _on_folds([replace(cautious, team=2)] * 5)
    race = _race(preset == "best", base, rows) if rows >= _FEWEST_ROWS_TO_RACE else None
    return Plan(max(5, most_slots), members, race)


def _sized(base: Recipe, hidden: tuple[int, ...], length: float, rate: float = 1.0) -> Recipe:
    return replace(base, hidden=hidden, steps=math.ceil(length * base.steps), rate=rate * base.rate)


def _entry(
    recipe: Recipe, *variants: Changes, least_gain: float = 0.0, is_curious: bool = True
) -> Entry:
    recipes = tuple(replace(recipe, **changes) for changes in variants)
    return Entry(recipes or (recipe,), least_gain, is_curious)


def _race(is_best: bool, base: Recipe, rows: int) -> Race:
    """The default's networks have three shapes, as each adds to the time that one row takes."""
    medium = replace(_sized(base, (96, 96, 96), 0.5, 0.7), activation="silu")
    shallow = replace(_sized(medium, (32,), 0.5, 0.6), dropout=0.2, weight_decay=0.1)
    blurred = replace(_sized(medium, medium.hidden, 0.8, 0.8), swap_noise=0.08)
    long = replace(_sized(base, base.hidden, 2.0), dropout=0.04, weight_decay=0.015)
    entries = (
        _entry(medium, _SILU, _RELU, {"dropout": 0.25}, _RELU | {"weight_decay": 0.06}),
        _entry(
            blurred, _SILU, _RELU | {"ramps": False}, _RELU, {"swap_noise": 0.04}, is_curious=False
        ),
        _entry(shallow),
        _entry(
            _sized(base, base.hidden, 0.7),
            _RELU,
            _SILU | {"dropout": 0.15, "weight_decay": 0.06},
            _RELU | {"dropout": 0.2},
            _SILU | {"dropout": 0.05},
        ),
    )
    race = Race(
        scout=_entry(_sized(medium, medium.hidden, 0.3, 0.8)),
        entries=(*entries, _entry(long, _SILU, _RELU, _SILU | {"dropout": 0.1}, least_gain=0.06)),
        slots=max(8 if rows < 8000 else 10, rows // _MOST_HELD_OUT),
        judged=4 if rows < 5000 else 3 if rows < 15_000 else 2 if rows < 60_000 else 1,
        budget=16 if rows < 1500 else 12.5,
        most_networks=32,
        most_weights=750_000,
        fewest_networks=16,
    )
    if not is_best:
        return race
    calm = replace(_sized(medium, medium.hidden, 1.2, 0.6), dropout=0.2, weight_decay=0.04)
    wide = replace(_sized(base, (256, 256), 0.6, 0.7), dropout=0.3, weight_decay=0.04)
    longest = replace(_sized(long, (192, 192, 192), 1.6), dropout=0.05, weight_decay=0.01)
    waves = _SILU | {"waves": 8}
    more = (
        _entry(replace(calm, waves=8, ramps=False), _SILU, _RELU, {"frequency_scale": 1.0}),
        _entry(wide, _RELU, _SILU | {"swap_noise": 0.04}),
        _entry(replace(blurred, swap_noise=0.16, steps=base.steps), _SILU, _RELU),
        _entry(long, _SILU, _RELU, _SILU | {"dropout": 0.15}, waves, least_gain=0.02),
        _entry(longest, _SILU, _RELU, waves, least_gain=0.15),
    )
    return replace(
        race,
        entries=entries + more,
        judged=5 if rows < 5000 else 4 if rows < 15_000 else 2,
        budget=120 if rows < 1500 else 64,
        most_networks=80,
        most_weights=4_000_000,
        fewest_networks=40,
    )


def anchor_plan(rows: int, precision: str) -> Plan:
    """The networks that give the shape of intervals."""
    batch_size = min(rows, 64 if rows < 1500 else 128)
    steps = int(np.clip(0.25 * rows, 150, 2000 * max(1, rows / 25_000) ** 0.62))
    recipe = Recipe((64, 64), steps, batch_size, 0.03, "silu", 0.1, 0.05, precision=precision)
    return Plan(4, _on_folds([recipe] * 4))


def student_recipe(rows: int, signs: Signs | None, precision: str) -> Recipe:
    """The network that learns an ensemble's outputs. They have no noise, so it has no dropout."""
    steps, activation = int(np.clip(50 * rows**0.5, 1000, 8000)), "relu" if signs else "silu"
    recipe = Recipe((96, 96, 64), steps, 256, 0.1, activation, dropout=0.0, weight_decay=0.002)
    return replace(recipe, signs=signs, precision=precision)
