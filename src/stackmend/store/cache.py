"""What the cache holds, and removing what has not been used."""

import contextlib
import os
import pickle
import shutil
import time
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from stackmend import __version__
from stackmend.model.errors import InputError
from stackmend.system.files import cache_dir, digest_of, write_atomically

IN_USE = "in-use"  # every run shares a lock on this file
GB = 10**9
DEFAULT_LIMIT = 4  # GB
_RESULTS_VERSION = 2


class Part(NamedTuple):
    name: str
    holds: str
    entries: str  # a pattern for the pieces that age one by one; "" where it goes whole or not at all


class DiskUsage(NamedTuple):
    name: str
    holds: str
    size: int


class CacheUsage(NamedTuple):
    cache: Path
    parts: tuple[DiskUsage, ...]
    environments: tuple[DiskUsage, ...]


PARTS = (
    Part("uv", "downloaded and unpacked wheels", ""),
    Part("conda", "conda packages and channel indexes", ""),
    Part("builds", "wheels built from source", "*/*"),
    Part("tools", "compilers and tools for single builds", "*"),
    Part("downloads", "source archives", "*"),
    Part("torch-extensions", "extensions compiled by probes", "*"),
    Part("index", "release dates and wheel tags", "*"),
    Part("history", "the names in each release", "*"),
    Part("results", "what was last verified", "*"),
    Part("logs", "the log of each attempt", "*"),
    Part("scratch", "work in progress, or left by a killed run", "*"),
)


def cache_limit() -> float:
    """Return how many bytes of downloads the cache may keep that no environment uses."""
    text = os.environ.get("STACKMEND_CACHE_LIMIT") or str(DEFAULT_LIMIT)
    with contextlib.suppress(ValueError):
        if (limit := float(text.upper().rstrip("GB"))) >= 0:
            return limit * GB
    raise InputError(f"STACKMEND_CACHE_LIMIT is {text!r}, and must be a number of gigabytes, such as 20")


def save_cached(result: object, *key: object) -> None:
    """Keep a result that saves time. It is pickled, so it stays in the user's own cache and out of their project."""
    with contextlib.suppress(OSError):
        write_atomically(_place(key), pickle.dumps(result))


def load_cached(*key: object) -> Any:
    """Return what `save_cached` was given, or `None` where that is gone or is from another release."""
    try:
        return pickle.loads(_place(key).read_bytes())
    except (OSError, pickle.UnpicklingError, EOFError, AttributeError, ImportError, TypeError, ValueError):
        return None


def _place(key: object) -> Path:
    return cache_dir() / "results" / digest_of(_RESULTS_VERSION, __version__, key)


def prune_cache(cache: Path, days: float, keep: Collection[Path]) -> None:
    """Remove what was unused for `days`, but for `keep`. The caller makes sure that no build is running."""
    oldest = time.time() - days * 24 * 3600
    for part in PARTS:
        folder = cache / part.name
        for entry in folder.glob(part.entries) if part.entries else [folder] if not days else []:
            with contextlib.suppress(FileNotFoundError):
                if entry not in keep and (part.name == "scratch" or entry.lstat().st_mtime <= oldest):
                    shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


def size_of(folders: Iterable[Path], *, unshared: bool = False) -> int:
    """Add up the files' sizes. A file with several links counts once, or with `unshared` not at all."""
    sizes = {}
    for folder in folders:
        for parent, _, names in os.walk(folder):
            for name in names:
                with contextlib.suppress(OSError):
                    status = Path(parent, name).lstat()
                    if status.st_nlink == 1 or not unshared:
                        sizes[status.st_dev, status.st_ino] = status.st_size
    return sum(sizes.values())
