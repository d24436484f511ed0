"""`briskmlp draw`: a picture of a network."""

import re
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import _console as console
from .._atomic import replacing
from .flags import misuse, option

_FORMATS = ("svg", "png", "pdf")
# Text stays text in an SVG, and the same network gives the same bytes.
_SETTINGS: Any = {"svg.fonttype": "none", "svg.hashsalt": "briskmlp", "text.usetex": False}
_NO_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def draw(
    network: Annotated[
        str,
        typer.Argument(
            metavar="MODEL|2,4,1", help="A saved model, or the width of each layer, inputs first."
        ),
    ],
    output: Annotated[str, option("--output", "FILE.svg", "An .svg, .png or .pdf file.", "-o")],
    max_units: Annotated[
        int,
        option("--max-units", "N", "Most units shown in a layer; 12 by default.", min=3, max=200),
    ] = 12,
) -> None:
    """Draw a network: its layers, biases and names, and the sign and size of its weights.

    \b
    Examples:
      briskmlp draw 2,4,1 -o network.svg
      briskmlp draw penguins.mlp -o penguins.png --max-units 20
    """
    kind = Path(output).suffix.lower().removeprefix(".")
    if kind not in _FORMATS:
        misuse("--output", f"give a name that ends in .svg, .png or .pdf, not {output!r}.")
    model = _widths_or_model(network, output)

    import matplotlib

    matplotlib.use("agg")
    import matplotlib.pyplot as plt

    from ..plots import plot_network

    with plt.rc_context(_SETTINGS), warnings.catch_warnings(), replacing(output) as scratch:
        if kind == "svg":  # its reader picks the fonts
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure: Any = plot_network(model, max_units=max_units).figure
        figure.savefig(
            scratch, format=kind, dpi=150, bbox_inches="tight", metadata=_NO_DATE.get(kind)
        )
        plt.close(figure)
    console.note(f"Wrote {output}.")


def _widths_or_model(text: str, output: str) -> Any:
    if Path(text).exists() or not re.fullmatch(r"[-\d,.\s]*|[^./\\]*,[^./\\]*", text):
        from .._saving.estimators import load

        if Path(text).resolve() == Path(output).resolve():
            misuse("--output", "it would overwrite the model.")
        return load(text)
    parts = [part.strip() for part in text.strip(" ,").split(",")]
    if len(parts) < 2 or not all(re.fullmatch(r"0*[1-9]\d{0,8}", part) for part in parts):
        misuse("MODEL", f"give a model file, or widths above 0 such as 2,4,1, not {text!r}.")
    return tuple(map(int, parts))
