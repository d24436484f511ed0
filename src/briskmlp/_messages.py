"""Users' names, values and counts as they appear in messages."""

import difflib
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

# Control characters and direction overrides from a user's file must not act on the terminal.
_ACTIVE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# A text as `quoted` writes it, unlike an apostrophe in a word, or a setting such as preset="fast".
_QUOTED = re.compile(r"""(?<![\w=])('(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")(?!\w)""")
_WITHHELD = "'…'"


def inert(text: str, keep: str = "") -> str:
    return _ACTIVE.sub(lambda found: found[0] if found[0] in keep else repr(found[0])[1:-1], text)


def suggestion(name: str, names: Iterable[str]) -> str:
    """A "Did you mean" sentence, or "" when no name is close."""
    by_folded = {other.strip().casefold(): other for other in names}
    wanted = name.strip().casefold()[:200]
    close = difflib.get_close_matches(wanted, by_folded, n=1, cutoff=0.6)
    close = close or [other for other in by_folded if len(wanted) > 2 and wanted in other]
    return f"Did you mean {quoted(by_folded[close[0]])}?" if close else ""


def quoted(text: str) -> str:
    """A user's text, made short and printable for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(texts: Sequence[str], limit: int = 5) -> str:
    """The first few texts, quoted, and a count of the rest."""
    shown = ", ".join(quoted(text) for text in texts[:limit])
    return shown if len(texts) <= limit else f"{shown} and {len(texts) - limit:,} more"


def counted(count: int, noun: str) -> str:
    """As in "1 row" and "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Redactor:
    """Makes a message fit to be shared: it then quotes no cell and names no folder.

    Every quoted text is withheld unless it is one of `names`, so a message must put each cell
    through `quoted`. `paths` are those that the user gave; their folders are cut off.
    """

    def __init__(self, names: Iterable[str] = (), paths: Iterable[str | None] = ()) -> None:
        self._kept = {quoted(name) for name in names}
        folders = {
            os.path.join(folder, "")  # noqa: PTH118
            for path in filter(None, paths)
            for form in (Path(path), Path(path).absolute(), Path(os.path.realpath(path)))
            for folder in (os.path.dirname(path), *map(str, form.parents))  # noqa: PTH120
            if folder.strip("./" + os.sep)
        }
        longest_first = "|".join(map(re.escape, sorted(folders, key=len, reverse=True)))
        self._folders = re.compile(rf"(?<![^\s(])(?:{longest_first})")

    def __call__(self, message: str) -> str:
        parts = _QUOTED.split(self._folders.sub("", message))
        parts[1::2] = [text if text in self._kept else _WITHHELD for text in parts[1::2]]
        return re.sub(rf"({_WITHHELD})(, {_WITHHELD})+", r"\1", "".join(parts))
