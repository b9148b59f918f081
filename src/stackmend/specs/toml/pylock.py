"""Reading pylock.toml (PEP 751)."""

import re
from dataclasses import replace

from stackmend.model.errors import InputError
from stackmend.model.spec import Requirement, Spec
from stackmend.specs.builder import Unreadable
from stackmend.specs.pip.requirement import ALWAYS, Parts, usable_hashes
from stackmend.specs.project import Project
from stackmend.specs.source import Source
from stackmend.specs.toml.document import Document, Key
from stackmend.specs.toml.entries import declared, with_subdirectory

_MEMBERSHIP = r"""["']([\w.-]+)["'] in (extras|dependency_groups)"""


def read_pylock(source: Source) -> Spec:
    document, project = Document(source), Project(source)
    version = document.text("lock-version")
    if version.partition(".")[0] != "1":
        cause = f"its lock-version is {version!r}, and this stackmend reads version 1"
        raise InputError(cause, source.path, document.origin(("lock-version",)).line)
    project.builder.python = document.text("requires-python").replace(" ", "") or None
    for name in document.texts("extras"):
        project.group(name, "extra")
    for name in document.texts("dependency-groups"):
        project.group(name, "group")
    defaults = document.texts("default-groups")
    for key in document.keys_in("packages"):
        marker = document.text(*key, "marker")
        groups = [
            None
            if kind != "extras" and name in defaults
            else project.group(name, "extra" if kind == "extras" else "group")
            for name, kind in re.findall(_MEMBERSHIP, marker)
        ]
        try:
            requirement = _requirement(document, key, _without_memberships(marker))
        except Unreadable as problem:
            project.builder.report_unreadable(problem, document.origin(key))
            continue
        for group in groups if groups and None not in groups else [None]:
            project.builder.add(requirement, group)
    return project.spec("pylock")


def _without_memberships(marker: str) -> str:
    """Remove a marker's tests for extras and groups, which are valid only within a lock."""
    rest = re.sub(_MEMBERSHIP, "", marker)
    return re.sub(_MEMBERSHIP, ALWAYS, marker) if re.sub(r"\b(and|or)\b|[()\s]", "", rest) else ""


def _requirement(document: Document, key: Key, marker: str) -> Requirement:
    version, url, folder = document.text(*key, "version"), _location(document, key), document.source.path.parent
    parts = Parts(document.text(*key, "name"), "", f"=={version}" if version else "", url, marker)
    editable = bool(document.get((*key, "directory", "editable")))
    requirement = declared(parts, document.origin((*key, "name")), folder, editable=editable)
    hashes: list[str] = []
    files = []
    for file in [*document.keys_in(*key, "wheels"), (*key, "sdist"), (*key, "archive")]:
        digests = usable_hashes(f"{name}:{digest}" for name, digest in document.table(*file, "hashes").items())
        hashes += digests
        path = document.text(*file, "path")
        if address := (folder / path).resolve().as_uri() if path else document.text(*file, "url"):
            files.append(f"{address}#{digests[0].replace(':', '=')}" if digests else address)
    return replace(
        requirement,
        version=version or None,
        hashes=tuple(hashes),
        files=() if url else tuple(files),
        index=None if url or files else document.text(*key, "index") or None,
    )


def _location(document: Document, key: Key) -> str:
    for kind in ("vcs", "directory", "archive"):
        if place := document.text(*key, kind, "url") or document.text(*key, kind, "path"):
            if kind == "vcs":
                place = place if "://" in place else (document.source.path.parent / place).resolve().as_uri()
                place = f"{document.text(*key, kind, 'type')}+{place}@{document.text(*key, kind, 'commit-id')}"
            return with_subdirectory(place, document.text(*key, kind, "subdirectory"))
    return ""
