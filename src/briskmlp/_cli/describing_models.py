"""What `briskmlp inspect` says of a model."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from .._evaluation.outcomes import label_text
from .._evaluation.wording import evaluation_text
from .._messages import counted, listing, quoted
from .._network.architecture import Architecture
from .._training.distillation import agreement_text
from .._workflow.saved import open_model
from .describing import aligned

_STATES = {
    "scored": "The scores below are this very model's.",
    "refit": "It is a refit on all rows; the scores below are of the same method on fewer.",
    "interrupted": "Its training was interrupted, and it was not scored.",
}


def describe_model(path: str) -> tuple[dict[str, Any], str]:
    """As plain data, and as text."""
    saved = open_model(path)
    estimator, provenance, labels = saved.estimator, saved.provenance, saved.predictor.labels
    networks = (
        estimator._model.ensemble.networks if saved.predictor.is_tabular else [estimator._network()]
    )
    shapes = [network.architecture for network in networks]
    facts = {
        "estimator": type(estimator).__name__,
        "task": "regression" if labels is None else "classification",
        "target": provenance.target and provenance.target.name,
        "classes": None if labels is None else [label_text(label) for label in labels.tolist()],
        "positive": provenance.positive,
        "plain": _is_plain(shapes),
        "networks": [{"widths": shape.widths, "activation": shape.activation} for shape in shapes],
        "parameters": sum(shape.n_parameters for shape in shapes),
        "rows": provenance.rows,
        "state": provenance.state,
        "columns": [
            {"name": c.name, "kind": c.kind, "reason": c.reason} for c in saved.schema.columns
        ],
        "evaluation": provenance.evaluation,
        **(_options(estimator) if saved.predictor.is_tabular else {}),
    }
    parts = [
        "\n".join(filter(None, _summary(path, facts, shapes))),
        provenance.evaluation and _scores(provenance.evaluation),
        aligned(
            [
                ("column", "kind", "reason"),
                *((c.name, c.kind, c.reason) for c in saved.schema.columns),
            ]
        ),
        facts.get("derived")
        and "\n  ".join(["Derived from them:", *map(quoted, facts["derived"])]),
    ]
    return facts, "\n\n".join(part for part in parts if part)


def _options(estimator: Any) -> dict[str, Any]:
    model = estimator._model
    return {
        "loss": estimator.loss,
        "derived": list(dict.fromkeys(name for c in estimator.columns_ for name in c.derived)),
        "monotone": {str(name): int(sign) for name, sign in (estimator.monotone or {}).items()},
        "threshold": getattr(estimator, "threshold", None),
        "intervals": model.intervals is not None,
        "background_rows": model.background.height if model.background else 0,
        "agreement": getattr(estimator, "agreement_", None),
    }


def _option_lines(facts: dict[str, Any]) -> list[str]:
    if "loss" not in facts:
        return []
    lines = [f"Its loss is {facts['loss']}." + " It gives intervals." * facts["intervals"]]
    output = (
        f"The probability of {quoted(facts['classes'][-1])}"
        if facts["classes"]
        else "The prediction"
    )
    for name, sign in facts["monotone"].items():
        way = "falls" if sign > 0 else "rises"
        lines += [f"{output} never {way} as {quoted(name)} rises."] * abs(sign)
    if facts["threshold"] is not None:
        second = quoted(facts["classes"][-1])
        lines.append(f"It predicts {second} from a probability of {facts['threshold']:g}.")
    if facts["agreement"]:
        lines.append(f"It was distilled from an ensemble. {agreement_text(facts['agreement'])}")
    if facts["background_rows"]:
        lines.append(
            f"It holds {counted(facts['background_rows'], 'averaged row')}, for giving reasons."
        )
    return lines


def _is_plain(shapes: Sequence[Architecture]) -> bool:
    embedding = shapes[0].embedding
    learns_inputs = embedding is not None and len(embedding.shapes()) > 1
    return len(shapes) == 1 and not (shapes[0].learned_gains or learns_inputs)


def _summary(path: str, facts: dict[str, Any], shapes: Sequence[Architecture]) -> list[str | None]:
    target = f" of {quoted(facts['target'])}" if facts["target"] else ""
    kinds = Counter(f"{'-'.join(map(str, shape.widths))} ({shape.activation})" for shape in shapes)
    if facts["plain"]:
        encoded = ", on scaled numbers and one-hot categories" if shapes[0].embedding else ""
        build = f"One plain network, {next(iter(kinds))}{encoded}"
    else:
        sizes = ", ".join(f"{count} of {kind}" for kind, count in kinds.items())
        build = f"The mean of {counted(len(shapes), 'network')} with learned embeddings: {sizes}"
    positive = f" The positive one is {quoted(facts['positive'])}." if facts["positive"] else ""
    return [
        f"{path}: a model for {facts['task']}{target}, saved as {facts['estimator']}.",
        facts["classes"] and f"Classes: {listing(facts['classes'], 20)}.{positive}",
        f"{build}; {facts['parameters']:,} parameters.",
        facts["rows"] and f"It was trained on {counted(facts['rows'], 'row')}.",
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
