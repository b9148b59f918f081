"""Reduce a plan that works to the fewest and widest changes that do."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from stackmend.knowledge.releases import Releases
from stackmend.model.attempt import Attempt
from stackmend.model.edit import (
    Bound,
    BuildEdit,
    BuildRequirement,
    Change,
    FromPypi,
    MovePin,
    ReplaceChannel,
    RewriteLine,
    project_in,
)
from stackmend.model.plan import Plan
from stackmend.model.version import as_version
from stackmend.repair.bounds import bound_at, steps_between
from stackmend.repair.strategies.idle import is_freeze

_QUICK_BUILD_SECONDS, _LONG_BUILD_SECONDS = 20.0, 90.0
_HUGE_WHEEL_BYTES = 600_000_000  # a CUDA build of torch: each version tried takes 5 GB of the cache

Run = Callable[[Plan], Attempt]
Steps = Generator[Attempt, None, Attempt]  # yields each improvement, and returns the last


def improvements(best: Attempt, run: Run, history: Sequence[Attempt], index: Releases) -> Iterator[Attempt]:
    """Yield working attempts, each smaller than the last, so that the caller can stop at any time."""
    if any(package.compiled for package in best.plan.own_packages):
        return  # each attempt compiles in the user's folder, over what the published environment uses
    involved = {name for attempt in history for failure in attempt.failures for name in failure.involved}

    def bystanders(attempt: Attempt) -> list[Change]:
        """List the guessed bounds that no failure named. One may hold the real culprit back, and take its blame."""
        guesses = (change for change in _optional(attempt) if change.failing and isinstance(change.edit, Bound))
        return [change for change in guesses if change.edit.record.package not in involved]

    best = yield from _drop_in_groups(best, run, bystanders, len(bystanders(best)) or 1)
    best = yield from _drop(best, run)
    best = yield from _bound_the_culprit(best, run, bystanders(best), index)
    best = yield from _widen(best, run, index)
    best = yield from _drop(best, run)
    yield from _repin(best, run, index)


def _drop(best: Attempt, run: Run) -> Steps:
    count = len(_optional(best))
    return _drop_in_groups(best, run, _optional, count // 2 if count > 4 else 1)


def _drop_in_groups(best: Attempt, run: Run, among: Callable[[Attempt], list[Change]], size: int) -> Steps:
    """Drop ever smaller groups of changes, until no single one can go."""
    while True:
        dropped = False
        for start in range(0, len(optional := among(best)), size):
            attempt = run(best.plan.without(optional[start : start + size]))
            if attempt.works:
                best, dropped = attempt, True
                yield best
        if size == 1 and not dropped:
            return best
        size = max(1, min(size, len(among(best))) // 2)


def _bound_the_culprit(best: Attempt, run: Run, bystanders: Sequence[Change], index: Releases) -> Steps:
    """Replace a bound that works only by holding another package back with a bound on that package."""
    for change in bystanders:
        failing = run(best.plan.without([change])).versions
        moved = [name for name, version in best.versions.items() if failing.get(name, version) != version]
        others = [name for name in moved if name != change.edit.record.package]
        for name in sorted(
            others, key=lambda name: not set(others).isdisjoint(best.dependencies.get(name, ())), reverse=True
        )[:3]:
            day, version = index.date_of(name, best.versions[name]), as_version(failing[name])
            if day and version and (bound := bound_at(day, index.ready(name, best.plan.python), version)):
                direct = replace(change, edit=Bound(name, bound), failing=str(version), needed_for="")
                attempt = run(best.plan.without([change]).with_changes([direct]))
                if attempt.works:
                    yield (best := attempt)
                    break
    return best


def _optional(attempt: Attempt) -> list[Change]:
    """List the changes that are worth trying without. Guesses come first, being likelier to be idle."""
    spec = attempt.plan.spec
    conda_lines = {line.name for line in spec.requirements if line.ecosystem == "conda"}
    unusable = {RewriteLine(line.name or line.text, line.text) for line in spec.requirements if line.mended}
    is_cut_down = attempt.plan.project and is_freeze(spec)

    def is_optional(change: Change) -> bool:
        if change.preferred or (change.needed_for and not change.failing):
            return False
        match change.edit:
            case ReplaceChannel() | RewriteLine("python"):
                return False
            case RewriteLine(package, "") if is_cut_down and package not in attempt.versions:
                return False  # it would bring back only what nothing needs
            case RewriteLine(package) | FromPypi(package):
                return package not in conda_lines and change.edit not in unusable
            case BuildEdit(package):
                return attempt.seconds_to_build(package) < _LONG_BUILD_SECONDS
        return True

    return sorted(filter(is_optional, attempt.plan.changes), key=lambda change: not change.failing)


def _widen(best: Attempt, run: Run, index: Releases) -> Steps:
    """Move each guessed upper bound towards the version that was seen to fail."""
    for change in [change for change in best.plan.changes if change.failing]:
        edit = change.edit
        if isinstance(edit, BuildRequirement) and best.seconds_to_build(edit.package) <= _QUICK_BUILD_SECONDS:
            name, bound = project_in(edit.requirement), edit.requirement.partition("<")[2]
        elif isinstance(edit, Bound) and not _is_huge(edit.package, best, index):
            name, bound = edit.package, edit.specifier.partition("<")[2]
        else:
            continue
        steps = steps_between(Version(bound), Version(change.failing), index.ready(name, best.plan.python))
        after_major = False
        while steps:
            step = steps[0] if after_major and steps[0].minor and steps[-1].minor else _next_step(steps)
            wider = Bound(name, f"<{step}") if isinstance(edit, Bound) else replace(edit, requirement=f"{name}<{step}")
            attempt = run(best.plan.with_changes([replace(change, edit=wider)]))
            steps = [other for other in steps if (other > step if attempt.works else other < step)]
            after_major = attempt.works and not step.minor
            if attempt.works:
                yield (best := attempt)
    return best


def _is_huge(name: str, attempt: Attempt, index: Releases) -> bool:
    release = index.release(name, attempt.versions.get(name))
    return release is not None and release.wheel_size > _HUGE_WHEEL_BYTES


def _next_step(steps: Sequence[Version]) -> Version:
    """Bisect, but major versions first: that is where most things break."""
    candidates = [step for step in steps if not step.minor] or steps
    return candidates[len(candidates) // 2]


def _repin(best: Attempt, run: Run, index: Releases) -> Steps:
    """Turn each pin that was loosened into a pin again, as near to the user's as works."""
    own = replace(best.plan, first_python=best.plan.python, changes=()).pins
    for change in best.plan.changes:
        if not isinstance(change.edit, MovePin) or change.edit.specifier.startswith("=="):
            continue
        name = change.edit.package
        working, pinned = as_version(best.versions.get(name)), as_version(own.get(name))
        if not working or not pinned:
            continue
        low, high = sorted([working, pinned])
        between = [item.version for item in index.ready(name, best.plan.python) if low < item.version < high]
        candidates = [*sorted(between, reverse=working < pinned), working]  # nearest to the pin first
        while candidates:
            middle = (len(candidates) - 1) // 2
            attempt = run(best.plan.with_changes([replace(change, edit=MovePin(name, f"=={candidates[middle]}"))]))
            candidates = candidates[:middle] if attempt.works else candidates[middle + 1 :]
            if attempt.works:
                yield (best := attempt)
    return best
