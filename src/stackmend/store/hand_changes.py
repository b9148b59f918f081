"""Find what a user installed or edited in an environment, which a rebuild does not carry over."""

import contextlib
import os
from pathlib import Path

from stackmend.model.errors import InputError
from stackmend.model.finding import Finding
from stackmend.model.progress import Event, Listener
from stackmend.store.environments import LOCK_NAME, EnvironmentHome
from stackmend.store.lockfile import read_entries
from stackmend.store.manifest import recorded_files
from stackmend.system.distributions import distributions_in, site_packages


class HandChanges:
    """Made before a rebuild, it names the changes at once. Afterwards it reports those that were dropped."""

    def __init__(self, home: EnvironmentHome, listener: Listener) -> None:
        self._home, self._before = home, home.current()
        self._packages, self._files = list[str](), list[str]()
        if self._before and not home.is_intact(self._before):
            self._packages, self._files = _hand_changes(self._before)
        if changes := [*self._packages, *self._files]:
            listener(Event("warning", f"changed by hand, and not in the lock: {_listed(changes)}"))

    def dropped(self) -> list[Finding]:
        after = self._home.current()
        if not (self._before and after and after != self._before and (self._packages or self._files)):
            return []
        present = {*_pins(after), *(path.stem for path in after.glob("conda-meta/*.json"))}
        findings = []
        if gone := [pin for pin in self._packages if pin not in present]:
            summary = f"Installed by hand, and not in the new environment: {', '.join(gone)}."
            findings.append(_finding(summary, "To keep a package, add it with `stackmend add`."))
        if self._files:
            fix = f"The edited files are in {os.path.relpath(self._before)}, until the next rebuild or prune."
            findings.append(_finding(f"Edited by hand, and now as installed again: {_listed(self._files)}.", fix))
        return findings


def _hand_changes(generation: Path) -> tuple[list[str], list[str]]:
    pins, recorded = _pins(generation), recorded_files(generation)
    if recorded is None:  # an older stackmend made it
        with contextlib.suppress(InputError):
            lock = read_entries(generation / LOCK_NAME)[0]
            locked = {package.name for package in lock.packages}
            return [pin for pin in pins if pin.partition("==")[0] not in locked and not lock.conda_prefix], []
        return [], []
    known = {*recorded, *(path.rpartition("/")[0] for path in recorded)}
    packages = [pin for pin, info in pins.items() if str(info.relative_to(generation)) not in known]
    conda = (path for path in generation.glob("conda-meta/*.json") if f"conda-meta/{path.name}" not in known)
    edited = [path.partition("site-packages/")[2] for path, is_edited in recorded.items() if is_edited]
    return [*packages, *(path.stem for path in conda)], [path for path in edited if path.endswith(".py")]


def _pins(generation: Path) -> dict[str, Path]:
    found = distributions_in(site_packages(generation))
    return {f"{name}=={distribution.version}": distribution.info for name, distribution in found.items()}


def _listed(names: list[str]) -> str:
    return ", ".join(names[:10]) + (f" and {len(names) - 10} more" if len(names) > 10 else "")


def _finding(summary: str, *advice: str) -> Finding:
    return Finding(rule="changed-by-hand", kind="import", severity="warning", summary=summary, advice=advice)
