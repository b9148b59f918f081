"""Record in a lock what it was built from, and tell later whether that has changed."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from stackmend.model.errors import InputError
from stackmend.model.finding import Finding, Severity
from stackmend.model.lock import BuildOptions, Lock
from stackmend.model.request import BuildRequest
from stackmend.model.spec import Requirement, Spec, unexpand
from stackmend.specs import read_spec
from stackmend.store.lockfile import gpus_of, write_entry
from stackmend.system.files import digest_of
from stackmend.system.host import detect_target
from stackmend.system.redact import without_credentials

_SPEC_NAME = re.compile(r".*\.(txt|in|toml|ya?ml|cfg)|setup\.py")


def with_inputs(lock: Lock, spec: Spec, request: BuildRequest) -> Lock:
    """Add the spec, the options and the machines to an attempt's lock."""
    here = detect_target(quick=True)
    machine = [
        here.platform,
        here.glibc and f"glibc {here.glibc}",
        gpus_of(here),
        here.driver and f"driver {here.driver}",
    ]
    path = os.path.abspath(spec.path)  # noqa: PTH100 (Path.absolute keeps "..")
    others = {os.path.abspath(file) for file in spec.files if _SPEC_NAME.fullmatch(file.name)} - {path}  # noqa: PTH100
    options = BuildOptions(
        python=request.python if request.python and "/" not in request.python else None,
        extras=request.extras,
        groups=request.groups,
        without=request.without,
        provided=request.provided,
        torch=request.torch,
        entries=tuple(str(entry.absolute()) for entry in request.entries),
        as_of=str(request.as_of or ""),
        code=request.code,
        allow_unpin=request.allow_unpin,
    )
    lock = replace(
        lock,
        verified_on=", ".join(filter(None, machine)),
        built_for=gpus_of(request.target or here),
        source=str(request.source or path),
        spec=path,
        other_specs=tuple(sorted(others)),
        options=options,
    )
    return replace(lock, spec_digest=spec_digest(lock))


def accept_spec(lock: Lock, path: Path) -> None:
    """Mark an entry as made from its spec as that now stands, after stackmend has written the repair to it."""
    write_entry(path, replace(lock, spec_digest=spec_digest(lock)))


def staleness(lock: Lock, *, strict: bool) -> list[Finding]:
    """Warn of a spec that has changed. If `strict` that is an error, as is a spec that cannot be compared."""
    if not lock.spec:
        summary = "This lock is from an older stackmend, and does not say what its spec was." if strict else ""
    elif not os.path.exists(lock.spec):  # noqa: PTH110 (never raises)
        summary = f"The lock's spec, {os.path.relpath(lock.spec)}, is not there." if strict else ""
    elif spec_digest(lock) != lock.spec_digest:
        names = " or ".join(os.path.relpath(path) for path in (lock.spec, *lock.other_specs))
        summary = f"{names} has changed since this lock was made."
    else:
        summary = ""
    severity: Severity = "error" if strict else "warning"
    fix = "Run `stackmend build` to bring the lock up to date."
    finding = Finding(rule="stale-lock", kind="resolve", severity=severity, summary=summary, advice=(fix,))
    return [finding] if summary else []


def spec_digest(lock: Lock) -> str:
    """Digest what an entry's specs ask for. Comments, the order of lines, passwords and the checkout do not count."""
    return digest_of(*(_meaning(Path(path)) for path in (lock.spec, *lock.other_specs)))


def _meaning(path: Path) -> Sequence[object]:
    try:
        if not path.is_file():  # the code alone said what is needed
            return ()
        spec = read_spec(path)
    except InputError:
        return path.read_bytes().split()

    def portable(text: str) -> str:
        text = re.sub(r"(?:file://|^)(/[^\s#;[]*)", lambda found: os.path.relpath(unquote(found[1]), folder), text)
        return without_credentials(unexpand(text, spec.substituted))

    def line(item: Requirement) -> str:
        flags = item.ecosystem, item.group, item.editable, item.no_deps, item.hashes, item.any_of, item.config_settings
        return repr((*map(portable, (item.text, item.index or "", *item.files)), *flags))

    folder, index = path.parent.resolve(), spec.index
    lines = [sorted(map(line, kind)) for kind in (spec.requirements, spec.constraints, spec.overrides)]
    places = [*map(portable, (index.index_url or "", *index.extra_index_urls, *index.find_links, *spec.channels))]
    forms = index.no_index, index.pre, index.no_binary, index.only_binary
    hints = [(hint.variables, hint.checksums, [patch.read_bytes() for patch in hint.patches]) for hint in spec.hints]
    groups = [(group.name, group.includes, group.default) for group in spec.groups]
    return lines, places, forms, hints, groups, spec.python, spec.variables, spec.excludes, spec.exclude_newer
