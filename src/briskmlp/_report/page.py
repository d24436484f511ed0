"""The report on an evaluation: one HTML file with no scripts, which needs no network."""

import math
import os
import re
from dataclasses import dataclass
from html import escape
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from .._atomic import replacing
from .._evaluation import wording
from .._evaluation.findings import Findings
from .._evaluation.outcomes import NETWORK
from .._evaluation.tables import FEW_ROWS, ClassTables
from .._messages import counted
from .._version import __version__
from ..plots._style import labels
from . import charts, sentences

_LONGEST_VALUE = 60


@dataclass(frozen=True, repr=False)
class Report:
    """The page on an evaluation: one HTML file with no scripts, which needs no network.

    Attributes
    ----------
    html : str
    figures : dict
        The numbers of its tables and charts, as under "report" in the command line's JSON.
    """

    html: str
    figures: dict[str, Any]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file."""
        with replacing(path) as scratch:
            scratch.write_text(self.html, encoding="utf-8")

    def __repr__(self) -> str:
        return "<Report: show it in a notebook, or call save(path)>"

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles from the notebook, and the sandbox grants it nothing.
        return (
            f'<iframe sandbox="" title="Evaluation report" srcdoc="{escape(self.html)}" '
            'style="width: 100%; height: 45rem; border: 0"></iframe>'
        )


def report_of(findings: Findings) -> Report:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "evaluation_page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"charts": charts, "sentences": sentences, "wording": wording}
    environment.globals |= {"few_rows": FEW_ROWS, "version": __version__}
    environment.filters |= {
        "percent": wording.percent,
        "exact_percent": wording.exact_percent,
        "figure": wording.figure,
        "count": "{:,}".format,
        "counted": counted,
        "ratio": _ratio,
        "name": _name,
        "signed": _signed,
        "value": _value,
    }
    with charts.style():
        page = environment.get_template("page.html").render(_content(findings))
    return Report(page.encode(errors="replace").decode(), findings.figures())


def _name(text: str) -> Markup:
    """Mark up a user's name for something, so that lines may break between its parts."""
    parts = re.split(r"(?<=[_/.])(?=[^\W\d_])|(?<=[a-z]{3})(?=[A-Z])", sentences.visible(text))
    return Markup("<bdi>{}</bdi>").format(Markup("<wbr>").join(parts))


def _ratio(value: float) -> str:
    return "–" if math.isinf(value) else f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def _signed(value: float, longest: float) -> str:
    """Write a bar's length with its sign, to the decimals that give the longest three digits."""
    decimals = 2 - math.floor(math.log10(longest)) if 0 < longest < math.inf else 0
    text = f"{value:+,.{max(decimals, 0)}f}" if abs(decimals) <= 6 else f"{value:+.3g}"
    return text.replace("-", "−", 1) if value < 0 else text


def _value(value: Any) -> str:
    if isinstance(value, str):
        return value if len(value) <= _LONGEST_VALUE else f"{value[: _LONGEST_VALUE - 1]}…"
    return "various" if value is None else "missing" if math.isnan(value) else f"{value:.7g}"


def _content(findings: Findings) -> dict[str, Any]:
    evaluation, tables = findings.evaluation, findings.tables
    values = {NETWORK: evaluation.metrics, **evaluation.baselines}
    steps = [reason.effect for each in findings.examples for reason in each.reasons]
    steps += [each.others or 0.0 for each in findings.examples]
    return vars(findings) | {
        "findings": findings,
        "classifies": isinstance(tables, ClassTables),
        "scores": wording.score_cells(values, evaluation.intervals),
        "matrix": _matrix(tables) if isinstance(tables, ClassTables) else None,
        "longest_step": max(map(abs, steps), default=0.0) or 1.0,
    }


def _matrix(tables: ClassTables) -> dict[str, Any] | None:
    """Give a confusion matrix's headings, and its least widths with those level and upright."""
    if tables.confusion is None:
        return None
    headings = labels([sentences.visible(each.name) for each in tables.classes])
    size = 0.7 if len(headings) > 16 else 0.875  # of the type, in rem
    # In em, for the widest common font. Chinese letters take two places, as in GBK.
    name = 0.64 * max(len(text.encode("gbk", "replace")) for text in headings) + 0.4
    count = max(0.64 * len(f"{np.max(tables.confusion):,}"), 1.2) + 0.4
    level, upright = (
        size * (np.clip(name, 4.5, 12) + len(headings) * cell) for cell in (max(name, count), count)
    )
    return {"headings": headings, "size": size, "level": level, "upright": upright}
