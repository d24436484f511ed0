"""Find the files of a source, open them, undo compression and tell their format."""

import bz2
import glob
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from .._errors import InputError
from .._messages import suggestion

STDIN = "-"
_HEAD_BYTES = 65_536
_TABLE_FILE = re.compile(
    r".*\.(csv|tsv|parquet|parq|pq|jsonl|ndjson|arff|xlsx)(\.(gz|bz2|xz))?", re.IGNORECASE
)
_COMPRESSIONS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}


@dataclass
class OpenFile:
    """One file, positioned at the start of its uncompressed bytes."""

    name: str
    stream: BinaryIO
    head: bytes
    #: The file on disk; None for a pipe.
    stored: BinaryIO | None
    #: Set by readers that do not go through `stream` in order.
    share_read: float | None = None

    def progress(self) -> float:
        """The share of the file that has been read."""
        if self.share_read is not None or self.stored is None:
            return self.share_read or 0.0
        return self.stored.tell() / max(os.fstat(self.stored.fileno()).st_size, 1)

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """A path to the uncompressed bytes, for formats that are read out of order."""
        if self.stream is self.stored:
            yield Path(self.name).absolute()
            return
        with tempfile.TemporaryDirectory(prefix="briskmlp-") as folder:
            path = Path(folder, "table")
            with path.open("wb") as copy:
                shutil.copyfileobj(self.stream, copy)
            yield path


def list_files(source: str | os.PathLike[str]) -> list[str]:
    """The files that a path, a folder (at any depth) or a glob stands for, in reading order."""
    name = os.fspath(source)
    if name == STDIN:
        return [name]
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises on "~x.csv")
    try:
        if name and path.is_dir():
            found = [file for file in path.rglob("*") if _is_part(file, path)]
        elif name and path.exists():
            return [str(path)]
        else:
            matches = glob.glob(str(path), recursive=True)  # noqa: PTH207 (may be absolute)
            found = [file for file in map(Path, matches) if file.is_file()]
        if not found:
            raise InputError(_nothing_found(name, path))
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from error
    filled = [file for file in found if file.stat().st_size] or found
    return sorted(map(str, filled), key=_natural_order)


def _is_part(file: Path, folder: Path) -> bool:
    hidden = any(part.startswith((".", "_", "~$")) for part in file.relative_to(folder).parts)
    return not hidden and bool(_TABLE_FILE.fullmatch(file.name)) and file.is_file()


def _natural_order(name: str) -> str:
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name)  # part-2 before part-10


def _nothing_found(name: str, path: Path) -> str:
    if "://" in name:
        return f"{name} is not a local file. Download it first, or pipe it in and pass '-'."
    if name and path.is_dir():
        return f"The folder {name} holds no CSV or Parquet files. Name the files with a glob."
    if re.search(r"[*?]", name):
        return f"No file matches {name}."
    neighbours = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
    return f"No such file: {name}. {suggestion(path.name, neighbours[:5000])}".strip()


@contextmanager
def open_file(path: str) -> Iterator[OpenFile]:
    """Open one of `list_files`. Faults of the disk or of compression become InputError."""
    name = "standard input" if path == STDIN else path
    try:
        with ExitStack() as stack:
            raw = _standard_input() if path == STDIN else stack.enter_context(Path(path).open("rb"))
            stored = raw if path != STDIN and raw.seekable() else None
            head, stream = _peek(raw, rewind=stored is not None)
            for magic, unpack in _COMPRESSIONS.items():
                if re.match(magic, head):
                    head, stream = _peek(stack.enter_context(unpack(stream)), rewind=False)
            if not head:
                raise InputError(f"{name} is empty.")
            yield OpenFile(name, stream, head, stored)
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
        raise InputError(f"{name} is damaged or cut short ({error}). Fetch it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error


def _standard_input() -> BinaryIO:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("'-' reads standard input, but nothing is piped in.")
    return sys.stdin.buffer


def _peek(stream: BinaryIO, rewind: bool) -> tuple[bytes, BinaryIO]:
    head = stream.read(_HEAD_BYTES)
    if rewind:
        stream.seek(0)
        return head, stream
    return head, io.BufferedReader(_Replay(head, stream))


class _Replay(io.RawIOBase):
    """The bytes already taken from a pipe, and then the rest of it."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or self._rest.readinto(buffer)  # type: ignore[attr-defined]


def format_of(file: OpenFile) -> str:
    """The format, told by content, since names lie and pipes have none."""
    if file.head.startswith(b"PAR1\x15"):
        return "parquet"
    if file.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "excel"
    text = file.head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    lines = (line.strip() for line in text.splitlines())
    first = next((line for line in lines if line and not line.startswith(b"%")), b"")
    suffixes = Path(file.name).name.lower().split(".")[1:][-2:]
    if first.lower().startswith(b"@relation") or (not first and "arff" in suffixes):
        return "arff"
    if re.match(rb'((//|#|```).*\n)*+(\{\s*("|\})|\[\s*\{)', text):
        return "jsonl"
    if suffixes[-1:] == ["parquet"] and file.head.startswith(b"PAR"):
        return "parquet"
    if re.match(rb"<(!doctype|html|\?xml|table)|%pdf", text, re.IGNORECASE):
        raise InputError(f"{file.name} is a web page or a document. Save its table as CSV.")
    return "delimited"
