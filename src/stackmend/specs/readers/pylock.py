"""pylock.toml. A lock is its tool's to write, so it has no editor."""

import re

from stackmend.specs.registry import Fit, Reader, lazy
from stackmend.specs.source import Source


def recognise(source: Source) -> Fit:
    found = "lock-version" in source.text and re.search(r"(?m)^[ \t]*lock-version *=", source.plain)
    return Fit.CERTAIN if found and "[[package]]" not in source.text else Fit.NO  # poetry.lock has the key too


READER = Reader(recognise, lazy("toml.pylock:read_pylock"), file_names=("pylock.toml", "pylock.*.toml"), rank=45)
