"""Complete a move with what must go along with it: coupled packages, and a Python that has the wheels."""

from dataclasses import replace

from packaging.specifiers import SpecifierSet

from stackmend.checks import pythons
from stackmend.checks.availability import from_conda_forge
from stackmend.knowledge.families import caps_beside, numbered_alike
from stackmend.knowledge.releases import Releases
from stackmend.model.attempt import Attempt
from stackmend.model.edit import Bound, Change, FromConda, MovePin, UsePython
from stackmend.model.plan import Plan
from stackmend.model.version import as_version, minor_of

_LARGE_DOWNLOAD = 150 * 10**6


def completed(plan: Plan, before: Attempt, index: Releases) -> Plan:
    plan = plan.with_changes(_twin_pins(plan, before)) if index.package_rules else plan
    new = [change for change in plan.changes if change not in before.plan.changes and isinstance(change.edit, Bound)]
    if not new:
        return plan
    for change in new if index.package_rules else ():
        plan = plan.with_changes(_partners(change, plan, before))
    return _on_suitable_python(_with_withdrawn_from_conda(plan, index), new, index)


def is_costly_guess(plan: Plan, before: Attempt, index: Releases) -> bool:
    """Tell whether a plan downloads a large package anew on a guess, although the failure does not point at it."""
    suspects = {name for failure in before.failures for name in failure.involved[:1]}
    guessed = {
        change.edit.record.package for change in plan.changes if change.failing and change not in before.plan.changes
    }
    moved = {name: version for name, version in before.versions.items() if name in guessed - suspects}
    return index.download_size(moved) > _LARGE_DOWNLOAD


def _twin_pins(plan: Plan, before: Attempt) -> list[Change]:
    """Move a pin along with that of the package whose version it must share."""
    moved = set(plan.edits(MovePin)) - set(before.plan.edits(MovePin))
    return [
        Change(MovePin(twin, edit.specifier), f"{edit.package}{edit.specifier} needs it")
        for edit in moved
        if edit.specifier.startswith("==") and (twin := numbered_alike(edit.package))
        if twin in plan.pins and twin not in {other.package for other in moved}
    ]


def _partners(change: Change, plan: Plan, before: Attempt) -> list[Change]:
    """Cap the packages without whose older releases the capped one does not work, as jax does not without jaxlib's."""
    _, name, specifier = change.edit.record
    cap = next((as_version(clause.version) for clause in SpecifierSet(specifier) if clause.operator == "<"), None)
    return [
        replace(change, edit=Bound(partner, f"<{until}"), reason=f"{name}<{cap} needs it", failing="", needed_for="")
        for partner, until in (caps_beside(name, cap) if cap else {}).items()
        if partner not in plan.pins and partner not in plan.policy.provided and not plan.wanted.get(partner)
        if (installed := as_version(before.versions.get(partner))) and installed >= until
    ]


def _with_withdrawn_from_conda(plan: Plan, index: Releases) -> Plan:
    """Turn each bound that only withdrawn releases meet into a request to conda-forge."""

    def turned(change: Change) -> Change:
        edit = change.edit
        if not isinstance(edit, Bound) or FromConda in plan.policy.forbidden:
            return change
        from_conda = from_conda_forge(edit.package, plan.wanted[edit.package], plan, index)
        reason = f"{change.reason}, and the index no longer has such a release"
        return replace(change, edit=from_conda, reason=reason, failing="") if from_conda else change

    return replace(plan, changes=()).with_changes(map(turned, plan.changes))


def _on_suitable_python(plan: Plan, new: list[Change], index: Releases) -> Plan:
    """Move to another Python at once where a new bound leaves this one no wheel."""
    if plan.conda_requirements or UsePython in plan.policy.forbidden:
        return plan
    for change in new:
        name = change.edit.record.package
        releases = index.candidates(name, plan)
        if releases and not any(
            pythons.cost(name, [item], plan.python, index) < pythons.LONG_BUILD for item in releases
        ):
            totals = pythons.costs(plan, index)
            better = [
                python for python in pythons.ranked(plan, index) if totals[python] < totals[minor_of(plan.python)]
            ]
            reason = f"{name}{change.edit.record.value} has no wheel for Python {minor_of(plan.python)}"
            return plan.with_changes(Change(UsePython(python), reason) for python in better[:1])
    return plan
