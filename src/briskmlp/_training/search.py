"""Choosing derived columns and configurations as networks train, by successive halving.

1. Cheap pilot models train: with and without the features that screening doubts, if those are many.
   Their residuals, outside the validated folds, suggest derived columns.
2. Pilots with those columns train too. The validated folds say whether other networks read them.
3. Configurations train on the validated folds: small ones if the pilots overfit, and long ones only
   if more training has paid so far.
4. Those that lead get more networks, on the other folds, while those pay and the budget lasts.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .._arrays import Array
from .._derived import PROPOSALS
from .._derived.features import Features, with_features
from .._derived.search import Residuals, Search
from .._derived.text.fitting import fit_scores
from .._engine.prediction import predict
from .._kernels.compiling import working_time
from .._model.encoder import Encoder
from .._model.target import Target
from .._table.dataset import Dataset
from .ensemble import bags_of
from .learner import Member
from .presets import Configuration, Plan
from .problem import Problem, Report
from .recipe import Recipe, weights_in
from .screening import Screen
from .trainer import Trainer

_RESIDUAL_ROWS, _FEWEST_ROWS_TO_DERIVE = 12_000, 400
# A kind of derived column's share in a mix with the plain pilots, from which networks read it.
_SHARE_FOR_SOME, _SHARE_FOR_ALL = 0.45, 0.8
_SHARE_FOR_LEADERS = 0.45  # of the budget, when they start again on more rows
_MOST_ROWS, _MOST_OUTPUTS = 24_000, 16
# In deviations of chance. The best of many candidates reaches 2 or 3 on noise, which is worth a
# trial only where the columns are known to say something.
_LEAST_EVIDENCE, _LEAST_EVIDENCE_WITHOUT_SKILL = 2.0, 5.0
_LEAST_SKILL = 0.005  # the share of the target's variance that the pilots explain
# Screening is tried if it doubts this share of the features. It is kept if its pilots get such a
# share in a mix with the others, and cut the loss by so much.
_LEAST_DOUBTED, _SHARE_TO_SCREEN, _GAIN_TO_SCREEN = 0.3, 0.6, 0.01
_OVERFIT = 1.007  # the last held-out loss over the lowest
_MOST_FOR_A_BAG = 0.375  # of the most networks; more of one kind add next to nothing
_FEWEST_ADDED = 4  # networks, so that every row is trained on by some

Ignored = Callable[[int], tuple[int, ...]]  # gives `Recipe.ignored` for a split


class SuccessiveHalving:
    """One run of a plan's search, on the rows that a trainer has in memory."""

    def __init__(self, trainer: Trainer, plan: Plan, report: Report) -> None:
        assert plan.search
        self._trainer, self._search, self._report = trainer, plan.search, report
        self._budget = plan.search.budget * trainer.cost(plan.members[0])
        self._spent, self._started = 0.0, working_time()
        self._bags: list[tuple[Recipe, ...]] = []  # by `Recipe.bag`
        self._fixed, self._is_compared = plan.members, False
        self._is_shifted = trainer.data.times is not None or trainer.data.groups is not None
        self._derived: tuple[str, ...] = ()  # the kinds that the pilots found of use
        self._ignored: Ignored = lambda split: ()
        self.members: list[Member] = []

    def compare(self) -> None:
        """Train the pilots, and then each configuration on the validated folds."""
        search, (self._derived, for_all) = self._search, self._pilot()
        pilots_loss, pilots = self._loss_of(self._leader()), len(self.members)
        for gain, stage in itertools.groupby(self._configurations(), lambda each: each.least_gain):
            if gain and not self._loss_of(self._leader()) < (1 - gain) * pilots_loss:
                continue
            bags = (
                self._entered(c, self._derived if c.reads_doubtful_columns else for_all)
                for c in stage
            )
            recipes = [self._recipes(bag, range(search.validated)) for bag in bags]
            costs = np.cumsum([sum(map(self._trainer.cost, own)) for own in recipes])
            self._train([*itertools.chain(*itertools.compress(recipes, costs <= self._left()))])
        if len(self.members) >= pilots + search.validated and not self._trainer.interrupted:
            # Pilots do well alone, and so would be given shares, but gain little from averaging.
            del self.members[:pilots]
            self._is_compared = True

    def reinforce(self) -> None:
        """Spend what is left of the budget on more networks for the leaders."""
        if self._is_compared:
            recipes = self._for_leaders(self._left(), starts_again=False)
            self._train(sorted(recipes, key=lambda recipe: -self._trainer.cost(recipe)))

    def leaders(self) -> list[Recipe]:
        """The networks to train on all rows, after a comparison on a sample of them."""
        if not self._is_compared:
            return [
                replace(recipe, derived=self._derived, ignored=self._ignored(recipe.split))
                for recipe in self._fixed
            ]
        recipes = self._for_leaders(_SHARE_FOR_LEADERS * self._budget, starts_again=True)
        # Shards hold one encoding, so a derived column that any of them reads is for all.
        derived = tuple(dict.fromkeys(kind for recipe in recipes for kind in recipe.derived))
        return [replace(recipe, derived=derived) for recipe in recipes]

    def _configurations(self) -> tuple[Configuration, ...]:
        """The configurations that suit the rows, once the pilots have trained."""
        if self._is_shifted:
            return self._search.if_shifted
        # What overfits a sample may not overfit all the rows.
        if len(self._trainer.data) == self._trainer.problem.rows and overfit(self._leader()):
            return self._search.if_overfit
        return self._search.configurations

    def _pilot(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Find the kinds of derived column that some networks are to read, and those for all."""
        trainer, search, validated = self._trainer, self._search, range(self._search.validated)
        rows = len(trainer.data)
        more = -(-_RESIDUAL_ROWS * search.folds // rows) * (rows >= _FEWEST_ROWS_TO_DERIVE)
        folds = range(min(search.folds, search.validated + more))
        bag, plain = self._screened_pilots()
        plain += self._train(self._recipes(bag, folds[len(plain) :]))
        if trainer.interrupted or len(plain) <= len(validated) or plain[-1].has_diverged:
            return (), ()
        kinds = propose(trainer, plain[len(validated) :])
        bags = [self._entered(search.pilot, (kind,)) for kind in kinds]
        tried = self._train([recipe for bag in bags for recipe in self._recipes(bag, validated)])
        shares = {}
        for kind in kinds:
            own = [member for member in tried if kind in member.recipe.derived]
            rivals = bags_of(plain + own, trainer.problem.target.loss)
            shares[kind] = rivals[-1].share if len(rivals) == 2 else 0.0
        unused = {kind for kind in kinds if shares[kind] < _SHARE_FOR_SOME}
        self.members = [m for m in self.members if unused.isdisjoint(m.recipe.derived)]
        return (
            tuple(kind for kind in kinds if kind not in unused),
            tuple(kind for kind in kinds if shares[kind] >= _SHARE_FOR_ALL),
        )

    def _screened_pilots(self) -> tuple[int, list[Member]]:
        """Settle the features to ignore. Gives the pilots' bag, and those of them that trained."""
        trainer, search, validated = self._trainer, self._search, range(self._search.validated)
        bag, screens = self._entered(search.pilot, ()), screens_worth_a_trial(trainer)
        best = self._train(self._recipes(bag, validated)) if screens else []
        for screen in screens:
            kept, self._ignored = self._ignored, screen
            rival = self._entered(search.pilot, ())
            tried = self._train(self._recipes(rival, validated))
            if len(tried) == len(best) == len(validated) and _beats(tried, best, trainer.problem):
                bag, best = rival, tried
            else:
                self._ignored = kept
        self.members = list(best)
        return bag, best

    def _for_leaders(self, budget: float, starts_again: bool) -> list[Recipe]:
        """Drop the losers, and give each further network to the bag with most share for each."""
        search, trainer = self._search, self._trainer
        bags = sorted(bags_of(self.members, trainer.problem.target.loss), key=lambda b: -b.share)
        sizes = np.array([weights_in(bag.members[0].network.architecture) for bag in bags])
        counts = np.array([len(bag.members) for bag in bags])
        shares = np.array([bag.share for bag in bags])
        room = max(search.most_weights, search.fewest_networks * float(shares @ sizes))
        is_kept = (shares > 0) & ((np.cumsum(counts * sizes) <= room) | (shares == shares[0]))
        self.members = [m for bag in itertools.compress(bags, is_kept) for m in bag.members]
        counts, recipes = counts * is_kept * (not starts_again), list[Recipe]()
        variances = shares**2 * is_kept * np.array([bag.variance for bag in bags])
        most = search.most_networks * np.minimum(shares, _MOST_FOR_A_BAG) * is_kept
        while (is_short := counts < most).any():
            left = np.sum(variances / np.maximum(counts, 0.5))  # what more networks can take off
            # Networks differ more between times or groups than those of one fold can show.
            if left < search.tolerance and len(recipes) >= _FEWEST_ADDED and not self._is_shifted:
                break
            at = int(np.argmax(is_short * shares / (counts + 0.5)))
            (recipe,) = self._recipes(bags[at].members[0].recipe.bag, [counts[at]])
            counts[at], budget = counts[at] + 1, budget - trainer.cost(recipe)
            if budget < 0 or counts @ sizes > room:
                break
            recipes.append(recipe)
        return recipes

    def _entered(self, configuration: Configuration, derived: tuple[str, ...]) -> int:
        bag = len(self._bags)
        self._bags.append(
            tuple(replace(r, bag=bag, derived=derived) for r in configuration.recipes)
        )
        return bag

    def _recipes(self, bag: int, places: Sequence[int]) -> list[Recipe]:
        """The recipes at some places in a bag, whose networks take folds and variants in turn."""
        variants, search = self._bags[bag], self._search
        return [
            replace(
                variants[(place + place // search.folds) % len(variants)],
                split=int(place % search.folds),
                ignored=self._ignored(int(place % search.folds)),
                # The other folds' rows helped to choose the derived columns.
                is_validated=bool(place < search.validated or not variants[0].derived),
            )
            for place in places
        ]

    def _left(self) -> float:
        """What is left of the budget or, under a time limit, what the pace so far allows."""
        pace = self._spent / max(working_time() - self._started, 1e-9)
        return min(self._budget - self._spent, pace * self._trainer.settings.seconds_left)

    def _leader(self) -> list[Member]:
        """The networks of the bag with the lowest mean loss on the validated folds."""
        bags: dict[int, list[Member]] = {}
        for member in self.members:
            bags.setdefault(member.recipe.bag, []).append(member)
        return min(bags.values(), key=self._loss_of, default=[])

    def _loss_of(self, bag: list[Member]) -> float:
        losses = [member.loss for member in bag if member.recipe.split < self._search.validated]
        return float(np.mean(losses)) if losses else np.inf

    def _train(self, recipes: list[Recipe]) -> list[Member]:
        if not recipes or self._trainer.interrupted:
            return []
        before, cost = self._spent, sum(map(self._trainer.cost, recipes))

        def report(done: float) -> None:
            self._report(min((before + done * cost) / self._budget, 0.99))

        members = self._trainer.train(recipes, report)
        self.members += members
        self._spent += cost
        return members


def overfit(members: Sequence[Member]) -> bool:
    """Whether the networks' mean held-out loss had risen again by the end of their runs."""
    curves = [member.validation_losses for member in members]
    if not (checks := min(map(len, curves), default=0)):
        return False
    mean = np.mean([curve[:checks] for curve in curves], axis=0)
    return bool(mean[-1] > _OVERFIT * mean.min())


def _beats(screened: list[Member], others: list[Member], problem: Problem) -> bool:
    """Whether screened pilots are better than others by a margin, and by more than chance."""
    own, theirs = (sum(member.loss for member in each) for each in (screened, others))
    if not own < (1 - _GAIN_TO_SCREEN) * theirs or any(each.has_diverged for each in screened):
        return False
    return bags_of(others + screened, problem.target.loss)[-1].share >= _SHARE_TO_SCREEN


def screens_worth_a_trial(trainer: Trainer) -> list[Ignored]:
    """The ways of screening that leave out many of the features, though not all."""
    data, problem = trainer.data, trainer.problem
    numbers = len(problem.encoder.numbers)
    features = [each.column for each in problem.encoder.numbers]
    features += [each.column for each in problem.encoder.categories]
    if len(features) < 2 or (data.y.ndim == 2 and data.y.shape[1] > _MOST_OUTPUTS):
        return []
    if 2 * len(data) < problem.rows:  # all the rows may teach what a small sample cannot show
        return []
    y, weights = targets_to_derive_from(data.y, problem.target)[1], _weights(data)
    bound = _bound(problem)
    is_free = np.array([column not in bound for column in features])

    @functools.cache
    def doubted(split: int) -> list[tuple[int, ...]]:
        rows = trainer.splits[split % len(trainer.splits)].training(len(data))
        rows = np.random.default_rng(trainer.settings.seed).permutation(rows)
        screen = Screen(trainer.rows.x, numbers, y, weights, rows)
        each = (screen.irrelevant(), screen.overshadowed())
        places = (np.flatnonzero(own & is_free & ~own.all()) for own in each)
        return [tuple(np.where(at < numbers, at, at - len(features)).tolist()) for at in places]

    def ignored(way: int, split: int) -> tuple[int, ...]:
        return doubted(split)[way]

    ways = [way for way, own in enumerate(doubted(0)) if len(own) >= _LEAST_DOUBTED * len(features)]
    return [functools.partial(ignored, way) for way in ways]


def propose(trainer: Trainer, pilots: Sequence[Member]) -> list[str]:
    """Add to the trainer's features what is worth a trial, looking only at the pilots' folds."""
    data, problem, weights = trainer.data, trainer.problem, _weights(trainer.data)
    rows, g = _predictions(trainer, pilots)
    outputs, y = targets_to_derive_from(data.y, problem.target)
    if data.y.ndim == 2:  # a missing target leaves no residual
        g[:, outputs] = np.where(np.isnan(data.y[rows][:, outputs]), y[rows], g[:, outputs])
    residuals = Residuals.of(data.table.take(rows), y[rows], g[:, outputs], weights[rows])
    errors = (
        np.square(y[rows] - each).sum(axis=1) for each in (g[:, outputs], weights @ y / len(y))
    )
    has_skill = np.divide(*(weights[rows] @ each + 1e-30 for each in errors)) < 1 - _LEAST_SKILL
    least = _LEAST_EVIDENCE if has_skill else _LEAST_EVIDENCE_WITHOUT_SKILL
    encoder = _free_features(problem)
    taken = [column.name for column in problem.schema.columns]
    taken += [number.column for number in with_features(problem.encoder, trainer.shared).numbers]

    folds = trainer.folds.of_rows
    ignored = [problem.encoder.numbers[at] for at in pilots[0].recipe.ignored if at >= 0]
    doubted = {number.column for number in ignored if number.part == "value"}
    search = Search(
        residuals, least, encoder, doubted, taken, data.table, outputs, y, weights, folds
    )
    for kind, proposal in PROPOSALS.items():
        if learned := proposal(search):
            taken.extend(learned.derivation.names)
            rank = len(trainer.shared) + len(trainer.features)
            trainer.features[kind] = Features.of(learned, rank)
    return list(trainer.features)


def add_text_scores(trainer: Trainer) -> None:
    """Add to the trainer's features a score of the target from each text, for every network."""
    data, problem = trainer.data, trainer.problem
    if any(column.kind == "text" for column in problem.schema.used):
        y, weights = targets_to_derive_from(data.y, problem.target)[1], _weights(data)
        for learned in fit_scores(
            problem.schema, problem.encoder, data.table, y, weights, trainer.folds.of_rows
        ):
            trainer.shared.append(Features.of(learned, len(trainer.shared)))


def _weights(data: Dataset) -> Array:
    return np.ones(len(data)) if data.weights is None else data.weights / data.weights.mean()


def _predictions(trainer: Trainer, pilots: Sequence[Member]) -> tuple[Array, Array]:
    """Some rows of the pilots' folds in random order, and the predictions for them."""
    rng, rows, g = np.random.default_rng(trainer.settings.seed), [], []
    for pilot in pilots:
        own = rng.permutation(np.flatnonzero(trainer.folds.of_rows == pilot.recipe.split))
        rows.append(own[: _MOST_ROWS // len(pilots)])
        g.append(predict(pilot.network, trainer.inputs(pilot.recipe)[rows[-1]], n_jobs=1))
    order = rng.permutation(sum(map(len, rows)))
    return np.concatenate(rows)[order], np.concatenate(g)[order]


def targets_to_derive_from(y: Array, target: Target) -> tuple[Array, Array]:
    """The outputs to look at (of many classes, the commonest), and their targets, none missing."""
    if target.loss.output == "softmax":
        outputs = np.argsort(-np.bincount(y), kind="stable")[:_MOST_OUTPUTS]
        return outputs, (y[:, None] == outputs).astype(np.float32)
    y = y.reshape(len(y), -1)[:, :_MOST_OUTPUTS]
    means = np.nansum(y, axis=0) / np.maximum((y == y).sum(axis=0), 1)
    return np.arange(y.shape[1]), np.where(np.isnan(y), means, y)


def _bound(problem: Problem) -> set[str]:
    """The columns that must keep a direction or carry a trend on."""
    return {*problem.directions, *(problem.trend.columns if problem.trend else ())}


def _free_features(problem: Problem) -> Encoder:
    """The features to derive from."""
    own, bound = problem.encoder.underived, _bound(problem)
    return Encoder(
        tuple(number for number in own.numbers if number.column not in bound),
        tuple(category for category in own.categories if category.column not in bound),
    )
