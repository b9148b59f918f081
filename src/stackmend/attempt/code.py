"""Build the project's own packages, and check its code against the environment."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from stackmend.attempt.context import Workspace
from stackmend.attempt.packages import label_of
from stackmend.backends.wheel_files import metadata_of
from stackmend.checks.imports import package_for
from stackmend.knowledge.conda_names import pypi_name
from stackmend.knowledge.stdlib import is_standard
from stackmend.model.attempt import Failure, StageFailed
from stackmend.model.edit import AddPackage
from stackmend.model.finding import Finding
from stackmend.model.lock import Built, Package
from stackmend.model.plan import Plan, parsed
from stackmend.model.project import OwnPackage, Project, Unmet, Use
from stackmend.model.version import satisfies
from stackmend.verify.code import check_code
from stackmend.verify.environment import Environment

CHECK_SECONDS = 900.0
_MOST_FAILURES = 8
_PACKAGING_TOOLS = ("setuptools", "wheel", "pip")  # a build has its own, whatever versions the code runs with
_COMPILER_ERROR = re.compile(r"(?m)^\S+:\d+(:\d+)?: (fatal )?error: ")
_OPTIONAL_EXTENSION_FAILED = re.compile(r'building extension "[\w.]+" failed')


def build_own_packages(
    plan: Plan, versions: Mapping[str, str], build: Callable[[Package, Sequence[str]], Built]
) -> Iterator[tuple[Package, Built]]:
    """Build each one editable. That comes after resolving, so that a setup.py finds the torch that it will run with."""
    for own in plan.own_packages:
        assert plan.project
        package = Package(name=own.name or label_of(str(own.folder)), version="", source=str(own.folder), editable=True)
        imported = filter(None, (package_for(plan.project, module) for module in own.build_imports))
        its_own = {*_PACKAGING_TOOLS, *_declared_otherwise(own, plan, versions)}
        try:
            built = build(package, [name for name in dict.fromkeys(imported) if name not in its_own])
        except StageFailed as stop:
            raise StageFailed(*(replace(item, needed_for=str(own.folder)) for item in stop.failures)) from None
        name, version, *_ = parse_wheel_filename(built.wheel.name)
        _require_dependencies(name, built, plan, versions)
        if plan.policy.repair and own.extensions not in plan.waived:
            _require_extensions(own, package.name, built)
        yield replace(package, name=name, version=str(version)), built


def _declared_otherwise(own: OwnPackage, plan: Plan, versions: Mapping[str, str]) -> Iterator[str]:
    """Yield what a package asks to be built with in another version than it will run with, as is usual for NumPy."""
    for needed in filter(None, map(parsed, own.build_requirements)):
        name = canonicalize_name(needed.name)
        is_other = name in versions and not satisfies(versions[name], str(needed.specifier))
        if is_other and plan.target.applies(needed.marker, plan.python):
            yield name


def _require_extensions(own: OwnPackage, name: str, built: Built) -> None:
    """Fail a build that went on without an extension which did not compile."""
    fell_back = built.wheel.name.endswith("-none-any.whl") and _COMPILER_ERROR.search(built.log)
    if own.compiled and (fell_back or _OPTIONAL_EXTENSION_FAILED.search(built.log)):
        tools = dict(pin.split("==") for pin in built.recipe.requires)
        headline = f"the extensions of {name} did not compile"
        raise StageFailed(
            Failure(
                stage="build", headline=headline, package=name, log=built.log, tools=tools, needed_for=own.extensions
            )
        )


def _require_dependencies(name: str, built: Built, plan: Plan, versions: Mapping[str, str]) -> None:
    """Ask for the dependencies that only running setup.py has shown."""
    known = {*versions, *plan.waived, *(line.name for line in plan.spec.requirements)}
    failures = []
    for text in metadata_of(built.wheel).get("requires-dist", ()):
        try:
            needed = Requirement(text)
        except InvalidRequirement:
            continue
        project = canonicalize_name(needed.name)
        is_extra = "extra" in str(needed.marker)
        if project not in known and not is_extra and not needed.url and plan.target.applies(needed.marker, plan.python):
            edits = (AddPackage(project, str(needed.specifier)),)
            summary = f"{name} depends on {project}"
            finding = Finding(
                rule="missing-package", kind="import", package=project, summary=summary, candidate_edits=(edits,)
            )
            failures.append(replace(Failure.of("gaps", finding), needed_for=project))
    if failures:
        raise StageFailed(*failures)


def unmet_in(plan: Plan, environment: Environment, work: Workspace, sought: set[str]) -> tuple[Unmet, ...]:
    """List what the code uses and the environment lacks, and each own package that had to be left out."""
    if not (plan.project and (code := plan.project.code)):
        return ()
    work.log.step("checking what the code imports")
    unknown = "no known package provides it"
    if len(plan.own_packages) < len(plan.project.packages):
        unknown += ", and the folder's own package did not build"
    unmet = [
        replace(item, reason=unknown) if _is_unknown(item, plan.project) else item
        for item in check_code(environment, code, timeout=work.deadline.limit(CHECK_SECONDS), sought=sought)
    ]
    work.deadline.check()
    for line in (*plan.requirements, *plan.conda_requirements):
        if (name := pypi_name(line.name)) in plan.unverified:
            use = Use(name, name, os.path.relpath(line.origin.path, code.root), line.origin.line, "side")
            unmet.insert(0, Unmet(use=use, name=name, kind="broken", reason="it is installed, but does not import"))
    for own in plan.project.packages:
        if own not in plan.own_packages:
            unmet.insert(0, _unmet_package(own, code.root, "it did not build, so it is not installed"))
        elif own.extensions in plan.waived:
            unmet.insert(0, _unmet_package(own, code.root, "it is installed without extensions that did not compile"))
    return tuple(unmet)


def _unmet_package(own: OwnPackage, root: Path, reason: str) -> Unmet:
    name = own.name or own.folder.name
    file = own.folder / ("setup.py" if (own.folder / "setup.py").exists() else "pyproject.toml")
    return Unmet(use=Use(name, name, str(file.relative_to(root)), 1, "side"), name=name, kind="broken", reason=reason)


def _is_unknown(item: Unmet, project: Project) -> bool:
    is_whole_module = item.kind == "module" and "." not in item.name and not is_standard(item.name)
    return is_whole_module and not package_for(project, item.use.name)


def failures_of(unmet: Sequence[Unmet], plan: Plan) -> list[Failure]:
    """Turn what an entry point needs into failures, one for each package. Those that are beyond repair do not count."""
    project = plan.project
    if not (project and project.code):
        return []
    failures: dict[str, Failure] = {}
    for item in unmet:
        top = item.name.partition(".")[0]
        is_hopeless = _is_unknown(item, project) or not {top, item.name}.isdisjoint(plan.waived)
        if item.use.needed and (project.code.strict or not is_hopeless):
            verb = "imports" if item.kind in ("module", "broken") else "uses"
            headline = f"{item.use.place} {verb} {item.name}"
            failures.setdefault(
                top,
                Failure(
                    stage="code",
                    headline=headline,
                    log=item.log.replace(f"{project.root}/", "", 1),
                    needed_for=item.name,
                ),
            )
    return list(failures.values())[:_MOST_FAILURES]
