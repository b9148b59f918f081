"""`stackmend add` and `stackmend remove`: change the spec, the lock and the environment together, or none of them."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from stackmend.commands.build import build
from stackmend.commands.build_inputs import earlier_lock, read_inputs
from stackmend.commands.patch import refuse_read_only
from stackmend.model.edit import AddPackage, Edit, MovePin, RewriteLine, project_in
from stackmend.model.errors import InputError
from stackmend.model.lock import as_last_built
from stackmend.model.progress import Listener, ignore
from stackmend.model.project import Project
from stackmend.model.report import Report
from stackmend.model.request import BuildRequest
from stackmend.model.spec import Spec
from stackmend.specs import patch_spec
from stackmend.system.files import write_atomically
from stackmend.system.host import host_platform


def add_with_repair(texts: Sequence[str], env: Path, lock: Path, test: str | None, listener: Listener) -> Report:
    request = _request(env, lock, test)
    spec = project_to_edit(request).specs[0]
    return _build_with(additions(texts, spec), spec, replace(request, adds=tuple(map(project_in, texts))), listener)


def remove(names: Sequence[str], env: Path, lock: Path, test: str | None = None, listener: Listener = ignore) -> Report:
    request = _request(env, lock, test)
    spec = project_to_edit(request).specs[0]
    listed = {canonicalize_name(line.name): line.name for line in spec.requirements}
    if unknown := [name for name in names if canonicalize_name(name) not in listed]:
        raise InputError(f"it has no line for {unknown[0]}", spec.path)
    return _build_with([RewriteLine(listed[canonicalize_name(name)]) for name in names], spec, request, listener)


def project_to_edit(request: BuildRequest) -> Project:
    project = read_inputs(request.source or Path(), replace(request, target=host_platform(), edits_spec=True))
    refuse_read_only(project.specs[0])
    return project


def additions(texts: Sequence[str], spec: Spec) -> list[Edit]:
    edits: list[Edit] = []
    for text in texts:
        wanted = _requirement(text)
        name = canonicalize_name(wanted.name)
        if wanted.specifier and any(project_in(line.name) == name for line in spec.requirements):
            edits.append(MovePin(name, str(wanted.specifier)))  # what is asked now replaces what was asked before
        edits.append(AddPackage(name, text.strip()[len(wanted.name) :]))
    return edits


@contextlib.contextmanager
def edited(spec: Spec, edits: Sequence[Edit], lock: Path) -> Iterator[list[Path]]:
    """Write the edits to the spec, and yield the files. They are put back at the end, unless the lock was written."""
    patch = patch_spec(spec, edits, delete=True)
    if patch.unwritten:
        raise InputError(
            f"stackmend cannot write {patch.unwritten[0].record.package} into this file: edit it, then build", spec.path
        )
    before = {file.path: file.path.read_bytes() if file.path.exists() else None for file in patch.files}
    lock_before = _stamp(lock)
    try:
        for file in patch.files:
            write_atomically(file.path, file.content)
        yield list(before)
    finally:
        for path, content in before.items() if _stamp(lock) == lock_before else ():
            if content is None:
                path.unlink(missing_ok=True)
            else:
                write_atomically(path, content)


def _request(env: Path, lock: Path, test: str | None) -> BuildRequest:
    request = BuildRequest(env=env, lock=lock, test=test, edits_spec=True)
    earlier = earlier_lock(request)
    return as_last_built(earlier, request) if earlier else request


def _build_with(edits: Sequence[Edit], spec: Spec, request: BuildRequest, listener: Listener) -> Report:
    with edited(spec, edits, request.lock) as written:
        report = build(request.source or Path(), request, listener)
    if not report.works:
        return replace(report, retry_flags=())  # they are options of `build`
    return replace(report, written=(*written, *report.written))


def _stamp(path: Path) -> tuple[int, int] | None:
    """Return what changes when a file is replaced, even by the same bytes."""
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None


def _requirement(text: str) -> Requirement:
    try:
        return Requirement(text)
    except InvalidRequirement as error:
        raise InputError(
            f"`{text}` is not a requirement, such as numpy or 'numpy<2': {str(error).splitlines()[0]}"
        ) from None
