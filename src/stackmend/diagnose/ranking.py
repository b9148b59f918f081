"""Whether the work failed, and which suspect is to blame.

A suspect starts from the weight of what it says. It loses by the work that went on between it and the next sign of
failure, and by standing in an earlier part of the log that the work recovered from.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from stackmend.diagnose.context import normalised
from stackmend.diagnose.log import Log, next_at_or_after
from stackmend.diagnose.marks import FAREWELL, Mark
from stackmend.diagnose.suspects import CAUSE, ECHO, ERROR_LINE, EXCEPTION, GENERAL, HINT, Suspect

_RECOVERY = 12  # lines of progress after which a failure belongs to an earlier attempt
_CLOSING_LINES = 4


def last_failure(log: Log, suspects: Sequence[Suspect]) -> int | None:
    """The last sign of a failure that the work did not get over."""
    end = len(log.texts)
    if (abandoned := log.last_marked(Mark.ABANDONED)) >= 0:
        return abandoned
    success = log.last_marked(Mark.SUCCEEDED)
    signs = [index for index, mark in log.marks.items() if mark is Mark.FAILED]
    if max(signs, default=-1) > success:
        return max(signs)
    farewell = closing_words(log)
    for suspect in reversed(suspects):
        if suspect.at < success:
            break
        raised, went_on = suspect.raised, log.progress_between(suspect.at, end)
        if raised and raised.uncaught and raised.index == suspect.at:
            # Buffered output lands after the traceback, so progress alone does not show that it was survived.
            stopped = farewell < suspect.at or went_on < 3
        elif suspect.at in log.marks:
            stopped = farewell < suspect.at and went_on < 20 * _RECOVERY
        else:
            stopped = farewell <= suspect.at and _ends_the_log(log, suspect, went_on)
        if stopped:
            return suspect.at
    return None


def _ends_the_log(log: Log, suspect: Suspect, went_on: int) -> bool:
    if suspect.weight == HINT or suspect.weight < ERROR_LINE or log.is_probe(suspect.at):
        return False
    if suspect.weight == ERROR_LINE:
        return went_on == 0 and len(log.texts) - suspect.at <= 30
    return went_on <= (2 if suspect.weight < CAUSE else 4)


def closing_words(log: Log) -> int:
    """The line near the end in which a program says that it is through, or -1."""
    tracebacks = log.tracebacks
    ignored = {i for raised in tracebacks.raised if raised.ignored for i in range(raised.start - 1, raised.index + 1)}
    own = [index for index in range(max(len(log.texts) - 100, 0), len(log.texts)) if index not in ignored]
    for index in reversed(own[-_CLOSING_LINES:]):
        text = log.texts[index][:300]
        if index in tracebacks.quoted or re.search(r"(?i)error|fail|cannot|finished with status|\.\.\.", text):
            continue
        raised = tracebacks.owner.get(index)
        if raised and not raised.ignored and raised.uncaught:
            continue
        if re.search(FAREWELL, text) and not log.progress_between(index, len(log.texts)):
            return index
    return -1


def ranked(log: Log, suspects: Sequence[Suspect]) -> list[tuple[float, Suspect]]:
    """The suspects with their scores, the likeliest first. Of equals, the first in the log caused the others."""
    fatal = (raised.index for raised in log.tracebacks.raised if raised.uncaught and not raised.later)
    signs = sorted({*fatal, *(index for index, mark in log.marks.items() if mark is not Mark.SUCCEEDED)})
    signs = signs if signs and signs[-1] > log.last_marked(Mark.SUCCEEDED) else [*signs, len(log.texts)]
    attempt, blamed = _last_attempt(log, signs), _blamed_packages(log)
    by_line = {suspect.at: suspect for suspect in suspects}
    scored = []
    for suspect in suspects:
        score = suspect.weight - _doubt(log, suspect, signs) - _chain_doubt(suspect, by_line)
        activity = log.context.at(suspect.at)
        if blamed and activity.building and activity.package:
            score -= 0 if activity.package in blamed else 25
            score -= 25 if suspect.at < attempt and activity.package not in blamed else 0
        elif suspect.at < attempt:
            score -= 25
        scored.append((score, suspect))
    # Of lines that merely sound like errors, the last is the likeliest.
    return sorted(scored, key=lambda pair: (-pair[0], pair[1].at * (1 if pair[1].weight >= ERROR_LINE else -1)))


def _doubt(log: Log, suspect: Suspect, signs: Sequence[int]) -> float:
    raised = suspect.raised
    if raised and raised.uncaught and suspect.at == raised.index:
        return -4 if suspect.weight >= EXCEPTION else 0
    sign = next_at_or_after(signs, suspect.at, len(log.texts))
    went_on = log.progress_between(suspect.at, sign)
    doubt: float = 45 if log.is_probe(suspect.at) else 0
    if suspect.weight == HINT:
        return doubt + min(went_on * 7, 40) + (sign - suspect.at > 60) * 15
    if raised and raised.in_test:
        return 0
    if suspect.weight <= ERROR_LINE:
        doubt += min((sign - suspect.at) // 15, 8)
    return doubt + min(max(went_on - 1, 0) * 6, 36) + (suspect.at > signs[-1] and suspect.weight < ECHO) * 12


def _chain_doubt(suspect: Suspect, by_line: dict[int, Suspect]) -> float:
    """In a chain of exceptions, `raise ... from` points at the cause, and one that was being handled is seldom it."""
    raised = suspect.raised
    if not raised:
        return 0
    if raised.later and not raised.later.from_earlier:
        if suspect.weight < CAUSE or (suspect.match and suspect.match.rule.kind in ("import", "user-code")):
            later = by_line.get(raised.later.index)
            return 1 if later and later.weight >= suspect.weight - (GENERAL - EXCEPTION) else 0
    return 0


def _last_attempt(log: Log, signs: Sequence[int]) -> int:
    """Where the part of the log that ends in its last failure begins."""
    recovered = (a + 1 for a, b in pairwise(signs) if log.progress_between(a, b) >= _RECOVERY)
    successes = (
        index
        for index, mark in log.marks.items()
        # pip lists the wheels that it did build just before those that it did not.
        if mark is Mark.SUCCEEDED and index < signs[-1] and not log.texts[index].startswith("Successfully built")
    )
    return max((*recovered, *successes), default=0)


def _blamed_packages(log: Log) -> set[str]:
    """The packages that pip names in the end. Older pips get over a failed wheel by installing without one."""
    pattern = r"Could not build wheels for (.+?),? which|based projects \((.+)\)|setup\.py install for (\S+)"
    for index in reversed(log.marks):
        if log.marks[index] is not Mark.SUCCEEDED and (found := re.search(pattern, log.texts[index])):
            return {normalised(name.rstrip(":")) for name in found[found.lastindex or 0].split(", ")}
    return set()
