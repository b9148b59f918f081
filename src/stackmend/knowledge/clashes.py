"""Pairs of releases that import together, and fail on first use."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from packaging.requirements import Requirement

from stackmend.knowledge import table
from stackmend.model.version import as_version, satisfies

_BUILDS = ("", "-cpu", "-gpu")  # endings under which one project is published


class Clash(NamedTuple):
    package: str
    dependency: str
    cap: str  # the specifier that the dependency must meet
    calls: str
    summary: str

    def breaks(self, name: str) -> bool:
        """Tell whether a dotted name is one of those that fail, or is inside one."""
        return bool(re.match(rf"(?:{self.calls})(?:\.|$)", name))


def clashes_in(versions: Mapping[str, str]) -> Iterator[Clash]:
    for row in table("clashes")["clash"]:
        release, needs = Requirement(row["release"]), Requirement(row["needs"])
        found, cap = versions.get(needs.name), str(needs.specifier)
        if not as_version(found) or satisfies(found, cap):
            continue
        for package in (release.name + ending for ending in _BUILDS):
            if satisfies(versions.get(package), str(release.specifier)):
                summary = f"{row['fails']} fails in {package} {versions[package]} with {needs.name} {found}"
                yield Clash(package, needs.name, cap, row["calls"], summary)
