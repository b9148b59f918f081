"""An EasyBuild easyconfig."""

import re

from stackmend.specs.registry import Fit, Reader, lazy
from stackmend.specs.source import Source


def recognise(source: Source) -> Fit:
    keys = ("name", "version", "(?:toolchain|easyblock)")
    is_one = "toolchain" in source.text or "easyblock" in source.text
    if not is_one or not all(re.search(rf"(?m)^{key} *=", source.plain) for key in keys):
        return Fit.NO
    first = re.search(r"(?m)^[ \t]*([^#\s])", source.plain)
    return Fit.NO if first and first[1] == "[" else Fit.CERTAIN  # TOML and INI have such keys too


READER = Reader(recognise, lazy("easybuild.reading:read_easyconfig"), file_names=("*.eb",), rank=80)
