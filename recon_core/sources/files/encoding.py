"""Finds a text file's encoding, and gives its content as UTF-8."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from recon_core.errors import SourceError

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_UTF8_LETTER = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|\xe2[\x80\x82][\x80-\xbf]")


def as_utf8(path: Path, name: str, stated: str | None, scratch: Path) -> tuple[str, Path]:
    """The encoding, and a path to the content in UTF-8."""
    encoding = stated or _marked(path)
    if encoding is None or codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
        bad_line = _first_bad_line(path)
        if bad_line is None:
            return encoding or "utf-8", path
        # Windows-1252 accepts almost any bytes, so a file that is partly UTF-8 would be garbled in silence.
        if encoding or any(map(_UTF8_LETTER.search, chunks(path))):
            raise _unreadable(name, "UTF-8", bad_line)
        encoding = "windows-1252"
    decoder, lines = codecs.getincrementaldecoder(encoding)(), 1
    with (scratch / "utf-8").open("w", encoding="utf-8", newline="") as file:
        try:
            for chunk in chunks(path):
                text = decoder.decode(chunk)
                lines += text.count("\n")
                file.write(text)
            file.write(decoder.decode(b"", final=True))
        except UnicodeError as problem:
            read = problem.object[: problem.start].count(b"\n") if isinstance(problem, UnicodeDecodeError) else 0
            raise _unreadable(name, encoding, lines + read) from None
    return encoding, scratch / "utf-8"


def chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(1 << 23):
            yield chunk


def _marked(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(4096)
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 8:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _first_bad_line(path: Path) -> int | None:
    decoder, before = codecs.getincrementaldecoder("utf-8")(), 0
    try:
        for chunk in chunks(path):
            if not chunk.isascii() or decoder.getstate()[0]:
                decoder.decode(chunk)
            before += len(chunk)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as problem:
        left, lines = before + problem.start, 1
        for chunk in chunks(path):
            lines += chunk.count(b"\n", 0, max(left, 0))
            left -= len(chunk)
        return lines
    return None


def _unreadable(name: str, encoding: str, line: int) -> SourceError:
    return SourceError(
        f"{name} is not {encoding} text at line {line:,}. It may be cut short, or mix encodings. "
        "Save it again as UTF-8, or set `encoding` under `read`."
    )
