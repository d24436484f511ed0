"""Writing the trace page, and making the run that it starts with by the compiled trainer."""

from .. import _console as console
from .._atomic import replacing
from .._errors import InputError
from .._report.trace_page import trace_page
from .._tracing.problems import Problem, RunSettings
from .flags import check_loss


def write_page(
    problem: Problem, settings: RunSettings, points: list[str], update: int, output: str
) -> None:
    """The page opens at `update`. `points` are more rows, as `Problem.point` reads them."""
    check_loss(settings.loss, problem.is_classification)
    if settings.output_activation != "auto" and not problem.is_classification:
        raise InputError("--output-activation is for classes; in regression the output is z.")
    added = list(map(problem.point, points))
    page = trace_page(problem, settings, added, update)
    with console.working("Training"):
        first, last = _losses(problem.with_points(added), settings)
    with replacing(output) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
    rate = f"--learning-rate {settings.learning_rate:g}"
    if last is None:
        console.warn(f"Training diverged, and the page shows how. Lower {rate}.")
    else:
        if last >= first and settings.solver != "lbfgs":
            console.warn(f"The loss did not fall. Try a {rate.replace(' ', ' below ')}.")
        console.show(f"The mean loss went from {first:.4g} to {last:.4g}.")
    console.note(f"Wrote {output}. Open it in a browser.")


def _losses(problem: Problem, settings: RunSettings) -> tuple[float, float | None]:
    """Before training and after it, or None if it diverged."""
    model = problem.estimator(settings)
    first = problem.mean_loss(model)
    try:
        return first, problem.mean_loss(problem.fit(model))
    except InputError:  # the rows and settings have passed the checks in `mean_loss`
        return first, None
