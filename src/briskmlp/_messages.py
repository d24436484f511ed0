"""Users' names, values and counts as they appear in messages."""

import difflib
import re
from collections.abc import Iterable, Sequence

# Control characters and direction overrides from a user's file must not act on the terminal.
_ACTIVE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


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
