"""Saving a run as it goes, so that the same command can take it up after a kill."""

import hashlib
import json
import os
import threading
import time
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from .._arrays import Array
from .._atomic import replacing
from .._errors import DataWarning, InputError
from .._version import __version__
from .learner import Learner

_NAME = "checkpoint.safetensors"
_SECONDS_BETWEEN_SAVES = 5.0  # that are not urgent
_WAY_OUT = "Delete it to start again, or name another folder."
_FREE_PARAMETERS = ("time_limit", "n_jobs", "verbose", "client", "checkpoint")  # at a resumption


def checkpoint_for(
    folder: str | os.PathLike[str] | None, parameters: dict[str, object]
) -> "Checkpoint | None":
    """The checkpoint in a folder, if one is named. Other settings than its own fail at once."""
    if folder is None:
        return None
    if not isinstance(parameters["random_state"], int | np.integer):
        raise InputError("A checkpoint can be resumed only if random_state is an integer.")
    return Checkpoint(folder, {k: v for k, v in parameters.items() if k not in _FREE_PARAMETERS})


class Checkpoint:
    """The state of every network so far, in one file that holds no code and suits any machine.

    A fit makes the same choices each time, so it resumes by running again with these restored.
    """

    def __init__(self, folder: str | os.PathLike[str], settings: dict[str, object]) -> None:
        """Refuses at once a folder that cannot be written or holds a run with other settings."""
        self.path = Path(folder).expanduser() / _NAME
        self._settings = {name: repr(value) for name, value in settings.items()}
        self._settings["briskmlp's version"] = __version__
        self._lock, self._saved_at = threading.Lock(), time.monotonic()
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            for stale in self.path.parent.glob(".*.partial.safetensors"):  # left by a kill
                stale.unlink()
            if not os.access(self.path.parent, os.W_OK):
                raise PermissionError(0, "Permission denied")
            self._data, self._arrays = self._read() if self.path.exists() else (None, {})
        except OSError as error:
            raise InputError(f"Cannot keep a checkpoint in {folder}: {error.strerror}.") from None

    def require_data(self, digest: str) -> None:
        """Refuse a checkpoint from rows with another digest."""
        if self._data not in (None, digest):
            raise InputError(f"The checkpoint {self.path} is from other data. {_WAY_OUT}")
        self._data = digest

    def resume(self, learners: Sequence[Learner]) -> tuple[float, int]:
        """Restore learners that were saved, and give the share that is done and the next round."""
        with self._lock:
            arrays = dict(self._arrays)
        run = _name_of(learners)
        if f"{run}/place" not in arrays:
            return 0.0, 0
        for index, learner in enumerate(learners):
            prefix = f"{run}/{index}/"
            own = (name for name in arrays if name.startswith(prefix))
            learner.restore({name.removeprefix(prefix): arrays[name] for name in own})
        done, next_round = arrays[f"{run}/place"].tolist()
        return done, int(next_round)

    def save(
        self, learners: Sequence[Learner], done: float, next_round: int, is_urgent: bool
    ) -> None:
        """Renew the file. A full disk must not end the run that it is there to protect."""
        if not is_urgent and time.monotonic() < self._saved_at + _SECONDS_BETWEEN_SAVES:
            return
        run = _name_of(learners)
        arrays = {f"{run}/place": np.array([done, next_round], np.float64)}
        for index, learner in enumerate(learners):
            for name, array in learner.snapshot(finished=done == 1).items():
                arrays[f"{run}/{index}/{name}"] = np.ascontiguousarray(array)
        with self._lock:
            arrays |= {name: a for name, a in self._arrays.items() if not name.startswith(run)}
            self._arrays, self._saved_at = arrays, time.monotonic()
            header = {"settings": json.dumps(self._settings), "data": str(self._data)}
            content = safetensors.numpy.save(arrays, header | {"sha256": _digest(arrays)})
            try:
                with replacing(self.path) as scratch:
                    scratch.write_bytes(content)
            except OSError as error:
                message = f"The checkpoint {self.path} could not be renewed: {error.strerror}."
                warnings.warn(message, DataWarning, stacklevel=2)

    def _read(self) -> tuple[str | None, dict[str, Array]]:
        try:
            with safetensors.safe_open(self.path, "numpy") as file:
                header, arrays = file.metadata(), {n: file.get_tensor(n) for n in list(file.keys())}
            settings = dict(json.loads(header["settings"]))
            is_whole = header["sha256"] == _digest(arrays) and "data" in header
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
            is_whole = False
        if not is_whole:
            raise InputError(f"The checkpoint {self.path} is damaged. {_WAY_OUT}")
        for name in sorted(settings.keys() | self._settings.keys()):
            if (then := settings.get(name)) != (now := self._settings.get(name)):
                raise InputError(
                    f"The checkpoint {self.path} is from other settings: {name} was {then}, and "
                    f"is now {now}. {_WAY_OUT}"
                )
        return header["data"], arrays


def _name_of(learners: Sequence[Learner]) -> str:
    """A name that only these very networks have. A time limit may lead a rerun to others."""
    facts = [(each.seed, each.recipe, each.engine.architecture) for each in learners]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _digest(arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
