"""Answer questions about the releases on a package index, for one target."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from stackmend.knowledge.names import is_heavy_build, is_well_known
from stackmend.knowledge.stdlib import RELEASED
from stackmend.model.edit import project_in
from stackmend.model.history import History
from stackmend.model.index import Index, Release
from stackmend.model.plan import Plan
from stackmend.model.target import Target
from stackmend.model.version import as_version, minor_of

_LARGE_WHEEL = 4 * 2**20  # compiling this much takes minutes


@dataclass(frozen=True)
class Releases:
    source: Index
    target: Target
    package_rules: bool = True
    history: History | None = None

    def of(self, name: str) -> tuple[Release, ...]:
        return self.source.releases(name)

    def prefetch(self, names: Iterable[str]) -> None:
        self.source.prefetch(names)

    def release(self, name: str, version: str | None) -> Release | None:
        wanted = as_version(version)
        return next((item for item in self.of(name) if item.version == wanted), None)

    def date_of(self, name: str, version: str | None) -> date | None:
        release = self.release(name, version)
        return release.uploaded if release else None

    def spec_date(self, plan: Plan) -> date | None:
        """Return the day on which the newest of the plan's pins came out."""
        return max(filter(None, (self.date_of(name, version) for name, version in plan.pins.items())), default=None)

    def matching(self, name: str, specifier: SpecifierSet | None = None) -> list[Release]:
        """List the releases that an installer would consider, oldest first."""
        specifier = specifier or SpecifierSet()
        exact = any(item.operator in ("==", "===") for item in specifier)
        found = {item.version: item for item in self.of(name) if exact or not item.yanked}
        return [found[version] for version in specifier.filter(found)]

    def candidates(self, name: str, plan: Plan) -> list[Release]:
        """List the releases that the plan leaves the resolver to choose from, oldest first."""
        allowed = self.matching(name, plan.wanted.get(name))
        return (name not in plan.pins and _out_by(plan.as_of, allowed)) or allowed

    def exempt_from_date(self, plan: Plan) -> tuple[str, ...]:
        """List the packages to which the plan's date cannot apply: those pinned, and those with no release by then."""
        if not plan.as_of:
            return ()
        asked = {project_in(text): SpecifierSet() for text in plan.constraints} | plan.wanted
        self.prefetch(asked)
        too_early = (name for name in plan.wanted if not _out_by(plan.as_of, self.matching(name, asked[name])))
        return tuple(sorted({*plan.pins, *too_early, *(asked.keys() - plan.wanted.keys())}))

    def series_after_date(self, plan: Plan) -> dict[str, list[Version]]:
        """List the last of each series, oldest first, of each project that has deleted its releases of that date."""
        left = {}
        for name in plan.wanted.keys() - plan.pins.keys() if plan.as_of else ():
            if self._deletes_releases(name) and not _out_by(plan.as_of, self.matching(name)):
                versions = (item.version for item in self.ready(name, plan.python, plan.wanted[name]))
                if series := {version.release[:2]: version for version in versions}:
                    left[name] = list(series.values())
        return left

    def ready(self, name: str, python: str, specifier: SpecifierSet | None = None) -> list[Release]:
        """List the matching releases that this Python can install with no compiler, as far as the index shows."""
        allowed = self.matching(name, specifier)
        pure = not any(map(is_compiled, allowed))
        usable = (item for item in allowed if self.has_wheel(item, python) or (item.has_sdist and pure))
        return [item for item in usable if allows_python(item.requires_python, python)]

    def is_installable(self, name: str, specifier: str) -> bool:
        """Tell whether some Python can install a release within that specifier with no compiler."""
        return any(self.ready(name, python, SpecifierSet(specifier)) for python in RELEASED)

    def is_withdrawn(self, name: str, specifier: SpecifierSet) -> bool:
        """Tell whether a well-known project has deleted the old releases that are asked for, as jaxlib has."""
        if not self._deletes_releases(name) or self.matching(name, specifier):
            return False
        caps = (as_version(item.version.rstrip(".*")) for item in specifier if item.operator in ("==", "<", "<=", "~="))
        return any(cap and cap <= self.of(name)[0].version for cap in caps)

    def _deletes_releases(self, name: str) -> bool:
        # Projects delete releases to make room for large wheels. An unknown name may be another's on conda-forge.
        releases = self.of(name) if self.package_rules else ()
        return bool(releases) and is_compiled(releases[0]) and is_well_known(name)

    def has_wheel(self, release: Release, python: str) -> bool:
        return not release.wheel_tags.isdisjoint(self.target.wheel_tags(minor_of(python)))

    def download_size(self, versions: Mapping[str, str]) -> int:
        """Add up the sizes of these releases' wheels, as far as the index tells them."""
        self.prefetch(versions)
        return sum(found.wheel_size for name, version in versions.items() if (found := self.release(name, version)))

    def is_long_build(self, name: str, release: Release) -> bool:
        """Judge by the release's wheels, or by those of the next release that has any."""
        later = (item for item in self.of(name) if item.wheel_tags and item.version >= release.version)
        sample = release if release.wheel_tags else next(later, release)
        heavy = self.package_rules and is_heavy_build(name)
        return is_compiled(sample) and (heavy or sample.wheel_size >= _LARGE_WHEEL)


def _out_by(day: date | None, releases: list[Release]) -> list[Release]:
    return [item for item in releases if not day or (item.uploaded and item.uploaded <= day)]


def is_compiled(release: Release) -> bool:
    return any(not tag.endswith("-any") for tag in release.wheel_tags)


def allows_python(requires_python: str | None, python: str, *, lower_bound_only: bool = False) -> bool:
    """Tell whether a Requires-Python admits some release of this minor version. uv heeds only its lower bound."""
    try:
        clauses = SpecifierSet(re.sub(r"([<>]=?\s*[\d.]+)\.\*", r"\1", requires_python or ""))
    except InvalidSpecifier:
        return True  # as pip does
    heeded = (item for item in clauses if not lower_bound_only or not item.operator.startswith("<"))
    minor = minor_of(python)
    # "<=3.9" is meant to admit every 3.9, and ">=3.6.1" every 3.6 that is still about.
    return all(minor in item or f"{minor}.99" in item or item.version.startswith(f"{minor}.") for item in heeded)
