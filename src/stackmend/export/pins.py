"""The lock in the forms that other tools read. Neither can carry build recipes or conda packages."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import tomli_w
from packaging import pylock
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from stackmend.model.lock import Archive, Lock, Package
from stackmend.model.spec import unexpand
from stackmend.model.version import minor_of
from stackmend.system.files import EXPORT_HEADER, is_export

_ADDRESS = re.compile(r"\b\w+://\S+")


def pinned_path(lock_path: Path) -> Path:
    return lock_path.with_name(f"{lock_path.stem}.pins.txt")


def exports_of(lock: Lock, lock_path: Path) -> dict[Path, str]:
    """Return pylock.toml and the pins, to go beside the lock but never over a file that stackmend did not write."""
    lock = replace(lock, packages=tuple(_relative(package, lock_path.resolve().parent) for package in lock.packages))
    named = lock_path.with_name(f"pylock.{lock_path.stem.replace('.', '-')}.toml")
    pylocks = [lock_path.with_name("pylock.toml"), named] if lock_path.stem == "stackmend" else [named]
    files = {}
    for paths, text in (
        (pylocks, render_pylock(lock.packages, lock.python)),
        ([pinned_path(lock_path)], render_pinned(lock)),
    ):
        if ours := [path for path in paths if not path.exists() or is_export(path)]:
            files[ours[0]] = EXPORT_HEADER + _ADDRESS.sub(lambda url: unexpand(url[0], lock.substituted), text)
    return files


def _relative(package: Package, folder: Path) -> Package:
    """Name a source inside the project by its relative path, so that the export works in another clone."""
    if not package.source or not Path(package.source).is_relative_to(folder):
        return package
    return replace(package, source=f"./{Path(package.source).relative_to(folder)}".removesuffix("/."))


def render_pylock(packages: Iterable[Package], python: str, index: str | None = None) -> str:
    """Render packages as a pylock.toml. uv caches a wheel only if it is told the `index` that it came from."""
    lock = pylock.Pylock(
        lock_version=Version("1.0"),
        created_by="stackmend",
        requires_python=SpecifierSet(f"=={minor_of(python)}.*"),
        packages=[_pylock_package(package, index) for package in packages],
    )
    return tomli_w.dumps(lock.to_dict())


def render_pinned(lock: Lock) -> str:
    index = lock.index
    pinned = [url for _, url in index.sources if "://" in url and url != index.index_url]  # the hashes keep the ties
    lines = ["--no-index"] if index.no_index else [f"--index-url {index.index_url}"] if index.index_url else []
    lines += [
        f"--extra-index-url {url}"
        for url in dict.fromkeys((*index.extra_index_urls, *index.supplemental_index_urls, *pinned))
    ]
    lines += [f"--find-links {link}" for link in index.find_links]
    hashed = not any(package.source for package in lock.packages)  # pip wants hashes on every line or on none
    for package in lock.packages:
        archives = package.archives if hashed else ()
        hashes = sorted({f" \\\n    --hash=sha256:{archive.sha256}" for archive in archives})
        lines.append(("-e " if package.editable else "") + requirement_for(package) + "".join(hashes))
    return "".join(f"{line}\n" for line in lines)


def requirement_for(package: Package) -> str:
    if package.source and package.source.startswith("."):
        return shlex.quote(package.source) if package.editable else package.source
    if package.source:
        address = package.source if "://" in package.source else Path(package.source).as_uri()
        return address if package.editable else f"{package.name} @ {address}"
    if package.direct:
        inside = f"#subdirectory={package.subdirectory}" if package.subdirectory else ""
        return f"{package.name} @ {package.archives[0].url}{inside}"
    return f"{package.name}=={package.version}"


def _pylock_package(package: Package, index: str | None) -> pylock.Package:
    name = canonicalize_name(package.name)
    if package.source and package.source.startswith("git+"):
        url, commit, subdirectory = package.git
        vcs = pylock.PackageVcs(type="git", url=url, commit_id=commit, subdirectory=subdirectory or None)
        return pylock.Package(name=name, vcs=vcs)
    if package.source:
        return pylock.Package(
            name=name, directory=pylock.PackageDirectory(path=package.source, editable=package.editable)
        )
    version, files = Version(package.version), [_location(archive) for archive in package.archives]
    if package.direct:
        return pylock.Package(
            name=name,
            version=version,
            archive=pylock.PackageArchive(**files[0], subdirectory=package.subdirectory or None),
        )
    if package.wheels:
        return pylock.Package(
            name=name, version=version, index=index, wheels=[pylock.PackageWheel(**file) for file in files]
        )
    return pylock.Package(name=name, version=version, index=index, sdist=pylock.PackageSdist(**files[0]))


def _location(archive: Archive) -> dict[str, Any]:
    local = archive.url.startswith("file:")  # uv takes no such URL here
    place = {"path": unquote(urlsplit(archive.url).path)} if local else {"url": archive.url}
    return {**place, "hashes": {"sha256": archive.sha256}}
