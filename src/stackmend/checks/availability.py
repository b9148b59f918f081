"""Find the lines that the index cannot meet, before anything is downloaded. `check` and `build` both ask here."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from stackmend.checks import pythons
from stackmend.checks.lines import rewrite_of
from stackmend.knowledge.conda_names import conda_name
from stackmend.knowledge.releases import Releases, allows_python, is_compiled
from stackmend.knowledge.stdlib import RELEASED
from stackmend.model.attempt import Failure
from stackmend.model.edit import Edit, FromConda, FromPypi, MovePin, RewriteLine, UsePython
from stackmend.model.finding import Evidence, Finding
from stackmend.model.index import Release
from stackmend.model.plan import Plan
from stackmend.model.spec import Origin, Requirement
from stackmend.model.version import as_version, minor_of

_ANY_GLIBC = "2.99"


def obstacles(plan: Plan, index: Releases) -> list[Failure]:
    """List every line that stops the plan. So does a long source build that another Python would avoid."""
    index.prefetch(plan.specifiers)
    failures = list(_unusable_lines(plan))
    for name, line in {item.name: item for item in plan.requirements}.items():
        if name not in plan.specifiers or name in plan.policy.provided:
            continue
        if not (finding := unavailable(line, plan, index)):
            continue
        if finding.severity == "error":
            failures.append(Failure.of("check", finding))
        elif finding.candidate_edits and not plan.allow_slow_builds and _cost(name, plan, index) == pythons.LONG_BUILD:
            failures.append(replace(Failure.of("check", replace(finding, severity="error")), too_slow=True))
    return failures


def unavailable(line: Requirement, plan: Plan, index: Releases) -> Finding | None:
    """Say why a line has no wheel to install. It is a warning where there is source to compile."""
    name, specifier = line.name, plan.specifiers[line.name]
    if not index.matching(name, specifier):
        index.source.refresh(name)
    if not index.of(name):
        advice = "Check its spelling. If it is private, add its index, or install it from its own source."
        finding = _finding("no-such-package", line, f"the index has no package named {name}", advice=[advice])
    elif not (releases := index.matching(name, specifier)):
        finding = _finding("no-such-version", line, f"the index has no version of {name} that is {specifier}")
        finding = _with_nearest_versions(finding, name, plan, index)
        if "+" in (line.version or ""):
            finding = replace(finding, advice=("Add the index that has that build, with --extra-index-url.",))
        if edit := from_conda_forge(name, specifier, plan, index):
            advice = f"Its old releases were withdrawn. Try `conda install -c conda-forge '{edit.requirement}'`."
            finding = replace(
                finding, advice=(advice, *finding.advice), candidate_edits=((edit,), *finding.candidate_edits)
            )
    elif any(index.has_wheel(item, plan.python) for item in releases) and _cost(name, plan, index) < pythons.IMPOSSIBLE:
        return None
    elif not any(map(is_compiled, releases)) and _cost(name, plan, index) < pythons.IMPOSSIBLE:
        return None  # it never had a compiled wheel, so there is nothing unusual in building it
    else:
        finding = _no_wheel(line, releases, plan, index)
    if rewrite := rewrite_of(line, plan, index):
        advice = _rewrite_advice(rewrite.edit)
        other = finding.advice if "+" in (line.version or "") else ()
        return replace(finding, summary=rewrite.reason, advice=(advice, *other), candidate_edits=((rewrite.edit,),))
    return finding


def from_conda_forge(name: str, specifier: SpecifierSet, plan: Plan, index: Releases) -> FromConda | None:
    """Offer conda-forge's copy of releases that were withdrawn. It needs conda's Python, which rules out a site's."""
    if plan.policy.provided or not index.is_withdrawn(name, specifier):
        return None
    return FromConda(name, conda_name(name) + re.sub(r"\+[\w.]+", "", str(specifier)))


def long_builds(plan: Plan, from_source: Mapping[str, str], index: Releases) -> list[Failure]:
    """Name the first package that resolved to a source archive which takes long to compile, and need not be."""
    index.prefetch(from_source)
    for name, version in from_source.items():
        release = index.release(name, version)
        if release and index.is_long_build(name, release) and is_avoidable(name, version, plan, index):
            headline = f"{name} {version} has no wheel for Python {minor_of(plan.python)}, and takes long to compile"
            return [Failure(stage="build", headline=headline, package=name, version=version, too_slow=True)]
    return []


def is_avoidable(name: str, version: str, plan: Plan, index: Releases) -> bool:
    """Tell whether another version, or another Python, has a wheel in place of this source build."""
    release = index.release(name, version)
    if not release or index.has_wheel(release, plan.python):  # then the user asked for a source build
        return False
    if any(index.has_wheel(item, plan.python) for item in index.ready(name, plan.python, plan.specifiers.get(name))):
        return True
    return any(index.has_wheel(release, python) for python in pythons.ranked(plan, index, {name: version}))


def _unusable_lines(plan: Plan) -> Iterator[Failure]:
    """Yield the lines that no installer takes as written, so that each correction is reported as a change."""
    rewritten = {edit.package for edit in plan.edits(RewriteLine, FromPypi)}
    for line in plan.spec.requirements:
        if line.mended and (line.name or line.text) not in rewritten:
            failure = _unusable(line.name, line.origin, line.mended, RewriteLine(line.name or line.text, line.text))
            yield replace(failure, headline=f"{line.origin.path.name}:{line.origin.line} cannot be used as written")
    if plan.spec.python_line and "python" not in rewritten:
        reason = "Python is not a package that pip can install"
        yield _unusable("python", plan.spec.python_line, reason, RewriteLine("python"))


def _unusable(name: str, origin: Origin, reason: str, edit: RewriteLine) -> Failure:
    line = Requirement(name=name, text="", origin=origin)
    return Failure.of("check", _finding("line-as-written", line, reason, edits=[edit], advice=[_rewrite_advice(edit)]))


def _no_wheel(line: Requirement, releases: list[Release], plan: Plan, index: Releases) -> Finding:
    name, current, cost = line.name, minor_of(plan.python), _cost(line.name, plan, index)
    subject = f"{name} {line.version}" if name in plan.pins else line.text
    suited = [python for python in RELEASED if pythons.cost(name, releases, python, index) < cost]
    totals = pythons.costs(plan, index)
    better = [python for python in pythons.ranked(plan, index) if python in suited and totals[python] < totals[current]]
    rule, advice = "no-wheel-for-python", [f"Use Python {python}." for python in better[:1]]
    newest_glibc = replace(index, target=replace(plan.target, glibc=_ANY_GLIBC))
    permitted = [item for item in releases if allows_python(item.requires_python, current)]
    if any(newest_glibc.has_wheel(item, current) for item in permitted):
        rule, summary = "no-wheel-for-glibc", f"{subject} has no wheel for glibc {plan.target.glibc}"
        advice.append("Use an older version, conda-forge's build, or a container.")
    elif cost < pythons.IMPOSSIBLE:
        summary = f"{subject} has no wheel for Python {current}"
    elif suited:
        span = suited[0] if len(suited) == 1 else f"{suited[0]} to {suited[-1]}"
        summary = f"{subject} is not for Python {current}, but for {span}"
    else:
        summary = f"{subject} has no file that Python 3 can install for {plan.target.system} on {plan.target.machine}"
    finding = _finding(rule, line, summary, edits=[UsePython(python) for python in better[:3]], advice=advice)
    if cost == pythons.IMPOSSIBLE:
        return _with_nearest_versions(finding, name, plan, index)
    outcome = "and takes long to compile" if cost == pythons.LONG_BUILD else "so it will be built from source"
    return replace(finding, severity="warning", summary=f"{summary}, {outcome}")


def _with_nearest_versions(finding: Finding, name: str, plan: Plan, index: Releases) -> Finding:
    """Offer the installable versions on either side of what was asked, that of the same series first."""
    asked = next(filter(None, (as_version(item.version.rstrip(".*")) for item in plan.specifiers[name])), None)
    quick = (
        item for item in index.matching(name) if pythons.cost(name, [item], plan.python, index) < pythons.LONG_BUILD
    )
    nearest = [item.version for item in quick]
    if asked:
        nearest = [item for item in nearest if item > asked][:1] + [item for item in nearest if item < asked][-1:]
        nearest.sort(key=lambda item: item.release[:2] != asked.release[:2])
    if not (nearest := nearest if asked else nearest[-1:]):
        return finding
    pins = " or ".join(f"{name}=={version}" for version in nearest)
    return replace(
        finding,
        advice=(*finding.advice, f"Use the nearest for Python {minor_of(plan.python)}: {pins}."),
        candidate_edits=(*finding.candidate_edits, *((MovePin(name, f"=={version}"),) for version in nearest)),
    )


def _cost(name: str, plan: Plan, index: Releases) -> int:
    return pythons.cost(name, index.matching(name, plan.specifiers[name]), plan.python, index)


def _rewrite_advice(edit: RewriteLine) -> str:
    return f"Write {edit.requirement}" if edit.requirement else "Remove the line."


def _finding(
    rule: str, line: Requirement, summary: str, *, edits: Sequence[Edit] = (), advice: Sequence[str] = ()
) -> Finding:
    return Finding(
        rule=rule,
        kind="resolve",
        package=line.name or None,
        summary=summary,
        evidence=(Evidence(line.origin.line, line.origin.text),) if line.origin.text else (),
        advice=tuple(advice),
        candidate_edits=tuple((edit,) for edit in edits),  # alternatives
    )
