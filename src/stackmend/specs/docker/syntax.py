"""A Dockerfile's instructions."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from stackmend.specs.shell import GAP
from stackmend.specs.source import Source, Span

_HEREDOC = re.compile(r"""(?<![<\w])<<-?(["']?)([A-Za-z_][\w.-]*)\1""")


class Instruction(NamedTuple):
    keyword: str  # upper case
    start: int
    end: int  # after its last here-document
    text: str  # what follows the keyword
    offset: int  # of `text`
    heredocs: tuple[Span, ...]


def instructions(source: Source) -> Iterator[Instruction]:
    directive = re.match(r"(?:#\s*\w+\s*=.*\n){0,3}?#\s*escape\s*=\s*`", source.plain, re.IGNORECASE)
    escape = "`" if directive else "\\"
    lines = source.lines()
    for start, line in lines:
        if _is_blank(line):
            continue
        text = _continued(line, lines, escape)
        keyword = re.match(rf"[\s{GAP}]*([^\s{GAP}]*)[\s{GAP}]*", text)
        assert keyword
        end, heredocs = start + len(text), []
        if keyword[1].upper() in ("RUN", "COPY", "ADD"):
            for opening in _HEREDOC.finditer(text):
                body, end = _heredoc(source, lines, opening[2], end)
                heredocs.append(body)
        yield Instruction(keyword[1].upper(), start, end, text[keyword.end() :], start + keyword.end(), tuple(heredocs))


def _is_blank(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#")


def _continued(line: str, lines: Iterator[tuple[int, str]], escape: str) -> str:
    pieces = []
    while line.rstrip().endswith(escape):
        pieces.append(line.rstrip()[:-1].ljust(len(line) + 1, GAP))
        for _, line in lines:
            if not _is_blank(line):
                break
            pieces.append(GAP * (len(line) + 1))
        else:
            return "".join(pieces).rstrip(GAP)
    return "".join([*pieces, line])


def _heredoc(source: Source, lines: Iterator[tuple[int, str]], delimiter: str, after: int) -> tuple[Span, int]:
    for start, line in lines:
        if line.strip() == delimiter:
            return (after + 1, start), start + len(line)
    raise source.error(f"no line {delimiter} ends this here-document", after)
