"""What is to be trained: each network's recipe, and the folds that they hold out."""

from dataclasses import dataclass

from .._model.encoder import Encoder
from .._model.ensemble import embedding_for
from .._model.target import Target
from .._network.architecture import Architecture
from .monotone import Signs


@dataclass(frozen=True)
class Recipe:
    """One network of an ensemble."""

    hidden: tuple[int, ...]
    steps: int
    batch_size: int
    rate: float
    activation: str = "relu"
    dropout: float = 0.1
    weight_decay: float = 0.02
    waves: int = 0
    frequency_scale: float = 0.1
    ramps: bool = True
    swap_noise: float = 0.0  # the share of a batch's values that are taken from other rows
    derived: tuple[str, ...] = ()  # the kinds of derived column that it reads, if any were found
    signs: Signs | None = None  # monotone constraints
    precision: str = "float32"
    fold: int = 0  # the one it holds out
    team: int = 0  # a team covers the folds once; teams are weighted by their held-out loss
    is_judged: bool = True  # whether its fold counts in that

    def architecture(self, encoder: Encoder, target: Target) -> Architecture:
        embedding = embedding_for(encoder, self.waves, self.ramps)
        widths = (embedding.width, *self.hidden, target.n_outputs)
        return Architecture(widths, self.activation, target.loss.output, True, embedding)


@dataclass(frozen=True)
class Entry:
    """A team in a race."""

    recipes: tuple[Recipe, ...]  # its networks take them in turn
    least_gain: float  # it starts only if the scouts' held-out loss has been cut by this share
    is_curious: bool  # it reads derived columns whose worth is in doubt, too


@dataclass(frozen=True)
class Race:
    """Every team trains on a few folds. What is left of the budget goes to those that lead."""

    scout: Entry
    entries: tuple[Entry, ...]  # the most useful first
    slots: int  # folds
    judged: int  # the first of them, on which all teams are compared
    budget: float  # in networks like the plan's first member
    most_networks: int  # a team gets no more than its share of them
    most_weights: int  # of the ensemble, which sets the time that one row takes,
    fewest_networks: int  # unless the table is so wide that this many would not fit


@dataclass(frozen=True)
class Plan:
    slots: int  # rows are dealt into this many parts, of which the first are the members' folds
    members: tuple[Recipe, ...]  # the most useful first, as a time limit drops the last
    race: Race | None = None  # takes the members' place, given all rows in memory and the time

    @property
    def folds(self) -> int:
        return 1 + max(recipe.fold for recipe in self.members)
