"""The page that `briskmlp trace` writes: one file, in which the network trains with no server."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import jinja2

from ..._tracing.problems import RunSettings, TracedProblem
from .content import page_content

# They share one scope, in this order. Those in training/ know nothing of the document.
_SCRIPTS = {
    ".": "common theme",
    "training": "problems random reference lbfgs trainer run step",
    "plots": "axes survey fit loss overview",
    "stepper": "frames quantities formulas rounding network stepper",
    "controls": "settings editor points verdict repeat address session",
}


def trace_page(
    problem: TracedProblem,
    settings: RunSettings,
    points: Sequence[tuple[list[float], Any]] = (),
    update: int = 1,
) -> str:
    """The page as it opens: on this problem with `points` added, paused before `update`."""

    def text_of(name: str) -> str:
        return files(__name__).joinpath(name).read_text(encoding="utf-8")

    scripts = [f"{folder}/{name}.js" for folder in _SCRIPTS for name in _SCRIPTS[folder].split()]
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.from_string(text_of("page.html")).render(
        content=page_content(problem, settings, points, update),
        style=text_of("page.css"),
        script="\n".join(map(text_of, scripts)),
    )
