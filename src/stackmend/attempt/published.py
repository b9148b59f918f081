"""Remember what a published environment holds and has shown, so that the next build repeats none of it."""

from pathlib import Path
from typing import NamedTuple

from stackmend.attempt.context import Backends
from stackmend.attempt.imports import ImportCache
from stackmend.attempt.staged_env import Contents, StagedEnv
from stackmend.store.cache import load_cached, save_cached
from stackmend.store.environments import EnvironmentHome
from stackmend.verify.environment import Description


class Published(NamedTuple):
    generation: Path
    contents: Contents
    imports: ImportCache
    description: Description

    def save(self, backends: Backends) -> None:
        save_cached(self, "published", self.generation, backends.sandbox)

    @staticmethod
    def load(generation: Path, backends: Backends) -> "Published | None":
        kept = load_cached("published", generation, backends.sandbox)
        return kept if isinstance(kept, Published) else None


def remember_published(staged: StagedEnv, imports: ImportCache, backends: Backends) -> None:
    if staged.is_conda or not staged.external:  # the site's packages can change unseen
        description = staged.environment().description
        Published(staged.prefix, staged.contents, imports.standing_for(staged), description).save(backends)


def last_published(home: EnvironmentHome, backends: Backends) -> Published | None:
    """Return what is known of the current generation, if it is still as it was then."""
    generation = home.current()
    kept = Published.load(generation, backends) if generation else None
    return kept if kept and home.is_intact(kept.generation) else None
