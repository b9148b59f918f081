"""pyproject.toml."""

import re

from stackmend.specs.registry import Fit, Reader, lazy
from stackmend.specs.source import Source


def recognise(source: Source) -> Fit:
    heading = r"(?m)^[ \t]*\[+ *(?:project[\]. ]|tool\.|build-system *\]|dependency-groups *\])"
    return Fit.LIKELY if "[" in source.text and re.search(heading, source.plain) else Fit.NO


READER = Reader(
    recognise,
    read=lazy("toml.pyproject:read_pyproject"),
    editor=lazy("toml.editor:TomlEditor"),
    file_names=("pyproject.toml",),
    rank=30,
)
