"""A log or bug report with a freeze, a package table or a conda transaction in it."""

import re

from stackmend.model.spec import Spec
from stackmend.specs.logs import packages_in_log
from stackmend.specs.registry import Fit, Reader
from stackmend.specs.source import Source

# A requirement has at most one word before its comparison. A sentence has more; BuildKit numbers its lines.
_PROSE = r"#\d+ |(?!-|.{0,30}\binstall\s)[^\s=<>;@#]+\s+[^\s=<>;@#~!\[(]"


def recognise(source: Source) -> Fit:
    lines = [line for line in map(str.strip, source.plain.split("\n")) if line[:1] not in "#" or line[1:2].isdigit()]
    spaced = [line for line in lines if " " in line]
    others = sum(bool(re.match(_PROSE, line)) for line in spaced)
    is_report = 4 * others > len(lines) or "Traceback (most recent call last)" in source.text
    if not is_report or not (spec := packages_in_log(source.plain)):
        return Fit.NO
    # A requirements file with remarks in it has entries that no freeze has, and they must not be lost.
    listed = {item.origin.text for item in spec.requirements}
    unlisted = sum(line not in listed and bool(re.fullmatch(r"[A-Za-z][\w.-]*([<>=~]=\S+)?", line)) for line in lines)
    return Fit.CONTAINED if unlisted < max(len(listed), others) / 4 + 1 else Fit.NO


def read(source: Source) -> Spec:
    spec = packages_in_log(source.plain, source.path)
    assert spec
    return spec


READER = Reader(recognise, read, rank=99)
