"""What `briskmlp inspect` says of a model."""

import math
from itertools import count
from typing import Any

from .._evaluation.outcomes import label_text
from .._evaluation.wording import evaluation_text
from .._messages import counted, listing, quoted
from .._saving.estimators import model_of
from .._training.distillation import agreement_text
from .._workflow.saved import open_model
from .describing import aligned

_STATES = {
    "scored": "The scores below are this very model's.",
    "refit": "It is a refit on all rows; the scores below are of the same method on fewer.",
    "interrupted": "Its training was interrupted, and it was not scored.",
}


def describe_model(path: str) -> tuple[dict[str, Any], str]:
    """Describe a model file, as plain data and as text."""
    saved = open_model(path)
    estimator, provenance, labels = saved.estimator, saved.provenance, saved.labels
    pairs = estimator.classes_ if saved.model and saved.has_several_labels else []
    columns = [{"name": c.name, "kind": c.kind, "reason": c.reason} for c in saved.schema.columns]
    facts: dict[str, Any] = {
        "estimator": type(estimator).__name__,
        "task": "regression" if labels is None else "classification",
        "target": ", ".join(saved.target_names) or None,
        "classes": None if labels is None or pairs else list(map(label_text, labels.tolist())),
        "targets": list(saved.target_names),
        "classes_by_target": [list(map(label_text, pair.tolist())) for pair in pairs] or None,
        "positive": provenance.positive,
        "rows": provenance.rows,
        "state": provenance.state,
        "columns": columns,
        "evaluation": provenance.evaluation,
        **(_options(estimator) if saved.model else {}),
    }
    sentences: list[str] = []
    for part in model_of(estimator).parts:
        facts |= part.facts()
        sentences += part.sentences()
    passages: list[Any] = [
        "\n".join(filter(None, _summary(path, facts, sentences))),
        provenance.evaluation and _scores(provenance.evaluation),
        aligned([("column", "kind", "reason"), *(tuple(c.values()) for c in columns)]),
        facts.get("derived")
        and "\n  ".join(["Derived from them:", *map(quoted, facts["derived"])]),
    ]
    return facts, "\n\n".join(filter(None, passages))


def _options(estimator: Any) -> dict[str, Any]:
    return {
        "loss": estimator.loss,
        "derived": list(dict.fromkeys(name for c in estimator.columns_ for name in c.derived)),
        "monotone": {str(name): int(sign) for name, sign in (estimator.monotone or {}).items()},
        "threshold": getattr(estimator, "threshold", None),
        "intervals": False,
        "background_rows": 0,
        "agreement": getattr(estimator, "agreement_", None),
    }


def _option_lines(facts: dict[str, Any]) -> list[str]:
    if "loss" not in facts:
        return []
    lines = [f"Its loss is {facts['loss']}."]
    output = (
        f"The probability of {quoted(facts['classes'][-1])}"
        if facts["classes"]
        else "The prediction"
    )
    for name, sign in facts["monotone"].items():
        way = "falls" if sign > 0 else "rises"
        lines += [f"{output} never {way} as {quoted(name)} rises."] * abs(sign)
    if facts["threshold"] is not None:
        second = quoted(facts["classes"][-1]) if facts["classes"] else "each second class"
        lines.append(f"It predicts {second} from a probability of {facts['threshold']:g}.")
    if facts["agreement"]:
        lines.append(f"It was distilled from an ensemble. {agreement_text(facts['agreement'])}")
    return lines


def _summary(path: str, facts: dict[str, Any], sentences: list[str]) -> list[str | None]:
    target = f" of {listing(facts['targets'], 20)}" if facts["target"] else ""
    pairs = facts["classes_by_target"] or ()
    positive = f" The positive one is {quoted(facts['positive'])}." if facts["positive"] else ""
    return [
        f"{path}: a model for {facts['task']}{target}, saved as {facts['estimator']}.",
        facts["classes"] and f"Classes: {listing(facts['classes'], 20)}.{positive}",
        *(
            f"Classes of {quoted(str(name))}: {listing(pair)}."
            for name, pair in zip(facts["targets"] or count(), pairs, strict=False)
        ),
        *sentences,
        None
        if "training" in facts
        else facts["rows"] and f"It was trained on {counted(facts['rows'], 'row')}.",
        *_option_lines(facts),
        _STATES.get(facts["state"]),
    ]


def _scores(evaluation: dict[str, Any]) -> str:
    stored = _with_nan(evaluation)
    warnings = "".join(f"\nWarning: {warning}" for warning in stored["warnings"])
    return evaluation_text(stored) + warnings


def _with_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_nan, value))
    return math.nan if value is None else value
