"""Object code on disk, so that only the first process compiles.

    <cache folder>/<hash of the kernels' source>/<kernel>-<hash of its types and the CPU>.o

Names depend on content alone, so a copied or read-only cache is as good as a fresh one. A damaged
or unwritable cache costs a compilation, never a fit. So does one that another user could write to,
as whoever writes the code runs it.
"""

import contextlib
import functools
import hashlib
import os
import shutil
import stat
import time
from pathlib import Path

import llvmlite

from ... import _version
from .entry import DATA_OFFSET
from .host import CHECKS_BOUNDS, CPU_FEATURES, CPU_NAME, REGISTERS, TRIPLE, VECTOR_BYTES

_KERNELS = Path(__file__).parents[1]
_UNUSED_SECONDS = 30 * 24 * 3600
_CHECKSUM_BYTES = 32


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


_SOURCE_HASH = _hash(
    _version.__version__,
    llvmlite.__version__,
    [path.read_text("utf-8") for path in sorted(_KERNELS.rglob("*.py"))],
)


def folders() -> list[Path]:
    """The cache's folders, in the order in which they are tried."""
    if chosen := os.environ.get("BRISKMLP_CACHE_DIR"):
        return [Path(chosen) / "briskmlp-kernels"]
    user = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    user = user or os.path.expanduser("~/.cache")  # noqa: PTH111 - Path.home() may raise
    shared = [Path(user) / "briskmlp-kernels"] if Path(user).is_absolute() else []
    return [_KERNELS / "__pycache__" / "briskmlp-kernels", *shared]


def advice() -> str:
    """What to tell a user whose kernels no folder took."""
    return (
        f"The kernels could not be kept in {' or '.join(map(str, folders()))}. Set "
        "BRISKMLP_CACHE_DIR to a folder that you can write to and other users cannot."
    )


def file_name(kernel: str, signature: object) -> str:
    target = TRIPLE, CPU_NAME, CPU_FEATURES, VECTOR_BYTES, REGISTERS, CHECKS_BOUNDS, DATA_OFFSET
    return f"{kernel}-{_hash(signature, target)}.o"


def _check_private(status: os.stat_result, others: int = stat.S_IWGRP | stat.S_IWOTH) -> None:
    """Raise unless only this user, root or the package's owner can write to a file or folder.

    On Windows, which has no such modes, the cache has the access rights of the folder above it.
    """
    if hasattr(os, "geteuid"):
        trusted = os.geteuid(), 0, _KERNELS.stat().st_uid
        if status.st_uid not in trusted or status.st_mode & others:
            raise PermissionError("Other users can write to this cache.")


def _enter(folder: Path, create: bool) -> Path:
    """The folder for this source's code, once it and those above it prove private."""
    if create:
        folder.parent.mkdir(0o755, parents=True, exist_ok=True)
    above = folder.parent.stat()
    if not above.st_mode & stat.S_ISVTX:  # else, as in /tmp, nobody can replace another's folder
        _check_private(above, stat.S_IWOTH)
    for level in folder, folder / _SOURCE_HASH:
        if create:
            level.mkdir(0o755, exist_ok=True)
        _check_private(level.lstat(), 0)  # a link's owner could point it elsewhere
        _check_private(level.stat())
    return level


def _checksum(name: str, code: bytes) -> bytes:
    return hashlib.sha256(f"{_SOURCE_HASH}/{name}".encode() + code).digest()


def read(name: str) -> tuple[bytes, Path] | None:
    """A kernel's cached code and the folder that has it, or None."""
    for folder in folders():
        with contextlib.suppress(OSError), (_enter(folder, False) / name).open("rb") as file:
            _check_private(os.fstat(file.fileno()))
            checksum, code = file.read(_CHECKSUM_BYTES), file.read()
            if _checksum(name, code) == checksum:
                with contextlib.suppress(OSError):
                    os.utime(folder / _SOURCE_HASH)
                return code, folder
    return None


def write(name: str, code: bytes) -> Path | None:
    """Keep a kernel's code, and return the folder that took it, if any did."""
    for folder in folders():
        with contextlib.suppress(OSError):
            path = _enter(folder, True) / name
            # Racing processes write the same bytes, and the checksum exposes a torn file.
            path.unlink(missing_ok=True)
            with open(path, "wb", opener=functools.partial(os.open, mode=0o644)) as file:
                file.write(_checksum(name, code) + code)
            with contextlib.suppress(OSError):
                _prune(folder)
            return folder
    return None


def _prune(folder: Path) -> None:
    """Remove the code of every source that has not been used for a long time."""
    for path in folder.iterdir():
        if time.time() - path.stat().st_mtime > _UNUSED_SECONDS:
            shutil.rmtree(path, ignore_errors=True)
