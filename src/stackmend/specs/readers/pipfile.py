"""Pipenv's Pipfile."""

import re

from stackmend.specs.registry import Fit, Reader, lazy
from stackmend.specs.source import Source


def recognise(source: Source) -> Fit:
    found = "packages" in source.text and re.search(r"(?m)^[ \t]*\[ *(?:dev-)?packages *\]", source.plain)
    return Fit.LIKELY if found else Fit.NO


READER = Reader(
    recognise,
    read=lazy("toml.pipfile:read_pipfile"),
    editor=lazy("toml.editor:TomlEditor"),
    file_names=("pipfile",),
    rank=35,
)
