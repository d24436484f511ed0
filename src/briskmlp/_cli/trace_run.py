"""Writing the trace page, and making the run that it starts with by the compiled trainer."""

import math
from dataclasses import replace
from pathlib import Path

from .. import _console as console
from .._atomic import replacing
from .._errors import InputError
from .._files.sources import STDIN
from .._report.trace_page import trace_page
from .._tracing.problems import RunSettings, TracedProblem
from .flags import check_loss

_ROUNDING = 1e-14


def write_page(
    problem: TracedProblem, settings: RunSettings, points: list[str], update: int, output: str
) -> None:
    """Write a page that opens at `update`. `points` are rows, as `problem.point` reads them."""
    check_loss(settings.loss, problem.is_classification)
    if settings.output_activation != "auto" and not problem.is_classification:
        raise InputError("--output-activation is for classes; in regression the output is z.")
    if _is_pipe(problem.source):  # it cannot be read again, but the page holds its rows
        problem = replace(problem, source=output, options={})
    added = list(map(problem.point, points))
    page = trace_page(problem, settings, added, update)
    problem = problem.with_points(added)
    with console.working("Training"):
        first, last = _losses(problem, settings)
        _, perturbed = _losses(replace(problem, x=problem.x * (1 + _ROUNDING)), settings)
    with replacing(output) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
    rate = f"--learning-rate {settings.learning_rate:g}"
    if last is None:
        console.warn(f"Training diverged, and the page shows how. Lower {rate}.")
    else:
        if last >= first and settings.solver != "lbfgs":
            console.warn(f"The loss did not fall. Try a {rate.replace(' ', ' below ')}.")
        console.show(f"The mean loss went from {first:.4g} to {last:.4g}.")
        if perturbed is None or not math.isclose(last, perturbed, rel_tol=1e-4):
            steadier = "Fewer --epochs" if settings.solver == "lbfgs" else "A larger --batch-size"
            console.note(
                "This run magnifies rounding errors, so the page's may end at another loss. "
                f"{steadier} can steady it."
            )
    console.note(f"Wrote {output}. Open it in a browser.")
    if problem.row_numbers is not None:
        console.note("The page holds the table's rows, so share it as you would the table.")


def _is_pipe(source: str) -> bool:
    return (
        source in (STDIN, "/dev/stdin") or source.startswith("/dev/fd/") or Path(source).is_fifo()
    )


def _losses(problem: TracedProblem, settings: RunSettings) -> tuple[float, float | None]:
    """The mean loss before training and after it, which is None if training diverged."""
    model = problem.estimator(settings)
    first = problem.mean_loss(model)
    try:
        return first, problem.mean_loss(problem.fit(model))
    except InputError:  # the rows and settings have passed the checks in `mean_loss`
        return first, None
