"""Downloading and installing locked conda packages."""

import asyncio
import hashlib
import itertools
import os
import re
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

import rattler
from rattler.package_streaming import download_to_path

from stackmend.backends.conda.addresses import PackageAddress, package_address, public
from stackmend.backends.conda.client import PROGRESS, failure
from stackmend.backends.conda.errors import CondaError
from stackmend.backends.conda.site import Site
from stackmend.backends.http import url_to_path
from stackmend.model.lock import CondaPackage
from stackmend.system.files import write_atomically

DOWNLOADS_AT_ONCE = 8


class _Downloads(rattler.InstallerReporter):
    """Prints, now and then, how many bytes have come of the downloads that have begun."""

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._bytes: dict[int, tuple[int, int]] = {}
        self._printed = 0.0

    def on_download_start(self, cache_entry: int) -> int:
        return next(self._numbers)

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._bytes[download_idx] = progress, total or progress
        if time.monotonic() > self._printed + 0.3:
            self._printed = time.monotonic()
            print(PROGRESS, *map(sum, zip(*self._bytes.copy().values(), strict=True)), flush=True)


async def install(site: Site, packages: Sequence[CondaPackage], prefix: Path, archives: Path | None) -> None:
    records = [_record(package, _source(site, package, archives)) for package in packages]
    prefix.mkdir(parents=True, exist_ok=True)
    try:
        await rattler.install(
            records,
            prefix,
            cache_dir=site.cache / "packages",
            client=site.client(record.url for record in records),
            execute_link_scripts=True,  # as conda does: some packages are unfinished without them
            show_progress=False,
            reporter=_Downloads(),  # type: ignore[abstract]  # the other events do nothing
        )
    except Exception as error:
        raise failure("install the conda packages", error) from None
    finally:
        _forget_credentials(prefix, records)


async def download(site: Site, packages: Sequence[CondaPackage], folder: Path) -> None:
    urls = {package: site.download_url(_address(package)) for package in packages}
    client, slots = site.client(urls.values()), asyncio.Semaphore(DOWNLOADS_AT_ONCE)

    async def one(package: CondaPackage) -> None:
        async with slots:
            await fetch(site, client, urls[package], package.sha256, folder / _address(package).filename)

    await asyncio.gather(*map(one, packages))


async def fetch(site: Site, client: rattler.Client, url: str, digest: str, path: Path) -> None:
    """Download to `path` and check the digest. A file that is already there with that digest is kept."""
    if path.is_file() and _has_digest(path, digest):
        return
    if site.offline and not url.startswith("file:"):
        raise CondaError(f"{path.name} is not in the cache, and the network is not to be used", network=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        try:
            if url.startswith("file:"):
                shutil.copyfile(url_to_path(url), draft)
            else:
                await download_to_path(client, url, draft)
        except Exception as error:
            raise failure(f"fetch {path.name}", error) from None
        _verify(draft, digest, path.name)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def kept_archive(site: Site, address: PackageAddress) -> Path:
    """Return the cache's path for a package that was named by its URL."""
    channel = hashlib.sha256(public(address.url).encode()).hexdigest()[:16]
    return site.cache / "archives" / channel / address.filename


def _source(site: Site, package: CondaPackage, archives: Path | None) -> str:
    address = _address(package)
    if archives:
        local = archives / address.filename
    elif address.url.startswith("file:"):
        local = url_to_path(address.url)
    elif not (local := kept_archive(site, address)).is_file():
        unpacked = site.cache / "packages" / f"{package.name}-{package.version}-{package.build}"
        if site.offline and not unpacked.is_dir():
            raise CondaError(f"{address.filename} is not in the cache, and the network is not to be used", network=True)
        return site.download_url(address)
    if not local.is_file():
        raise CondaError(f"{address.filename} is not in {local.parent}")
    _verify(local, package.sha256, address.filename)  # rattler checks only what it downloads
    return local.as_uri()


def _record(package: CondaPackage, url: str) -> rattler.RepoDataRecord:
    address = _address(package)
    needs_python = any(re.match(r"python(?![\w.-])", spec) for spec in package.depends)
    free_threaded = re.search(r"_cp(\d)(\d+)t$", package.build) if package.name == "python" else None
    record = rattler.PackageRecord(
        package.name,
        package.version,
        rattler.BuildString.new_unchecked(package.build),
        build_number=int(found[1]) if (found := re.search(r"(?:^|_)(\d{1,9})$", package.build)) else 0,
        subdir="noarch" if address.subdir == "noarch" else rattler.Subdir.current(),
        # Pure Python packages are linked again when Python's version changes.
        noarch=("python" if needs_python else "generic") if address.subdir == "noarch" else None,
        depends=list(package.depends),
        sha256=bytes.fromhex(package.sha256),
        python_site_packages_path=free_threaded.expand(r"lib/python\1.\2t/site-packages") if free_threaded else None,
    )
    return rattler.RepoDataRecord(record, address.filename, url, address.channel)


def _forget_credentials(prefix: Path, records: Sequence[rattler.RepoDataRecord]) -> None:
    """Remove credentials from the URLs that rattler writes into the prefix, which others may be able to read."""
    if any(public(record.url) != record.url for record in records):
        for path in prefix.glob("conda-meta/*.json"):
            write_atomically(path, public(path.read_text(encoding="utf-8")))


def _address(package: CondaPackage) -> PackageAddress:
    address = package_address(package.url)
    if not address or not re.fullmatch(r"[0-9a-fA-F]{64}", package.sha256):
        raise CondaError(f"the lock's entry for {package.name} needs the URL of a conda package and its SHA-256")
    return address


def _verify(path: Path, digest: str, filename: str) -> None:
    if not _has_digest(path, digest):
        raise CondaError(f"hash mismatch: {filename} is not the file that has the checksum {digest}")


def _has_digest(path: Path, digest: str) -> bool:
    if not digest:
        return True
    hasher = hashlib.new("md5" if len(digest) == 32 else "sha256", usedforsecurity=False)
    with path.open("rb") as file:
        while block := file.read(2**20):
            hasher.update(block)
    return hasher.hexdigest() == digest.lower()
