"""Read and compare versions, including those that PEP 440 rejects."""

import functools
import re

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version


@functools.lru_cache(maxsize=4096)
def numbers(version: str) -> tuple[int, ...]:
    """Return the release numbers: (2, 1, 0) for "2.1.0+cu121", (2, 1) for "2.1.*", and none for "latest"."""
    # Drivers, conda packages and old releases have endings that PEP 440 rejects.
    release = re.match(r"[0-9]{1,9}(?:\.[0-9]{1,9})*", version)
    return Version(release[0]).release if release else ()


def three_numbers(version: str) -> tuple[int, ...]:
    """Return the major, minor and patch numbers, so that "2.1" compares equal to "2.1.0"."""
    return (*numbers(version), 0, 0)[:3]


def minor_of(version: str) -> str:
    """Return the minor series: "3.11" for "3.11.7"."""
    return ".".join(map(str, numbers(version)[:2]))


def full_version(python: str) -> str:
    """Read a bare minor version as its last patch release, so that "3.8" meets ">=3.8.1"."""
    return python if len(numbers(python)) > 2 else f"{minor_of(python)}.99"


def satisfies(version: str | None, specifier: str) -> bool:
    try:
        return bool((found := as_version(version)) and SpecifierSet(specifier).contains(found, prereleases=True))
    except InvalidSpecifier:
        return False


def as_version(text: str | None) -> Version | None:
    try:
        return Version(text or "")
    except InvalidVersion:
        return None
