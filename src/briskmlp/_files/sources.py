"""Find a source's files, open and unpack them, tell their format, and decode their lines."""

import bz2
import codecs
import glob
import gzip
import io
import itertools
import lzma
import os
import re
import shutil
import sys
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, BinaryIO

import chardet

from .._errors import DataWarning, InputError
from .._messages import counted, listing, suggestion
from .options import MAX_LINE_BYTES, MAX_WORKBOOK_BYTES, ReadContext

STDIN = "-"
_HEAD_BYTES = 65_536
_MOST_LAYERS = 3  # as in a workbook in a zip in a gzip
# A folder's table is the files of the first of these kinds that it has.
_TABLE_FILES = [
    re.compile(rf"({names})(\.(gz|bz2|xz))?", re.IGNORECASE)
    for names in (
        r".*\.(csv|tsv|parquet|parq|pq|jsonl|ndjson|arff|xlsx)",
        r".*\.(feather|arrow|arrows|ipc)",
        r".*\.json",
        r".*\.(txt|dat|data|tab|psv|zip)|(part-)?[0-9_-]+",
    )
]
# What marks the folder of a table that keeps superseded files beside the current ones.
_TABLE_LOGS = {"Delta": "_delta_log", "Iceberg": "metadata/*.metadata.json*", "Hudi": ".hoodie"}
_SIGNATURES = {
    rb"PAR1\x15|ARROW1\0|\xff{4}": "arrow",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "excel",
}
_NOT_READ = {
    rb"\x28\xb5\x2f\xfd": "is compressed with Zstandard. Unpack it, or pipe in `zstd -dc`",
    rb"7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\0 ]": "is a 7z, RAR or tar archive. Unpack it first",
    rb"FEA1\0": "is in Feather's first version. Write it again as version 2",
}
_COMPRESSIONS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
# Given more code pages to choose from, a detector takes a few Western accents for another script.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_GARBLED = re.compile(rb"[\x80-\xff]{3}|\xc3[\x80-\xbf]")  # Western text has single accents
_LONE_RETURN = re.compile(rb"\r(?!\n)")
_USUAL_LINE_BYTES = 65_536
_DOS_END = b"\x1a"


@dataclass
class OpenFile:
    """One file, positioned at the start of its uncompressed bytes."""

    name: str
    stream: io.BufferedReader
    head: bytes
    #: The file on disk; None for a pipe.
    stored: io.BufferedReader | None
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
            found = _folder_files(path)
        elif name and path.exists():
            return [str(path)]
        else:
            matches = glob.glob(str(path), recursive=True)  # noqa: PTH207 (may be absolute)
            found = [file for file in map(Path, matches) if file.is_file()]
            _refuse_versioned_tables(found)
        if not found:
            raise InputError(_nothing_found(name, path))
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from error
    filled = [file for file in found if file.stat().st_size] or found
    return sorted(map(str, filled), key=_natural_order)


def _folder_files(folder: Path) -> list[Path]:
    """The files of a folder's table, with a warning that names any others."""

    def is_hidden(file: Path) -> bool:
        return any(part.startswith((".", "_", "~$")) for part in file.relative_to(folder).parts)

    entries = [path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir()]
    files = [file for file in entries if file.is_file() and not is_hidden(file)]
    for kind in _TABLE_FILES:
        if found := [file for file in files if kind.fullmatch(file.name)]:
            break
    _refuse_versioned_tables(found)
    # Hidden files are markers and checksums, such as _SUCCESS, unless they are named like tables.
    others = [
        str(file.relative_to(folder))
        for file in sorted(set(entries).difference(found))
        if not is_hidden(file) or kind.fullmatch(file.name)
    ]
    if found and others:
        text = (
            f"Left out {counted(len(others), 'file')} in {folder}: {listing(others)}. "
            "To choose the files yourself, name them with a glob."
        )
        warnings.warn(text, DataWarning, stacklevel=2)
    return found


def _refuse_versioned_tables(files: list[Path]) -> None:
    folders = {file.parent.absolute() for file in files if file.suffix == ".parquet"}
    for folder in folders.union(*(folder.parents for folder in folders)):
        for kind, log in _TABLE_LOGS.items():
            if any(folder.glob(log)):
                raise InputError(
                    f"{folder} is a table in the {kind} format, whose files include rows that were "
                    "since changed or deleted. Export its current rows to Parquet, and read that."
                )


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
            stream = _peekable(raw, stack)
            stored = stream if path != STDIN and stream.seekable() else None
            stream = _unpacked(stream, stream is stored, name, stack)
            if not (head := stream.peek()):
                raise InputError(f"{name} is empty.")
            yield OpenFile(name, stream, head, stored)
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise InputError(f"{name} is damaged or cut short ({error}). Fetch it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error


def _peekable(stream: Any, stack: ExitStack) -> io.BufferedReader:
    reader = io.BufferedReader(stream, _HEAD_BYTES)
    stack.callback(reader.detach)  # or it would close standard input
    return reader


def _unpacked(stream: Any, can_seek: bool, name: str, stack: ExitStack) -> io.BufferedReader:
    """The stream of the table inside any compression and zips. A workbook stays a zip."""
    for _ in range(_MOST_LAYERS):
        head = stream.peek()
        if unpack := next((f for magic, f in _COMPRESSIONS.items() if re.match(magic, head)), None):
            inner = unpack(stream)
        elif not head.startswith(b"PK\x03\x04"):
            break
        else:
            if not can_seek:
                copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                shutil.copyfileobj(stream, copy)
                stream = _peekable(copy, stack)
            if (inner := _only_member(stream, name)) is None:
                stream.seek(0)
                break
        stream, can_seek = _peekable(stack.enter_context(inner), stack), False
    return stream


def _only_member(stream: BinaryIO, name: str) -> IO[bytes] | None:
    """The one file in a zip, or None if the zip is a workbook."""
    try:
        archive = zipfile.ZipFile(stream)
        # macOS adds hidden files.
        files = [file for file in archive.namelist() if not re.search(r"(^|/)\.[^./]|/$", file)]
        if not any(file.startswith("xl/") or file == "content.xml" for file in files):
            if len(files) != 1:
                raise InputError(f"{name} is a zip archive of {listing(files, 3)}. Unzip it first.")
            return archive.open(files[0])
    except (RuntimeError, UnicodeError) as error:  # a password, or a rare compression
        raise InputError(f"{name} cannot be unzipped here ({error}). Unzip it first.") from error
    if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{name} unpacks to more than the limit of {MAX_WORKBOOK_BYTES // 10**9} GB "
            "for a workbook. Save the table as CSV."
        )
    return None


def _standard_input() -> BinaryIO:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("'-' reads standard input, but nothing is piped in.")
    return sys.stdin.buffer


def format_of(file: OpenFile) -> str:
    """The format, told by content, since names lie and pipes have none."""
    for signature, kind in _SIGNATURES.items():
        if re.match(signature, file.head):
            return kind
    for signature, refusal in _NOT_READ.items():
        if re.match(signature, file.head):
            raise InputError(f"{file.name} {refusal}.")
    text = file.head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    lines = (line.strip() for line in text.splitlines())
    first = next((line for line in lines if line and not line.startswith(b"%")), b"")
    suffixes = Path(file.name).name.lower().split(".")[1:][-2:]
    if first.lower().startswith(b"@relation") or (not first and "arff" in suffixes):
        return "arff"
    if start := re.match(rb'((//|#|```).*\n)*+(\{\s*["}]|\[\s*[\[{])', text):
        more_lines = start[1] or re.match(rb"\{.*\}[ \t]*[\r\n]\s*\S", text)
        named = {"jsonl", "ndjson"}.intersection(suffixes) and text.startswith(b'{"')
        return "jsonl" if more_lines or named else "json"
    if suffixes[-1:] == ["parquet"] and file.head.startswith(b"PAR"):
        return "arrow"
    if re.match(rb"<(!doctype|html|\?xml|table)|%pdf", text, re.IGNORECASE):
        raise InputError(f"{file.name} is a web page or a document. Save its table as CSV.")
    return "delimited"


def read_blocks(file: OpenFile, context: ReadContext) -> Iterator[bytes]:
    """Yield blocks of about `context.batch_bytes`: whole lines in UTF-8, ending in LF or CRLF."""
    rest = b""
    for chunk in utf8_chunks(file, context):
        block = rest + chunk
        end = block.rfind(b"\n") + 1 or block.rstrip(b"\r").rfind(b"\r") + 1
        block, rest = block[:end], block[end:]
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(
                f"{file.name} has a line longer than the limit of {MAX_LINE_BYTES // 10**6} MB. "
                "Each row should be one line."
            )
        if block:
            yield _with_plain_line_ends(block)
    if rest := rest.removesuffix(_DOS_END):
        yield _with_plain_line_ends(rest + b"\n")


def without_first_lines(blocks: Iterator[bytes], count: int) -> Iterator[bytes]:
    for block in blocks:
        if count:
            *skipped, block = block.split(b"\n", min(count, len(block)))
            count -= len(skipped)
        if block:
            yield block


def without_last_lines(blocks: Iterator[bytes], count: int) -> Iterator[bytes]:
    """The blocks, less their last `count` lines that hold more than separators."""
    held = b""
    for block in blocks:
        block = held + block
        end, found = len(block), 0
        while end and found < count:
            end, line_end = block.rfind(b"\n", 0, end - 1) + 1, end
            found += bool(block[end:line_end].strip(b' \t\r\n,;|"'))
        held = block[end:]
        yield block[:end]


def numbered_lines(file: OpenFile, context: ReadContext) -> Iterator[list[tuple[int, str]]]:
    """Yield, block by block, the trimmed lines that are not blank, each with its number."""
    first = 1
    for block in read_blocks(file, context):
        lines = [line.strip() for line in block.decode().split("\n")[:-1]]
        yield [(number, line) for number, line in enumerate(lines, first) if line]
        first += len(lines)


def utf8_chunks(file: OpenFile, context: ReadContext) -> Iterator[bytes]:
    """Yield the file as UTF-8. ASCII is that already, and says nothing of the encoding."""
    stream, encoding = file.stream, context.options.encoding
    chunks = iter(
        lambda: stream.read(context.batch_bytes) + stream.readline(_USUAL_LINE_BYTES), b""
    )
    for first in chunks:
        if encoding or not first.isascii() or b"\0" in first:
            break
        yield first
    else:
        return
    encoding = encoding or _encoding_of(first, file.name, context)
    try:
        texts = codecs.iterdecode(itertools.chain([first], chunks), encoding)
        yield next(texts, "").removeprefix("\ufeff").encode()
        yield from map(str.encode, texts)
    except UnicodeError as error:
        raise InputError(
            f"{file.name} is not {encoding} text throughout ({error}). "
            "Give the right --encoding, or save the file as UTF-8."
        ) from error


def _encoding_of(chunk: bytes, source: str, context: ReadContext) -> str:
    if b"\0" in chunk:  # in UTF-16 and UTF-32, it may end inside a character
        chunk = chunk[: len(chunk) // 4 * 4] or chunk
    found = chardet.detect(chunk, max_bytes=len(chunk), include_encodings=_ENCODINGS)["encoding"]
    if found is None:
        raise InputError(
            f"{source} is not a table that briskmlp reads: CSV or other delimited text, Parquet, "
            "Feather, Excel, ARFF or JSON. If it is text, give its --encoding."
        )
    encoding = codecs.lookup(found).name.removesuffix("-sig")
    if encoding == "cp1252":
        text = (
            "Encoding: not UTF-8, so read as Windows-1252. If letters look wrong, "
            "give the --encoding."
        )
        context.note("encoding", text, warning=bool(_GARBLED.search(chunk)))
    else:
        context.note("encoding", f"Encoding: {encoding}.")
    return encoding


def _with_plain_line_ends(block: bytes) -> bytes:
    has_lone_return = b"\r" in block and _LONE_RETURN.search(block)  # the first test is quicker
    return re.sub(rb"\r+\n|\r", b"\n", block) if has_lone_return else block
