"""`stackmend build`. A build with nothing to do is answered here, before the machinery is imported."""

import os
import time
from dataclasses import replace
from pathlib import Path

from stackmend.commands.unchanged import recall, remember
from stackmend.model.progress import Listener, ignore
from stackmend.model.report import Report
from stackmend.model.request import BuildRequest


def build(source: Path | str, request: BuildRequest, listener: Listener = ignore) -> Report:
    started = time.time()
    if os.path.exists(source):  # noqa: PTH110 (never raises)
        request = replace(request, source=Path(os.path.abspath(source)))  # noqa: PTH100 (Path.absolute keeps "..")
    asked = replace(request, budget=None, minimise=None, upgrade=False, edits_spec=False, adds=())
    if request.upgrade or request.all_probes or request.edits_spec or not (report := recall(asked)):
        from stackmend.commands.build_run import run_build  # noqa: PLC0415 (a no-op needs none of it)

        report = run_build(source, request, listener)
        remember(report, asked, started)
    return replace(report, seconds=time.time() - started)
