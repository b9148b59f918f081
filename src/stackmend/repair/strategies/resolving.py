"""Moves for a plan that no set of versions satisfies."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta

from stackmend.checks import pythons
from stackmend.knowledge.conda_names import pypi_name
from stackmend.knowledge.releases import Releases
from stackmend.model.attempt import Failure
from stackmend.model.edit import AddPackage, AsOf, Bound, MovePin, Override, UsePython
from stackmend.model.index import Conflict
from stackmend.model.plan import Plan
from stackmend.model.version import satisfies
from stackmend.repair.context import FailureContext, Move


def moves(case: FailureContext) -> Iterator[Move]:
    if not (conflict := case.failure.conflict):
        return
    yield from case.rewrites(conflict.packages)
    yield _ask_conda(case, conflict)
    for name, version in conflict.yanked:  # an installer takes one only when asked for it by name
        yield case.move(AddPackage(name, f"=={version}"))
    if conflict.about_python:
        for python in pythons.ranked(case.plan, case.index, dict(conflict.exact))[:2]:
            yield case.move(UsePython(python))
    if case.plan.spec.format == "environment":  # what was installed over a dependency goes back
        yield from (
            case.move(MovePin(name, specifier)) for _, name, specifier in conflict.bounds if name in case.plan.pins
        )
    yield from _overrides(case, conflict)
    for name in conflict.packages:
        if case.plan.specifiers.get(name):
            yield case.move(MovePin(name))


def retreats(plan: Plan, failure: Failure, index: Releases) -> Iterator[Plan]:
    """Take back what we asked for ourselves: the bounds that the resolver or solver names, and the date."""
    names = failure.conflict.packages if failure.conflict else set(map(pypi_name, re.findall(r"[\w.-]+", failure.log)))
    bounds = [change for change in plan.changes if isinstance(change.edit, Bound) and change.edit.specifier]
    named = [change for change in bounds if change.edit.record.package in names]
    # The code's names outrank the date, and the date outranks a guess.
    if guesses := [
        change for change in named if change.failing or (type(change.edit) is Bound and not change.needed_for)
    ]:
        yield plan.without(guesses)
    for change in plan.changes if failure.conflict and not _is_among_pins(failure.conflict, plan) else ():
        if isinstance(change.edit, AsOf):
            day = change.edit.day
            asked = (index.candidates(name, plan) for name in index.exempt_from_date(plan) if name in names)
            # The oldest release is not always the first: a project may upload a deleted one again.
            first_days = [min((item.uploaded for item in found if item.uploaded), default=day) for found in asked]
            later = max([day + timedelta(days=365), *(first + timedelta(days=30) for first in first_days)])
            reason = "the first day after the code last changed on which its requirements resolve"
            if later < date.today():
                yield plan.with_changes([replace(change, edit=AsOf(later), reason=reason)])
            yield plan.without([change])
    if from_notes := [change for change in named if isinstance(change.edit, AddPackage) and change.needed_for]:
        yield plan.without(from_notes)


def _is_among_pins(conflict: Conflict, plan: Plan) -> bool:
    """Tell whether a pin is outside what another package asks for, as it would be on any day."""
    pinned = ((plan.pins[name], specifier) for _, name, specifier in conflict.bounds if name in plan.pins)
    return any(not satisfies(version, specifier) for version, specifier in pinned)


def _ask_conda(case: FailureContext, conflict: Conflict) -> Move:
    """Bound what conda brought where a PyPI package needs another version of it, since only conda may change it."""
    pinned = {pypi_name(line.name) for line in case.plan.conda_requirements if line.version}
    earlier = {edit.package: edit.specifier for edit in case.plan.edits(Bound)}
    edits = {
        name: Bound(name, f"{earlier[name]},{specifier}" if earlier.get(name) else specifier)
        for _, name, specifier in conflict.bounds
        if name in case.attempt.versions and name not in pinned
    }
    return case.move(*edits.values())


def _overrides(case: FailureContext, conflict: Conflict) -> Iterator[Move]:
    """Ignore one package's bound on another. pip before 20.3 installed such sets, and they often work."""
    pairs = [(package, name) for package, name, _ in conflict.bounds]
    contested = [name for _, name in pairs]
    ours = {edit.package for edit in case.plan.edits(Bound)}

    def likelihood(pair: tuple[str, str]) -> tuple[bool, bool]:
        return pair[1] not in case.plan.pins, contested.count(pair[1]) < 2

    for package, name in sorted(dict.fromkeys(pairs), key=likelihood)[:4]:
        if name != package and name not in ours:
            yield case.move(Override(package, name))
