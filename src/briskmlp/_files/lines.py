"""Turn a file's bytes into blocks of whole lines in UTF-8, each ending in LF or CRLF."""

import codecs
import io
import re
from collections.abc import Iterator
from typing import IO, AnyStr

import numpy as np

from .._errors import InputError
from .options import MAX_LINE_BYTES, Job
from .sources import OpenFile

_MARKS = {  # UTF-32's marks begin like UTF-16's, so they come first
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}


def read_blocks(file: OpenFile, job: Job) -> Iterator[bytes]:
    """Yield the file in blocks of about `job.batch_bytes`."""
    encoding = job.options.encoding or _evident_encoding(file)
    blocks = _decoded(file, encoding, job) if encoding else _utf8_or_windows(file, job)
    for index, block in enumerate(blocks):
        if index == 0:
            block = block.removeprefix(codecs.BOM_UTF8)
        if not block.endswith(b"\n"):
            block = block.removesuffix(b"\x1a") + b"\n"  # DOS ends a file with Ctrl-Z
        yield _without_lone_returns(block)


def numbered_lines(file: OpenFile, job: Job) -> Iterator[list[tuple[int, str]]]:
    """Yield, block by block, the trimmed lines that are not blank, each with its number."""
    first = 1
    for block in read_blocks(file, job):
        lines = [line.strip() for line in block.decode().split("\n")[:-1]]
        yield [(number, line) for number, line in enumerate(lines, first) if line]
        first += len(lines)


def _evident_encoding(file: OpenFile) -> str | None:
    for mark, encoding in _MARKS.items():
        if file.head.startswith(mark):
            return encoding
    even, odd = file.head[0::2].count(0), file.head[1::2].count(0)
    if max(even, odd) > len(file.head) / 4 > 5 * min(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    if len(re.findall(rb"[\x00-\x08\x0e-\x19]", file.head)) > max(2, len(file.head) / 25):
        raise InputError(
            f"{file.name} is not a table that briskmlp reads: CSV or other delimited text, "
            "Parquet, Excel, ARFF or JSON Lines. If it is text, give its --encoding."
        )
    return None


def _whole_lines(stream: IO[AnyStr], file: OpenFile, job: Job) -> Iterator[AnyStr]:
    while block := stream.read(job.batch_bytes):
        yield block + _rest_of_line(stream, file)


def _whole_lines_on_disk(file: OpenFile, job: Job) -> Iterator[bytes]:
    """The same, but finding each block's end first, which saves copying it."""
    stream = file.stream
    while True:
        start = stream.tell()
        stream.seek(start + job.batch_bytes)
        size = job.batch_bytes + len(_rest_of_line(stream, file))
        stream.seek(start)
        if not (block := stream.read(size)):
            return
        yield block


def _rest_of_line(stream: IO[AnyStr], file: OpenFile) -> AnyStr:
    rest = stream.readline(MAX_LINE_BYTES)
    if len(rest) == MAX_LINE_BYTES:
        raise InputError(
            f"{file.name} has a line longer than the limit of {MAX_LINE_BYTES // 10**6} MB. "
            "Each row should be one line."
        )
    return rest


def _text_blocks(file: OpenFile, encoding: str, job: Job) -> Iterator[str]:
    text = io.TextIOWrapper(file.stream, encoding)  # which also turns every line end into LF
    try:
        yield from _whole_lines(text, file, job)
    finally:
        if not text.closed:
            text.detach()


def _decoded(file: OpenFile, encoding: str, job: Job) -> Iterator[bytes]:
    job.note("encoding", f"Encoding: {encoding}.")
    try:
        for block in _text_blocks(file, encoding, job):
            yield block.encode()
    except UnicodeError as error:
        raise InputError(
            f"{file.name} is not {encoding} text throughout ({error}). "
            "Give the right --encoding, or save the file as UTF-8."
        ) from error


def _utf8_or_windows(file: OpenFile, job: Job) -> Iterator[bytes]:
    """UTF-8, unless the first character past ASCII, however late it comes, shows otherwise."""
    if b"\n" in file.head and file.stream is file.stored:
        blocks = _whole_lines_on_disk(file, job)
    elif b"\n" in file.head:
        blocks = _whole_lines(file.stream, file, job)
    else:  # the lines may end in CR alone; latin-1 keeps every other byte as it is
        blocks = (text.encode("latin-1") for text in _text_blocks(file, "latin-1", job))
    encoding = ""
    for block in blocks:
        if not block.isascii():
            encoding = encoding or _guess_encoding(block, job)
            try:
                text = block.decode(encoding)
            except UnicodeDecodeError as error:
                near = block[max(error.start - 20, 0) : error.end + 20].decode("ascii", "replace")
                raise InputError(
                    f"{file.name} is neither UTF-8 nor Windows-1252 throughout: see the text "
                    f"{near!r}. Give its --encoding, or save the file as UTF-8."
                ) from error
            if encoding != "utf-8":
                block = text.encode()
        yield block


def _guess_encoding(block: bytes, job: Job) -> str:
    try:
        block.decode()
    except UnicodeDecodeError as error:
        if block[: error.start].isascii():
            # Western text has single accents. Runs of them are Cyrillic, Greek or Chinese.
            foreign = re.search(rb"[\x80-\xff]{3}", block[error.start : error.start + 100_000])
            job.note(
                "encoding",
                "Encoding: not UTF-8, so read as Windows-1252. If letters look wrong, "
                "give the --encoding.",
                warning=bool(foreign),
            )
            return "cp1252"
    job.note("encoding", "Encoding: utf-8.")
    return "utf-8"


def _without_lone_returns(block: bytes) -> bytes:
    if b"\r" not in block:
        return block
    codes = np.frombuffer(block, np.uint8)
    if (codes[np.flatnonzero(codes == ord("\r")) + 1] == ord("\n")).all():
        return block
    return re.sub(rb"\r+\n|\r", b"\n", block)
