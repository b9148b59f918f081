"""Reduce a log of any size to the stretches worth reading closely, in one pass and bounded memory.

A small log is kept whole. Of a large one we keep the start, the end, and the surroundings of the first and the last few
lines that each known phrase occurs in.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from stackmend.diagnose.lines import LONGEST, read_lines
from stackmend.diagnose.matching import compiled

WHOLE = 2**19
_HEAD, _TAIL, _BEFORE, _AFTER = 2**14, 2**17, 2**13, 2**12
_LATEST = 3  # blocks whose last occurrence of a phrase is kept
_TRIES = 24  # occurrences in one block, from each end, that are tried against the phrase's patterns
_COLOUR = re.compile(rb"\x1b\[[0-9;]*[mK]")

Phrases = Mapping[str, Sequence[str]]  # each with patterns, of which one must match its line; or none, for any line
Finder = Callable[[bytes], Iterable[int]]


class _Stretch(NamedTuple):
    offset: int
    line: int
    data: bytes


def excerpt(blocks: Iterable[bytes], phrases: Callable[[], Phrases]) -> list[tuple[int, str]]:
    """Stretches of text, each with the number of its first line."""
    blocks, start = iter(blocks), b""
    while len(start) <= WHOLE and (block := next(blocks, None)) is not None:
        start += block
    if len(start) <= WHOLE:
        return [(1, _decoded(start))]
    return [(s.line, _decoded(s.data)) for s in _merged(_Sieve(phrases()).sift(chain([start], blocks)))]


def _decoded(data: bytes) -> str:
    return data.decode(errors="replace")


class _Sieve:
    def __init__(self, phrases: Phrases) -> None:
        by_key: dict[bytes, list[str]] = {}
        for phrase, patterns in phrases.items():
            key = max(re.split("['\"]", phrase), key=len).encode()  # compilers print curly quotes
            by_key.setdefault(key, []).extend(patterns or [""])
        self._keys, self._patterns = list(by_key), list(by_key.values())
        self._present = hyperscan_finder(self._keys) or plain_finder(self._keys)
        self._first: dict[int, _Stretch] = {}
        self._latest: dict[int, deque[_Stretch]] = {}

    def sift(self, blocks: Iterable[bytes]) -> list[_Stretch]:
        window, head, scanned = _Stretch(0, 1, b""), b"", 0
        for block in blocks:
            data = window.data + (_COLOUR.sub(b"", block) if b"\x1b" in block else block)
            head = head or data[:_HEAD]
            # The end is left for the next round, which can see what follows it; the last one is part of the tail.
            end = max(len(data) - _AFTER, scanned)
            self._scan(window._replace(data=data), scanned, end)
            drop = max(len(data) - _TAIL, 0)
            window = _Stretch(window.offset + drop, window.line + data.count(b"\n", 0, drop), data[drop:])
            scanned = end - drop
        return [_Stretch(0, 1, head), *self._first.values(), *chain(*self._latest.values()), window]

    def _scan(self, window: _Stretch, start: int, end: int) -> None:
        data, hits = window.data, []
        for key in self._present(data[max(start - 200, 0) : end]):
            if key not in self._first and (at := self._occurrence(data, key, start, end, data.find)) >= 0:
                hits.append((at, key))
            if (at := self._occurrence(data, key, start, end, data.rfind)) >= 0:
                hits.append((at, key))
        line, counted = window.line, 0
        for at, key in sorted(hits):
            begin = max(at - _BEFORE, 0)
            line, counted = line + data.count(b"\n", counted, begin), begin
            stretch = _Stretch(window.offset + begin, line, data[begin : at + _AFTER])
            if self._first.setdefault(key, stretch) is not stretch:
                self._latest.setdefault(key, deque(maxlen=_LATEST)).append(stretch)

    def _occurrence(self, data: bytes, key: int, start: int, end: int, find: Callable[..., int]) -> int:
        """The first or last place where the key is part of a line that one of its patterns matches."""
        start, forwards = max(start - 200, 0), find == data.find
        for _ in range(_TRIES):
            if (at := find(self._keys[key], start, end)) < 0:
                break
            nearby = max(at - LONGEST // 2, 0)
            left = max(data.rfind(b"\n", nearby, at) + 1, nearby)
            raw = data[left : at + LONGEST // 2].partition(b"\n")[0]
            texts = [line.text for line in read_lines([(0, _decoded(raw))])]
            if any(compiled(pattern).search(text) for pattern in self._patterns[key] for text in texts):
                return at
            start, end = (left + len(raw), end) if forwards else (start, left)
        return -1


def hyperscan_finder(keys: Sequence[bytes]) -> Finder | None:
    try:
        import hyperscan
    except ImportError:  # it has no wheel for some machines
        return None
    database = hyperscan.Database()
    expressions = [b"".join(b"\\x%02x" % byte for byte in key) for key in keys]
    database.compile(expressions=expressions, ids=list(range(len(keys))), flags=hyperscan.HS_FLAG_SINGLEMATCH)

    def present(data: bytes) -> list[int]:
        found: list[int] = []
        database.scan(data, match_event_handler=lambda key, *_: found.append(key))
        return found

    return present


def plain_finder(keys: Sequence[bytes]) -> Finder:
    def present(data: bytes) -> list[int]:
        # Logs repeat themselves, so the distinct words are far less text to search than the block.
        words = b" ".join(set(data.split()))
        longest = (max(key.split(), key=len, default=b"") for key in keys)
        return [index for index, word in enumerate(longest) if word in words and keys[index] in data]

    return present


def _merged(stretches: list[_Stretch]) -> Iterator[_Stretch]:
    current, *rest = sorted(stretches)
    for stretch in rest:
        overlap = current.offset + len(current.data) - stretch.offset
        if overlap >= 0:
            current = current._replace(data=current.data + stretch.data[overlap:])
        else:
            yield current._replace(data=_without_last_fragment(current.data))
            current = _without_first_fragment(stretch)
    yield current


def _without_last_fragment(data: bytes) -> bytes:
    cut = data.rfind(b"\n", -LONGEST)
    return data[: cut + 1] if cut >= 0 else data


def _without_first_fragment(stretch: _Stretch) -> _Stretch:
    cut = stretch.data.find(b"\n", 0, LONGEST) + 1
    return _Stretch(stretch.offset + cut, stretch.line + bool(cut), stretch.data[cut:])
