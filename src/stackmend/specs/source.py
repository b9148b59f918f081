"""A spec file's text, however it was saved."""

import codecs
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from stackmend.model.errors import InputError
from stackmend.model.spec import Origin
from stackmend.specs.limits import MAX_BYTES

Span = tuple[int, int]
Splice = tuple[int, int, str]

# What a web page or word processor puts in place of ASCII. Each stays one character, so that offsets hold.
_LOOKALIKES = str.maketrans(
    dict.fromkeys("\xa0\u2002\u2003\u2007\u2009\u200a\u200b\u202f\u2060\u3000\ufeff\x0c\x1a", " ")
    | dict.fromkeys("‘’", "'")
    | dict.fromkeys("“”„", '"')
    | dict.fromkeys("‐‑–—−", "-")
    | {"＝": "=", "，": ",", "＃": "#"}
)
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_LONGEST_QUOTE = 1000


class Source:
    """`text` has plain newlines and no byte-order mark. Every offset counts its characters."""

    def __init__(self, path: Path, saved: str, encoding: str = "utf-8", bom: bytes = b"") -> None:
        self.path, self.saved, self.encoding, self.bom = path, saved, encoding, bom
        self.text = saved.replace("\r\n", "\n").replace("\r", "\n")

    @cached_property
    def plain(self) -> str:
        """The text without what pasting adds: typographic characters, colour codes and Markdown fences."""
        text = as_typed(self.text)
        return re.sub(r"(?m)^ *```[\w -]*$", lambda fence: " " * len(fence[0]), text) if "```" in text else text

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.text.split("\n"))]

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each plain line, after its offset."""
        return zip(self._line_starts, self.plain.split("\n"), strict=False)

    def line_number(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def line_span(self, offset: int) -> Span:
        number = self.line_number(offset)
        return self._line_starts[number - 1], self._line_starts[number] - 1

    def origin(self, start: int, end: int | None = None) -> Origin:
        """Where something is written. Without an end, it cannot be edited in place."""
        first, last = self.line_span(start)
        line = self.text[first : min(last, first + _LONGEST_QUOTE)].strip()
        return Origin(self.path, self.line_number(start), line, None if end is None else (start, end))

    def origin_of_line(self, number: int) -> Origin:
        return self.origin(self._line_starts[min(number, len(self._line_starts) - 1) - 1])

    def error(self, cause: str, offset: int) -> InputError:
        return InputError(cause, self.path, self.line_number(offset))

    def spliced(self, splices: Iterable[Splice]) -> str:
        """The text as saved, with spans replaced. Untouched lines keep their own line ends."""
        wide = [found.start() - count for count, found in enumerate(re.finditer("\r\n", self.saved))]
        usual = max(("\r\n", "\r", "\n"), key=lambda end: self.saved.count(end) - (len(end) == 1) * len(wide))
        newline = usual if usual in self.saved else "\n"
        parts, done = [], 0
        for start, end, text in sorted(splices, key=lambda splice: splice[:2]):
            parts += [self.saved[done : start + bisect_left(wide, start)], text.replace("\n", newline)]
            done = max(done, end + bisect_left(wide, end))
        return "".join([*parts, self.saved[done:]])

    def encoded(self, saved: str) -> bytes:
        return self.bom + saved.encode(self.encoding, errors="replace")


def as_typed(text: str) -> str:
    """Plain characters in place of typographic ones, and spaces in place of colour codes. The length is kept."""
    if "\x1b" in text:
        text = re.sub(r"\x1b\[[\d;]*[mK]", lambda code: " " * len(code[0]), text)
    return text if text.isascii() else text.translate(_LOOKALIKES)


def load(path: Path) -> Source:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError((error.strerror or "it cannot be read").lower(), path) from error
    if len(raw) > MAX_BYTES:
        raise InputError(f"it is larger than {MAX_BYTES // 2**20} MiB, the limit for a spec", path)
    source = _decode(path, raw)
    if binary := re.search(r"[\x00-\x06]", source.text):
        raise source.error("this is not a text file", binary.start())
    if "<<<<<<< " in source.text and (conflict := re.search(r"(?m)^<{7} ", source.text)):
        raise source.error("a merge conflict starts here; resolve it first", conflict.start())
    return source


def _decode(path: Path, raw: bytes) -> Source:
    if b"\0" in raw and re.search(rb"[\w.=]{3}\r?\n(?!\0)", raw):
        # PowerShell's `>>` appends UTF-16 to whatever is there, and other shells append ASCII to its files.
        narrow = re.sub(rb"\0|\xff\xfe|\xef\xbb\xbf", b"", raw)
        if narrow.isascii():
            return Source(path, narrow.decode())
    bom, marked = next((pair for pair in _BOMS if raw.startswith(pair[0])), (b"", None))
    for encoding in filter(None, (marked or _unmarked_encoding(raw), "utf-8", "cp1252")):
        try:
            return Source(path, raw[len(bom) :].decode(encoding), encoding, bom)
        except (UnicodeError, LookupError):
            continue
    return Source(path, raw[len(bom) :].decode("latin-1"), "latin-1", bom)


def _unmarked_encoding(raw: bytes) -> str | None:
    if b"\0" in raw[:2]:
        return "utf-16-be" if raw[0] == 0 else "utf-16-le"
    if not raw.isascii() and (declared := re.match(rb"(?:.*\n)?#.*?coding[:=] *([-\w.]+)", raw[:400])):
        return declared[1].decode()
    return None
