"""A spec file's text, however it was saved."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from stackmend.model.errors import InputError
from stackmend.model.spec import Origin
from stackmend.specs.limits import MAX_BYTES, MAX_LINES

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
_ENCODINGS = "utf_8 utf_16 utf_32 cp1252 gb18030 cp932 cp949 cp1251 latin_1"
_NOT_TEXT = (
    "this is not a text file, or its encoding is unclear or mixed (as after PowerShell's `>>`); save it as UTF-8"
)
_LONGEST_QUOTE = 1000


class Fit(IntEnum):
    """How well a file's content suits a reader. The best fit reads it."""

    NO = 0
    FALLBACK = 1
    CONTAINED = 2  # the file is something else, such as a log, with a spec inside it
    LIKELY = 3
    CERTAIN = 4


class Source:
    """A decoded file. `text` has plain newlines and no byte-order mark, and every offset counts its characters."""

    def __init__(self, path: Path, saved: str, encoding: str = "utf_8", bom: bool = False) -> None:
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
        """Yield the offset and the plain text of each line."""
        return zip(self._line_starts, self.plain.split("\n"), strict=False)

    def line_number(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def line_start(self, number: int) -> int:
        return self._line_starts[min(number, len(self._line_starts) - 1) - 1]

    def line_span(self, offset: int) -> Span:
        number = self.line_number(offset)
        return self._line_starts[number - 1], self._line_starts[number] - 1

    def origin(self, start: int, end: int | None = None) -> Origin:
        """Return the origin of a span. One without an end cannot be edited in place."""
        first, last = self.line_span(start)
        line = self.text[first : min(last, first + _LONGEST_QUOTE)].strip()
        return Origin(self.path, self.line_number(start), line, None if end is None else (start, end))

    def origin_of_line(self, number: int) -> Origin:
        return self.origin(self.line_start(number))

    def error(self, cause: str, offset: int) -> InputError:
        return InputError(cause, self.path, self.line_number(offset))

    def spliced(self, splices: Iterable[Splice]) -> str:
        """Return the text as saved, with spans replaced. Untouched lines keep their own line ends."""
        wide = [found.start() - count for count, found in enumerate(re.finditer("\r\n", self.saved))]
        counts = {end: self.saved.count(end) - len(wide) for end in ("\n", "\r")} | {"\r\n": len(wide)}
        newline = max(counts, key=counts.__getitem__)
        parts, done = [], 0
        for start, end, text in sorted(splices, key=lambda splice: splice[:2]):
            parts += [self.saved[done : start + bisect_left(wide, start)], text.replace("\n", newline)]
            done = max(done, end + bisect_left(wide, end))
        return "".join([*parts, self.saved[done:]])

    def encoded(self, saved: str) -> bytes:
        return (f"\ufeff{saved}" if self.bom else saved).encode(self.encoding, errors="replace")


def as_typed(text: str) -> str:
    """Replace typographic characters with ASCII, and colour codes with spaces. The length is kept."""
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
    # Any short file passes for unmarked UTF-16, but a spec in it would have NUL bytes.
    encodings = _ENCODINGS.split() + (["utf_16_le", "utf_16_be"] if b"\0" in raw else [])
    matches = from_bytes(raw, cp_isolation=encodings, preemptive_behaviour=False)
    # UTF-8 is not valid by chance, though an emoji in it can look more like Cyrillic or Chinese.
    match = min(matches, key=lambda found: found.encoding != "utf_8", default=None)
    if match is None:
        raise InputError(_NOT_TEXT, path)
    encoding = match.encoding
    if encoding in ("utf_16", "utf_32"):  # a patch keeps the byte order, which these codecs would not
        encoding += "_le" if raw.startswith(b"\xff") else "_be"
    source = Source(path, str(match), encoding, match.bom)
    if source.text.count("\n") > MAX_LINES:
        raise InputError(f"it has more than {MAX_LINES:,} lines, the limit for a spec", path)
    # Control characters, or the letter that an ASCII line's end becomes when it is appended to UTF-16.
    if binary := re.search(r"[\x00-\x06]|[\u0a0d\u0a20-\u0a7e]\Z", source.text):
        raise source.error(_NOT_TEXT, binary.start())
    if "<<<<<<< " in source.text and (conflict := re.search(r"(?m)^<{7} ", source.text)):
        raise source.error("a merge conflict starts here; resolve it first", conflict.start())
    return source


def parse_json(source: Source, opening: str) -> Any:
    """Parse the JSON value that starts at the first `opening` bracket. Text may follow it, as pip's notice does."""
    try:
        return json.JSONDecoder().raw_decode(source.plain, source.plain.index(opening))[0]
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "it nests too deeply")
        raise InputError(f"this is not valid JSON: {cause}", source.path, getattr(error, "lineno", None)) from None
