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
_MOST_ROWS_TO_START_SMALL = 8000  # with more, the fast preset's small networks seldom overfit
_MOST_NUMBERS_TO_EMBED = 100  # by the fast preset, as an embedding makes five inputs of each
_FEWEST_ROWS_TO_STOP_ON = 200  # with fewer, a tenth of them is too noisy for a plain network

Changes = dict[str, Any]  # to the fields of a recipe
_RELU: Changes = {"activation": "relu"}
_SILU: Changes = {"activation": "silu"}
_PERIODIC: Changes = {"frequencies": 8, "frequency_scale": 0.5, "piecewise_linear": False}


@dataclass(frozen=True)
class Configuration:
    """A candidate in a search, whose networks make one bag."""

    recipes: tuple[Recipe, ...]  # its networks take them in turn
    least_gain: float  # it starts only if the pilots' held-out loss has been cut by this share
    reads_doubtful_columns: bool  # derived ones, whose worth the pilots left open

    def changed(self, change: Callable[[Recipe], Recipe]) -> "Configuration":
        return replace(self, recipes=tuple(map(change, self.recipes)))


@dataclass(frozen=True)
class Search:
    """Configurations to compare on a few folds, and a budget for those that lead."""

    pilot: Configuration
    configurations: tuple[Configuration, ...]  # the most useful first
    if_overfit: tuple[Configuration, ...]  # smaller ones, in their place if the pilots overfit
    if_shifted: tuple[Configuration, ...]  # in their place if the rows have times or groups
    folds: int
    validated: int  # the first of the folds, on which all configurations are compared
    budget: float  # in networks like the plan's first member
    tolerance: float  # the share of the loss that still more networks would take off, at the end
    most_networks: int  # a configuration gets no more than its share of them
    most_weights: int  # of the ensemble, which sets the time that one row takes,
    fewest_networks: int  # unless the table is so wide that this many would not fit


@dataclass(frozen=True)
class Plan:
    """The networks to train, or a search that takes their place if there is time for it."""

    folds: int  # that the rows are dealt into; the members hold out the first ones
    members: tuple[Recipe, ...]  # the most useful first, as a time limit drops the last
    search: Search | None = None
    pilots: tuple[Recipe, ...] = ()  # without a search: small networks, which train first
    if_overfit: tuple[Recipe, ...] = ()  # more of them, in place of the members if they overfit

    def changed(self, change: Callable[[Recipe], Recipe]) -> "Plan":
        """The plan with a change made to every recipe."""
        if search := self.search:
            search = replace(
                search,
                pilot=search.pilot.changed(change),
                configurations=tuple(each.changed(change) for each in search.configurations),
                if_overfit=tuple(each.changed(change) for each in search.if_overfit),
                if_shifted=tuple(each.changed(change) for each in search.if_shifted),
            )
        members, pilots, if_overfit = (
            tuple(map(change, each)) for each in (self.members, self.pilots, self.if_overfit)
        )
        return Plan(self.folds, members, search, pilots, if_overfit)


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


def plan_for(
    preset: str, rows: int, numbers: int, target: Target, own: Overrides, signs: Signs | None
) -> Plan:
    """The plan for so many rows and numeric features. With `n_networks`, its members repeat."""
    if preset == PLAIN:
        plan = _plain_plan(rows, own)
    elif preset == "fast":
        plan = _fast_plan(rows, numbers, target, own)
    else:
        plan = _ensemble_plan(preset, rows, target)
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


def _fast_plan(rows: int, numbers: int, target: Target, own: Overrides) -> Plan:
    base = replace(_base_recipe(rows, target), checks=12)
    base = replace(base, piecewise_linear=numbers <= _MOST_NUMBERS_TO_EMBED)
    steps = max(int(0.6 * base.steps), math.ceil(rows / base.batch_size))
    quick = replace(base, hidden=(64, 64, 64), steps=steps)
    if rows < _FEWEST_ROWS_TO_SEARCH and isinstance(target, ClassTarget):
        return Plan(4, _on_folds(_varied(quick)[:4]))  # to calibrate on every row
    members = [replace(quick, dropout=0.04), replace(quick, activation="silu", dropout=0.08)]
    plan = Plan(max(8, rows // _MOST_HELD_OUT), _on_folds(members))
    if own.hidden or own.epochs or not _FEWEST_ROWS_TO_SEARCH <= rows < _MOST_ROWS_TO_START_SMALL:
        return plan
    small = _on_folds(_varied(replace(_sized(base, (64, 64), 0.18, 0.8), bag=1))[:4])
    return replace(plan, pilots=small[:2], if_overfit=small[2:])


def _ensemble_plan(preset: str, rows: int, target: Target) -> Plan:
    base, most_folds = _base_recipe(rows, target), rows // _MOST_HELD_OUT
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
    """A preset's search. The best one starts as the default does, so that it has its networks."""
    medium = replace(_sized(base, (96, 96, 96), 0.5, 0.7), activation="silu")
    configurations = _configurations(is_best, base, medium)
    # On later rows and new groups, swap noise helps and periodic embeddings harm.
    noisy = _noisy(medium)
    first, *steady = (c for c in configurations if c != noisy and not c.recipes[0].frequencies)
    search = Search(
        pilot=_candidate(_sized(medium, medium.hidden, 0.3, 0.8)),
        configurations=configurations,
        if_overfit=_small_configurations(is_best, base, medium),
        if_shifted=(first, noisy, *steady),
        folds=max(8 if rows < 8000 else 10, rows // _MOST_HELD_OUT),
        validated=4 if rows < 5000 else 3 if rows < 15_000 else 2 if rows < 60_000 else 1,
        budget=24 if rows < 1500 else 18,
        tolerance=0.001,
        most_networks=32,
        most_weights=750_000,
        fewest_networks=16,
    )
    if not is_best:
        return search
    return replace(
        search,
        budget=120 if rows < 1500 else 64,
        tolerance=0.0002,
        most_networks=80,
        most_weights=4_000_000,
        fewest_networks=40,
    )


def _alike(medium: Recipe) -> tuple[Configuration, ...]:
    """The configurations of every search, given its network of medium size."""
    shallow = replace(_sized(medium, (32,), 0.5, 0.6), dropout=0.2, weight_decay=0.1)
    variants = _SILU, _RELU, {"dropout": 0.25}, _RELU | {"weight_decay": 0.06}
    return (
        _candidate(medium, *variants),
        _candidate(replace(medium, **_PERIODIC), *variants[:3], {"frequency_scale": 1.5}),
        _candidate(shallow),
    )


def _noisy(
    recipe: Recipe, length: float = 0.8, rate: float = 0.8, share: float = 0.08
) -> Configuration:
    """Networks that train under swap noise."""
    recipe = _sized(recipe, recipe.hidden, length, rate)
    variants = _SILU, _RELU | {"piecewise_linear": False}, _RELU, {"swap_noise": share / 2}
    return _candidate(replace(recipe, swap_noise=share), *variants, reads_doubtful_columns=False)


def _configurations(is_best: bool, base: Recipe, medium: Recipe) -> tuple[Configuration, ...]:
    """The usual configurations. The default has three shapes, as each adds to a row's time."""
    long = replace(_sized(base, base.hidden, 2.0), dropout=0.04, weight_decay=0.015)
    own = (
        *_alike(medium),
        _candidate(
            _sized(base, base.hidden, 0.7),
            _RELU,
            _SILU | {"dropout": 0.15, "weight_decay": 0.06},
            _RELU | {"dropout": 0.2},
            _SILU | {"dropout": 0.05},
        ),
        _candidate(long, _SILU, _RELU, _SILU | {"dropout": 0.1}, least_gain=0.06),
    )
    if not is_best:
        return own
    calm = replace(_sized(medium, medium.hidden, 1.2, 0.6), dropout=0.2, weight_decay=0.04)
    wide = replace(_sized(base, (256, 256), 0.6, 0.7), dropout=0.3, weight_decay=0.04)
    longest = replace(_sized(long, (192, 192, 192), 1.6), dropout=0.05, weight_decay=0.01)
    return (
        *own,
        _noisy(medium),
        _candidate(replace(calm, **_PERIODIC), {"frequency_scale": 0.1}, _RELU, _SILU),
        _candidate(wide, _RELU, _SILU | {"swap_noise": 0.04}),
        _candidate(longest, _SILU, _RELU, _SILU | {"frequencies": 8}, least_gain=0.15),
    )


def _small_configurations(is_best: bool, base: Recipe, medium: Recipe) -> tuple[Configuration, ...]:
    """The configurations for noisy tables, of which large networks and long runs learn no more."""
    base, medium = replace(base, checks=16), replace(medium, checks=16)
    small = _sized(medium, (64, 64), 0.4)
    *own, shallow = _alike(small)
    own += [
        shallow.changed(lambda recipe: replace(recipe, steps=medium.steps // 2)),
        _noisy(small, length=1.5),
        _candidate(_sized(base, medium.hidden, 0.25), _RELU, _SILU | {"dropout": 0.15}),
    ]
    if is_best:
        calm = replace(_sized(medium, medium.hidden, 0.7, 0.4), dropout=0.2, weight_decay=0.04)
        own += [
            _candidate(replace(calm, **_PERIODIC), {"frequency_scale": 0.1}, _RELU, _SILU),
            _noisy(medium, length=1.0, rate=1.0, share=0.16),
            _candidate(_sized(base, base.hidden, 0.5), _SILU, _RELU | {"dropout": 0.2}),
        ]
    return tuple(own)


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
