"""Reading the pylock.toml in which uv gives a resolution."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import tomli
from packaging import pylock
from packaging.version import Version

T = TypeVar("T")


def read_result(path: Path) -> tuple[pylock.Package, ...]:
    entries = tomli.loads(path.read_text(encoding="utf-8")).get("packages", [])
    return tuple(_package(entry, path.parent) for entry in entries)


def _package(entry: Mapping[str, Any], base: Path) -> pylock.Package:
    """`Pylock.from_dict` would refuse what uv writes for a file with no hash, or an sdist with an old kind of name."""

    def file(kind: Callable[..., T], facts: Mapping[str, Any], **more: object) -> T:
        url = facts.get("url") or (base / facts["path"]).resolve().as_uri()
        return kind(url=url, size=facts.get("size"), hashes=facts.get("hashes", {}), **more)

    vcs, folder, archive, sdist = map(entry.get, ("vcs", "directory", "archive", "sdist"))
    return pylock.Package(
        name=entry["name"],
        version=Version(entry["version"]) if "version" in entry else None,
        vcs=vcs and pylock.PackageVcs(**{key.replace("-", "_"): value for key, value in vcs.items()}),
        directory=folder and pylock.PackageDirectory(**folder | {"path": str((base / folder["path"]).resolve())}),
        archive=archive and file(pylock.PackageArchive, archive, subdirectory=archive.get("subdirectory")),
        sdist=sdist and file(pylock.PackageSdist, sdist),
        wheels=[file(pylock.PackageWheel, wheel) for wheel in entry.get("wheels", ())],
    )
