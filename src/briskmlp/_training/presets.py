"""The plan of networks that each preset trains, with the user's own settings laid over it.

docs/accuracy.md gives the reasons.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._errors import InputError
from .._model.target import ClassTarget, Target
from .monotone import MONOTONE_ACTIVATIONS, Signs
from .recipe import PlainRecipe, Recipe

PLAIN = "plain"
PRESETS = ("fast", "default", "best", PLAIN)

_MOST_HELD_OUT = 20_000  # rows; more would choose no better, and are of more use in training
_FEWEST_ROWS_TO_SEARCH = 100
_FEWEST_ROWS_TO_STOP_ON = 200  # with fewer, a tenth of them is too noisy for a plain network

Changes = dict[str, Any]  # to the fields of a recipe
_RELU: Changes = {"activation": "relu"}
_SILU: Changes = {"activation": "silu"}


@dataclass(frozen=True)
class Configuration:
    """A candidate in a search, whose networks make one bag."""

    recipes: tuple[Recipe, ...]  # its networks take them in turn
    least_gain: float  # it starts only if the pilots' held-out loss has been cut by this share
    reads_doubtful_columns: bool  # derived ones, whose worth the pilots left open


@dataclass(frozen=True)
class Search:
    """Configurations to compare on a few folds, and a budget for those that lead."""

    pilot: Configuration
    configurations: tuple[Configuration, ...]  # the most useful first
    folds: int
    validated: int  # the first of the folds, on which all configurations are compared
    budget: float  # in networks like the plan's first member
    most_networks: int  # a configuration gets no more than its share of them
    most_weights: int  # of the ensemble, which sets the time that one row takes,
    fewest_networks: int  # unless the table is so wide that this many would not fit


@dataclass(frozen=True)
class Plan:
    """The networks to train, or a search that takes their place if there is time for it."""

    folds: int  # that the rows are dealt into; the members hold out the first ones
    members: tuple[Recipe, ...]  # the most useful first, as a time limit drops the last
    search: Search | None = None

    def changed(self, change: Callable[[Recipe], Recipe]) -> "Plan":
        """The plan with a change made to every recipe."""
        if search := self.search:
            pilot, *others = (
                replace(each, recipes=tuple(map(change, each.recipes)))
                for each in (search.pilot, *search.configurations)
            )
            search = replace(search, pilot=pilot, configurations=tuple(others))
        return Plan(self.folds, tuple(map(change, self.members)), search)


@dataclass(frozen=True)
class Overrides:
    """The user's own settings for every network. None leaves the preset's value."""

    hidden: tuple[int, ...] | None = None
    activation: str | None = None
    solver: str | None = None
    loss: str | None = None
    rate: float | None = None
    batch_size: int | None = None
    dropout: float | None = None
    weight_decay: float | None = None
    epochs: int | None = None
    n_networks: int | None = None
    precision: str = "float32"

    def laid_over(self, recipe: Recipe, rows: int, signs: Signs | None) -> Recipe:
        if signs and self.activation not in (None, *MONOTONE_ACTIVATIONS):
            raise InputError(
                f"activation={self.activation!r} is not monotone, so it cannot go with monotone. "
                f"Use one of {', '.join(MONOTONE_ACTIVATIONS)}."
            )
        recipe = replace(recipe, activation="relu", signs=signs) if signs else recipe
        given = {name: value for name, value in vars(self).items() if value is not None}
        recipe = replace(recipe, **{name: given[name] for name in given.keys() & vars(recipe)})
        batch_size = min(recipe.batch_size, rows)
        steps = math.ceil(self.epochs * rows / batch_size) if self.epochs else recipe.steps
        return replace(recipe, batch_size=batch_size, steps=steps)


def plan_for(preset: str, rows: int, target: Target, own: Overrides, signs: Signs | None) -> Plan:
    """The plan for so many rows. With `n_networks`, its members repeat and there is no search."""
    plan = _plain_plan(rows, own) if preset == PLAIN else _ensemble_plan(preset, rows, target)
    if own.n_networks:
        plan = Plan(
            plan.folds, tuple(itertools.islice(itertools.cycle(plan.members), own.n_networks))
        )
    return plan.changed(lambda recipe: own.laid_over(recipe, rows, signs))


def _plain_plan(rows: int, own: Overrides) -> Plan:
    """Exactly `epochs` on all rows if that is given, and else until the loss stops falling."""
    epochs, rate = own.epochs or 1000, 0.02 if own.solver == "sgd" else 0.005
    if own.solver == "lbfgs":
        return Plan(0, (PlainRecipe((100,), epochs, rows, rate, "relu", 0.0, 0.0, checks=1),))
    batch_size = min(own.batch_size or (32 if rows < 10_000 else 200), rows)
    steps, patience = math.ceil(epochs * rows / batch_size), math.inf if own.epochs else 30
    recipe = PlainRecipe((100,), steps, batch_size, rate, "relu", 0.0, 0.0)
    folds = 10 if rows >= _FEWEST_ROWS_TO_STOP_ON and not own.epochs else 0
    return Plan(folds, (replace(recipe, checks=epochs, patience=patience),))


def _base_recipe(rows: int, target: Target) -> Recipe:
    batch_size = min(rows, 64 if rows < 1500 else 128 if rows < 8000 else 256)
    # Large tables need more steps but fewer epochs: 5 at a million rows, and never under 1.
    steps = min(200 + rows, 2000)
    steps = max(steps, int(2000 * (rows / 25_000) ** 0.62), math.ceil(rows / batch_size))
    if isinstance(target, ClassTarget):
        return Recipe((128, 128, 128), steps, batch_size, 0.06)
    return Recipe((128, 128, 128), steps, batch_size, 0.12, "silu")


def _varied(base: Recipe) -> list[Recipe]:
    """Five variants of a recipe, as members that differ gain more from being averaged."""
    other = "silu" if base.activation == "relu" else "relu"
    return [
        base,
        replace(base, activation="silu", weight_decay=0.06, dropout=0.15),
        replace(base, activation=other, dropout=0.05),
        replace(base, weight_decay=0.06, dropout=0.2),
        replace(base, activation="silu", frequencies=8),
    ]


def _on_folds(recipes: list[Recipe]) -> tuple[Recipe, ...]:
    return tuple(replace(recipe, split=fold) for fold, recipe in enumerate(recipes))


def _ensemble_plan(preset: str, rows: int, target: Target) -> Plan:
    base, most_folds = _base_recipe(rows, target), rows // _MOST_HELD_OUT
    if preset == "fast":
        steps = max(int(0.6 * base.steps), math.ceil(rows / base.batch_size))
        quick = replace(base, hidden=(96, 96), steps=steps)
        if rows < _FEWEST_ROWS_TO_SEARCH and isinstance(target, ClassTarget):
            return Plan(4, _on_folds(_varied(quick)[:4]))  # to calibrate on every row
        return Plan(max(8, most_folds), _on_folds(_varied(quick)[:2]))
    members = _on_folds(_varied(base))
    if preset == "best":
        flexible = replace(
            _sized(base, (192, 192, 192), 1.5), weight_decay=0.01, frequency_scale=3.0
        )
        cautious = replace(base, hidden=(128,), activation="silu", weight_decay=0.15, dropout=0.3)
        members += _on_folds([replace(flexible, bag=1, frequencies=8 * (i % 2)) for i in range(5)])
        members += _on_folds([replace(cautious, bag=2)] * 5)
    search = _search(preset == "best", base, rows) if rows >= _FEWEST_ROWS_TO_SEARCH else None
    return Plan(max(5, most_folds), members, search)


def _sized(base: Recipe, hidden: tuple[int, ...], length: float, rate: float = 1.0) -> Recipe:
    return replace(base, hidden=hidden, steps=math.ceil(length * base.steps), rate=rate * base.rate)


def _candidate(
    recipe: Recipe, *variants: Changes, least_gain: float = 0.0, reads_doubtful_columns: bool = True
) -> Configuration:
    recipes = tuple(replace(recipe, **changes) for changes in variants)
    return Configuration(recipes or (recipe,), least_gain, reads_doubtful_columns)


def _search(is_best: bool, base: Recipe, rows: int) -> Search:
    """A preset's search. The default has only three shapes, as each adds to a row's time."""
    medium = replace(_sized(base, (96, 96, 96), 0.5, 0.7), activation="silu")
    shallow = replace(_sized(medium, (32,), 0.5, 0.6), dropout=0.2, weight_decay=0.1)
    blurred = replace(_sized(medium, medium.hidden, 0.8, 0.8), swap_noise=0.08)
    long = replace(_sized(base, base.hidden, 2.0), dropout=0.04, weight_decay=0.015)
    candidates = (
        _candidate(medium, _SILU, _RELU, {"dropout": 0.25}, _RELU | {"weight_decay": 0.06}),
        _candidate(
            blurred,
            _SILU,
            _RELU | {"piecewise_linear": False},
            _RELU,
            {"swap_noise": 0.04},
            reads_doubtful_columns=False,
        ),
        _candidate(shallow),
        _candidate(
            _sized(base, base.hidden, 0.7),
            _RELU,
            _SILU | {"dropout": 0.15, "weight_decay": 0.06},
            _RELU | {"dropout": 0.2},
            _SILU | {"dropout": 0.05},
        ),
    )
    search = Search(
        pilot=_candidate(_sized(medium, medium.hidden, 0.3, 0.8)),
        configurations=(
            *candidates,
            _candidate(long, _SILU, _RELU, _SILU | {"dropout": 0.1}, least_gain=0.06),
        ),
        folds=max(8 if rows < 8000 else 10, rows // _MOST_HELD_OUT),
        validated=4 if rows < 5000 else 3 if rows < 15_000 else 2 if rows < 60_000 else 1,
        budget=16 if rows < 1500 else 12.5,
        most_networks=32,
        most_weights=750_000,
        fewest_networks=16,
    )
    if not is_best:
        return search
    calm = replace(_sized(medium, medium.hidden, 1.2, 0.6), dropout=0.2, weight_decay=0.04)
    wide = replace(_sized(base, (256, 256), 0.6, 0.7), dropout=0.3, weight_decay=0.04)
    longest = replace(_sized(long, (192, 192, 192), 1.6), dropout=0.05, weight_decay=0.01)
    periodic = _SILU | {"frequencies": 8}
    more = (
        _candidate(
            replace(calm, frequencies=8, piecewise_linear=False),
            _SILU,
            _RELU,
            {"frequency_scale": 1.0},
        ),
        _candidate(wide, _RELU, _SILU | {"swap_noise": 0.04}),
        _candidate(replace(blurred, swap_noise=0.16, steps=base.steps), _SILU, _RELU),
        _candidate(long, _SILU, _RELU, _SILU | {"dropout": 0.15}, periodic, least_gain=0.02),
        _candidate(longest, _SILU, _RELU, periodic, least_gain=0.15),
    )
    return replace(
        search,
        configurations=candidates + more,
        validated=5 if rows < 5000 else 4 if rows < 15_000 else 2,
        budget=120 if rows < 1500 else 64,
        most_networks=80,
        most_weights=4_000_000,
        fewest_networks=40,
    )


def forward_recipe(recipe: Recipe) -> Recipe:
    """A quick version of a recipe, for trials of how to weigh rows."""
    return replace(recipe, hidden=(64, 64), steps=min(math.ceil(0.3 * recipe.steps), 1000))


def anchor_plan(rows: int, precision: str) -> Plan:
    """The networks that give the shape of intervals."""
    batch_size = min(rows, 64 if rows < 1500 else 128)
    steps = int(np.clip(0.25 * rows, 150, 2000 * max(1, rows / 25_000) ** 0.62))
    recipe = Recipe((64, 64), steps, batch_size, 0.03, "silu", 0.1, 0.05, precision=precision)
    return Plan(4, _on_folds([recipe] * 4))


def student_size(outputs: int) -> float:
    """The factor on a student's widths and made-up rows, as each output adds to its task."""
    return float(np.clip(outputs / 12, 1, 2))


def student_recipe(rows: int, size: float, signs: Signs | None, precision: str) -> Recipe:
    """The network that learns an ensemble's outputs. They have no noise, so it has no dropout."""
    steps, activation = int(np.clip(50 * rows**0.5, 1000, 8000)), "relu" if signs else "silu"
    hidden = tuple(16 * round(size * width / 16) for width in (96, 96, 64))
    recipe = Recipe(hidden, steps, 256, 0.1, activation, dropout=0.0, weight_decay=0.002)
    return replace(recipe, signs=signs, precision=precision)
