"""Remember what a published environment holds and has shown, so that the next build repeats none of it."""

from pathlib import Path
from typing import NamedTuple

from stackmend.attempt.context import Backends
from stackmend.attempt.imports import ImportCache
from stackmend.attempt.staged_env import Contents, StagedEnv
from stackmend.store.cache import load_cached, save_cached
from stackmend.store.environments import EnvironmentHome


class Published(NamedTuple):
    generation: Path
    contents: Contents
    imports: ImportCache


def remember_published(staged: StagedEnv, imports: ImportCache, backends: Backends) -> None:
    if staged.is_conda or not staged.external:  # the site's packages can change unseen
        published = Published(staged.prefix, staged.contents, imports.standing_for(staged))
        save_cached(published, "published", staged.prefix, backends.sandbox)


def last_published(home: EnvironmentHome, backends: Backends) -> Published | None:
    """Return what is known of the current generation, if it is still as it was then."""
    generation = home.current()
    kept = generation and load_cached("published", generation, backends.sandbox)
    return kept if isinstance(kept, Published) and home.is_intact(kept.generation) else None
