"""Holding a build at a chosen stage, so that a test can act at exactly that moment."""

import subprocess
import time
from pathlib import Path


class Gate:
    def __init__(self, folder):
        self._mark, self._open = folder / "reached", folder / "open"
        self.code = (
            "import os, time\n"
            f"open({str(self._mark)!r}, 'a').write('%d\\n' % os.getpid())\n"
            f"for _ in range(1200):\n    if os.path.exists({str(self._open)!r}): break\n    time.sleep(0.1)\n"
        )

    def reached(self):
        """Waits, and returns the id of the process that is held."""
        for _ in range(1200):
            if self._mark.exists() and (text := self._mark.read_text()).endswith("\n"):
                return int(text.split()[0])
            time.sleep(0.1)
        raise AssertionError("the build never reached the gate")

    def open(self):
        self._open.touch()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def version_in(env, package):
    code = f"import {package}; print({package}.version)"
    return subprocess.run([env / "bin/python", "-c", code], capture_output=True, text=True, check=True).stdout.strip()
