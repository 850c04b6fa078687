"""Gives a text file's content as UTF-8. charset-normalizer identifies the encoding, unless the agreement states it."""

import codecs
import math
import re
from collections.abc import Iterator
from pathlib import Path

from recon_core.errors import SourceError

# charset-normalizer's names and ours, in order of preference. It accepts the first two only with a byte order mark.
_MARKED = {"utf_32": "utf-32", "utf_16": "utf-16"}
_USUAL = {**_MARKED, "utf_8": "utf-8", "cp1252": "windows-1252"}
_WITH_ZERO_BYTES = {**_MARKED, "utf_16_le": "utf-16-le", "utf_16_be": "utf-16-be"}
_CONTEXT_BYTES = 1024
# Up to the next multiple of four bytes that splits no character of UTF-8, UTF-16 or UTF-32.
_WHOLE_CHARACTERS = re.compile(rb"(?s)(?:.{4})*?..[^\xd8-\xdb]{2}(?![\x80-\xbf])|.*")
_REMEDY = "Save it again as UTF-8, or set `encoding` under `read`."


def as_utf8(path: Path, name: str, stated: str | None, scratch: Path) -> tuple[str, Path]:
    """The encoding, and a path to the content in UTF-8. Every byte is validated, a chunk at a time."""
    encoding = stated or _identify(path, name)
    if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
        for _ in _decoded(path, name, "UTF-8"):
            pass
        return encoding, path
    with (scratch / "utf-8").open("w", encoding="utf-8", newline="") as file:
        file.writelines(_decoded(path, name, encoding))
    return encoding, scratch / "utf-8"


def chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(1 << 23):
            yield chunk


def _identify(path: Path, name: str) -> str:
    from charset_normalizer import from_bytes

    with path.open("rb") as file:
        start = file.read(4096)
    wide = start.count(0) * 8 > len(start)
    names = _WITH_ZERO_BYTES if wide else _USUAL
    # The library ranks encodings by how much the text looks like prose, which tables of codes and symbols do not.
    # So its thresholds are off, and it returns each encoding that fits.
    matches = from_bytes(_sample(path), cp_isolation=list(names), threshold=math.inf, language_threshold=math.inf)
    if not matches:
        raise SourceError(f"{name} is not UTF-8, UTF-16 or Windows-1252 text. {_REMEDY}")
    if wide:  # only the right byte order gives the ASCII of delimiters and digits
        return names[max(matches, key=lambda match: len(str(match).encode("ascii", "ignore"))).encoding]
    return names[min((match.encoding for match in matches), key=list(names).index)]


def _sample(path: Path) -> bytes:
    """The bytes that lead up to the end of the first line that is not ASCII, or else the first lines.

    The library needs its input in memory, and ASCII does not tell the encodings apart.
    """
    offset = 0
    for chunk in chunks(path):
        if not chunk.isascii():
            offset += len(chunk) - len(chunk.lstrip(bytes(range(128))))
            break
        offset += len(chunk)
    else:
        offset = _CONTEXT_BYTES
    start = max(offset - _CONTEXT_BYTES, 0) // 4 * 4
    with path.open("rb") as file:
        file.seek(start)
        window = file.read(64 * _CONTEXT_BYTES)
    line_end = offset - start + len(re.split(rb"[\r\n]", window[offset - start :][:_CONTEXT_BYTES])[0])
    whole = _WHOLE_CHARACTERS.match(window, line_end // 4 * 4)
    return window[: whole.end()] if whole else window


def _decoded(path: Path, name: str, encoding: str) -> Iterator[str]:
    line = 1
    try:
        for text in codecs.iterdecode(chunks(path), encoding):
            line += text.count("\n")
            yield text
    except UnicodeError as problem:
        if isinstance(problem, UnicodeDecodeError):
            line += problem.object.count(b"\n", 0, problem.start)
        raise SourceError(
            f"{name} is not {encoding} text at line {line:,}. It may be cut short, or mix encodings. {_REMEDY}"
        ) from None
