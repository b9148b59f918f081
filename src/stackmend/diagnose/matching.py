"""Try one rule on one line."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from stackmend.diagnose.templates import filled
from stackmend.knowledge.rule import Rule

FARTHEST = 200

compiled = cache(re.compile)


@dataclass(frozen=True, slots=True)
class Match:
    rule: Rule
    index: int
    captures: dict[str, str]
    support: tuple[int, ...]  # the lines that `near` and `details` matched
    exact: int  # how much exact text it matched


def match_rule(rule: Rule, texts: Sequence[str], index: int) -> Match | None:
    text = texts[index]
    pairs = zip(rule.phrases, rule.pattern, strict=True)
    found = next(filter(None, (compiled(pattern).search(text) for phrase, pattern in pairs if phrase in text)), None)
    if not found or any(_nearest(pattern, texts, index, rule.within) for pattern in rule.unless):
        return None
    own = _captures(found)
    captures, support = dict(own), []
    for pattern in (*rule.near, *rule.details):
        if other := _nearest(pattern, texts, index, rule.within):
            captures = _captures(other[1]) | captures
            support.append(other[0])
        elif pattern in rule.near:
            return None
    if rule.needs and filled(rule.needs, captures) is None:
        return None
    exact = max(len(phrase) for phrase in rule.phrases if phrase in text)
    return Match(rule, index, captures, tuple(support), max(exact, min(len(found[0]), 80) - len("".join(own.values()))))


def _captures(found: re.Match[str]) -> dict[str, str]:
    return {name: value for name, value in found.groupdict().items() if value}


def _nearest(pattern: str, texts: Sequence[str], index: int, within: int) -> tuple[int, re.Match[str]] | None:
    search = compiled(pattern).search
    return next(((at, found) for at in _outwards(index, within, len(texts)) if (found := search(texts[at]))), None)


def _outwards(index: int, within: int, count: int) -> Iterator[int]:
    yield index
    for distance in range(1, min(within, FARTHEST) + 1):
        yield from (at for at in (index - distance, index + distance) if 0 <= at < count)
