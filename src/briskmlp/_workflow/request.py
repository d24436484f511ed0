"""What a training run is asked to do."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._files.options import ReadOptions
from .inputs import ColumnFlags
from .scoring import Splitting


@dataclass(frozen=True)
class Request:
    """None stands for what was not given. Columns are named as on the command line."""

    data: str
    reading: ReadOptions
    target: str
    task: str | None
    columns: ColumnFlags
    weight: str | None
    group: str | None
    time: str | None
    #: Makes an unfitted estimator: for classes or not, and with the columns' parameters.
    estimator: Callable[..., Any]
    test: str | None
    splitting: Splitting
    positive: str | None
    refit: bool
    output: str | None
    #: Both are about the positive class, whichever of the two that is.
    threshold: float | None = None
    monotone: tuple[tuple[str, int], ...] = ()
    #: The loss that implied the task, if the user did not name it.
    implying_loss: str | None = None
    distill: bool = False
    #: The source of rows: memory, unless one of the first two is given.
    stream: bool = False
    scheduler: str | None = None
    checkpoint: str | None = None
    threads: int | None = None

    @property
    def as_written(self) -> tuple[str, ...]:
        """The columns whose text must reach the schema as the file has it."""
        return (self.target, *filter(None, [self.group]), *self.columns.as_written())
