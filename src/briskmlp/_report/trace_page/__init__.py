"""The page that `briskmlp trace` writes: one file, which needs no network."""

from collections.abc import Iterable
from importlib.resources import files

import jinja2

from ..._arrays import Array
from ..._explain.lesson import Lesson
from ..._explain.step import Step
from .content import page_content

_SCRIPTS = ("common.js", "formulas.js", "network.js", "stepper.js", "epochs.js")


def trace_page(lesson: Lesson, steps: Iterable[tuple[Array, Step]]) -> str:
    """`steps` are the first updates of the lesson's run, each with the numbers of its rows."""

    def text_of(name: str) -> str:
        return files(__name__).joinpath(name).read_text(encoding="utf-8")

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.from_string(text_of("page.html")).render(
        content=page_content(lesson, steps),
        style=text_of("page.css"),
        script="\n".join(map(text_of, _SCRIPTS)),
    )
