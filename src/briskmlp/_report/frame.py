"""Rendering a report's template: one HTML file with no scripts, which needs no network."""

import math
import re
from typing import Any

import jinja2
from markupsafe import Markup

from .._evaluation import wording
from .._messages import counted
from .._version import __version__
from . import charts
from .sentences import visible

_LONGEST_VALUE = 60


def render(template: str, **content: Any) -> str:
    """Fill in a template that extends frame.html. Every text is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"charts": charts, "wording": wording, "version": __version__}
    environment.filters |= {
        "percent": wording.percent,
        "exact_percent": wording.exact_percent,
        "figure": wording.figure,
        "capitalised": wording.capitalised,
        "count": "{:,}".format,
        "counted": counted,
        "ratio": _ratio,
        "name": _name,
        "signed": _signed,
        "value": _value,
    }
    with charts.style():
        page = environment.get_template(template).render(content)
    return page.encode(errors="replace").decode()  # a lone surrogate could not be written


def _name(text: str) -> Markup:
    """Mark up a user's name for something, so that lines may break between its parts."""
    parts = re.split(r"(?<=[_/.])(?=[^\W\d_])|(?<=[a-z]{3})(?=[A-Z])", visible(text))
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
