"""Install and verify what a lock describes, with no search."""

from dataclasses import replace
from pathlib import Path

from stackmend.attempt.conda import CondaSolver
from stackmend.attempt.context import Workspace, open_workspace
from stackmend.attempt.failures import blocked, disk_trouble, failed
from stackmend.attempt.from_wheelhouse import conda_archives, from_wheelhouse, shortfall
from stackmend.attempt.imports import ImportCache
from stackmend.attempt.overlap import build_all, installing_meanwhile
from stackmend.attempt.provided import find_provided
from stackmend.attempt.published import remember_published
from stackmend.attempt.room import make_room
from stackmend.attempt.staged_env import StagedEnv
from stackmend.attempt.verify import Verifier, VerifyOptions
from stackmend.attempt.wheels import Wheels
from stackmend.backends.builder import WheelBuildRequest
from stackmend.model.attempt import StageFailed
from stackmend.model.errors import Blocked, InputError
from stackmend.model.finding import Finding
from stackmend.model.lock import Built, CondaPackage, Lock, Package
from stackmend.model.progress import Listener
from stackmend.model.report import Report
from stackmend.model.version import minor_of
from stackmend.store.environments import EnvironmentHome
from stackmend.store.wheelhouse import Wheelhouse
from stackmend.system.distributions import Distribution
from stackmend.system.host import detect_target
from stackmend.system.pythons import find_pythons, matching


def replay(
    lock: Lock,
    lock_path: Path,
    home: EnvironmentHome,
    *,
    wheelhouse: Wheelhouse | None,
    offline: bool,
    sandbox: bool = True,
    listener: Listener,
) -> Report:
    try:
        with (
            open_workspace(lock, listener, offline=offline, sandbox=sandbox) as work,
            home.building(listener),
        ):
            return replace(_attempt(lock, home, work, wheelhouse), lock=lock_path.absolute())
    except OSError as error:
        return disk_trouble(error)


def _attempt(lock: Lock, home: EnvironmentHome, work: Workspace, house: Wheelhouse | None) -> Report:
    try:
        packages = from_wheelhouse(lock, house) if house else lock.packages
        staged = stage_base(lock, home.new_generation(), work, house)
        wheels = Wheels(work.backends)

        def build(package: Package) -> Built:
            assert package.recipe
            return wheels.make(work, WheelBuildRequest(package=package, recipe=package.recipe, locked=True), staged)

        make_room(work, packages)
        with installing_meanwhile(work, staged, packages):
            built = build_all([package for package in packages if package.recipe], build)
        staged.install(work, packages, {name: result.wheel for name, result in built.items()})
        probes = tuple(Verifier(work, staged, lock, imports := ImportCache()).results(VerifyOptions()))
    except Blocked as error:
        report = blocked(error, work.log)
        if not (house and work.backends.offline):
            return report
        needs_python = not (lock.conda_prefix or lock.provided or matching(find_pythons(), lock.python))
        return replace(report, findings=(*shortfall(lock, house, needs_python=needs_python), *report.findings))
    except StageFailed as error:
        return failed(error, work.log, "sync.log")
    home.publish(staged.prefix, lock)
    remember_published(staged, imports, work.backends)
    warnings = [finding for probe in probes for finding in probe.findings] + _differences(lock, staged)
    python = staged.environment().python_version
    return Report(verdict="verified", env=home.path, python=python, probes=probes, findings=tuple(warnings))


def stage_base(lock: Lock, prefix: Path, work: Workspace, house: Wheelhouse | None = None) -> StagedEnv:
    """Stage an environment with the lock's Python, conda packages and provided packages."""
    python = None if lock.conda_prefix else matching(find_pythons(), lock.python)
    provided: dict[str, Distribution] = {}
    if lock.provided:
        names = [pin.partition("==")[0] for pin in lock.provided]
        locked = [package.name for package in lock.packages]
        python, provided = find_provided(names, [python.path] if python else [], besides=locked)
        if minor_of(python.version) != minor_of(lock.python):
            raise InputError(f"{names[0]} is provided for Python {python.version}, and the lock is for {lock.python}")
    conda = lock.conda
    if not python and not lock.conda_prefix:  # this machine lacks the Python that the other had
        conda = (house.conda_python(lock) if house else ()) or with_conda_python(lock, work)
    staged = StagedEnv(work, prefix, python.path if python and not lock.conda_prefix else None)
    # A wheel that was built for a venv does not find its libraries through conda's Python.
    staged.with_libraries = bool(lock.conda) and not lock.conda_prefix
    staged.install_base(
        work, conda, provided, lock.variables, conda_archives(conda, house, work.scratch) if house else None
    )
    return staged


def with_conda_python(lock: Lock, work: Workspace) -> tuple[CondaPackage, ...]:
    specs = [f"python {minor_of(lock.python)}.*", *(f"{item.name} =={item.version}" for item in lock.conda)]
    return CondaSolver(work, detect_target(quick=True), lock.conda).solve(specs)


def _differences(lock: Lock, staged: StagedEnv) -> list[Finding]:
    found = [(pin, staged.external[pin.partition("==")[0]]) for pin in lock.provided]
    return [
        Finding(
            rule="provided-differs",
            kind="import",
            severity="warning",
            package=item.name,
            summary=f"The lock was made with {pin}, and this site provides {item.version}.",
        )
        for pin, item in found
        if pin != f"{item.name}=={item.version}"
    ]
