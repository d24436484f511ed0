"""The source of rows that are all in memory."""

from dataclasses import dataclass

from .._table.dataset import Dataset
from .._table.schema import Schema
from .derivation import add_text_scores
from .member import Member
from .networks import affordable_count
from .parts import OnePart
from .problem import Problem, Report, Settings
from .race import can_race, run_race
from .recipe import Plan
from .trainer import Trainer


@dataclass(frozen=True)
class InMemory:
    schema: Schema
    data: Dataset
    sampling_rate = 1.0

    @property
    def parts(self) -> OnePart:
        return OnePart(self.data)

    def train(
        self,
        problem: Problem,
        plan: Plan,
        settings: Settings,
        validation: Dataset | None,
        report: Report,
    ) -> tuple[list[Member], bool]:
        checked = problem.weighted(validation) if validation else None
        trainer = Trainer(problem.weighted(self.data), problem, plan.slots, settings, checked)
        if plan.race and (races := can_race(trainer, plan)):
            trainer.folds = trainer.dealt(plan.race.slots)
        add_text_scores(trainer)
        if plan.race and races:
            members = run_race(trainer, plan, report)
        else:
            costs = list(map(trainer.cost, plan.members))
            count = affordable_count(costs, trainer.threads, trainer.seconds_left)
            members = trainer.train(plan.members[:count], report)
        if trainer.interrupted and not members:
            raise KeyboardInterrupt
        return members, trainer.interrupted
