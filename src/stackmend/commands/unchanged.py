"""Give a command's last report again, when every input and every installed file is as it was."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

from stackmend.backends.site_config import pip_settings, site_files, uv_settings
from stackmend.model.report import Report
from stackmend.store.cache import load_cached, save_cached
from stackmend.store.manifest import digest_of_folder, is_intact
from stackmend.system.files import digest_of, sha256_of

_OF_THE_MACHINE = ("CONDARC", "CONDA_CHANNEL", "CONDA_PINNED", "CONDA_OVERRIDE", "STACKMEND_", "CUDA_VISIBLE_DEVICES")


def recall(request: object) -> Report | None:
    """Return the report that `remember` was given for this request, if it still holds."""
    report = last_report(request)
    return report if report and report.env and is_intact(report.env.resolve()) else None


def last_report(request: object) -> Report | None:
    """Return that report if its inputs are as they were, without a look at the installed files."""
    if not (last := load_cached("report", Path.cwd(), request)):
        return None
    report: Report = last[0]
    generation, digest = last[1:]
    with contextlib.suppress(OSError):
        if report.env and report.env.resolve() == generation and _digest(report) == digest:
            return report
    return None


def remember(report: Report, request: object, started: float) -> None:
    """Keep the report of a command that worked, unless an input was edited after the time at which it `started`."""
    # A test may read anything, and the site may change a remote constraints file.
    if not (report.works and report.env and report.inputs) or report.tested or "://" in "".join(_site_files()):
        return
    code = [report.code.root / file for file in report.code.files] if report.code else []
    read = (path for path in (*report.inputs, *code) if path != report.lock)
    with contextlib.suppress(OSError):
        if not any(path.is_file() and path.stat().st_mtime > started for path in read):
            lasting = tuple(finding for finding in report.findings if finding.rule != "changed-by-hand")
            again = replace(report, attempts=(), probes=(), findings=lasting, unchanged=True)
            save_cached((again, report.env.resolve(), _digest(report)), "report", Path.cwd(), request)


def _digest(report: Report) -> str:
    files = [_contents(path) for path in (*report.inputs, *map(Path, _site_files()))]
    variables = [
        item for item in os.environ.items() if item[0].startswith(_OF_THE_MACHINE) or item[0] in report.variables
    ]
    return digest_of(files, sorted(variables), pip_settings(), uv_settings())


def _site_files() -> list[str]:
    return [place for kind in ("constraint", "build-constraint", "override") for place in site_files(kind)]


def _contents(path: Path) -> str | None:
    if path.is_dir():
        return digest_of_folder(path, code_only=True)
    return sha256_of(path) if path.is_file() else None
