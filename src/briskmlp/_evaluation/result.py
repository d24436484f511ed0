"""The result of an evaluation: the scores, and what they amount to."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any

import numpy as np

from .._messages import quoted
from . import wording
from .metrics import Estimate, average, compare, estimates, gap, interval, mean
from .outcomes import CONSTANT, LEVELS, NETWORK, Outcomes, label_text

_SHORTFALL = 0.03  # of coverage; a smaller one is not worth a warning, however sure


@dataclass(frozen=True, repr=False)
class Evaluation:
    """How a model did on rows that it had not seen.

    `print` shows it as the command line does, and a notebook shows it as a table.

    Attributes
    ----------
    task : "classification" or "regression"
    rows : dict
        The number of "train" and of "test" rows. The first is None if it is not known.
    metrics : dict
        "accuracy", "log_loss" and "roc_auc", or "rmse", "mae" and "r2". NaN where undefined.
        A loss, class weights or a threshold may add others.
    baselines : dict
        The same metrics on the same rows for "constant", "linear" and any model as "against".
    intervals : dict
        For "network" and each baseline, each metric's 95% interval.
    judged_by : str
        The metric on which the model is compared with the baselines.
    comparison : dict
        For each baseline, whether the model is "better", "worse" or "unclear".
    gaps : dict
        For each baseline, the model's score less its own ("gap"), and the paired 95% "interval".
    verdict, split, method : str
        In words: the comparison, how the rows were divided, and any unusual loss or threshold.
    warnings : tuple of str
        Reasons to doubt the scores.
    positive : str or None
        Of two classes, the one that is looked for.
    model : estimator
        The scored model, or a refit on all rows. None after cross-validation with no refit.
    refit : bool
    loss : str
        The loss that the metrics and baselines follow.
    threshold : float or None
        The probability from which the positive class is the answer. None: the likelier class is.
    coverage : list of dict
        If the model gives prediction intervals, for each "level" the share of rows "covered",
        that share's 95% "interval", and the mean "width".
    targets : dict of Evaluation
        With several targets, each one's by its name. The metrics above are then their means.
    report : Report or None
        The page, if one was asked for. A notebook shows it inline.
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
    loss: str = ""
    method: str = ""
    threshold: float | None = None
    coverage: list[dict[str, Any]] = field(default_factory=list)
    gaps: dict[str, dict[str, Any]] = field(default_factory=dict)
    targets: dict[str, "Evaluation"] = field(default_factory=dict)
    report: Any = field(default=None, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the model and the report, as plain data."""
        plain = {name: v for name, v in vars(self).items() if name not in ("model", "report")}
        return plain | {"targets": {name: own.to_dict() for name, own in self.targets.items()}}

    def __repr__(self) -> str:
        return wording.evaluation_text(self.to_dict())

    def _repr_html_(self) -> str:
        cells = wording.score_cells({NETWORK: self.metrics, **self.baselines}, self.intervals)
        rows = [["", *(wording.METRIC_NAMES[metric] for metric in self.metrics)]]
        rows += [[name, *map("\n".join, own.values())] for name, own in cells.items()]
        parts = [
            f"<p>{escape(f'{self.split} {self.method}')} Small figures are 95% intervals.</p>",
            _html_table(rows),
            _html_table(wording.coverage_rows(self.coverage)) if self.coverage else "",
            _html_table(wording.target_rows(self.to_dict())) if self.targets else "",
            f"<p><strong>{escape(self.verdict)}</strong></p>",
            *(f"<p>Warning: {escape(warning)}</p>" for warning in self.warnings),
        ]
        # The classes keep MathJax from reading a user's dollar signs as formulas.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _html_table(rows: list[list[str]]) -> str:
    """Mark up a table whose first row and column are headings. A cell's second line is small."""

    def cell(text: str, tag: str) -> str:
        first, _, second = escape(text).partition("\n")
        return f"<{tag}>{first}{second and f'<br><small>{second}</small>'}</{tag}>"

    head = "".join(cell(text, "th") for text in rows[0])
    body = "".join(
        f"<tr>{cell(name, 'th')}{''.join(cell(text, 'td') for text in texts)}</tr>"
        for name, *texts in rows[1:]
    )
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


_Estimates = dict[str, dict[str, Estimate]]  # by model, and then by metric


def score(
    targets: Sequence[Outcomes], train_rows: int | None, split: str, warnings: Sequence[str] = ()
) -> Evaluation:
    """Judge the predictions of each target, and of several overall.

    `split` is a sentence that says where the rows came from.
    """
    found = [{model: estimates(own, model) for model in own.predicted} for own in targets]
    each = [_judged(*pair, train_rows, split) for pair in zip(targets, found, strict=True)]
    if not targets[0].name:
        return replace(each[0], warnings=(*warnings, *each[0].warnings))
    by_name = {own.name: result for own, result in zip(targets, each, strict=True)}
    overall = _judged(*_pooled(targets, found), train_rows, split)
    own_warnings = (
        f"For {quoted(n)}: {text}" for n, own in by_name.items() for text in own.warnings
    )
    tally = wording.tally([own.comparison for own in each], overall.metrics)
    method = "" if targets[0].labels else overall.method
    return replace(
        overall,
        positive=None,
        method=f"{method} The overall scores are means over {len(each):,} targets.".lstrip(),
        verdict=f"{overall.verdict} {tally}".rstrip(),
        warnings=(*warnings, *own_warnings),
        targets=by_name,
    )


def _pooled(targets: Sequence[Outcomes], found: list[_Estimates]) -> tuple[Outcomes, _Estimates]:
    """Average each metric over the targets. A row's influence is that on all of its targets."""
    everyone = np.unique(np.concatenate([own.rows for own in targets]))
    weights, units = np.ones(len(everyone)), np.arange(len(everyone))
    parts: dict[str, dict[str, list[Estimate]]] = {}
    for own, by_model in zip(targets, found, strict=True):
        rows = np.searchsorted(everyone, own.rows)  # type: ignore[arg-type]
        weights[rows] = 1 if own.weights is None else own.weights
        units[rows] = rows if own.units is None else own.units
        if len(by_model) < max(map(len, found)):
            continue  # it has too few rows for baselines
        for model, metrics in by_model.items():
            if own.labels is None and CONSTANT in by_model:  # targets may have different units
                ratio = metrics[own.judged_by].over(by_model[CONSTANT][own.judged_by])
                metrics = metrics | {wording.RELATIVE_ERROR: ratio}
            for metric, estimate in metrics.items():
                influence = np.bincount(rows, estimate.influence, len(everyone))
                listed = parts.setdefault(model, {}).setdefault(metric, [])
                listed.append(Estimate(estimate.value, influence))
    means = {
        model: {
            metric: average([each for each in listed if np.isfinite(each.value)] or listed)
            for metric, listed in metrics.items()
        }
        for model, metrics in parts.items()
    }
    truth = np.zeros(len(everyone))
    return replace(targets[0], truth=truth, weights=weights, units=units, bounds=None), means


def _judged(
    outcomes: Outcomes, found: _Estimates, train_rows: int | None, split: str
) -> Evaluation:
    labels, coverage = outcomes.labels, _coverage(outcomes)
    is_relative = wording.RELATIVE_ERROR in found[NETWORK]
    judged_by = wording.RELATIVE_ERROR if is_relative else outcomes.judged_by
    values = {name: {m: e.value for m, e in own.items()} for name, own in found.items()}
    rivals = {name: own[judged_by] for name, own in found.items()}
    network = rivals.pop(NETWORK)
    comparison = {
        name: compare(network, rival, rivals.get(CONSTANT, rival), outcomes)
        for name, rival in rivals.items()
    }
    gaps = {name: gap(network, rival, outcomes) for name, rival in rivals.items()}
    is_binary = labels is not None and len(labels) == 2
    return Evaluation(
        task="regression" if labels is None else "classification",
        rows={"train": train_rows, "test": len(outcomes.truth)},
        metrics=values[NETWORK],
        baselines={name: values[name] for name in comparison},
        intervals={
            name: {metric: interval(metric, e, outcomes) for metric, e in own.items()}
            for name, own in found.items()
        },
        judged_by=judged_by,
        comparison=comparison,
        verdict=wording.verdict(judged_by, values, comparison),
        split=split,
        warnings=tuple(_coverage_warnings(coverage)),
        positive=label_text(labels[outcomes.positive]) if labels and is_binary else None,
        loss=outcomes.loss.name if labels is None else "log_loss",
        method=_method(outcomes),
        threshold=outcomes.positive_threshold,
        coverage=coverage,
        gaps={
            name: {"gap": size, "interval": (size - reach, size + reach)}
            for name, (size, reach) in gaps.items()
        },
    )


def _coverage(outcomes: Outcomes) -> list[dict[str, Any]]:
    """Measure how often the prediction intervals of each level held the target, and their width."""
    found, truth, shares = [], outcomes.truth, outcomes.shares
    bounds = () if outcomes.bounds is None else outcomes.bounds.transpose(1, 2, 0)
    for level, (low, high) in zip(LEVELS, bounds, strict=False):
        if np.isfinite(width := float(shares @ (high - low))):
            covered = mean((low <= truth) & (truth <= high), shares)
            ends = interval("coverage", covered, outcomes)
            found.append(
                {"level": level, "covered": covered.value, "interval": ends, "width": width}
            )
    return found


def _coverage_warnings(coverage: list[dict[str, Any]]) -> list[str]:
    short = [r for r in coverage if r["level"] > max(r["interval"][1], r["covered"] + _SHORTFALL)]
    if len(short) < 2:  # one level in four may miss by luck
        return []
    level = wording.exact_percent(short[-1]["level"])
    covered = wording.percent(short[-1]["covered"])
    return [
        f"The prediction intervals are too narrow: the {level} ones held {covered} of the test "
        "rows. These rows may differ from those of training, as under drift."
    ]


def _method(outcomes: Outcomes) -> str:
    if outcomes.labels is None:
        return wording.loss_sentence(outcomes.loss)
    if (level := outcomes.positive_threshold) is None:
        return ""
    name = quoted(label_text(outcomes.labels[outcomes.positive]))
    return (
        f"Each model answers {name} from a probability of {wording.exact_percent(level)} upwards."
    )
