"""Gives a text file's content as UTF-8. charset-normalizer identifies the encoding, unless the agreement states it."""

import codecs
import math
import re
from collections.abc import Iterator
from pathlib import Path

from recon_core.errors import SourceError

# charset-normalizer's names, and ours.
_ENCODINGS = {
    "utf_8": "utf-8", "cp1252": "windows-1252", "utf_16": "utf-16", "utf_16_le": "utf-16-le", "utf_16_be": "utf-16-be",
    "utf_32": "utf-32",
}  # fmt: skip
_UTF8_LETTER = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|\xe2[\x80\x82][\x80-\xbf]")
_REMEDY = "Save it again as UTF-8, or set `encoding` under `read`."


def as_utf8(path: Path, name: str, stated: str | None, scratch: Path) -> tuple[str, Path]:
    """The encoding, and a path to the content in UTF-8. Every byte is validated, a chunk at a time."""
    encoding = stated or _identify(path, name)
    # Windows-1252 accepts almost any bytes. A file that is partly UTF-8 is refused, or it could match a garbled load.
    if encoding == "windows-1252" and not stated and any(map(_UTF8_LETTER.search, chunks(path))):
        encoding = "utf-8"
    if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
        for _ in _decoded(path, name, "UTF-8"):
            pass
        return encoding, path
    with (scratch / "utf-8").open("w", encoding="utf-8", newline="") as file:
        file.writelines(_decoded(path, name, encoding))
    return encoding, scratch / "utf-8"


def chunks(path: Path) -> Iterator[bytes]:
    """Each ends with a whole line."""
    with path.open("rb") as file:
        while chunk := file.read(1 << 23) + file.readline(1 << 23):
            yield chunk


def _identify(path: Path, name: str) -> str:
    """By the first chunk that is not plain ASCII, since the library needs its input in memory."""
    sample = next((chunk for chunk in chunks(path) if not chunk.isascii() or b"\0" in chunk), None)
    if sample is None:
        return "utf-8"
    from charset_normalizer import from_bytes

    whole = sample + bytes(-len(sample) % 4)  # a line break of UTF-16 or UTF-32 ends in zero bytes
    allowed = [each for each in _ENCODINGS if b"\0" in sample or not each.endswith(("_le", "_be"))]
    fitting = from_bytes(whole, cp_isolation=allowed, threshold=math.inf)
    if not fitting:
        raise SourceError(f"{name} is not UTF-8, UTF-16 or Windows-1252 text. {_REMEDY}")
    # The library's own best is the most like prose, by which it garbles some UTF-8 with € or ✓.
    best = max(fitting, key=lambda match: _like_a_table(str(match)))
    return _ENCODINGS[best.encoding]


def _like_a_table(text: str) -> tuple[bool, int, int]:
    """Fewer NULs than lines; then the most ASCII, as in delimiters and digits; and then the fewest characters."""
    filled = text.replace("\0", "")
    return text.rstrip("\0").count("\0") < text.count("\n"), len(filled.encode("ascii", "ignore")), -len(text)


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
