"""Find what can stand in for a conda line that the channels cannot meet."""

import re
from collections.abc import Iterator, Sequence

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from stackmend.checks.pythons import LONG_BUILD, cost
from stackmend.knowledge.conda_names import is_defaults_only, is_platform_only, is_plumbing, pypi_name
from stackmend.knowledge.names import distribution_for, is_well_known
from stackmend.knowledge.releases import Releases
from stackmend.model.edit import Edit, FromPypi, MovePin, RewriteLine, UsePython
from stackmend.model.plan import Plan
from stackmend.model.spec import Requirement, Spec
from stackmend.model.survey import CondaConflict, Missing
from stackmend.model.version import as_version

INSTALLERS = {"pip", "setuptools", "wheel"}  # conda's Python brings these, so they cannot come from PyPI
_MANY = 8
_NOBODY_PINS = {"ca-certificates", "ncurses", "readline", "tk", "xz", "libffi", "vc"}


def is_conda_export(spec: Spec) -> bool:
    """Tell whether a spec lists all that was once installed, as opposed to what someone asked for."""
    lines = [line for line in spec.requirements if line.ecosystem == "conda"]
    exact = sum(map(_has_exact_build, lines))
    return 2 * exact > len(lines) or len(_NOBODY_PINS & {line.name for line in lines if line.version}) > 1


def stand_ins(
    line: Requirement, fault: Missing | CondaConflict, plan: Plan, index: Releases, pythons: Sequence[str] = ()
) -> Iterator[Edit]:
    """Yield the edits that may meet a line, best first. `pythons` are those with which the spec would solve."""
    if edit := without_debris(line, plan, index, for_python=fault.for_python):
        yield edit
        return
    if (isinstance(fault, CondaConflict) or fault.version_exists) and (edit := any_build(line)):
        yield edit
    is_unknown = isinstance(fault, Missing) and not fault.name_exists
    came_along = line.name in INSTALLERS or (fault.is_dependency and not fault.for_python)
    if came_along and is_conda_export(plan.spec):
        yield RewriteLine(line.name, "" if is_unknown or line.text == line.name else line.name)
    # PyPI's `nccl` or `samtools` would be a stranger's. Only a version or our own table can vouch for an unknown name.
    is_vouched_for = is_unknown and (line.version or _is_well_known(line.name, index))
    # A metapackage such as tensorflow-gpu does not show that it is for Python.
    is_on_both = line.version and index.package_rules and is_well_known(pypi_name(line.name))
    same_project = fault.for_python or is_vouched_for or is_on_both
    moved = [edit for edit in [from_pypi(line, index) if same_project else None] if edit]
    ready = [edit for edit in moved if _installs_quickly(line, plan, index)]
    yield from (*ready, *(UsePython(python) for python in pythons), *moved[len(ready) :])
    if not is_unknown and line.text != line.name:
        nearest = fault.nearest[:1] if isinstance(fault, Missing) else ()
        yield from (MovePin(line.name, value) for value in (*(f"=={version}" for version in nearest), ""))


def without_debris(line: Requirement, plan: Plan, index: Releases, *, for_python: bool) -> Edit | None:
    """Drop a line that served another system's, channel's or year's builds."""
    name = line.name
    is_library = not for_python or not name.startswith("lib")  # librosa is none
    foreign = is_platform_only(name) or is_defaults_only(name)
    known = index.package_rules and (foreign or (is_library and is_plumbing(name) and is_conda_export(plan.spec)))
    return RewriteLine(name) if known or name.startswith("_") else None


def any_build(line: Requirement) -> Edit | None:
    """Ask for the same version, whatever its build string, channel or file."""
    if line.version:
        exact = "*" not in line.version and (_has_exact_build(line) or "==" in line.text)
        text = f"{line.name}=={line.version}" if exact else f"{line.name}={line.version.rstrip('.*')}"
    else:
        text = line.name + "".join(_bounds(line))
    return RewriteLine(line.name, text) if line.build or re.search(r"::|/|\[", line.text) else None


def from_pypi(line: Requirement, index: Releases) -> Edit | None:
    specifier = _on_pypi(line, index)
    if specifier is None or line.name in INSTALLERS:
        return None
    return FromPypi(line.name, f"{pypi_name(line.name)}{specifier}")


def next_on_pypi(line: Requirement, plan: Plan, index: Releases) -> list[Edit]:
    """Move a well-known package that neither the channels nor PyPI has in this version to PyPI's next wheel."""
    name, version = pypi_name(line.name), as_version((line.version or "").rstrip(".*"))
    if not (plan.policy.allow_unpin and version and _is_well_known(line.name, index)) or from_pypi(line, index):
        return []
    later = (item for item in index.matching(name, SpecifierSet(f">{version}")) if index.has_wheel(item, plan.python))
    found = next(later, None)
    return [FromPypi(line.name, f"{name}=={version}"), MovePin(name, f"=={found.version}")] if found else []


def rest_from_pypi(plan: Plan, index: Releases) -> list[Edit]:
    """Take the rest of an export from PyPI once many lines are, since they would conflict one after another."""
    if len(plan.edits(FromPypi)) < _MANY or not is_conda_export(plan.spec):
        return []
    builds = {line.name: line.build for line in plan.spec.requirements if line.ecosystem == "conda"}
    lines = {line: "py" in (builds.get(line.name) or "py") for line in plan.conda_requirements if line.version}
    index.prefetch(pypi_name(line.name) for line, for_python in lines.items() if for_python)
    edits = (
        without_debris(line, plan, index, for_python=for_python)
        or (for_python and _installs_quickly(line, plan, index) and from_pypi(line, index))
        for line, for_python in lines.items()
    )
    return [edit for edit in edits if edit]


def _installs_quickly(line: Requirement, plan: Plan, index: Releases) -> bool:
    name, specifier = pypi_name(line.name), _on_pypi(line, index)
    return specifier is not None and cost(name, index.matching(name, specifier), plan.python, index) < LONG_BUILD


def _on_pypi(line: Requirement, index: Releases) -> SpecifierSet | None:
    """Return the specifier of the same version on PyPI, if it has that. opencv 4.6.0 is opencv-python 4.6.0.66."""
    version = (line.version or "").rstrip(".*")
    is_whole = "*" not in (line.version or "") and (line.build or "==" in line.text or version.count(".") > 1)
    wordings = [f"=={version}", f"=={version}.*"] if is_whole else [f"=={version}.*"]
    for text in wordings if version else ["".join(_bounds(line))]:
        try:
            if index.matching(pypi_name(line.name), SpecifierSet(text)):
                return SpecifierSet(text)
        except InvalidSpecifier:
            continue
    return None


def _bounds(line: Requirement) -> list[str]:
    return re.findall(r"[<>!~]=?\d[\w.*,|<>=!~]*", re.sub(r"(?<=[<>=,]) ", "", line.text))[:1]


def _has_exact_build(line: Requirement) -> bool:
    return bool(line.build) and "*" not in (line.build or "")


def _is_well_known(name: str, index: Releases) -> bool:
    module = pypi_name(name).replace("-", "_")
    return index.package_rules and (pypi_name(name) != name.replace("_", "-") or distribution_for(module) == name)
