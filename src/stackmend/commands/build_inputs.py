"""Read what a build starts from: the project, and the lock of the last build."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from stackmend.commands.addresses import addresses_in, without_addresses
from stackmend.knowledge.conda_names import conda_name, pypi_name
from stackmend.knowledge.torch import COMPANIONS
from stackmend.model.errors import InputError
from stackmend.model.finding import Finding
from stackmend.model.lock import Lock
from stackmend.model.plan import parsed
from stackmend.model.project import Project
from stackmend.model.request import BuildRequest
from stackmend.model.spec import Origin, Requirement, Spec
from stackmend.project import read_project
from stackmend.store.lockfile import nearest_entry, read_entries
from stackmend.system.host import detect_target


def read_inputs(source: Path | str, request: BuildRequest) -> Project:
    """Read the project, and leave in each of its specs the lines that are to be resolved."""
    assert request.target
    project = read_project(
        source,
        request.target,
        entries=request.entries,
        with_code=request.code,
        test=request.test,
        extras=request.extras,
        groups=request.groups,
    )
    first = project.specs[0]
    if broken := _error_in(first):
        raise InputError(broken.summary)  # it names its own file, which may be an included one
    asks_for_nothing = not (first.requirements or first.python or first.preinstalled or first.sanity_commands)
    if asks_for_nothing and not (request.edits_spec or project.packages or (project.code and project.code.files)):
        hint = "choose some with --extra or --group" if first.groups else "was it written in full?"
        raise InputError(f"it names no packages, so nothing was changed: {hint}", first.path)
    addresses = {text for text in request.without if "://" in text}
    if unknown := addresses.difference(*map(addresses_in, project.specs)):
        raise InputError(f"--without {min(unknown)}: the spec has no such address", first.path)
    left_out = frozenset(canonicalize_name(text) for text in request.without if text not in addresses)
    if not project.code and (unlisted := left_out - {canonicalize_name(item.name) for item in first.requirements}):
        raise InputError(f"--without {min(unlisted)}: the spec has no such line", first.path)
    own_folders = {package.folder for package in project.packages}  # these are built after the rest is resolved

    def to_resolve(spec: Spec) -> Spec:
        spec = without_addresses(spec, addresses) if addresses else spec
        lines = [
            line
            for line in spec.requirements
            if not (line.editable and line.origin.path.parent in own_folders and line.origin.text == "-e .")
        ]
        lines = [line for line in lines if canonicalize_name(line.name) not in left_out]
        return replace(spec, requirements=_with_conda_torch(lines, spec) if request.torch == "conda" else tuple(lines))

    return replace(
        project,
        specs=tuple(to_resolve(spec) for spec in project.specs if not _error_in(spec)),
        packages=tuple(package for package in project.packages if package.name not in left_out),
        own_names=project.own_names | left_out,  # so that the code does not bring them back
    )


def _error_in(spec: Spec) -> Finding | None:
    return next((finding for finding in spec.findings if finding.severity == "error"), None)


def _with_conda_torch(lines: Sequence[Requirement], spec: Spec) -> tuple[Requirement, ...]:
    """Turn the lines for torch and its companions into conda lines, for the same versions."""

    def moved(line: Requirement) -> Requirement:
        if line.ecosystem == "conda" or line.name not in ("torch", *COMPANIONS) or not (read := parsed(line)):
            return line
        name, bounds = conda_name(line.name), re.sub(r"\+[\w.]+", "", str(read.specifier))
        version = line.version and line.version.partition("+")[0]
        return Requirement(name=name, text=name + bounds, origin=line.origin, ecosystem="conda", version=version)

    unnamed = Requirement(name="torch", text="torch", origin=Origin(spec.path, 0))
    is_named = any(pypi_name(line.name) == "torch" for line in lines)
    return tuple(map(moved, lines if is_named else [*lines, unnamed]))


def earlier_lock(request: BuildRequest) -> Lock | None:
    """Return the lock's entry that is nearest to what is asked for, even if it is another platform's.

    The lock is read even with --upgrade, so that a file that is not a lock is never overwritten.
    """
    entries = read_entries(request.lock) if request.lock.exists() and request.lock.stat().st_size else []
    if request.upgrade or not entries:
        return None
    return nearest_entry(entries, request.target or detect_target(quick=True), request.torch)
