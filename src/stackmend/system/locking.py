"""File locks between processes."""

import contextlib
import fcntl
from collections.abc import Callable, Iterator
from pathlib import Path


@contextlib.contextmanager
def exclusive_lock(path: Path, on_wait: Callable[[], None] = lambda: None, timeout: float = -1) -> Iterator[None]:
    """Wait for the lock at `path`. It ends with its holder, however that dies. May raise `TimeoutError`."""
    import filelock  # noqa: PLC0415 (slow to load)

    path.parent.mkdir(parents=True, exist_ok=True)
    lock: filelock.BaseFileLock = filelock.FileLock(path)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        on_wait()
        lock.acquire(timeout)
    except NotImplementedError:  # Lustre and NFS may be mounted without flock
        lock = filelock.SoftFileLock(path.with_suffix(".soft"))
        lock.acquire(timeout)
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def shared_lock(path: Path) -> Iterator[None]:
    """Wait for a lock that other readers may hold too."""
    with path.open("ab+") as file:
        with contextlib.suppress(OSError):  # without flock, `try_exclusive_lock` refuses
            fcntl.flock(file, fcntl.LOCK_SH)
        yield


@contextlib.contextmanager
def try_exclusive_lock(path: Path) -> Iterator[bool]:
    """Take the lock if nobody shares it, and yield whether it was taken."""
    with path.open("ab+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            yield False
        else:
            yield True
