"""`stackmend sync`. An environment that is already right is answered for before the machinery is imported."""

import time
from dataclasses import replace

from stackmend.commands.unchanged import recall, remember
from stackmend.model.progress import Listener, ignore
from stackmend.model.report import Report
from stackmend.model.request import SyncRequest


def sync(request: SyncRequest, listener: Listener = ignore) -> Report:
    started = time.time()
    if not (report := recall(request)):
        from stackmend.commands.sync_run import run_sync  # noqa: PLC0415 (a no-op needs none of it)

        report = run_sync(request, listener)
        remember(report, request, started)
    return replace(report, seconds=time.time() - started)
