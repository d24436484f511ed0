"""The command line's terminal: results on standard output, and all else on standard error."""

import io
import json
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from ._errors import DataWarning
from ._messages import Redactor, inert

# How the estimators' messages name a setting, and the flag that gives it.
_SAME = ("learning_rate", "batch_size", "epochs", "time_limit", "preset", "categorical", "numeric")
_FLAGS = {f"{name}=": f"--{name.replace('_', '-')} " for name in _SAME}
_FLAGS |= {"hidden_layer_sizes=": "--hidden ", "ignore=": "--drop ", "groups=": "--group "}
_SETTING = re.compile(rf"(?<!with )\b({'|'.join(_FLAGS)}) ?")
_is_open = ContextVar("_is_open", default=False)
_warnings: dict[str, None] = {}  # those of this run, in order


@contextmanager
def opened() -> Iterator[None]:
    """Print notes, and each warning once as a plain line. Outside it, notes go nowhere."""
    _warnings.clear()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings(action="always", category=DataWarning):
        warnings.showwarning = lambda message, *place, **rest: warn(str(message))
        token = _is_open.set(True)
        try:
            yield
        finally:
            _is_open.reset(token)


def show(text: str = "") -> None:
    print(inert(text))


def show_json(result: dict[str, Any], redact: Redactor) -> None:
    """Print a command's result, with every warning of the run under "warnings"."""
    text = json.dumps(result | {"warnings": shareable_warnings(redact)})
    print(json.dumps(json.loads(text, parse_constant=lambda _: None), indent=2))  # NaN is null


def shareable_warnings(redact: Redactor) -> tuple[str, ...]:
    """Every warning of the run so far, as the JSON, a report and a model file may hold them."""
    return tuple(dict.fromkeys(map(redact, _warnings)))


def note(text: str) -> None:
    if _is_open.get():
        print(inert(text), file=sys.stderr)


def is_watching() -> bool:
    return _is_open.get() and sys.stderr.isatty()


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
        print(inert(f"Warning: {text}"), file=sys.stderr)  # from any thread


def error(text: str) -> None:
    note(f"Error: {_in_flags(text)}")


def _in_flags(text: str) -> str:
    return _SETTING.sub(lambda found: _FLAGS[found[1]], text)
