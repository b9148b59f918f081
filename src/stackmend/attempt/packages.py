"""Turn uv's packages into the lock's, where every file has a hash and no address a password."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from urllib.parse import parse_qsl, unquote

from packaging import pylock
from packaging.utils import canonicalize_name

from stackmend.attempt.context import Backends
from stackmend.backends.http import local_path
from stackmend.backends.links import name_and_version, unsigned
from stackmend.model.edit import MovePin
from stackmend.model.errors import Blocked
from stackmend.model.lock import Archive, Package
from stackmend.model.plan import Plan
from stackmend.model.spec import Requirement
from stackmend.system.files import sha256_of
from stackmend.system.redact import without_credentials

_FRAGMENT_HASH = re.compile(r"[#&](md5|sha1|sha224|sha256|sha384|sha512)=([0-9a-fA-F]+)")


def package_at(address: str, name: str, backends: Backends, *, editable: bool) -> Package:
    """Describe a requirement by address, before uv has said anything about it."""
    place, subdirectory = _split(address)
    if address.startswith("git+"):
        place += "" if re.search(r"://[^/]*/.*@", place) else "@HEAD"
        return Package(name=name or label_of(place), version="", source=_git_source(place, subdirectory))
    if (path := local_path(place)) and path.is_dir():
        return Package(name=name or label_of(place), version="", source=str(path / subdirectory), editable=editable)
    archive = hashed(Archive(url=path.as_uri() if path else place, sha256=""), backends, direct=True)
    named, _ = name_and_version(archive.filename) or (label_of(subdirectory or place), "")
    return Package(name=name or named, version="", sdist=archive, subdirectory=subdirectory, direct=True)


def label_of(source: str) -> str:
    """Name a folder or repository, until a build has told its real name."""
    address = source.partition("#")[0]
    address = address.rpartition("@")[0] if address.startswith("git+") else address
    return canonicalize_name(PurePosixPath(address).name.removesuffix(".git"))


def address_of(package: Package) -> str:
    source = package.source or package.archives[0].url
    address = source if "://" in source else Path(source).as_uri()
    return f"{address}#subdirectory={package.subdirectory}" if package.subdirectory else address


def hashed(archive: Archive, backends: Backends, *, direct: bool = False) -> Archive:
    """Give an archive its hash, which folders and plain indexes do not tell."""
    digest = archive.sha256 or sha256_of(_file_of(archive, backends))
    # An address that the spec gives has no index from which `sync` could get a new signature.
    return Archive(url=without_credentials(archive.url) if direct else unsigned(archive.url), sha256=digest)


def locked_package(entry: pylock.Package, backends: Backends, plan: Plan) -> Package:
    is_listed = any(line.name == entry.name and line.files for line in plan.requirements)

    def archive(file: pylock.PackageWheel | pylock.PackageSdist | pylock.PackageArchive) -> Archive:
        found = Archive(url=file.url or "", sha256=file.hashes.get("sha256", ""))
        if not found.sha256 and file.hashes and not _has_hash(found, set(file.hashes.items()), backends):
            raise Blocked(f"hash mismatch: {found.filename} is not the file that its index lists")
        return hashed(found, backends, direct=is_listed or bool(entry.archive))

    package = Package(name=entry.name, version=str(entry.version or ""))
    if entry.directory:
        return replace(package, source=entry.directory.path, editable=bool(entry.directory.editable))
    if git := entry.vcs:
        return replace(package, source=_git_source(f"git+{git.url}@{git.commit_id}", git.subdirectory or ""))
    if entry.archive:
        file = archive(entry.archive)
        if file.filename.endswith(".whl"):
            return replace(package, direct=True, wheels=(file,))
        return replace(package, direct=True, sdist=file, subdirectory=entry.archive.subdirectory or "")
    wheels = tuple(map(archive, entry.wheels or ()))
    if entry.sdist:
        wants_source = not {package.name, ":all:"}.isdisjoint(backends.options.no_binary)
        hashes = _hashes_for(package, plan)  # pip too takes the sdist, if the spec vouches for no wheel
        if not wheels or wants_source or (hashes and not any(_has_hash(file, hashes, backends) for file in wheels)):
            return replace(package, sdist=archive(entry.sdist))
    return replace(package, wheels=wheels)


def package_for(line: Requirement, packages: Sequence[Package]) -> Package:
    """Return the package that meets a line, which may be a bare path or URL."""
    if line.name:
        return next(package for package in packages if package.name == line.name)
    located = [package for package in packages if package.source or package.direct]
    return next((package for package in located if same_place(line.text, address_of(package))), located[0])


def same_place(requirement: str, address: str) -> bool:
    """Tell whether a requirement names this folder, archive or repository, at whatever revision."""

    def bare(text: str) -> tuple[str, str]:
        text = re.sub(r"^[\w.\[\],-]+ ?@ ?| ?; .*", "", text)
        place, subdirectory = _split(text)
        place = re.sub(r"^file://|/?(?:\[[^/]*\])?$", "", unquote(without_credentials(place)))
        return re.sub(r"(^git\+[^/]*//[^/]*/.*)@.*", r"\1", place), subdirectory

    return bare(requirement) == bare(address)


def held_to_hashes(package: Package, backends: Backends, plan: Plan) -> Package:
    """Keep only the files whose hashes the spec lists, if it lists any for this package."""
    hashes = _hashes_for(package, plan)
    if package.sdist and not hashes:
        hints = (hint for hint in plan.spec.hints if hint.package == package.name)
        hashes = {("sha256", digest) for hint in hints for digest in hint.checksums}
    if not (hashes and package.archives):
        return package
    fitting = tuple(file for file in package.archives if _has_hash(file, hashes, backends))
    if not fitting:
        file = package.archives[0]
        raise Blocked(f"hash mismatch: {file.filename} has SHA-256 {file.sha256}, and no hash that the spec lists")
    return replace(package, wheels=fitting) if package.wheels else package


def _hashes_for(package: Package, plan: Plan) -> set[tuple[str, str]]:
    """Return the algorithms and digests that a package's lines allow. Every line that lists any must agree."""
    moved = {edit.package for edit in plan.edits(MovePin)}
    lines = [*plan.requirements, *(line for line in plan.spec.constraints if line.name not in moved)]
    allowed: set[tuple[str, str]] = set()
    for line in lines:
        if line.name == package.name or (
            package.direct and not line.name and same_place(line.text, address_of(package))
        ):
            listed = {(text.partition(":")[0], text.partition(":")[2]) for text in line.hashes}
            listed = listed or set(_FRAGMENT_HASH.findall(line.text))
            if allowed and listed and not allowed & listed:
                raise Blocked(f"hash mismatch: the lines for {package.name} have no hash in common")
            allowed = allowed & listed or allowed or listed
    return allowed


def _has_hash(archive: Archive, hashes: set[tuple[str, str]], backends: Backends) -> bool:
    """Say whether a file has one of these digests. Only its SHA-256 may be known without downloading it."""
    for algorithm in sorted(
        {name for name, _ in hashes} & hashlib.algorithms_guaranteed, key=lambda name: name != "sha256"
    ):
        digest = archive.sha256 if algorithm == "sha256" else ""
        if not digest:
            hasher = hashlib.new(algorithm, usedforsecurity=False)
            with _file_of(archive, backends).open("rb") as file:
                while block := file.read(2**20):
                    hasher.update(block)
            digest = hasher.hexdigest()
        if any((name, wanted.lower()) == (algorithm, digest) for name, wanted in hashes):
            return True
    return False


def _file_of(archive: Archive, backends: Backends) -> Path:
    from stackmend.backends.sources import download  # noqa: PLC0415 (most indexes tell each file's hash)

    return local_path(archive.url) or download(archive, backends.http, backends.cache)


def _split(address: str) -> tuple[str, str]:
    """Split an address from the subdirectory that its fragment names. In a plain path, # is an ordinary character."""
    if "://" not in address:
        return address, ""
    place, _, fragment = address.partition("#")
    return place, dict(parse_qsl(fragment)).get("subdirectory", "").strip("/")


def _git_source(place: str, subdirectory: str) -> str:
    place = place if place.startswith("git+ssh:") else without_credentials(place)  # SSH needs the user's name
    return f"{place}#subdirectory={subdirectory}" if subdirectory else place
