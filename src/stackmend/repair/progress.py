"""Compare failed attempts: which got further, and how promising it is to go on from each."""

import re
from collections.abc import Collection, Iterable

from stackmend.model.attempt import STAGES, Attempt, Failure
from stackmend.model.edit import BuildEdit, Placeholder

# How much less promising a plan is: for each better guess that came before it, and for how its parent fared.
NEXT_GUESS, _UNCHANGED, _SETBACK = 2, 5, 3

_CALLED_A_SERVICE = re.compile(
    r"(?i)\b40[13]\b|authenticat|unauthori[sz]ed|forbidden|(invalid|incorrect).{0,12}(key|token)|connect|timed? ?out"
    r"|name resolution|name or service"
)

Place = tuple[object, ...]


def place(attempt: Attempt) -> Place:
    """Say where an attempt stopped. In the user's code, that is the error itself: no package need be to blame."""
    if attempt.works:
        return ()
    failure = attempt.failures[0]
    return attempt.stage, _error(failure) if attempt.stage in ("test", "code") else failure.package


def is_progress(attempt: Attempt, best: Attempt, seen: Collection[Place]) -> bool:
    """Tell whether an attempt got to a later stage, has fewer lines at fault, or fails at a new place."""
    if best.plan.allow_cpu_torch and not attempt.plan.allow_cpu_torch and attempt.plan.changes == best.plan.changes:
        return True  # the failure was of our own choice of torch
    if best.stage == "build" and attempt.stage == "resolve":  # resolving may have had to build it, for its metadata
        return best.failures[0].package in attempt.built and place(attempt) not in seen
    if best.stage == "check" and attempt.failures[0].finding.rule == "conda-cannot-supply":
        return False  # the user's own line is still what is at fault
    if best.stage == "gaps":  # an attempt that leaves fewer gaps has more to install, and so more that can fail
        return attempt.stage != "gaps" or place(attempt) not in seen
    if attempt.stage != best.stage:
        return STAGES.index(attempt.stage) > STAGES.index(best.stage)
    if attempt.stage == "code":
        if attempt.lacking == best.lacking:
            return place(attempt) not in seen
        # A module that imports at last may then show which of its names it lacks.
        return all(f"{name}.".startswith(tuple(f"{old}." for old in best.lacking)) for name in attempt.lacking)
    if attempt.stage == "test" and (
        needs_a_real_key(attempt) or _stops_sooner(attempt.failures[0], best.failures[0]) or _lost_a_name(attempt, best)
    ):
        return False
    return len(attempt.failures) < len(best.failures) or place(attempt) not in seen


def needs_a_real_key(attempt: Attempt) -> bool:
    """Tell whether a test went on to call the service for which it was given a placeholder."""
    is_tried = attempt.stage == "test" and attempt.plan.edits(Placeholder)
    return bool(is_tried and _CALLED_A_SERVICE.search(attempt.failures[0].traceback.error))


def doubt(before: Attempt, after: Attempt) -> int:
    """Weigh a step. An unchanged error can hide progress, as when a package must be both added and bounded."""
    if "gaps" in (before.stage, after.stage):
        return 0
    if STAGES.index(after.stage) >= STAGES.index(before.stage):
        return _UNCHANGED if _symptom(before) == _symptom(after) else 0
    # A build that is asked for more than before, such as an extension that it had left out, has its own faults.
    new_build_edits = set(after.plan.edits(BuildEdit)) - set(before.plan.edits(BuildEdit))
    if after.stage == "build" and any(edit.package == after.failures[0].package for edit in new_build_edits):
        return 0
    # An older release often has a well-known fault of its own, such as having been built for NumPy 1.
    is_known = after.stage == "import" and any(finding.candidate_edits for finding in after.failures[0].findings[:1])
    return 0 if is_known else _SETBACK


def in_brief(failures: Iterable[Failure]) -> list[str]:
    """Summarise failures in a few lines. A freeze may have hundreds of lines with one fault."""
    alike: dict[str, list[Failure]] = {}
    for failure in failures:
        alike.setdefault(failure.cause or failure.headline, []).append(failure)
    lines = [f"{one.summary} (and {len(rest)} more like it)" if rest else one.summary for one, *rest in alike.values()]
    return lines if len(lines) <= 6 else [*lines[:5], f"and {len(lines) - 5} other faults"]


def _stops_sooner(failure: Failure, other: Failure) -> bool:
    """Tell whether a test stopped earlier in the user's code than it did before."""
    for ours, theirs in zip(reversed(failure.traceback.frames), reversed(other.traceback.frames), strict=False):
        if ours.package or theirs.package or ours.file != theirs.file:
            break
        if ours.line != theirs.line:
            return int(ours.line) < int(theirs.line)
    return _is_importing(failure) and not _is_importing(other)


def _lost_a_name(attempt: Attempt, best: Attempt) -> bool:
    """Tell whether a test now misses a name in a package that lacked none until it was moved."""
    provider = attempt.failures[0].provider
    if not provider or provider == best.failures[0].provider or provider not in best.versions:
        return False
    return attempt.versions.get(provider) != best.versions[provider]


def _is_importing(failure: Failure) -> bool:
    return any(frame.package and frame.function == "<module>" for frame in failure.traceback.frames)


def _symptom(attempt: Attempt) -> Place:
    return place(attempt), _error(attempt.failures[0])


def _error(failure: Failure) -> str:
    """Return the error without its paths and numbers, which differ from run to run."""
    return re.sub(r"\S*/\S*|0x\w+|\d+", "", failure.evidence)
