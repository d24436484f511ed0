"""The result of an evaluation: the scores, and what they amount to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from .metrics import compare, estimates, interval
from .outcomes import NETWORK, Outcomes, label_text
from .wording import score_table, verdict


@dataclass(frozen=True, repr=False)
class Evaluation:
    """How a model did on rows that it had not seen. `print` shows it as the command line does.

    Attributes
    ----------
    task : "classification" or "regression"
    rows : dict
        The number of "train" and of "test" rows. The first is None if it is not known.
    metrics : dict
        "accuracy", "log_loss" and "roc_auc", or "rmse", "mae" and "r2". NaN where undefined.
    baselines : dict
        The same metrics for "constant" and for "linear", on the same rows.
    intervals : dict
        For "network", "constant" and "linear", each metric's 95% interval.
    judged_by : str
        The metric on which the model is compared with the baselines.
    comparison : dict
        For each baseline, whether the model is "better", "worse" or "unclear".
    verdict, split : str
        The comparison, and how the rows were divided, in words.
    warnings : tuple of str
        Reasons to doubt the scores.
    positive : str or None
        Of two classes, the one that is looked for.
    model : estimator
        The scored model, or a refit on all rows. None after cross-validation with no refit.
    refit : bool
    """

    task: str
    rows: dict[str, int | None]
    metrics: dict[str, float]
    baselines: dict[str, dict[str, float]]
    intervals: dict[str, dict[str, tuple[float, float]]]
    judged_by: str
    comparison: dict[str, str]
    verdict: str
    split: str
    warnings: tuple[str, ...]
    positive: str | None
    model: Any = field(default=None, compare=False)
    refit: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Everything but the model, as plain data."""
        return {name: value for name, value in vars(self).items() if name != "model"}

    def __repr__(self) -> str:
        table = score_table(self.task, {NETWORK: self.metrics, **self.baselines}, self.intervals)
        return f"{self.split}\n\n{table}\n\n{self.verdict}"


def score(
    outcomes: Outcomes, train_rows: int | None, split: str, warnings: Sequence[str] = ()
) -> Evaluation:
    """Judge arrays of predictions. `split` is a sentence that says where the rows came from."""
    labels = outcomes.labels
    task = "regression" if labels is None else "classification"
    judged_by = "rmse" if labels is None else "roc_auc" if outcomes.rebalanced else "log_loss"
    found = {name: estimates(outcomes, name) for name in outcomes.predicted}
    values = {name: {m: e.value for m, e in own.items()} for name, own in found.items()}
    comparison = {
        name: compare(judged_by, found[NETWORK][judged_by], own[judged_by], outcomes)
        for name, own in found.items()
        if name != NETWORK
    }
    is_binary = labels is not None and len(labels) == 2
    return Evaluation(
        task=task,
        rows={"train": train_rows, "test": len(outcomes.truth)},
        metrics=values[NETWORK],
        baselines={name: values[name] for name in comparison},
        intervals={
            name: {metric: interval(metric, e, outcomes) for metric, e in own.items()}
            for name, own in found.items()
        },
        judged_by=judged_by,
        comparison=comparison,
        verdict=verdict(task, judged_by, values, comparison),
        split=split,
        warnings=tuple(warnings),
        positive=label_text(labels[outcomes.positive]) if labels and is_binary else None,
    )
