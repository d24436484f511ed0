"""When a model was trained, by which version, and on what rows."""

from dataclasses import asdict, dataclass
from typing import Any

from .._errors import require
from .._messages import counted, quoted
from .part import ModelPart


@dataclass(frozen=True)
class TrainingRecord(ModelPart):
    """What a model remembers of its training. After an update, it covers the new rows too."""

    rows: int
    date: str  # of the last training, as an ISO day in UTC
    version: str
    time: str | None = None  # the names of the columns with these roles, if columns had them
    group: str | None = None
    span: tuple[str, ...] | None = None  # the first and the last time: a day, or a rounded number
    groups: int | None = None  # how many, if all were counted
    updates: int = 0

    def facts(self) -> dict[str, Any]:
        return {"training": asdict(self)}

    def sentences(self) -> list[str]:
        rows = counted(self.rows, "row")
        rows += f" in {counted(self.groups, 'group')}" if self.groups else ""
        rows += " from {} to {}".format(*self.span) if self.span else ""
        updated = f"last updated ({counted(self.updates, 'update')} in all)"
        how = updated if self.updates else "trained"
        roles = {"time": self.time, "group": self.group}
        return [
            f"It was {how} on {self.date} by briskmlp {self.version}, and has learned from {rows}.",
            *(f"Its {role} column is {quoted(name)}." for role, name in roles.items() if name),
        ]

    def validate(self) -> None:
        require(self.span is None or len(self.span) == 2, "its span of time has no two ends")
