"""Make an attempt the user's environment, and write its lock."""

from pathlib import Path

from stackmend.attempt.runner import AttemptRunner
from stackmend.backends.conda.condarc import condarc_files
from stackmend.backends.site_config import site_constraints
from stackmend.commands.lock_inputs import with_inputs
from stackmend.export.pins import exports_of
from stackmend.export.plain_commands import plain_commands
from stackmend.model.attempt import Attempt
from stackmend.model.edit import MovePin
from stackmend.model.lock import Lock
from stackmend.model.plan import Plan
from stackmend.model.progress import Event, Listener
from stackmend.model.report import Report
from stackmend.model.request import BuildRequest
from stackmend.specs import is_environment, read_spec
from stackmend.store.environments import EnvironmentHome
from stackmend.store.lockfile import concealed, write_entry
from stackmend.system.files import write_atomically


class Publisher:
    """Publishes the first attempt that works at once, and a smaller one again if minimising finds it."""

    def __init__(self, request: BuildRequest, runner: AttemptRunner, home: EnvironmentHome, listener: Listener) -> None:
        self._request, self._runner, self._home, self._listener = request, runner, home, listener
        self._reports: dict[int, Report] = {}
        self._announced = False

    def listen(self, event: Event) -> None:
        """Pass an event on. Before the first attempt that follows publishing, say that nobody need wait for it."""
        if self._reports and not self._announced:
            self._announced = True
            text = f"{self._request.env} works and is ready for use. Looking for fewer changes; Ctrl-C keeps these."
            self._listener(Event("ready", text))
        self._listener(event)

    def publish(self, attempt: Attempt, *, with_lock: bool = True) -> Report:
        if attempt.number not in self._reports:
            self._reports[attempt.number] = self._publish(attempt, with_lock)
        return self._reports[attempt.number]

    def _publish(self, attempt: Attempt, with_lock: bool) -> Report:
        assert attempt.lock
        plan, request = attempt.plan, self._request
        lock = with_inputs(attempt.lock, plan.spec, request)
        # The lock is written last: a run that dies in between leaves the old lock, which still describes a good state.
        if with_lock:
            for path, text in exports_of(concealed(lock), request.lock).items():
                write_atomically(path, text)
        self._runner.publish(attempt, lock)
        if with_lock:
            write_entry(request.lock, lock)
        pins = {*plan.pins, *(line.name for line in plan.conda_requirements if line.version)}
        return Report(
            verdict="repaired" if lock.changes else "verified",
            env=self._home.path,
            lock=request.lock.absolute() if with_lock else None,
            python=lock.python,
            changes=lock.changes,
            probes=attempt.probes,
            unmet=attempt.unmet,
            pins=len(pins - {edit.package for edit in plan.edits(MovePin)}),
            inputs=_inputs_of(plan, lock, request),
            variables=plan.spec.substituted,
            commands=plain_commands(concealed(lock), request.lock, request.env),
        )


def _inputs_of(plan: Plan, lock: Lock, request: BuildRequest) -> tuple[Path, ...]:
    """Return the files and folders whose change calls for a new build, or none where a change could go unseen."""
    source = request.source
    if not source or lock.provided or is_environment(source):
        return ()
    specs = plan.project.specs if plan.project else (plan.spec,)
    paths = [source, request.lock, *(file for spec in specs for file in (spec.path, *spec.files))]
    paths += [patch for hint in plan.spec.hints for patch in hint.patches]
    paths += [plan.project.root] if plan.project and plan.project.code else []
    paths += [file for constraints in site_constraints() for file in read_spec(constraints).files]
    paths += [*condarc_files(), Path.home() / ".condarc"] if lock.conda else []
    return tuple(dict.fromkeys(path.absolute() for path in paths))
