"""Rewrite lines that cannot mean what they say, once they have failed as written."""

import re
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from stackmend.knowledge.names import debris_reason, is_well_known, meant_project
from stackmend.knowledge.releases import Releases
from stackmend.knowledge.stdlib import is_standard
from stackmend.model.edit import RewriteLine
from stackmend.model.plan import Plan, parsed
from stackmend.model.spec import Requirement
from stackmend.model.version import as_version

_OTHER_PLATFORMS = {"win": ("win32", "Windows"), "macosx": ("darwin", "macOS")}
_BACKPORTS = ("enum34", "futures", "functools32", "cpickle")


class Rewrite(NamedTuple):
    edit: RewriteLine
    reason: str


def rewrite_of(line: Requirement, plan: Plan, index: Releases) -> Rewrite | None:
    name = line.name
    if name == "pkg-resources":
        return Rewrite(RewriteLine(name), "pkg-resources is a part of setuptools, which Debian's pip lists by mistake")
    if is_standard(name.replace("-", "_")) or (name in _BACKPORTS and index.package_rules):
        return Rewrite(RewriteLine(name), f"{name} is in the standard library")
    found = _other_platform(line, index) or _local_version(line, index) or _no_real_version(line, index)
    found = found or _same_release(line, index)
    if found or not index.package_rules:
        return found
    if reason := debris_reason(name):
        return Rewrite(RewriteLine(name), f"{name} {reason}")
    return _misnamed(line, plan, index)


def other_platforms(plan: Plan, index: Releases) -> list[Rewrite]:
    unmarked = [line for line in plan.requirements if line.name and ";" not in line.text]
    index.prefetch(line.name for line in unmarked)
    return [rewrite for line in unmarked if (rewrite := _other_platform(line, index))]


def cpu_build(line: Requirement, plan: Plan, index: Releases) -> Rewrite | None:
    """Replace a well-known project's GPU build, such as tensorflow-gpu or mxnet-cu90, where the target has no GPU."""
    project, specifier = re.sub(r"-(gpu|cu\d+\w*)$", "", line.name), plan.specifiers.get(line.name)
    if plan.target.gpus or not index.package_rules or project == line.name:
        return None
    twins = (name for name in (f"{project}-cpu", project) if is_well_known(name) and index.matching(name, specifier))
    if not (twin := next(twins, None)):
        return None
    edit = RewriteLine(line.name, "" if project in plan.specifiers else f"{twin}{specifier or ''}")
    return Rewrite(edit, f"{line.name} does not load without CUDA, and the target has no GPU")


def _other_platform(line: Requirement, index: Releases) -> Rewrite | None:
    releases, read = index.of(line.name), parsed(line)
    platforms = {tag.rpartition("-")[2] for release in releases for tag in release.wheel_tags}
    for prefix, (marker, system) in _OTHER_PLATFORMS.items():
        if platforms and all(platform.startswith(prefix) for platform in platforms) and read and not read.url:
            read.marker = None
            return Rewrite(
                RewriteLine(line.name, f'{read}; sys_platform == "{marker}"'), f"{line.name} is for {system} only"
            )
    return None


def _local_version(line: Requirement, index: Releases) -> Rewrite | None:
    public, plus, local = (line.version or "").partition("+")
    if not plus or index.release(line.name, line.version) or not index.release(line.name, public):
        return None
    reason = f"the index has {line.name} {public}, but not its +{local} build"
    return Rewrite(RewriteLine(line.name, line.text.replace(f"+{local}", "", 1)), reason)


def _same_release(line: Requirement, index: Releases) -> Rewrite | None:
    """Take the same release under another post number, which PEP 440 keeps for changes that are not to the code."""
    if not (wanted := as_version(line.version)) or wanted.is_prerelease or index.release(line.name, line.version):
        return None
    others = (item.version for item in index.matching(line.name))
    if not (found := max((other for other in others if other.release == wanted.release), default=None)):
        return None
    edit = RewriteLine(line.name, line.text.replace(str(line.version), str(found), 1))
    return None if found.is_prerelease else Rewrite(edit, f"the index has {line.name} {wanted} only as {found}")


def _no_real_version(line: Requirement, index: Releases) -> Rewrite | None:
    """Unpin version 0.0.0, which conda's builds of some packages report and a freeze copies."""
    if line.version != "0.0.0" or index.release(line.name, line.version) or not index.of(line.name):
        return None
    unpinned = re.sub(r"\s*==\s*0\.0\.0", "", line.text)
    return Rewrite(RewriteLine(line.name, unpinned), f"{line.name} 0.0.0 is what a build with no version reports")


def _misnamed(line: Requirement, plan: Plan, index: Releases) -> Rewrite | None:
    if not (meant := meant_project(line.name)):
        return None
    reason = f"{line.name} is not that project's name on the index: {meant} is"
    if meant in plan.specifiers:
        return Rewrite(RewriteLine(line.name), reason)
    specifier = plan.specifiers.get(line.name, SpecifierSet())
    placeholder_version = (line.version or "").startswith("0.0")
    if specifier and not placeholder_version and not index.matching(meant, specifier):
        return Rewrite(RewriteLine(line.name, meant), reason) if not index.matching(line.name, specifier) else None
    return Rewrite(RewriteLine(line.name, meant + ("" if placeholder_version else str(specifier))), reason)
