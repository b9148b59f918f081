"""The one door through which processes start."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from stackmend.system.watchdog import watchdog_of

OUTPUT_LIMIT = 32 * 2**20  # a cause is near the end, so that is the part kept

T = TypeVar("T")
U = TypeVar("U")
_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)
_waiting_jobs: ContextVar[list[Callable[[], object]] | None] = ContextVar("waiting_jobs", default=None)


@dataclass(frozen=True, slots=True)
class ProcessResult:
    argv: tuple[str, ...]
    code: int  # negative for a signal; 127 if it could not start
    output: str  # standard output and standard error, interleaved
    seconds: float
    timed_out: bool = False

    @property
    def ok(self) -> bool:
        return self.code == 0


def run(
    argv: Sequence[str | Path],
    *,
    timeout: float,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    before_exec: Callable[[], None] | None = None,
    watch: Callable[[str], object] | None = None,
) -> ProcessResult:
    """Run `argv` without a shell. When it ends, times out or is interrupted, its children end too.

    `before_exec` is called in the child. `watch` is given the output so far, ten times a second, and ends
    the child by returning true.
    """
    stop_if_abandoned()
    words = tuple(map(str, argv))
    start = time.monotonic()
    ended, expired, abandoned = threading.Event(), threading.Event(), _abandoned.get()
    watchdog = watchdog_of(os.getpid())
    # A file, not a pipe: a daemon that inherited a pipe would keep us waiting.
    with tempfile.TemporaryFile() as output:
        try:
            child = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=env,
                cwd=cwd,
                start_new_session=True,
                preexec_fn=before_exec,
            )
        except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
            return ProcessResult(words, 127, f"{words[0]}: {error.strerror}\n", 0.0)

        def supervise() -> None:
            while not ended.wait(min(start + timeout - time.monotonic(), 0.1 if watch or abandoned else 3600)):
                if time.monotonic() >= start + timeout:
                    expired.set()
                    _end_group(child)
                    return
                if (abandoned and abandoned.is_set()) or (watch and watch(_text_of(output.fileno()))):
                    _end_group(child)
                    return

        # `wait(timeout)` polls, which adds up to 50 ms to every step.
        supervisor = threading.Thread(target=supervise, daemon=True)
        try:
            watchdog.guard(child.pid)
            supervisor.start()
            if jobs := _waiting_jobs.get():
                jobs.pop()()
            child.wait()
        finally:
            ended.set()
            _end_group(child)
            watchdog.release(child.pid)
        supervisor.join()
        text = _text_of(output.fileno())
    stop_if_abandoned()
    return ProcessResult(words, child.returncode, text, time.monotonic() - start, expired.is_set())


@contextlib.contextmanager
def in_background(jobs: Sequence[Callable[[], T]], most: int | None = None) -> Iterator[list[Future[T]]]:
    """Run jobs in at `most` so many threads. Leaving the block ends them, with the processes that they `run`."""
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(most or len(jobs), initializer=_abandoned.set, initargs=(abandoned,))
    try:
        yield [pool.submit(job) for job in jobs]
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def side_by_side(jobs: Sequence[Callable[[], T]], most: int | None = None) -> list[Future[T]]:
    """Run jobs in threads, and wait for all."""
    with in_background(jobs, most) as futures:
        wait(futures)
    return futures


def meanwhile(waiting: Callable[[], T], computing: Callable[[], U]) -> tuple[T, U]:
    """Call both, the second as soon as the first has started a process. As threads, they would hold each other up."""
    computed: list[U] = []
    token = _waiting_jobs.set([lambda: computed.append(computing())])
    try:
        result = waiting()
    finally:
        _waiting_jobs.reset(token)
    return result, computed[0] if computed else computing()


@contextlib.contextmanager
def asked_in_a_fork(question: Callable[[], bool]) -> Iterator[Callable[[], bool]]:
    """Yield a function that waits for the answer. In a thread, each system call would queue for the interpreter."""
    read_end, write_end = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(write_end, b"yes" if question() else b"")
        finally:
            os._exit(0)
    os.close(write_end)
    try:
        with os.fdopen(read_end, "rb") as answer:
            yield lambda: bool(answer.read(1))
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def stop_if_abandoned() -> None:
    """End a job of `in_background` that nobody waits for any more."""
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise CancelledError


@contextlib.contextmanager
def holding(lock: threading.Lock) -> Iterator[None]:
    """Take a lock, unless the job that waits for it is abandoned first."""
    while not lock.acquire(timeout=0.1):
        stop_if_abandoned()
    try:
        yield
    finally:
        lock.release()


def _text_of(output: int) -> str:
    size = os.fstat(output).st_size
    return os.pread(output, min(size, OUTPUT_LIMIT), max(0, size - OUTPUT_LIMIT)).decode(errors="replace")


def _end_group(child: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        if child.poll() is None:
            # Launchers such as mpirun put their ranks in groups of their own, and pass SIGTERM on to them.
            os.killpg(child.pid, signal.SIGTERM)
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(2)
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()
