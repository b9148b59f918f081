"""Choose the Python that suits a set of requirements."""

from collections.abc import Mapping
from datetime import date, timedelta

from packaging.specifiers import SpecifierSet

from stackmend.knowledge import torch
from stackmend.knowledge.releases import Releases, allows_python, is_compiled
from stackmend.knowledge.stdlib import RELEASED
from stackmend.model.edit import AddPackage, Bound
from stackmend.model.index import Release
from stackmend.model.plan import Plan
from stackmend.model.version import minor_of

# What it costs to install one requirement on one Python.
SMALL_RISK, LONG_BUILD, IMPOSSIBLE = 1, 10, 1000
_FROM_CONDA, _UNSOUND = 5, 6
_OLDEST_UNASKED = "3.8"


def cost(name: str, releases: list[Release], python: str, index: Releases) -> int:
    """Weigh installing the release that uv would take, which ignores an upper bound on Python."""
    for release in reversed(releases):
        if index.has_wheel(release, python) and allows_python(release.requires_python, python, lower_bound_only=True):
            if name == "torch" and index.package_rules and torch.is_unsound(release.version.public, minor_of(python)):
                return _UNSOUND
            return 0 if allows_python(release.requires_python, python) else SMALL_RISK
        if release.has_sdist and allows_python(release.requires_python, python, lower_bound_only=True):
            if index.is_long_build(name, release):
                return LONG_BUILD
            return SMALL_RISK if is_compiled(release) or not allows_python(release.requires_python, python) else 0
    return IMPOSSIBLE if releases else 0


def costs(plan: Plan, index: Releases, also: Mapping[str, str] | None = None) -> dict[str, int]:
    """Weigh each Python, for the plan's requirements and the versions in `also`."""
    added = [edit.package for edit in plan.edits(Bound) if isinstance(edit, AddPackage) or not plan.conda_requirements]
    index.prefetch(added)
    wanted = {name: index.candidates(name, plan) for name in (*plan.specifiers, *added)}
    wanted |= {name: index.matching(name, SpecifierSet(f"=={version}")) for name, version in (also or {}).items()}
    pinned = plan.pins.keys() | (also or {})
    known = sorted({*RELEASED, *plan.policy.pythons, minor_of(plan.python)}, key=number)
    totals = {python: 0 if python in plan.policy.pythons else _FROM_CONDA for python in known}
    for name, releases in wanted.items():
        for python in totals:
            each = cost(name, releases, python, index)
            avoidable = (
                name not in pinned and each != IMPOSSIBLE and any(index.has_wheel(item, python) for item in releases)
            )
            totals[python] += min(each, SMALL_RISK) if avoidable else each
    return totals


def ranked(
    plan: Plan, index: Releases, also: Mapping[str, str] | None = None, *, newest: str | None = None
) -> list[str]:
    """List the other Pythons that are no worse, best first. Of equals, the spec's own comes first, then the nearest."""
    if plan.policy.provided:  # it is built for the one Python
        return []
    totals, current = costs(plan, index, also), minor_of(plan.python)
    tolerable = totals.get(current, 0) + LONG_BUILD - 1
    others = [python for python in totals if python != current and totals[python] <= tolerable]
    return sorted(
        (python for python in others if not newest or number(python) <= number(newest)),
        key=lambda python: (totals[python], not is_wanted(python, plan), abs(number(python) - number(current))),
    )


def first_python(plan: Plan, index: Releases, from_notes: str | None = None) -> str:
    """Choose the Python that the pins have wheels for, and that is of their day if most lines are pinned."""
    totals = costs(plan, index)
    allowed = [python for python in totals if is_wanted(python, plan)] or list(totals)
    lowest = min(totals[python] for python in allowed)
    best = sorted((python for python in allowed if totals[python] == lowest), key=number)
    if from_notes and totals[minor_of(from_notes)] < lowest + LONG_BUILD:
        return from_notes
    day = index.spec_date(plan) if 2 * len(plan.pins) > len(plan.specifiers) else None
    newest = min(plan.policy.pythons[0], python_of(day), key=number) if day else plan.policy.pythons[0]
    newest = max(newest, _OLDEST_UNASKED, key=number)
    if plan.as_of:  # most people take up a new Python a year late
        newest = min(plan.policy.pythons[0], python_of(plan.as_of - timedelta(days=365)), key=number)
    return next((python for python in reversed(best) if number(python) <= number(newest)), best[0])


def python_of(day: date) -> str:
    return max((python for python, released in RELEASED.items() if released <= day), key=number, default="3.6")


def is_wanted(python: str, plan: Plan) -> bool:
    wish = plan.spec.python or ""
    if wish[:1].isdigit():
        return minor_of(wish) in (python, "3")
    return allows_python(wish, python)


def number(python: str) -> int:
    return int(python.split(".")[1])
