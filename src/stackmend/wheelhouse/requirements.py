"""Build a wheel for each requirement and Python, unless the wheelhouse has it already."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from stackmend.attempt.build_env import machine_digest
from stackmend.attempt.context import Workspace, open_workspace
from stackmend.attempt.failures import blocked, disk_trouble
from stackmend.attempt.packages import hashed, package_at
from stackmend.attempt.provided import LocalPythons, local_pythons
from stackmend.backends.http import local_path
from stackmend.knowledge.releases import Releases, allows_python
from stackmend.model.edit import Bound
from stackmend.model.errors import Blocked, InputError
from stackmend.model.lock import Archive
from stackmend.model.plan import parsed
from stackmend.model.progress import Event, Listener
from stackmend.model.report import Report, Verdict
from stackmend.model.spec import IndexOptions, Origin, Requirement, Spec
from stackmend.model.version import minor_of
from stackmend.model.wheelhouse import InstallTestRecord, WheelRequest, WheelResult
from stackmend.specs.builder import Unreadable
from stackmend.specs.pip.requirement import parse
from stackmend.store.wheelhouse import Wheelhouse
from stackmend.system.files import digest_of
from stackmend.system.host import detect_target
from stackmend.system.process import run
from stackmend.system.redact import redact
from stackmend.wheelhouse.build import WheelJob, make_wheel
from stackmend.wheelhouse.collect import fits

_COMMAND_LINE = Path("<command line>")
_THIS_RUN = os.urandom(8).hex()


def build_wheels(texts: Sequence[str], root: Path, request: WheelRequest, listener: Listener) -> Iterator[WheelResult]:
    specs = {text: _spec(text) for text in texts}
    surveys = (
        (text, spec, local_pythons(spec, python, request.provided))
        for text, spec in specs.items()
        for python in request.pythons or [None]
    )
    sites = {(text, _python_of(local)): local for text, _, local in surveys}  # bad input stops us before any build
    house, target = Wheelhouse(root, create=True), detect_target(quick=True)
    for (text, python), local in sites.items():
        job = WheelJob(text=text, spec=specs[text], python=python, local=local, target=target, request=request)
        listener(Event("attempt", f"{text} for Python {python}"))
        try:
            with open_workspace(job.spec, listener, sandbox=request.sandbox, channel_map=request.channel_map) as work:
                result = _wheel(job, house, work)
        except OSError as error:
            result = job.result(disk_trouble(error))
        yield result


def _spec(text: str) -> Spec:
    if text.endswith((".txt", ".in", ".lock", ".toml")) and Path(text).is_file():
        raise InputError("this is a file, not a requirement: `stackmend build` it, and give its lock to --lock", text)
    try:
        line = replace(parse(text.strip(), Origin(_COMMAND_LINE, 0), Path.cwd()), mended=None)
    except Unreadable as error:
        raise InputError(str(error)) from None
    if (read := parsed(line)) and read.marker:
        raise InputError(f"`{text}` has a marker; choose the Pythons with --python instead")
    index = IndexOptions(no_binary=() if _address(line) else (line.name,))
    return Spec(path=_COMMAND_LINE, format="requirements", requirements=(line,), index=index)


def _python_of(local: LocalPythons) -> str:
    return local.asked or minor_of(local.pythons[0].version)


def _wheel(job: WheelJob, house: Wheelhouse, work: Workspace) -> WheelResult:
    try:
        source = _source_now(job, work)
    except Blocked as error:
        return job.result(blocked(error, work.log))
    provided = sorted((name, found.version) for name, found in job.local.provided.items())
    inputs = digest_of(
        redact(job.line.text), source, machine_digest(job.line.name), job.request.deps, job.request.test, provided
    )
    with house.lock(f"{inputs}-{job.python}"):  # a second writer waits for the first, and has nothing left to do
        receipts = house.receipts(inputs)
        if same := next((item for item in receipts if minor_of(item.python) == minor_of(job.python)), None):
            verdict: Verdict = "repaired" if same.changes else "verified"
            report = Report(verdict=verdict, changes=same.changes, probes=same.probes, unchanged=True)
            return job.result(report, same.wheels)
        result = make_wheel(job, house, work, next((item for item in receipts if _serves(item, job)), None))
        if (report := result.report).works:
            receipt = InstallTestRecord(
                python=job.python, wheels=result.wheels, changes=report.changes, probes=report.probes
            )
            house.keep_receipt(inputs, receipt)
        return result


def _serves(receipt: InstallTestRecord, job: WheelJob) -> bool:
    """Tell whether a pure or abi3 wheel that was made for another Python is what installers would take for this one."""
    held_back = any(isinstance(item.edit, Bound) and item.edit.package == job.line.name for item in receipt.changes)
    return not held_back and fits(receipt.wheels[0].filename, job.python)


def _source_now(job: WheelJob, work: Workspace) -> object:
    """Return a value that changes when the requirement comes to mean other code."""
    if not (address := _address(job.line)):
        work.backends.index.refresh(job.line.name)
        read = parsed(job.line)
        releases = Releases(work.backends.index, job.target).matching(
            job.line.name, read.specifier if read else SpecifierSet()
        )
        usable = [
            item
            for item in releases
            if item.has_sdist and allows_python(item.requires_python, job.python, lower_bound_only=True)
        ]
        archive = work.backends.index.sdist(job.line.name, str(usable[-1].version)) if usable else None
        return archive and hashed(archive, work.backends).sha256
    if address.startswith("git+"):
        repository, revision, _ = package_at(address, job.line.name, work.backends, editable=False).git
        if re.fullmatch(r"[0-9a-f]{40}", revision):
            return revision
        ran = run(["git", "ls-remote", "--", repository, revision], timeout=300)
        return ran.output if ran.ok else _THIS_RUN
    if (path := local_path(address)) and path.is_dir():  # which may change at any time
        return _THIS_RUN
    return hashed(Archive(url=address, sha256=""), work.backends).sha256


def _address(line: Requirement) -> str | None:
    read = parsed(line)
    return read.url if read else re.sub(r"\[[^/]*\]$", "", line.text)
