"""What the stages work with: the back ends, a log, a deadline and a scratch folder."""

import contextlib
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from stackmend.backends.http import Http
from stackmend.backends.index_options import site_options, spec_options
from stackmend.backends.uv import Uv
from stackmend.model.deadline import Deadline
from stackmend.model.lock import Lock
from stackmend.model.progress import Event, Listener
from stackmend.model.spec import IndexOptions, Spec
from stackmend.store.cache import IN_USE
from stackmend.system.files import cache_dir
from stackmend.system.locking import shared_lock
from stackmend.system.redact import redact

if TYPE_CHECKING:  # `add` starts uv before it imports these
    from stackmend.backends.conda.client import Conda
    from stackmend.backends.index import PackageIndex

TRANSFER_SECONDS = 4 * 3600.0
_WRITING = threading.Lock()  # builds and downloads share a log


@dataclass(frozen=True, kw_only=True)
class Backends:
    options: IndexOptions  # the spec's on top of the site's
    cache: Path
    scratch: Path  # lasts for the whole command
    substituted: tuple[str, ...] = ()  # variables whose values are in addresses, and must not be shown
    offline: bool = False
    sandbox: bool = True
    channel_map: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def uv(self) -> Uv:
        return Uv(self.options, self.cache, self.scratch, offline=self.offline, sandbox=self.sandbox, http=self.http)

    @cached_property
    def http(self) -> Http:
        return Http(self.options, offline=self.offline, substituted=self.substituted)

    @cached_property
    def index(self) -> "PackageIndex":
        from stackmend.backends.index import PackageIndex  # noqa: PLC0415

        return PackageIndex(self.options, self.cache, self.http)

    @cached_property
    def conda(self) -> "Conda":
        from stackmend.backends.conda.client import Conda  # noqa: PLC0415

        return Conda(self.cache, channel_map=self.channel_map, offline=self.offline)


@dataclass
class AttemptLog:
    folder: Path
    listener: Listener
    text: str = ""
    last_step: str = ""

    def step(self, text: str) -> None:
        self.last_step = text
        self.listener(Event("step", text))
        self.record(f"== {text}")

    def downloading(self, text: str) -> Callable[[int, int], None]:
        """Return a function that tells how many bytes of a step's downloads are done."""

        @lru_cache  # each state is told once
        def progress(done: int, total: int) -> None:
            if total >= 10**6:
                self.listener(Event("step", text, f"{done / 1e6:,.0f} of {total / 1e6:,.0f} MB"))

        return progress

    def record(self, output: str) -> int:
        """Add to the log, and return how many lines come before."""
        with _WRITING:
            before = self.text.count("\n")
            if output.strip():
                self.text += output.rstrip() + "\n"
        return before

    def save(self, name: str) -> Path | None:
        """Write the log. Returns `None` if that fails: a full disk must not hide the failure that it caused."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(redact(self.text), encoding="utf-8", errors="replace")
        except OSError:
            return None
        return self.folder / name


@dataclass(frozen=True, slots=True)
class Workspace:
    backends: Backends
    log: AttemptLog
    scratch: Path
    deadline: Deadline = field(default_factory=Deadline)

    def for_attempt(self, deadline: Deadline) -> "Workspace":
        """Return a workspace with an empty log and scratch folder of its own."""
        scratch = Path(tempfile.mkdtemp(dir=self.scratch, prefix="attempt-"))
        return replace(self, log=replace(self.log, text="", last_step=""), scratch=scratch, deadline=deadline)


@contextlib.contextmanager
def open_workspace(
    source: Spec | Lock,
    listener: Listener,
    *,
    offline: bool = False,
    sandbox: bool = True,
    channel_map: Mapping[str, str] | None = None,
) -> Iterator[Workspace]:
    cache = cache_dir()
    (cache / "scratch").mkdir(parents=True, exist_ok=True)
    logs = cache / "logs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    # Scratch is on the cache's file system, where uv can link instead of copy.
    with (
        shared_lock(cache / IN_USE),
        tempfile.TemporaryDirectory(dir=cache / "scratch", ignore_cleanup_errors=True) as folder,
    ):
        backends = Backends(
            options=site_options(spec_options(source) if isinstance(source, Spec) else source.index),
            substituted=source.substituted,
            cache=cache,
            scratch=Path(folder),
            offline=offline,
            sandbox=sandbox,
            channel_map=channel_map or {},
        )
        yield Workspace(backends, AttemptLog(logs, listener), backends.scratch)
