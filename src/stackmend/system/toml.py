"""`tomllib`, on Python 3.10 too."""

import codecs
import sys

if sys.version_info >= (3, 11):
    from tomllib import TOMLDecodeError, loads
else:
    from tomli import TOMLDecodeError, loads

__all__ = ["TOMLDecodeError", "decoded", "loads"]


def decoded(raw: bytes) -> str:
    """TOML is UTF-8 with no mark, but editors on Windows save it otherwise."""
    text = raw.decode("utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    return text.replace("\r\n", "\n").replace("\r", "\n")
