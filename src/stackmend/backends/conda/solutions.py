"""Recent solutions, since a repair asks the same question in attempt after attempt."""

import contextlib
import json
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from stackmend.model.lock import CondaPackage
from stackmend.system.files import digest_of, write_atomically

FORMAT = 1
FRESH_SECONDS = 3600  # mirrors often send no cache headers, and then rattler fetches everything every time


def is_fresh(path: Path, seconds: float = FRESH_SECONDS) -> bool:
    try:
        return 0 <= time.time() - path.stat().st_mtime < seconds
    except OSError:
        return False


def solution_file(cache: Path, *question: object) -> Path:
    return cache / "solutions" / f"{digest_of(FORMAT, *question)}.json"


def recall(path: Path) -> tuple[CondaPackage, ...]:
    """Empty where there is none, or it is old or damaged."""
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
        if is_fresh(path):
            rows = json.loads(path.read_bytes())
            return tuple(CondaPackage(**{**row, "depends": tuple(row["depends"])}) for row in rows)
    return ()


def keep(path: Path, packages: Sequence[CondaPackage]) -> None:
    with contextlib.suppress(OSError):
        write_atomically(path, json.dumps([asdict(package) for package in packages]))
