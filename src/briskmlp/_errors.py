"""The errors and warnings that briskmlp raises about its user's input."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType


class InputError(ValueError):
    """Input that cannot be used. The message names the place and the way out."""


class DataWarning(UserWarning):
    """Input that can be used, but may not mean what its owner thinks."""


class MissingExtraError(ImportError):
    """A feature needs an optional dependency that is not installed, or does not import."""


@contextmanager
def prefixing_errors(place: str) -> Iterator[None]:
    """Turn an InputError of the block into one that says "place: message"."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def require(condition: object, fault: str) -> None:
    """Refuse a model file whose contents fail a condition."""
    if not condition:
        raise InputError(f"it is inconsistent: {fault}.")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra, briskmlp[{extra}] ({error}). "
            f'In the briskmlp folder, run: pip install ".[{extra}]"'
        ) from error
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {module}, which is installed but fails to import ({error}). "
            "Upgrade it, or go back to the versions of its dependencies that it supports."
        ) from error
