"""Holding the chosen files to the hashes that the spec gives."""

from collections.abc import Sequence
from dataclasses import replace

from stackmend.model.errors import Blocked
from stackmend.model.lock import Package
from stackmend.model.plan import Plan


def held_to_hashes(packages: Sequence[Package], plan: Plan) -> list[Package]:
    """Each package keeps only the files that the spec vouches for, where it vouches for any."""
    allowed = {item.name: {text.removeprefix("sha256:") for text in item.hashes} for item in plan.requirements}
    checksums = {hint.package: set(hint.checksums) for hint in plan.spec.hints}
    held = []
    for package in packages:
        digests = allowed.get(package.name) or (package.sdist and checksums.get(package.name))
        fitting = tuple(file for file in package.archives if not digests or file.sha256 in digests)
        if package.archives and not fitting:
            file = package.archives[0]
            raise Blocked(f"hash mismatch: {file.filename} has SHA-256 {file.sha256}, which the spec does not list")
        held.append(replace(package, wheels=fitting) if package.wheels else package)
    return held
