"""Reads what faulthandler prints when a process crashes or hangs."""

import os
import re
from collections.abc import Sequence

from stackmend.model.tracebacks import frame_files
from stackmend.verify.environment import Environment

CRASHED = re.compile(r"^Fatal Python error: (.*)", re.MULTILINE)
HUNG = re.compile(r"^Timeout \((\d+):(\d+):([\d.]+)\)!$", re.MULTILINE)


def sudden_end(log: str, environment: Environment) -> str | None:
    """What happened and in which installed module, if the log shows a crash or a hang."""
    files = (file for file in frame_files(log) if environment.owner_of_file(file))
    place = next((f" in {_module(file, environment.path)}" for file in files), "")
    if crash := CRASHED.search(log):
        return f"crashed{place}: {crash[1]}"
    if hang := HUNG.search(log):
        hours, minutes, seconds = map(float, hang.groups())
        return f"hung{place}: no answer in {3600 * hours + 60 * minutes + seconds:g} s"
    return None


def _module(file: str, path: Sequence[str]) -> str:
    folder = max((folder for folder in path if file.startswith(folder + os.sep)), key=len)
    return file[len(folder) + 1 :].removesuffix(".py").removesuffix("/__init__").replace(os.sep, ".")
