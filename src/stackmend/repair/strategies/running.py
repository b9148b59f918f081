"""Moves for packages that are installed, where an import, a probe, the code or the user's test fails."""

import re
from collections.abc import Iterable, Iterator
from datetime import date

from stackmend.checks.imports import package_for
from stackmend.checks.lines import cpu_build
from stackmend.knowledge.names import distribution_for
from stackmend.model.attempt import Failure, closure
from stackmend.model.edit import AddPackage, Bound, BuildRequirement, Change, MovePin
from stackmend.model.index import Release
from stackmend.model.plan import Plan
from stackmend.model.version import as_version
from stackmend.repair.bounds import bound_at, bounds_back
from stackmend.repair.context import FailureContext, Move
from stackmend.verify.excuses import missing_setting

_API_DRIFT = re.compile(r"(Import|ModuleNotFound|Attribute|OS)Error|TypeError: .*\bargument|DeprecationWarning")
_PYTHON_API = re.compile(r"undefined symbol: _?Py[A-Z_]|PY_SSIZE_T_CLEAN macro|PyCFunction flags|bad call flags")
_CUDA_LIBRARY = re.compile(r"\blib(?:cu\w+|nccl|nvrtc)\.so[\d.]*: cannot open")
_CHANGED_BEHAVIOUR = ("TypeError", "ValueError", "RuntimeError", "KeyError", "IndexError", "NotImplementedError")
_THE_USERS_OWN = ("AssertionError", "NameError", "PermissionError", "KeyboardInterrupt")


def moves(case: FailureContext) -> Iterator[Move]:
    failure, plan = case.failure, case.plan
    if (failure.stage == "test" and not could_be_the_environment(failure, plan)) or _lacks_data(failure):
        return
    yield from _cpu_builds(case)
    yield from case.supplies()
    yield from _missing_package(case)
    yield from case.python_with_missing_name()
    caller = next((name for name in failure.involved if name in plan.pins), failure.package)
    older_python = case.python_of_its_day(caller, case.attempt.versions.get(caller or ""))
    if _PYTHON_API.search(failure.traceback.error):
        yield from older_python
    suspects = [name for name in failure.involved if _is_free(name, case)][:2]
    case.index.prefetch([*failure.involved, *plan.pins])
    yield from (_caught_up(case, name) for name in suspects[:1])
    yield from (_bounded(case, [name], _day_for(case, name)) for name in suspects)
    if failure.stage == "code" and _is_about_the_name(failure):  # no other package can supply it
        return
    callers = [*filter(None, [failure.package]), *failure.involved]
    day = _day_for(case, None)
    nearest = [other for name in callers[:2] for other in (name, *case.attempt.dependencies.get(name, ()))]
    yield _bounded(case, nearest, day)
    yield _bounded(case, closure(callers, case.attempt.dependencies), day)
    later = max(case.index.spec_date(plan) or case.python_day, case.python_day)
    for name in suspects:
        yield _bounded(case, [name], later)
        yield from _older_series(case, name, slice(2))
    yield _bounded(case, case.attempt.versions, max(day or later, case.python_day))
    yield _bounded(case, case.attempt.versions, day)
    yield from _rebuilt(case)
    yield from older_python
    for name in suspects[:1] if not day or failure.stage == "test" else ():
        yield from _older_series(case, name, slice(2, None))
    yield from _moved_pins(case)


def _cpu_builds(case: FailureContext) -> Iterator[Move]:
    if _CUDA_LIBRARY.search(case.failure.log):
        rewrites = filter(None, (cpu_build(line, case.plan, case.index) for line in case.plan.requirements))
        yield tuple(case.change(edit, reason=reason) for edit, reason in rewrites)


def could_be_the_environment(failure: Failure, plan: Plan) -> bool:
    """Tell a failure that other versions might mend from the test's own assertion, typo or missing file."""
    traceback = failure.traceback
    in_a_package = any(frame.package for frame in traceback.frames[:1])
    if traceback.missing_module:
        return bool(in_a_package or failure.provider or _package_for(traceback.missing_module, plan))
    if traceback.exception == "FileNotFoundError":
        return bool(failure.missing_files) or (in_a_package and "-packages" in traceback.error)
    if _lacks_data(failure) or (traceback.exception in _THE_USERS_OWN and not in_a_package):
        return False
    may_have_changed = traceback.exception in _CHANGED_BEHAVIOUR and bool(failure.involved)
    return traceback.crashed or in_a_package or may_have_changed or bool(_API_DRIFT.search(traceback.error))


def _is_about_the_name(failure: Failure) -> bool:
    """Tell whether the code's own name or keyword is missing, as opposed to a package that fails to import."""
    traceback = failure.traceback
    return bool(traceback.missing_keyword or traceback.missing_attribute) or failure.needed_for in (
        traceback.missing_name,
        traceback.missing_module,
    )


def _lacks_data(failure: Failure) -> bool:
    """Tell whether the code stopped for want of a download, a key or a display, as it would with any versions."""
    is_download = any(finding.kind == "download" and not finding.guess for finding in failure.findings[:1])
    return is_download or bool(missing_setting(failure.traceback.error))


def _package_for(module: str, plan: Plan) -> str | None:
    if module.partition(".")[0] == "distutils":
        return "setuptools"
    if plan.project and plan.policy.package_rules:
        return package_for(plan.project, module)
    return distribution_for(module, package_rules=plan.policy.package_rules)


def _missing_package(case: FailureContext) -> Iterator[Move]:
    """Add what is imported without being declared, having once come with Python or with another package."""
    name = _package_for(case.failure.traceback.missing_module or "", case.plan)
    if name and name not in case.attempt.versions:
        yield case.move(AddPackage(name))
    elif name and _is_free(name, case):  # a newer release has dropped the module
        yield _bounded(case, [name], max(_day_for(case, name) or case.python_day, case.python_day))


def _is_free(name: str, case: FailureContext) -> bool:
    return name in case.attempt.versions and name not in case.plan.pins and name not in case.plan.policy.provided


def _day_for(case: FailureContext, suspect: str | None) -> date | None:
    """Estimate when the failing code was written: the day of a pinned caller, else of the oldest caller."""
    index, versions, plan = case.index, case.attempt.versions, case.plan
    callers = [name for name in (*case.failure.involved, case.failure.package) if name and name != suspect]
    days = {name: day for name in callers if (day := index.date_of(name, versions.get(name)))}
    pinned = [day for name, day in days.items() if name in plan.pins]
    others = (*days.values(), index.spec_date(plan), plan.project.day if plan.project else None)
    return pinned[0] if pinned else min(filter(None, others), default=None)


def _caught_up(case: FailureContext, name: str) -> Move:
    """Raise a package that the plan's date holds back, to the day of a caller that the date does not hold."""
    index, versions, as_of = case.index, case.attempt.versions, case.plan.as_of
    callers = (other for other in (*case.failure.involved, case.failure.package) if other and other != name)
    day = max(filter(None, (index.date_of(other, versions.get(other)) for other in callers)), default=None)
    if not (as_of and day and day > as_of and (installed := as_version(versions[name]))):
        return ()
    newer = [item for item in _ready(case, name) if item.uploaded and item.uploaded <= day and item.version > installed]
    return case.move(*(Bound(name, f">={item.version.public}") for item in newer[-1:]))


def _bounded(case: FailureContext, names: Iterable[str], day: date | None) -> Move:
    free = sorted({name for name in names if _is_free(name, case)}) if day else []
    case.index.prefetch(free)
    changes: list[Change] = []
    for name in free:
        failing = as_version(case.attempt.versions[name])
        if day and failing and (bound := bound_at(day, _ready(case, name), failing)):
            changes.append(case.change(Bound(name, bound), failing=str(failing)))
    return tuple(changes)


def _older_series(case: FailureContext, name: str, which: slice) -> Iterator[Move]:
    failing = as_version(case.attempt.versions[name])
    stepped_already = any(change.failing and change.edit.record.package == name for change in case.plan.changes)
    if failing and not stepped_already:
        for bound in bounds_back(_ready(case, name), failing)[which]:
            yield (case.change(Bound(name, bound), failing=str(failing)),)


def _ready(case: FailureContext, name: str) -> list[Release]:
    return case.index.ready(name, case.plan.python, case.plan.specifiers.get(name))


def _rebuilt(case: FailureContext) -> Iterator[Move]:
    """Rebuild an extension that may have been compiled against other versions than it runs with."""
    built = [name for name in (*case.failure.involved, case.failure.package) if name in case.attempt.built]
    for name in filter(None, built[:1]):
        compiled_against = ("numpy", "torch") if case.index.package_rules else case.failure.involved
        shared = [other for other in compiled_against if other in case.attempt.versions and other != name]
        yield case.move(*(BuildRequirement(name, other) for other in shared))


def _moved_pins(case: FailureContext) -> Iterator[Move]:
    for name in [name for name in case.failure.involved if name in case.plan.pins][:3]:
        failing = as_version(case.plan.pins[name])
        day = _day_for(case, name)
        if failing and day and (bound := bound_at(day, case.index.ready(name, case.plan.python), failing)):
            yield case.move(MovePin(name, bound))
        yield case.move(MovePin(name, f">{case.plan.pins[name]}"))
