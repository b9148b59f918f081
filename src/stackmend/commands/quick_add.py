"""Resolve new packages alone, for an environment whose last build still holds."""

import contextlib
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from stackmend.attempt.context import open_workspace
from stackmend.backends.uv import ResolveFailed, ResolveRequest
from stackmend.model.edit import AsOf, project_in
from stackmend.model.errors import Blocked, CannotExtend
from stackmend.model.lock import as_last_built
from stackmend.model.progress import Listener
from stackmend.model.request import BuildRequest
from stackmend.store.entries import remembered_entry
from stackmend.system.process import meanwhile

if TYPE_CHECKING:
    from stackmend.commands.addition import Addition
    from stackmend.model.report import Report

_RESOLVE_SECONDS = 60.0


def add_quickly(
    texts: Sequence[str], env: Path, lock: Path, files_are_intact: Callable[[], bool], listener: Listener
) -> "Report | None":
    """Add packages that nothing installed can notice. In any other case, change nothing and return `None`."""
    generation = env.resolve()
    entry = remembered_entry(generation)
    # conda has a say in what its prefix gets, and an own package may take its metadata from the spec.
    if not entry or entry.conda_prefix or any(package.source for package in entry.packages):
        return None
    installed = [package.name for package in entry.packages]
    if not set(installed).isdisjoint(map(project_in, texts)):
        return None
    request = as_last_built(entry, BuildRequest(env=env, lock=lock))
    day = next((change.edit.day for change in entry.changes if isinstance(change.edit, AsOf)), None)
    # The spec is not read yet, and may have a source of its own for a name. So nothing that uv finds may run.
    alone = ResolveRequest(requirements=texts, excludes=installed, exclude_newer=day, may_build=False)
    with contextlib.suppress(CannotExtend, ResolveFailed, Blocked), contextlib.ExitStack() as undo:
        work = undo.enter_context(open_workspace(entry, listener))

        def prepare() -> "Addition":
            from stackmend.commands.addition import Addition  # noqa: PLC0415

            return Addition(texts, request, entry, work, undo)

        work.log.step("resolving")
        resolve = partial(work.backends.uv.lock, alone, generation / "bin/python", os.environ, _RESOLVE_SECONDS)
        found, addition = meanwhile(resolve, prepare)
        return addition.complete(found) if files_are_intact() else None
    return None
