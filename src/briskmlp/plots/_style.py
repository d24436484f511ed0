"""What the figures share: colours, labels and axes."""

from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#000000")
POSITIVE, NEGATIVE = PALETTE[0], PALETTE[5]
INK, MUTED = "#1f2933", "#66727f"
MARKERS = "o^sDvPX"  # seven shapes by eight colours tell 56 classes apart
_LONGEST_LABEL = 28


def label(name: Any) -> str:
    """A name from the user's data as one short line."""
    return labels([name])[0]


def labels(names: Sequence[Any], longest: int = _LONGEST_LABEL) -> list[str]:
    """Names as short lines that still tell them apart."""
    texts = ["".join(c if c.isprintable() else " " for c in str(name)) for name in names]
    short = [_without_middle(text, longest) for text in texts]
    long = sorted({text for text in texts if len(text) > longest})
    if len(long) > 1 and (shared := _first_difference(long[0], long[-1])) > longest - 20:
        short = [_around(text, shared, longest) for text in texts]
    for group in _alike(short):  # they differ in the part that was cut, so show that part
        for at in group:
            rivals = {texts[other] for other in group} - {texts[at]}
            if places := [_first_difference(texts[at], rival) for rival in rivals]:
                short[at] = _around(texts[at], max(places), longest)
    for group in _alike(short):
        for number, at in enumerate(group, 1):
            short[at] += f" ({number})"
    return short


def _alike(texts: list[str]) -> list[list[int]]:
    groups: dict[str, list[int]] = {}
    for at, text in enumerate(texts):
        groups.setdefault(" ".join(text.split()), []).append(at)
    return [group for group in groups.values() if len(group) > 1]


def _first_difference(one: str, other: str) -> int:
    places = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(places, min(len(one), len(other)))


def _without_middle(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 11]}…{text[-10:]}"


def _around(text: str, place: int, longest: int) -> str:
    """The start of the text, and then the stretch from the word at `place`."""
    if len(text) <= longest:
        return text
    start = place
    while start > max(place - 8, 0) and text[start - 1].isalnum():
        start -= 1
    text = text if start <= 9 else f"{text[:8]}…{text[start:]}"
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def axes_or_new(ax: Axes | None, size: tuple[float, float]) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # late, as it chooses a backend

    return plt.subplots(figsize=size, layout="constrained")[1]


def literal_legend(
    ax: Axes,
    handles: Sequence[Artist],
    names: Sequence[Any],
    longest: int = _LONGEST_LABEL,
    **style: Any,
) -> None:
    """A legend in which `$` and a leading `_` are only text."""
    legend = ax.legend(handles, ["-"] * len(handles), **style)
    for text, name in zip(legend.get_texts(), labels(names, longest), strict=True):
        text.set(text=name, parse_math=False)
