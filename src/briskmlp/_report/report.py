"""A finished report, which a notebook shows inline."""

import os
from dataclasses import dataclass
from html import escape
from typing import Any

from .._atomic import replacing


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
