"""Put all that a lock needs in a wheelhouse, and show that nothing is missing."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from packaging.tags import parse_tag

from stackmend.attempt.conda_errors import conda_failures
from stackmend.attempt.context import Workspace, open_workspace
from stackmend.attempt.failures import blocked, disk_trouble, failed
from stackmend.attempt.from_lock import replay, stage_base, with_conda_python
from stackmend.attempt.wheels import Wheels
from stackmend.backends.builder import WheelBuildRequest
from stackmend.backends.conda.addresses import package_address
from stackmend.model.attempt import StageFailed
from stackmend.model.errors import Blocked
from stackmend.model.lock import Archive, CondaPackage, Lock, Package
from stackmend.model.progress import Event, Listener
from stackmend.model.report import Report
from stackmend.model.wheelhouse import BuildKey, Gathered, StoredWheel, WheelRequest
from stackmend.store.environments import EnvironmentHome
from stackmend.store.lockfile import read_lock
from stackmend.store.wheelhouse import Wheelhouse
from stackmend.system.files import sha256_of
from stackmend.system.host import host_platform
from stackmend.system.pythons import find_pythons, matching

DOWNLOADS_AT_ONCE = 6


def gather(lock_path: Path, root: Path, request: WheelRequest, *, with_python: bool, listener: Listener) -> Gathered:
    started, lock = time.monotonic(), read_lock(lock_path)
    house = Wheelhouse(root, create=True)
    try:
        with open_workspace(lock, listener, sandbox=request.sandbox, channel_map=request.channel_map) as work:
            report = _filled(lock, house, work, with_python) or _trial(lock, lock_path, house, work)
    except OSError as error:
        report = disk_trouble(error)
    return Gathered(
        lock=lock,
        report=replace(report, env=None, lock=None, seconds=time.monotonic() - started),
        wheels=tuple((item, wheel) for item in lock.packages for wheel in house.wheels_for(item, lock)[:1]),
        has_python=lock.conda_prefix or bool(house.conda_python(lock)),
    )


def _filled(lock: Lock, house: Wheelhouse, work: Workspace, with_python: bool) -> Report | None:
    """Download and build what is missing. Returns a report only if that fails."""
    try:
        _download(lock, house, work)
        fetch_conda(lock.conda, house, work)
        if not (lock.conda_prefix or lock.provided) and (with_python or not matching(find_pythons(), lock.python)):
            packages = house.conda_python(lock) or with_conda_python(lock, work)
            fetch_conda(packages, house, work)
            house.keep_conda_python(lock, packages)
        _build(lock, house, work)
    except Blocked as error:
        return blocked(error, work.log)
    except StageFailed as error:
        return failed(error, work.log, "wheel.log")
    return None


def _download(lock: Lock, house: Wheelhouse, work: Workspace) -> None:
    missing: list[Archive] = []
    for package in lock.packages:
        # Every one that fits, not only the best: a node may have an older glibc than this machine.
        fitting = [item for item in package.wheels if fits(item.filename, lock.python)]
        present = {wheel.sha256 for wheel in house.wheels_for(package, lock)}
        missing += [archive for archive in fitting or package.wheels if archive.sha256 not in present]
    if missing:
        work.log.step(f"downloading {len(missing)} wheels")
        pool = ThreadPoolExecutor(DOWNLOADS_AT_ONCE)
        try:
            list(pool.map(lambda archive: fetch_wheel(archive, house, work), missing))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def _build(lock: Lock, house: Wheelhouse, work: Workspace) -> None:
    unbuilt = [item for item in lock.packages if _is_folder(item) or not house.wheels_for(item, lock)]
    if requests := [
        WheelBuildRequest(package=item, recipe=item.recipe, locked=True) for item in unbuilt if item.recipe
    ]:
        staged, wheels = stage_base(lock, work.scratch / "bench", work, house), Wheels(work.backends)
        for request in requests:
            house.add_built(wheels.make(work, request, staged), BuildKey.of(request.package, lock))


def _is_folder(package: Package) -> bool:
    return bool(package.source and not package.source.startswith("git+"))


def _trial(lock: Lock, lock_path: Path, house: Wheelhouse, work: Workspace) -> Report:
    work.log.listener(Event("attempt", "trying it offline"))
    home = EnvironmentHome(work.scratch / "env")
    return replay(
        lock, lock_path, home, offline=True, wheelhouse=house, sandbox=work.backends.sandbox, listener=work.log.listener
    )


def fits(filename: str, python: str) -> bool:
    """Tell whether this machine can install a wheel on that Python."""
    return (
        not host_platform().wheel_tags(python).isdisjoint(map(str, parse_tag("-".join(filename[:-4].split("-")[-3:]))))
    )


def fetch_wheel(archive: Archive, house: Wheelhouse, work: Workspace) -> StoredWheel:
    with house.incoming() as folder:
        wheel = folder / Path(archive.filename).name
        work.backends.http.download(archive.url, wheel)
        if (found := sha256_of(wheel)) != archive.sha256:
            raise Blocked(f"hash mismatch: {archive.url} has SHA-256 {found}, not {archive.sha256}")
        return house.add(wheel)


def fetch_conda(packages: Sequence[CondaPackage], house: Wheelhouse, work: Workspace) -> None:
    """Download the conda packages that are not there yet. No two may have the same file name."""
    if missing := [package for package in packages if not house.conda_archive(package)]:
        work.log.step(f"downloading {len(missing)} conda packages")
        with house.incoming() as folder:
            with conda_failures(work, "install"):
                work.backends.conda.download(missing, folder)
            for package in missing:
                address = package_address(package.url)
                assert address  # or it would not have downloaded
                house.conda_folder(package).mkdir(parents=True, exist_ok=True)
                (folder / address.filename).replace(house.conda_folder(package) / address.filename)
