"""Saving a run as it goes, so that the same command can take it up after a kill."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from ..._arrays import Array
from ..._atomic import replacing
from ..._errors import InputError
from ..._version import __version__
from .learner import Learner

_NAME = "checkpoint.safetensors"
_WAY_OUT = "Delete it to start again, or name another folder."
_FREE_PARAMETERS = ("time_limit", "n_jobs", "verbose", "client", "checkpoint")  # at a resumption


def checkpoint_for(
    folder: str | os.PathLike[str] | None, parameters: dict[str, object]
) -> "Checkpoint | None":
    """Call it before the long passes over the data, so that a mismatch fails at once."""
    if folder is None:
        return None
    if not isinstance(parameters["random_state"], int | np.integer):
        raise InputError("A checkpoint can be resumed only if random_state is an integer.")
    return Checkpoint(folder, {k: v for k, v in parameters.items() if k not in _FREE_PARAMETERS})


class Checkpoint:
    """One file in a folder. It holds no code, and nothing that depends on the machine."""

    def __init__(self, folder: str | os.PathLike[str], settings: dict[str, object]) -> None:
        """Refuses at once a folder that cannot be written or holds a run with other settings."""
        self.path = Path(folder).expanduser() / _NAME
        self._settings = {name: repr(value) for name, value in settings.items()}
        self._settings["briskmlp's version"] = __version__
        self._data = ""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            for stale in self.path.parent.glob(".*.partial.safetensors"):  # left by a kill
                stale.unlink()
            if not os.access(self.path.parent, os.W_OK):
                raise PermissionError(0, "Permission denied")
            self._saved = self._read() if self.path.exists() else None
        except OSError as error:
            raise InputError(f"Cannot keep a checkpoint in {folder}: {error.strerror}.") from None

    def resume(self, learners: Sequence[Learner], data: str) -> tuple[float, int]:
        """Restore the learners. The share of the run that is done, and the next round's index.

        `data` is a digest of the encoded rows and of all else that was derived from them.
        """
        self._data = data
        if self._saved is None:
            return 0.0, 0
        (header, arrays), self._saved = self._saved, None
        if header["data"] != data:
            raise InputError(f"The checkpoint {self.path} is from other data. {_WAY_OUT}")
        for index, learner in enumerate(learners):
            prefix = f"{index}/"
            own = {
                name.removeprefix(prefix): a
                for name, a in arrays.items()
                if name.startswith(prefix)
            }
            learner.restore(own)
        return float(arrays["place"][0]), int(arrays["place"][1])

    def save(self, learners: Sequence[Learner], done: float, next_round: int) -> None:
        arrays = {"place": np.array([done, next_round], np.float64)}
        for index, learner in enumerate(learners):
            for name, array in learner.snapshot().items():
                arrays[f"{index}/{name}"] = np.ascontiguousarray(array)
        header = {"settings": json.dumps(self._settings), "data": self._data}
        content = safetensors.numpy.save(arrays, header | {"sha256": _digest(arrays)})
        with replacing(self.path) as scratch:
            scratch.write_bytes(content)

    def _read(self) -> tuple[dict[str, str], dict[str, Array]]:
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
        return header, arrays


def _digest(arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
