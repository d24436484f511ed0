"""Who hears of a workflow's progress. Warnings and errors are raised in the ordinary way."""

from contextlib import AbstractContextManager
from typing import Protocol


class Observer(Protocol):
    def note(self, text: str) -> None: ...

    def working(self, label: str) -> AbstractContextManager[None]:
        """Around a step that may take a while."""

    def is_watching(self) -> bool:
        """Whether to show progress bars."""
