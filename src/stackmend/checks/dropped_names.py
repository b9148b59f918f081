"""Foresee that an unpinned dependency's newest release has dropped a name that a pinned package imports."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from stackmend.checks.stack import Declared, Stack
from stackmend.knowledge.releases import Releases
from stackmend.model.edit import Bound
from stackmend.model.errors import Blocked
from stackmend.model.finding import Finding
from stackmend.model.history import Lifetime, Span, WheelReader
from stackmend.model.index import Index
from stackmend.model.spec import Spec
from stackmend.model.target import Target
from stackmend.model.version import as_version

SECONDS = 20
THREADS = 8


def dropped_names(spec: Spec, target: Target, index: Index, wheels: WheelReader) -> list[Finding]:
    """Read the pinned packages' wheels, for at most about `SECONDS`. Nothing is found where they cannot be read."""
    if spec.exclude_newer:
        return []
    try:
        return _Check(Stack(spec, target, index), Releases(index, target), wheels).findings()
    except Blocked:  # the check of wheels reports that
        return []


class _Check:
    def __init__(self, stack: Stack, releases: Releases, wheels: WheelReader) -> None:
        self._stack = stack
        self._releases = releases
        self._wheels = wheels
        self._deadline = time.monotonic() + SECONDS
        self._items = stack.all(*stack.names)
        self._pins = {item.name: pin for item in self._items if item.exact and (pin := as_version(item.version))}
        self._bounds: dict[str, SpecifierSet] = defaultdict(SpecifierSet)  # that the listed packages put on others

    def findings(self) -> list[Finding]:
        listed = [item for item in self._items if item.from_pypi and not item.is_url and not item.requirement.no_deps]
        if not any(item.name in self._pins for item in listed):
            return []
        with ThreadPoolExecutor(THREADS) as pool:
            needs = list(pool.map(self._needs_of_line, listed))
            for name, specifier in (need for each in needs for need in each.items()):
                self._bounds[name] &= specifier
            return [finding for found in pool.map(self._check, listed, needs) for finding in found]

    def _needs_of_line(self, item: Declared) -> dict[str, SpecifierSet]:
        if time.monotonic() > self._deadline:
            return {}
        versions = [self._pins[item.name]] if item.name in self._pins else self._allowed(item.name)
        return self._needs(item.name, versions[-1]) if versions else {}

    def _needs(self, package: str, version: Version) -> dict[str, SpecifierSet]:
        needs: dict[str, SpecifierSet] = defaultdict(SpecifierSet)
        for line in self._wheels.requirements(package, version):
            with contextlib.suppress(InvalidRequirement):
                need = Requirement(line)
                if self._stack.target.applies(need.marker, self._stack.python):
                    needs[canonicalize_name(need.name)] &= need.specifier
        return needs

    def _check(self, item: Declared, needs: Iterable[str]) -> list[Finding]:
        free = [name for name in needs if self._is_free(name)]
        if item.name not in self._pins or not free or time.monotonic() > self._deadline:
            return []
        used = self._wheels.names_used(item.name, self._pins[item.name])
        return [finding for name in free if used for finding in self._check_dependency(item, name, used)]

    def _is_free(self, name: str) -> bool:
        """Whether the installer chooses this package's version from the index."""
        spec, line = self._stack.spec, self._stack.get(name)
        if name in self._pins or name in spec.excludes or any(other.name == name for other in spec.overrides):
            return False
        return line is None or (line.from_pypi and not line.is_url)

    def _specifier(self, name: str) -> SpecifierSet:
        return self._stack.specifier_of(name) & self._bounds.get(name, SpecifierSet())

    def _allowed(self, name: str) -> list[Version]:
        return [release.version for release in self._releases.ready(name, self._stack.python, self._specifier(name))]

    def _check_dependency(self, item: Declared, name: str, used: list[str]) -> Iterator[Finding]:
        allowed = self._allowed(name)
        if not allowed or time.monotonic() > self._deadline:
            return
        missing = self._wheels.missing(name, allowed[-1], used)
        lifetimes = (self._wheels.lifetime(name, lost) for lost in missing if time.monotonic() < self._deadline)
        ends = [(until, found) for found in lifetimes if found and (until := found.nearest(allowed[-1]).until)]
        if not ends:
            return
        until, first = min(ends, key=lambda end: end[0])
        lacking = [version for version in allowed if not first.has(version) and version >= until]
        # The installer steps back from releases that do not go with the pins, perhaps to one that has the name.
        if lacking and (self._fits_pins(name, lacking[-1]) or self._fits_pins(name, lacking[0])):
            older = self._releases.matching(name, self._specifier(name) & SpecifierSet(f"<{until}"))
            yield _finding(item, first, until, can_bound=bool(older))

    def _fits_pins(self, package: str, version: Version) -> bool:
        needs = self._needs(package, version).items()
        return all(specifier.contains(self._pins[name], True) for name, specifier in needs if name in self._pins)


def _finding(item: Declared, lost: Lifetime, until: Version, *, can_bound: bool) -> Finding:
    bound = Bound(lost.package, Span(until=until).specifier)
    upgrade = f"Use a newer {item.name}, made for {lost.package} {until} or later."
    return Finding(
        rule="dropped-name",
        kind="import",
        package=lost.package,
        summary=f"{item} uses {lost.name} as it is imported, which {lost.package} dropped in {until}. "
        f"Nothing holds {lost.package} below that, so `import` will fail.",
        evidence=(item.evidence,),
        advice=(f"Add `{lost.package}{bound.specifier}`.", upgrade) if can_bound else (upgrade,),
        candidate_edits=((bound,),) if can_bound else (),
    )
