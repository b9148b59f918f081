"""End our children if we are killed outright. A shell reads their process groups from a pipe that our death closes."""

import contextlib
import functools
import os
import subprocess
import threading

_SCRIPT = """
while read line; do groups=$line; done
[ "$groups" ] && { kill -s TERM -- $groups; sleep 2; kill -s KILL -- $groups; }
"""


class Watchdog:
    def __init__(self) -> None:
        self._groups: set[int] = set()
        self._telling = threading.Lock()
        read_end, self._pipe = os.pipe()
        quiet = subprocess.DEVNULL
        with os.fdopen(read_end, "rb") as reader:
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", _SCRIPT],
                stdin=reader,
                stdout=quiet,
                stderr=quiet,
                env={},
                cwd="/",
                start_new_session=True,
            )

    def guard(self, group: int) -> None:
        with self._telling:
            self._groups.add(group)
            self._tell()

    def release(self, group: int) -> None:
        with self._telling:
            self._groups.discard(group)
            self._tell()

    def _tell(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(self._pipe, b" ".join(b"-%d" % group for group in self._groups) + b"\n")


@functools.cache
def watchdog_of(pid: int) -> Watchdog:
    """Return the one watchdog of a process. A fork needs its own."""
    return Watchdog()
