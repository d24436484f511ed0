"""The report on an evaluation."""

import os
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from .._atomic import replacing
from .._evaluation.examples import Example
from .._evaluation.findings import Findings
from .._evaluation.tables import ClassTables
from ..plots._style import labels
from . import about, sentences
from .frame import render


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
    """Write the page on an evaluation."""
    helpers = {"about": about, "sentences": sentences, "matrix_of": _matrix, "longest": _longest}
    classifies = findings.evaluation.task == "classification"
    content = vars(findings) | helpers | {"findings": findings, "classifies": classifies}
    return Report(render("evaluation.html", **content), findings.figures())


def _longest(examples: list[Example]) -> float:
    """Find the longest step of the explained cases, whose bars share one scale."""
    steps = [reason.effect for each in examples for reason in each.reasons]
    return max(map(abs, [*steps, *(each.others or 0.0 for each in examples)])) or 1.0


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
