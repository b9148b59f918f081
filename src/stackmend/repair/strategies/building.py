"""Moves for a source package that did not build."""

import re
from collections.abc import Iterable, Iterator
from datetime import date, timedelta

from packaging.utils import canonicalize_name
from packaging.version import Version

from stackmend.knowledge.conda_names import conda_name
from stackmend.knowledge.names import distribution_for
from stackmend.knowledge.stdlib import is_standard
from stackmend.model.edit import (
    AddPackage,
    Bound,
    BuildHeaders,
    BuildRequirement,
    BuildSupply,
    BuildVariable,
    FromConda,
    IsolateBuild,
    LeaveOut,
)
from stackmend.model.version import as_version
from stackmend.repair.bounds import bound_at, bounds_back
from stackmend.repair.context import FailureContext, Move

_OLDEST_TOOLS = date(2020, 1, 1)  # older ones cannot build in isolation
_WRONG_TOOLKIT = ("cuda-toolkit-missing", "cuda-toolkit-mismatches-torch", "cuda-development-files-missing")
_FIRST_TOOLKIT = Version("12.0")  # conda-forge has no nvcc before it
_TOOLKIT = (
    "cuda-nvcc",
    "cuda-cudart-dev",
    "libcublas-dev",
    "libcusolver-dev",
    "libcusparse-dev",
)  # for torch's headers


def moves(case: FailureContext) -> Iterator[Move]:
    failure = case.failure
    yield _stdlib_shadows(case)
    if not failure.too_slow:
        yield from _missing_requirement(case)
        yield from _toolkit_of_torch(case)
        yield from case.supplies()
        yield from _shipped_header(case)
        yield from case.python_with_missing_name()
        if failure.finding.rule not in _WRONG_TOOLKIT and (failure.finding.kind != "download" or failure.finding.guess):
            yield from _tools_of_its_day(case)
    yield from _another_version(case)
    yield from case.python_of_its_day(failure.package, failure.version)
    yield from _from_conda(case)
    yield from _leave_out(case)


def isolate(case: FailureContext) -> Iterator[Move]:
    """Hide conda's headers from a build. Source code takes up any that it finds, also an unrelated package's."""
    if case.failure.in_conda_headers and case.plan.conda_requirements:
        yield case.move(IsolateBuild(""))


def _stdlib_shadows(case: FailureContext) -> Move:
    """Drop the lines that mean a standard module. Each gets a stranger's project, and whatever that requires."""
    names = [line.name for line in case.plan.requirements]
    suspects = [] if case.failure.package in names else filter(is_standard, names)
    return tuple(change for move in case.rewrites(suspects) for change in move)


def _from_conda(case: FailureContext) -> Iterator[Move]:
    """Take conda-forge's build of the same version. That needs conda's Python, which rules out a site's own."""
    name, version = case.failure.package, case.failure.version
    if name and case.index.release(name, version) and not case.plan.policy.provided:
        pinned = f"=={version}" if name in case.plan.pins else case.plan.specifiers.get(name, "")
        yield case.move(FromConda(name, f"{conda_name(name)}{pinned}"))


def _missing_requirement(case: FailureContext) -> Iterator[Move]:
    """Build with what setup.py imports, if the spec or the table of modules vouches for the name."""
    if module := case.failure.traceback.missing_module:
        own_name = canonicalize_name(module.partition(".")[0])
        name = distribution_for(module, package_rules=case.index.package_rules)
        name = name or (own_name if own_name in (*case.plan.specifiers, *case.attempt.versions) else None)
        if name and name != case.failure.package:
            yield case.move(BuildRequirement("", name))


def _toolkit_of_torch(case: FailureContext) -> Iterator[Move]:
    """Compile with conda-forge's toolkit for the CUDA that torch was built with, in place of the machine's."""
    if case.failure.finding.rule not in _WRONG_TOOLKIT:
        return
    versions = {**case.attempt.versions, **case.failure.tools}
    runtimes = (as_version(versions.get(name)) for name in ("nvidia-cuda-runtime-cu12", "nvidia-cuda-runtime"))
    if (cuda := next(filter(None, runtimes), None)) and cuda >= _FIRST_TOOLKIT:
        supplies = (BuildSupply("", spec) for spec in (f"cuda-version={cuda.major}.{cuda.minor}", *_TOOLKIT))
        yield case.move(*supplies, BuildVariable("", "CUDA_HOME"), BuildVariable("", "CUDA_PATH"))


def _shipped_header(case: FailureContext) -> Iterator[Move]:
    """Find a missing header in the build's own requirements, or add the PyPI package that it is named after."""
    failure = case.failure
    if not (header := failure.missing_header):
        return
    if found := [path for path in failure.tool_headers if path.endswith(f"/{header}") and not path.startswith(".")]:
        yield case.move(BuildHeaders("", min(found, key=len).removesuffix(f"/{header}")))
    elif "/" in header and not failure.missing_files:  # otherwise it is a system library's
        name = distribution_for(header.partition("/")[0], package_rules=case.index.package_rules)
        if name and name not in failure.tools:
            yield case.move(BuildRequirement("", name))


def _tools_of_its_day(case: FailureContext) -> Iterator[Move]:
    failure, index = case.failure, case.index
    released = index.date_of(failure.package or "", failure.version) or case.day
    index.prefetch(failure.tools)
    # As old as this Python can be trusted with; then older, since tools often worked on Pythons that came later.
    for floor in (case.python_day, case.python_day - timedelta(days=550)):
        day = max(released, floor, _OLDEST_TOOLS)
        yield _bounded(case, _blamed(case)[:1], day)
        yield _bounded(case, failure.tools, day)
    for tool in _blamed(case)[:1]:  # a mirror may give no dates
        failing, releases = as_version(failure.tools[tool]), index.ready(tool, case.plan.python)
        for bound in bounds_back(releases, failing) if failing and not any(item.uploaded for item in releases) else ():
            yield (case.change(BuildRequirement("", tool + bound), failing=str(failing)),)


def _blamed(case: FailureContext) -> list[str]:
    """List the build tools that the failure names or passes through."""
    traceback = case.failure.traceback
    module = distribution_for(traceback.missing_module or "", package_rules=False)
    is_cython = case.index.package_rules and re.search(r"Error compiling Cython|cython_sources|\.pyx", case.failure.log)
    words = [module, "cython" if is_cython else None, *re.findall(r"\w+", traceback.error)]
    words += [frame.package for frame in traceback.frames]
    return [name for name in dict.fromkeys(map(canonicalize_name, filter(None, words))) if name in case.failure.tools]


def _bounded(case: FailureContext, tools: Iterable[str], day: date) -> Move:
    changes = []
    for tool in tools:
        failing = as_version(case.failure.tools[tool])
        if failing and (bound := bound_at(day, case.index.ready(tool, case.plan.python), failing)):
            changes.append(case.change(BuildRequirement("", tool + bound), failing=str(failing)))
    return tuple(changes)


def _another_version(case: FailureContext) -> Iterator[Move]:
    """Bound a package that the user did not pin: to a version with a wheel, then to that of the spec's day."""
    name, failing, plan = case.failure.package or "", as_version(case.failure.version), case.plan
    if not failing or name in plan.pins:
        return
    releases = case.index.ready(name, plan.python, plan.specifiers.get(name))
    with_wheel = [item.version for item in releases if case.index.has_wheel(item, plan.python)]
    # To keep another package at its newest, uv may go back to a release that is far too old for this Python.
    if newer := [version for version in with_wheel if version > failing]:
        yield case.move(Bound(name, f">={newer[0].public}"))
    if older := [version for version in with_wheel if version < failing]:
        yield case.move(Bound(name, f"<={older[-1].public}"))
    if bound := bound_at(case.day, releases, failing):
        yield case.move(Bound(name, bound))


def _leave_out(case: FailureContext) -> Iterator[Move]:
    """Do without an indirect dependency whose build downloads from a server that is out of reach."""
    failure, plan = case.failure, case.plan
    asked_for = {line.name for line in plan.requirements} | {edit.package for edit in plan.edits(AddPackage)}
    is_indirect = failure.package not in asked_for and not failure.needed_for
    if failure.package and is_indirect and failure.finding.kind == "download" and not failure.finding.guess:
        yield case.move(LeaveOut(failure.package))
