"""Run a sync that may have work to do: choose the lock's entry, compare its spec, and install it."""

from dataclasses import replace
from pathlib import Path

from stackmend.attempt.from_lock import replay
from stackmend.commands.lock_inputs import staleness
from stackmend.model.errors import InputError
from stackmend.model.progress import Listener
from stackmend.model.report import Report
from stackmend.model.request import SyncRequest
from stackmend.store.environments import EnvironmentHome
from stackmend.store.hand_changes import HandChanges
from stackmend.store.lockfile import read_lock, unset_variables
from stackmend.store.wheelhouse import Wheelhouse


def run_sync(request: SyncRequest, listener: Listener) -> Report:
    lock, home = read_lock(request.lock, request.torch), EnvironmentHome(request.env)
    home.refuse_foreign()
    stale = staleness(lock, strict=request.locked)
    if stale and request.locked:
        return Report(verdict="unrepaired", lock=request.lock.absolute(), findings=tuple(stale))
    # Without the sandbox, imports that it stopped can be checked.
    if request.sandbox and home.holds(lock):
        report = Report(
            verdict="verified", env=home.path, lock=request.lock.absolute(), python=lock.python, unchanged=True
        )
    else:
        if not request.wheelhouse and (unset := unset_variables(lock)):
            raise InputError(f"its addresses need the variable {unset[0]}, which is not set", request.lock)
        house = Wheelhouse(request.wheelhouse) if request.wheelhouse else None
        by_hand = HandChanges(home, listener)
        report = replay(
            lock,
            request.lock,
            home,
            wheelhouse=house,
            offline=request.offline,
            sandbox=request.sandbox,
            listener=listener,
        )
        report = replace(report, findings=(*report.findings, *by_hand.dropped()))
    # The site's packages can change unseen.
    inputs = (
        () if lock.provided else (request.lock.absolute(), *map(Path, filter(None, (lock.spec, *lock.other_specs))))
    )
    return replace(report, findings=(*stale, *report.findings), inputs=inputs)
