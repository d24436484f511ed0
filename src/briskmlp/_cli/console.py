"""Results go to standard output; progress, warnings and errors to standard error."""

import io
import json
import math
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._errors import DataWarning

# Control characters and direction overrides from a user's file must not act on the terminal.
_ACTIVE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_said: set[str] = set()


def start() -> None:
    """Show each warning once, as a plain line. Call inside `warnings.catch_warnings`."""
    _said.clear()
    warnings.simplefilter("always", DataWarning)
    warnings.showwarning = lambda message, *place, **rest: warn(str(message))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def inert(text: str, keep: str = "") -> str:
    return _ACTIVE.sub(lambda found: found[0] if found[0] in keep else repr(found[0])[1:-1], text)


def show(text: str = "") -> None:
    print(inert(text))


def show_json(value: Any) -> None:
    print(json.dumps(_finite(value), indent=2, allow_nan=False))


def _finite(value: Any) -> Any:
    """JSON has no NaN; it becomes null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def note(text: str) -> None:
    print(inert(text), file=sys.stderr)


@contextmanager
def working(label: str) -> Iterator[None]:
    """A spinner while the block runs, if somebody is watching."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(inert(label))):
        yield


def warn(text: str) -> None:
    if text not in _said:
        _said.add(text)
        note(f"Warning: {text}")


def error(text: str) -> None:
    note(f"Error: {text}")
