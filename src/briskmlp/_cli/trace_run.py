"""A recorded run of a problem, and its page."""

from typing import Any

from sklearn.utils._param_validation import InvalidParameterError

from .._atomic import replacing
from .._errors import InputError
from .._estimators.mlp.classifier import MLPClassifier
from .._estimators.mlp.regressor import MLPRegressor
from .._estimators.tabular.plain import for_scaled_data
from .._explain.lesson import first_steps, record_run
from .._explain.problems import Problem
from .._report.trace_page import trace_page
from . import console
from .flags import check_loss

_MOST_HIDDEN_LAYERS = 8
_ADAM_RATE = 0.01
_MLP_NAMES = {"learning_rate": "learning_rate_init", "epochs": "max_iter"}


def write_page(
    problem: Problem, parameters: dict[str, Any], steps: int, seed: int, output: str
) -> None:
    """`parameters` are the flags' changes to the problem's own settings."""
    check_loss(parameters.get("loss"), problem.is_classification)
    parameters = {_MLP_NAMES.get(name, name): value for name, value in parameters.items()}
    adam = {"learning_rate_init": _ADAM_RATE} if parameters.get("solver") == "adam" else {}
    chosen: dict[str, Any] = {**problem.settings, **adam, **parameters}
    chosen["batch_size"] = min(chosen["batch_size"], len(problem.x))
    if len(chosen["hidden_layer_sizes"]) > _MOST_HIDDEN_LAYERS:
        raise InputError(f"--hidden: a page has room for {_MOST_HIDDEN_LAYERS} hidden layers.")
    kind = MLPClassifier if problem.is_classification else MLPRegressor
    model = kind(**chosen, random_state=seed)
    try:
        with console.working("Training"):
            lesson = record_run(model, problem)
            page = trace_page(lesson, first_steps(model, problem, steps))
    except (InputError, InvalidParameterError) as error:
        raise InputError(for_scaled_data(str(error))) from None
    with replacing(output) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
    first, last = lesson.snapshots[0], lesson.snapshots[-1]
    if last.loss >= first.loss and model.solver != "lbfgs":
        console.warn(
            f"The loss did not fall. Try a --learning-rate below {model.learning_rate_init:g}."
        )
    console.show(f"The mean loss went from {first.loss:.4g} to {last.loss:.4g}.")
    console.note(f"Wrote {output}. Open it in a browser.")
