"""Keep each generation's lock entry where it is quick to load."""

from pathlib import Path

from stackmend.model.lock import Lock
from stackmend.store.cache import load_cached, save_cached


def remember_entry(generation: Path, entry: Lock) -> None:
    save_cached(None if entry.substituted else entry, "entry", generation)  # a variable's value may be a secret


def remembered_entry(generation: Path) -> Lock | None:
    entry: Lock | None = load_cached("entry", generation)
    return entry
