"""Object code on disk, so that only the first process compiles.

    <cache folder>/<hash of the kernels' source>/<kernel>-<hash of its types and the CPU>.o
    <cache folder>/<hash of an installation's path>.uses     names the source that it has now

Names depend on content alone, so a copied or read-only cache is as good as a fresh one. A damaged
or unwritable cache costs a compilation, never a fit.
"""

import contextlib
import functools
import hashlib
import os
import shutil
import time
from pathlib import Path

import llvmlite

from ... import _version
from .host import CHECKS_BOUNDS, CPU_FEATURES, CPU_NAME, REGISTERS, VECTOR_BYTES, setting

_KERNELS = Path(__file__).parents[1]
_UNUSED_SECONDS = 30 * 24 * 3600  # after which an installation is taken to be gone
_CHECKSUM_BYTES = 32


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


_SOURCE_HASH = _hash(
    _version.__version__,
    llvmlite.__version__,
    [path.read_text("utf-8") for path in sorted(_KERNELS.rglob("*.py"))],
)


def folders() -> list[Path]:
    """Where to look, and the order in which to try to write."""
    if chosen := setting("CACHE_DIR"):
        return [Path(chosen) / "briskmlp-kernels"]
    user = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    user = user or os.path.expanduser("~/.cache")  # noqa: PTH111 - Path.home() may raise
    shared = [Path(user) / "briskmlp-kernels"] if Path(user).is_absolute() else []
    return [_KERNELS / "__pycache__" / "briskmlp-kernels", *shared]


def file_name(kernel: str, signature: object) -> str:
    target = CPU_NAME, CPU_FEATURES, VECTOR_BYTES, REGISTERS, CHECKS_BOUNDS
    return f"{kernel}-{_hash(signature, target, llvmlite.binding.get_process_triple())}.o"


def read(name: str) -> tuple[bytes, Path] | None:
    """The code, and the folder that has it."""
    for folder in folders():
        with contextlib.suppress(OSError):
            stored = (folder / _SOURCE_HASH / name).read_bytes()
            checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if hashlib.sha256(code).digest() == checksum:
                with contextlib.suppress(OSError):
                    _register(folder)
                return code, folder
    return None


def write(name: str, code: bytes) -> Path | None:
    """The folder that took the code, if any did."""
    for folder in folders():
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            _register(folder)
            (folder / _SOURCE_HASH).mkdir(exist_ok=True)
            # Racing processes write the same bytes, and the checksum exposes a torn file.
            (folder / _SOURCE_HASH / name).write_bytes(hashlib.sha256(code).digest() + code)
            with contextlib.suppress(OSError):
                _prune(folder)
            return folder
    return None


@functools.cache
def _register(folder: Path) -> None:
    marker = folder / f"{_hash(str(_KERNELS))}.uses"
    if marker.exists() and marker.read_bytes() == _SOURCE_HASH.encode():
        marker.touch()
    else:
        marker.write_text(_SOURCE_HASH)


def _prune(folder: Path) -> None:
    """Remove the code of every source that no installation has any more."""
    candidates = [path for path in folder.iterdir() if path.is_dir()]
    in_use = {_SOURCE_HASH}
    for marker in folder.glob("*.uses"):
        if time.time() - marker.stat().st_mtime > _UNUSED_SECONDS:
            marker.unlink()
        else:
            in_use.add(marker.read_text(errors="replace"))
    for path in candidates:
        if path.name not in in_use:
            shutil.rmtree(path, ignore_errors=True)
    # Releases that compiled through Numba kept this installation's code in one of these.
    numba_name = f"_kernels_{hashlib.sha1(bytes(_KERNELS), usedforsecurity=False).hexdigest()}"
    for old in (
        _KERNELS / "__pycache__",
        folder.parent / numba_name,
        folder.parent / "numba" / numba_name,
    ):
        for path in old.glob("*.nb[ci]"):
            path.unlink()
