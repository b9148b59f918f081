"""Environments on disk.

Neither a venv nor a conda prefix can be moved. So each generation is made at its final path, under
`.stackmend/` beside the user's, and the user's path is a symlink that is switched once the new one works.
"""

import contextlib
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from stackmend.model.errors import InputError
from stackmend.model.lock import Lock, Package
from stackmend.model.progress import Event, Listener, ignore
from stackmend.store.activation import activation_mark
from stackmend.store.entries import remember_entry
from stackmend.store.lockfile import render_lock
from stackmend.store.manifest import extend_manifest, is_intact, write_manifest
from stackmend.store.pip import write_pip
from stackmend.system.files import cache_dir, digest_of, write_atomically
from stackmend.system.locking import exclusive_lock

LOCK_NAME = "stackmend.lock"  # inside a generation, where it also marks one that is complete
ACTIVATION_PROTECTS_SECONDS = 7 * 24 * 3600  # jobs on other nodes cannot be seen from here


class EnvironmentHome:
    def __init__(self, path: Path) -> None:
        path = Path(os.path.normpath(path.absolute()))
        self.path = path.parent.resolve() / path.name
        self.folder = self.path.parent / ".stackmend" / path.name
        self._intact: dict[Path, bool] = {}

    def current(self) -> Path | None:
        target = self.path.resolve()
        return target if target.parent == self.folder.resolve() and (target / LOCK_NAME).exists() else None

    def is_intact(self, generation: Path) -> bool:
        """Return whether a generation is as it was published. Its files are looked at once before each build."""
        if generation not in self._intact:
            self._intact[generation] = is_intact(generation)
        return self._intact[generation]

    def holds(self, lock: Lock) -> bool:
        """Return whether the current generation was verified for this lock, and is still as it was."""
        if not (generation := self.current()) or lock.provided:  # the site's packages can change unseen
            return False
        path = generation / LOCK_NAME
        return path.read_bytes() == render_lock(lock, path).encode() and self.is_intact(generation)

    def refuse_foreign(self) -> None:
        if os.pathsep in str(self.path):
            raise InputError("a path with ':' cannot go on PATH: choose another --env", self.path)
        ours = self.path.is_symlink() and Path(os.readlink(self.path)).parts[:1] == (".stackmend",)  # noqa: PTH115
        empty = self.path.is_dir() and not self.path.is_symlink() and not any(self.path.iterdir())
        if os.path.lexists(self.path) and not ours and not empty:
            cause = "stackmend did not create this, so it will not replace it: move it away, or choose another --env"
            raise InputError(cause, self.path)

    @contextlib.contextmanager
    def building(self, listener: Listener = ignore) -> Iterator[None]:
        """Lock the environment for one build. What is not published is removed, now or by the next run."""
        self.refuse_foreign()
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder.parent / ".gitignore").write_text("*\n")

        def wait() -> None:
            self._intact.clear()
            listener(Event("step", f"waiting for another build of {self.path}"))

        with exclusive_lock(self.folder / "lock", wait):
            try:
                yield
            finally:
                self._intact.clear()
                self.prune()

    def new_generation(self) -> Path:
        return self.folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"

    def publish(self, generation: Path, lock: Lock) -> None:
        write_pip(generation)
        folders = [
            (Path(item.source), item.editable) for item in lock.packages if item.source and "://" not in item.source
        ]
        write_manifest(generation, _local_archives(lock.packages), folders)
        write_atomically(generation / LOCK_NAME, render_lock(lock, generation / LOCK_NAME))
        remember_entry(generation, lock)
        self.refuse_foreign()
        if self.path.is_dir() and not self.path.is_symlink():
            self.path.rmdir()
        draft = self.folder / "link"
        draft.unlink(missing_ok=True)
        draft.symlink_to(generation.relative_to(self.path.parent))
        draft.replace(self.path)
        self._register()

    def extend(self, generation: Path, lock: Lock, packages: Iterable[Package], files: Iterable[Path]) -> None:
        """Record that packages, with these files, were added to a generation. Its own lock is left to the caller."""
        remember_entry(generation, lock)
        extend_manifest(generation, [*files, *_local_archives(packages)])

    def generations(self) -> list[Path]:
        """List the complete generations, oldest first."""
        locks = [path for path in self.folder.glob(f"*/{LOCK_NAME}") if not path.parent.is_symlink()]
        return [path.parent for path in sorted(locks, key=lambda path: path.stat().st_mtime_ns)]

    def prune(self, *, keep_previous: bool = True) -> None:
        """Remove all generations but the current one, the one before it, and any that may be in use."""
        others = [path for path in self.folder.iterdir() if path.is_dir() and path != self.current()]
        complete = [path for path in self.generations() if path in others]
        spare = complete[:-1] if keep_previous else complete
        # `mv .venv .venv-old` renames only the link.
        renamed = {os.path.realpath(link) for link in self.path.parent.iterdir() if link.is_symlink()}
        spare = [generation for generation in spare if os.path.realpath(generation) not in renamed]
        for generation in others:
            if generation not in complete or (generation in spare and not _in_use(generation)):
                shutil.rmtree(generation, ignore_errors=True)
                activation_mark(generation).unlink(missing_ok=True)

    def _register(self) -> None:
        with contextlib.suppress(OSError):  # it only serves `stackmend cache`
            write_atomically(cache_dir() / "environments" / digest_of(self.path), str(self.path))


def known_homes() -> list[EnvironmentHome]:
    """List the environments that were made with this cache and are still there."""
    homes = [EnvironmentHome(Path(os.fsdecode(note.read_bytes()))) for note in cache_dir().glob("environments/[!.]*")]
    return sorted((home for home in homes if os.path.isdir(home.folder)), key=lambda home: home.path)  # noqa: PTH112


def _local_archives(packages: Iterable[Package]) -> list[Path]:
    files = [file for package in packages for file in package.archives if file.url.startswith("file:")]
    return [Path(unquote(urlsplit(file.url).path)) for file in files]


def _in_use(generation: Path) -> bool:
    with contextlib.suppress(OSError):
        if time.time() - activation_mark(generation).stat().st_mtime < ACTIVATION_PROTECTS_SECONDS:
            return True
    name = bytes(generation)
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if any(name in (process / part).read_bytes() for part in ("cmdline", "environ", "maps")):
                return True
            if any(name in bytes(link.readlink()) for link in (process / "cwd", *process.glob("fd/*"))):
                return True
    return False
