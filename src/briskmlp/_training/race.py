"""Choosing among teams of networks as they train.

1. Cheap scouts train. Their residuals, on rows outside the judged folds, suggest derived columns.
2. Scouts with those columns train too. The judged folds say whether other teams read them.
3. Teams train on the judged folds: longer ones only if more training has paid so far.
4. The budget that is left goes to more networks for the teams that lead, on the other folds.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._kernels.compiling import working_time
from .derivation import propose
from .ensemble import teams_of
from .member import Member
from .networks import affordable_count, weights_in
from .problem import Report
from .recipe import Entry, Plan, Race, Recipe
from .trainer import Trainer

_SCOUTED_ROWS, _FEWEST_ROWS_TO_DERIVE = 12_000, 400
# A kind of derived column's share in a mix with the plain scouts, from which teams read it.
_SHARE_FOR_SOME, _SHARE_FOR_ALL = 0.45, 0.8


def can_race(trainer: Trainer, plan: Plan) -> bool:
    """Not if a time limit leaves room for only a few networks, or there are too few groups."""
    if plan.race is None or trainer.dealt(plan.race.slots).max() + 1 < plan.race.slots:
        return False
    costs = [trainer.cost(plan.members[0])] * 4
    return affordable_count(costs, 1, trainer.threads * trainer.seconds_left / 2) == len(costs)


def run_race(trainer: Trainer, plan: Plan, report: Report) -> list[Member]:
    assert plan.race
    budget = plan.race.budget * trainer.cost(plan.members[0])
    return _Running(trainer, plan.race, budget, report).run()


class _Running:
    def __init__(self, trainer: Trainer, race: Race, budget: float, report: Report) -> None:
        self._trainer, self._race, self._slots, self._report = trainer, race, race.slots, report
        self._budget, self._spent, self._started = budget, 0.0, working_time()
        self._teams: list[tuple[Recipe, ...]] = []  # by `Recipe.team`
        self._members: list[Member] = []

    def run(self) -> list[Member]:
        for_some, for_all = self._scout()
        scouts_loss, scouts = self._least_loss(), len(self._members)
        for gain, entries in itertools.groupby(self._race.entries, lambda entry: entry.least_gain):
            if gain and not self._least_loss() < (1 - gain) * scouts_loss:
                break
            teams = (self._entered(e, for_some if e.is_curious else for_all) for e in entries)
            self._train(
                self._affordable([self._recipes(t, range(self._race.judged)) for t in teams])
            )
        if len(self._members) >= scouts + self._race.judged and not self._trainer.interrupted:
            # Scouts do well alone, and so would be given shares, but gain little from averaging.
            del self._members[:scouts]
            self._reinforce()
        return self._members

    def _scout(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The kinds of derived column that some teams are to read, and those that all are."""
        trainer, judged = self._trainer, range(self._race.judged)
        more = -(-_SCOUTED_ROWS * self._slots // len(trainer.data))
        folds = min(self._slots, len(judged) + more * (len(trainer.data) >= _FEWEST_ROWS_TO_DERIVE))
        scout = self._race.scout
        plain = self._train(self._recipes(self._entered(scout, ()), range(folds)))
        if trainer.interrupted or len(plain) <= len(judged):
            return (), ()
        kinds = propose(trainer, plain[len(judged) :])
        teams = [self._entered(scout, (kind,)) for kind in kinds]
        tried = self._train([recipe for team in teams for recipe in self._recipes(team, judged)])
        shares = {}
        for kind in kinds:
            own = [member for member in tried if kind in member.recipe.derived]
            rivals = teams_of(plain + own, trainer.problem.target.loss)
            shares[kind] = rivals[-1].share if len(rivals) == 2 else 0.0
        unused = {kind for kind in kinds if shares[kind] < _SHARE_FOR_SOME}
        self._members = [m for m in self._members if unused.isdisjoint(m.recipe.derived)]
        return (
            tuple(kind for kind in kinds if kind not in unused),
            tuple(kind for kind in kinds if shares[kind] >= _SHARE_FOR_ALL),
        )

    def _reinforce(self) -> None:
        """Each further network goes to the team with the most share for each one that it has."""
        race, trainer = self._race, self._trainer
        teams = sorted(
            teams_of(self._members, trainer.problem.target.loss), key=lambda team: -team.share
        )
        sizes = np.array([weights_in(team.members[0].network.architecture) for team in teams])
        counts = np.array([len(team.members) for team in teams])
        shares = np.array([team.share for team in teams])
        room = max(race.most_weights, race.fewest_networks * float(shares @ sizes))
        is_kept = (shares > 0) & ((np.cumsum(counts * sizes) <= room) | (shares == shares[0]))
        self._members = [m for team in itertools.compress(teams, is_kept) for m in team.members]
        numbers = [team.members[0].recipe.team for team in teams]
        counts = counts * is_kept
        recipes, left = [], self._left()
        while (is_short := counts < race.most_networks * shares * is_kept).any():
            at = int(np.argmax(is_short * shares / (counts + 0.5)))
            (recipe,) = self._recipes(numbers[at], [counts[at]])
            counts[at], left = counts[at] + 1, left - trainer.cost(recipe)
            if left < 0 or counts @ sizes > room:
                break
            recipes.append(recipe)
        self._train(sorted(recipes, key=lambda recipe: -trainer.cost(recipe)))

    def _entered(self, entry: Entry, derived: tuple[str, ...]) -> int:
        team = len(self._teams)
        self._teams.append(tuple(replace(r, team=team, derived=derived) for r in entry.recipes))
        return team

    def _recipes(self, team: int, places: Sequence[int]) -> list[Recipe]:
        """A team's networks take the folds in turn, and its variants in turn."""
        variants, judged = self._teams[team], self._race.judged
        return [
            replace(
                variants[(place + place // self._slots) % len(variants)],
                fold=int(place % self._slots),
                # The other folds' rows helped to choose the derived columns.
                is_judged=place < judged or not variants[0].derived,
            )
            for place in places
        ]

    def _affordable(self, teams: list[list[Recipe]]) -> list[Recipe]:
        costs = np.cumsum([sum(map(self._trainer.cost, team)) for team in teams])
        return [
            recipe
            for team, cost in zip(teams, costs, strict=True)
            if cost <= self._left()
            for recipe in team
        ]

    def _left(self) -> float:
        """Of the budget or, under a time limit, of what the pace so far allows."""
        pace = self._spent / max(working_time() - self._started, 1e-9)
        return min(self._budget - self._spent, pace * self._trainer.seconds_left)

    def _least_loss(self) -> float:
        """Of any team, on the judged folds."""
        losses: dict[int, list[float]] = {}
        for member in self._members:
            if member.recipe.fold < self._race.judged:
                losses.setdefault(member.recipe.team, []).append(member.loss)
        return min((float(np.mean(each)) for each in losses.values()), default=np.inf)

    def _train(self, recipes: list[Recipe]) -> list[Member]:
        if not recipes or self._trainer.interrupted:
            return []
        before, cost = self._spent, sum(map(self._trainer.cost, recipes))

        def report(done: float) -> None:
            self._report(min((before + done * cost) / self._budget, 0.99))

        members = self._trainer.train(recipes, report)
        self._members += members
        self._spent += cost
        return members
