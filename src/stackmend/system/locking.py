"""Taking turns between processes."""

import contextlib
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def held(path: Path) -> Iterator[None]:
    """Wait for the lock at `path`. It ends with its holder, however that dies."""
    import filelock

    path.parent.mkdir(parents=True, exist_ok=True)
    lock: filelock.BaseFileLock = filelock.FileLock(path)
    try:
        lock.acquire()
    except NotImplementedError:  # Lustre and NFS may be mounted without flock
        lock = filelock.SoftFileLock(path.with_suffix(".soft"))
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
