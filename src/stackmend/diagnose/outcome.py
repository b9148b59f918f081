"""Whether the work failed and, if not, how the log ends."""

import re
from collections.abc import Sequence

from stackmend.diagnose.log import Log
from stackmend.diagnose.marks import Mark
from stackmend.diagnose.suspects import CAUSE, ERROR_LINE, HINT, Suspect
from stackmend.diagnose.wording import FAREWELL, NO_FAREWELL, OPENING, SHRUG

_CLOSING_LINES = 12
_LONG_RUN = 200  # lines of progress: more than a buffer holds, so they were not written before the error
_SHORT_RUN = 24


def last_failure(log: Log, suspects: Sequence[Suspect]) -> int | None:
    """The last sign of a failure that the work did not get over."""
    if (abandoned := log.last_marked(Mark.ABANDONED)) >= 0:
        return abandoned
    success, failed = log.last_marked(Mark.SUCCEEDED), log.last_marked(Mark.FAILED)
    farewell = closing_words(log)
    # uv and older pips say that a build failed first, and then print its output.
    if failed > success and (log.is_building(failed) or not _got_over(log, failed, farewell)):
        return failed
    later = (suspect for suspect in reversed(suspects) if suspect.at >= success)
    return next((suspect.at for suspect in later if _stopped_the_work(log, suspect, farewell)), None)


def _got_over(log: Log, index: int, farewell: int) -> bool:
    return log.progress_between(index, len(log.texts)) >= (_SHORT_RUN if farewell > index else _LONG_RUN)


def _stopped_the_work(log: Log, suspect: Suspect, farewell: int) -> bool:
    raised, after = suspect.raised, len(log.texts) - suspect.at - 1
    went_on = log.progress_between(suspect.at, len(log.texts))
    is_exception = raised is not None and raised.index == suspect.at
    if suspect.at in log.marks or (raised and is_exception and raised.uncaught):
        if not is_exception and _another_run_follows(log, suspect.at):
            return False
        # Buffered output lands after the error, and a job script says "done" whatever happened.
        return went_on < 3 or (farewell < suspect.at and went_on < _LONG_RUN)
    if farewell > suspect.at or suspect.weight == HINT or suspect.weight < ERROR_LINE or log.is_probe(suspect.at):
        return False
    if re.search(SHRUG, " ".join(text[:300] for text in log.texts[suspect.at : suspect.at + 2])):
        return False
    if raised and is_exception and raised.frames:
        return went_on <= 4 and not (after > 40 and log.ends_in_a_loop)
    if log.is_chatter(suspect.at):
        return False
    if suspect.weight >= CAUSE or is_exception:
        return went_on <= 4 and (after <= 40 or not log.ends_in_a_loop) and after <= 400
    return went_on <= (0 if suspect.weight == ERROR_LINE else 2) and after <= (10 if log.ends_in_a_loop else 30)


def _another_run_follows(log: Log, index: int) -> bool:
    """A program that crashed logs nothing more."""
    logged = (at for at in range(index, min(index + 400, len(log.texts))) if log.is_chatter(at))
    return not log.is_building(index) and len(list(logged)) > _LONG_RUN // 4


def closing_words(log: Log) -> int:
    """The line near the end in which a program says that it is through, or -1."""
    tracebacks, end = log.tracebacks, len(log.texts)
    ignored = {i for raised in tracebacks.raised if raised.ignored for i in range(raised.start - 1, raised.index + 1)}
    own = [index for index in range(max(end - 100, 0), end) if index not in ignored]
    for index in reversed(own[-_CLOSING_LINES:]):
        text = log.texts[index][:300]
        if log.progress_between(index, end) > 1:
            break
        if index in tracebacks.quoted or ((raised := tracebacks.owner.get(index)) and raised.index == index):
            continue
        if re.search(FAREWELL, text) and not re.search(NO_FAREWELL, text) and not log.recurs(index):
            return index
        if re.search(OPENING, text) and not text.endswith(":"):
            break
    return -1
