"""A log's bytes as UTF-8, a block at a time, however it was compressed or encoded."""

import codecs
import io
from collections.abc import Iterator
from importlib import import_module
from itertools import chain
from typing import IO

from stackmend.model.errors import InputError

BLOCK = 2**20
_COMPRESSED = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ\0": "lzma"}
_UNREAD = {b"PK\x03\x04": "a zip archive: unpack it first", b"\x28\xb5\x2f\xfd": "compressed with zstd: use `zstdcat`"}


def blocks_of(stream: IO[bytes], name: str) -> Iterator[bytes]:
    """Raises InputError for what is empty, damaged or not text."""
    blocks = _decompressed(stream, name)
    first = next(blocks, b"")
    if reason := next((reason for magic, reason in _UNREAD.items() if first.startswith(magic)), None):
        raise InputError(f"this is {reason}", name)
    blocks = chain([first], blocks)
    if encoding := _wide_encoding(first):
        blocks = (text.encode() for text in codecs.iterdecode(blocks, encoding, errors="replace"))
        first = next(blocks, b"")
        blocks = chain([first], blocks)
    if len(first) < BLOCK // 4 and not first.removeprefix(codecs.BOM_UTF8).strip():
        raise InputError("the log is empty", name)
    if _is_binary(first):
        raise InputError("this is binary data, not a log", name)
    return blocks


def _decompressed(stream: IO[bytes], name: str) -> Iterator[bytes]:
    first = stream.read(BLOCK)
    module = next((module for magic, module in _COMPRESSED.items() if first.startswith(magic)), None)
    if not module:
        return chain([first], iter(lambda: stream.read(BLOCK), b""))
    return _unpacked(import_module(module).open(io.BufferedReader(_Replayed(first, stream))), name)


def _unpacked(file: io.BufferedIOBase, name: str) -> Iterator[bytes]:
    import lzma
    import zlib

    block, any_read = bytearray(), False
    try:
        while piece := file.read1(BLOCK - len(block)):
            block, any_read = block + piece, True
            if len(block) == BLOCK:
                yield bytes(block)
                block = bytearray()
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        # A job that was killed leaves an archive without an end, and what is in it is still worth reading.
        if not (any_read and isinstance(error, EOFError)):
            raise InputError(f"the compressed data is damaged: {error}", name) from None
    yield bytes(block)


class _Replayed(io.RawIOBase):
    """A stream with what was already read put back, since a pipe cannot seek."""

    def __init__(self, first: bytes, rest: IO[bytes]) -> None:
        self._first, self._rest = io.BytesIO(first), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._first.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def _wide_encoding(start: bytes) -> str | None:
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even, odd = start[:2000:2], start[1:2000:2]
    if odd.count(0) > len(odd) * 0.7 and even.count(0) < len(even) * 0.1:
        return "utf-16-le"
    return "utf-16-be" if even.count(0) > len(even) * 0.7 and odd.count(0) < len(odd) * 0.1 else None


def _is_binary(start: bytes) -> bool:
    # A log that was rotated while open has a hole of NULs, so those alone do not count.
    sample = start.replace(b"\0", b"")[:8192]
    controls = len(sample) - len(sample.translate(None, bytes([*range(1, 7), *range(14, 27), *range(28, 32)])))
    return not sample or controls > len(sample) * 0.03 or start.startswith((b"\x7fELF", b"%PDF", b"\x89PNG"))
