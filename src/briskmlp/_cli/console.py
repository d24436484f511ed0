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
from .._messages import Redactor, inert

# How the estimators' messages name a setting, and the flag that gives it.
_FLAGS = {
    f"{name}=": f"--{flag or name.replace('_', '-')} "
    for name, flag in {
        "hidden_layer_sizes": "hidden",
        "learning_rate": "",
        "batch_size": "",
        "epochs": "",
        "time_limit": "",
        "preset": "",
        "categorical": "",
        "numeric": "",
        "ignore": "drop",
        "groups": "group",
    }.items()
}
_SETTING = re.compile(rf"(?<!with )\b({'|'.join(_FLAGS)}) ?")
_warnings: dict[str, None] = {}  # those of this run, in order


def start() -> None:
    """Show each warning once, as a plain line. Call inside `warnings.catch_warnings`."""
    _warnings.clear()
    warnings.simplefilter("always", DataWarning)
    warnings.showwarning = lambda message, *place, **rest: warn(str(message))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def show(text: str = "") -> None:
    print(inert(text))


def show_json(result: dict[str, Any], redact: Redactor) -> None:
    """Print a command's result, with every warning of the run under "warnings"."""
    result = result | {"warnings": shareable_warnings(redact)}
    print(json.dumps(_finite(result), indent=2, allow_nan=False))


def shareable_warnings(redact: Redactor) -> tuple[str, ...]:
    """Every warning of the run so far, as the JSON, a report and a model file may hold them."""
    return tuple(dict.fromkeys(map(redact, _warnings)))


def _finite(value: Any) -> Any:
    """JSON has no NaN; it becomes null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def note(text: str) -> None:
    print(inert(text), file=sys.stderr)


def is_watching() -> bool:
    return sys.stderr.isatty()


@contextmanager
def working(label: str) -> Iterator[None]:
    """A spinner while the block runs, if somebody is watching."""
    if not is_watching():
        yield
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(inert(label))):
        yield


def warn(text: str) -> None:
    if (text := _in_flags(text)) not in _warnings:
        _warnings[text] = None
        note(f"Warning: {text}")


def error(text: str) -> None:
    note(f"Error: {_in_flags(text)}")


def _in_flags(text: str) -> str:
    return _SETTING.sub(lambda found: _FLAGS[found[1]], text)
