"""Turn a plan into a request for uv."""

import re
from collections.abc import Collection, Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet

from stackmend.attempt.packages import address_of, same_place
from stackmend.backends.links import name_and_version
from stackmend.backends.uv import ResolveRequest
from stackmend.backends.wheel_files import metadata_of
from stackmend.knowledge.releases import Releases
from stackmend.model.edit import AddPackage, Bound, MovePin, Override
from stackmend.model.lock import Archive, Built, Lock, Package
from stackmend.model.plan import Plan, parsed
from stackmend.model.spec import Requirement
from stackmend.model.version import minor_of


def request_for(
    plan: Plan,
    index: Releases,
    earlier: Lock | None,
    *,
    built: Mapping[Package, Built],
    stand_ins: Mapping[str, Path],
    needed: Collection[str],
) -> ResolveRequest:
    """Describe a plan to uv.

    `built` has the source packages whose metadata uv is told. `stand_ins` are wheels that it must take for those
    names. `needed` has the indirect packages, of those with a source of their own, that are known to be required.
    """
    described = {package: metadata_of(result.wheel) for package, result in built.items()}
    names = {address_of(item): facts["name"] for item, facts in described.items() if item.source or item.direct}
    metadata = {
        facts["name"]: facts | {"version": item.version or facts["version"]} for item, facts in described.items()
    }
    for line in lines_without_dependencies(plan):
        facts = _bare_metadata(line, names)
        metadata[facts["name"]] = metadata.get(facts["name"], facts) | {"requires-dist": []}
    required = {line.name for line in plan.requirements} | {edit.package for edit in plan.edits(AddPackage)} | {*needed}
    sources = {name: places for name, places in pinned_sources(plan).items() if name not in stand_ins}
    # uv can pin only what is required outright. Until the others are, a namesake elsewhere is not built or followed.
    metadata |= {name: {"name": name} for name in sources.keys() - required}
    return ResolveRequest(
        requirements=[
            *(_as_line(line, names) for line in plan.requirements),
            *(edit.package + edit.specifier for edit in plan.edits(AddPackage)),
        ],
        constraints=[
            *plan.constraints,
            *_outside_any_of(plan, index),
            *(edit.package + edit.specifier for edit in plan.edits(Bound) if edit.specifier),
            *(f"{name} @ {wheel.as_uri()}" for name, wheel in stand_ins.items()),
        ],
        build_constraints=[line.text for line in plan.spec.build_constraints],
        overrides=[(edit.package, edit.dependency) for edit in plan.edits(Override)],
        global_overrides=[line.text for line in plan.spec.overrides],
        excludes=plan.excludes,
        sources={name: places for name, places in sources.items() if name in required},
        metadata=list(metadata.values()),
        preferences=sorted(_preferences(earlier, plan).items()) if earlier else [],
        no_deps=plan.dependencies == "none",
        exclude_newer=_cutoff(plan),
        exempt=[
            *(index.exempt_from_date(plan) if plan.as_of and _cutoff(plan) == plan.as_of else ()),
            *(line.name for line in plan.requirements if line.files),  # a list of files has no dates
        ],
        target=plan.target,
    )


def pinned_sources(plan: Plan) -> dict[str, tuple[str, ...]]:
    """Map each package that the spec ties to an index, or to a list of files, to that index or those files."""
    moved = {edit.package for edit in plan.edits(MovePin)}
    found = {}
    # The spec's own lines, since a repair that rewrites one must not untie it.
    for line in (*plan.spec.constraints, *plan.spec.overrides, *plan.spec.requirements):
        if (line.index or line.files) and (read := parsed(line)) and not read.url:
            files = () if line.name in moved else line.files
            if (files or line.index) and plan.target.applies(read.marker, minor_of(plan.python)):
                found[line.name] = files or (line.index or "",)
    return found


def lines_without_dependencies(plan: Plan) -> list[Requirement]:
    """List the lines that say --no-deps, but for those whose package another line asks for in full."""
    in_full = {line.name or line.text for line in plan.requirements if not line.no_deps}
    return [line for line in plan.requirements if (line.name or line.text) not in in_full]


def address_in(line: Requirement) -> str | None:
    """Return the path or URL that a line names, or `None` if its package comes from an index."""
    read = parsed(line)
    return read.url if read else re.sub(r"\[[^/]*\]$", "", line.text)


def _bare_metadata(line: Requirement, names: Mapping[str, str]) -> dict[str, Any]:
    """Start the metadata of a line's package. With no version it holds for all, which uv allows only for an index."""
    if not (address := address_in(line)):
        return {"name": line.name}
    for built, name in names.items():
        if same_place(address, built):
            return {"name": name}
    name, version = name_and_version(Archive(url=address, sha256="").filename) or (line.name, "0")
    return {"name": name, "version": version}


def _as_line(line: Requirement, names: Mapping[str, str]) -> str:
    text = line.text
    extras = "".join(re.findall(r"\[[^/\]]*\]$", text))
    path = Path(text.removesuffix(extras))
    if "#" in text and path.is_absolute() and path.suffix == ".whl":  # uv reads a # in a path only after a name
        text = f"{path.name.partition('-')[0]}{extras} @ {path.as_uri()}"
    if not parsed(line):
        for address, name in names.items():
            if same_place(line.text, address):  # uv builds an address that has no name, just to learn it
                text = f"{name}{extras} @ {line.text.removesuffix(extras) if '://' in line.text else address}"
    return f"-e {text}" if line.editable else text


def _outside_any_of(plan: Plan, index: Releases) -> Iterator[str]:
    """Rule out the releases between a line's alternatives, since no specifier can say "or"."""
    moved = {edit.package for edit in plan.edits(MovePin)}
    for line in plan.requirements:
        if line.any_of and line.name not in moved:
            alternatives = [SpecifierSet(text) for text in line.any_of]
            for release in index.of(line.name):
                if not any(choice.contains(release.version, prereleases=True) for choice in alternatives):
                    yield f"{line.name}!={release.version}"


def _cutoff(plan: Plan) -> date | str | None:
    """Return the earlier of the spec's own cut-off and the plan's."""
    own = plan.spec.exclude_newer
    is_earlier = own and plan.as_of and re.match(r"\d{4}-", own) and own < plan.as_of.isoformat()
    return own if is_earlier else plan.as_of or own


def _preferences(earlier: Lock, plan: Plan) -> dict[str, str]:
    """Return the locked versions to keep, but not one whose bound is gone: that bound would seem to be idle."""
    freed = {change.edit.package for change in earlier.changes if isinstance(change.edit, Bound)}
    freed -= {edit.package for edit in plan.edits(Bound)}
    freed -= {name for name, asked in plan.specifiers.items() if asked}
    return {package.name: package.version for package in earlier.packages if package.name not in freed}
