"""Solving conda specs, and finding every spec that prevents a solution."""

import asyncio
import contextlib
import functools
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta, timezone

import rattler
from rattler import ChannelPriority, MatchSpec, RepoDataRecord
from rattler.exceptions import GatewayError, InvalidMatchSpecError, SolverError

from stackmend.backends.conda.addresses import PackageAddress, as_conda_reads, package_address, public, split_channel
from stackmend.backends.conda.client import failure, http_status
from stackmend.backends.conda.errors import CondaError
from stackmend.backends.conda.installing import DOWNLOADS_AT_ONCE, fetch, kept_archive
from stackmend.backends.conda.site import Repodata, Site, subdir_of
from stackmend.knowledge.gpu import newest_cuda
from stackmend.model.lock import CondaPackage
from stackmend.model.survey import CondaConflict, Missing, UnsolvableSpecs
from stackmend.model.target import Target
from stackmend.model.version import numbers
from stackmend.system.files import sha256_of

NEAREST = 5
# conda's "disabled" still breaks ties by channel, which rattler's does not.
_PRIORITIES = {"strict": ChannelPriority.Strict} | dict.fromkeys(("disabled", "false"), ChannelPriority.VersionFirst)


@dataclass(frozen=True, slots=True)
class UserSpec:
    text: str
    name: str
    spec: MatchSpec
    channel: str
    address: PackageAddress | None


async def solve(
    site: Site,
    specs: Sequence[str],
    channels: Sequence[str],
    target: Target,
    prefer: Sequence[CondaPackage],
    as_of: date | None,
) -> tuple[list[CondaPackage], bool]:
    """Return the solution, and whether it may be cached: a local channel can change at any moment."""
    wanted = [_read_spec(site, spec) for spec in specs]
    files = await _fetch_files(site, [item for item in wanted if item.address], target)
    rest = [item for item in wanted if item.name not in files]
    if not rest:
        return _as_packages(list(files.values())), False
    repodata = _repodata_for(site, rest, channels, target)
    while True:
        try:
            await _require(repodata, rest, files_are_lost=True)
            records = await _solve_records(site, repodata, wanted, list(files.values()), target, prefer, as_of=as_of)
            await _add_sha256(site, records)
            return _as_packages(records), not (files or any(url.startswith("file:") for url in repodata.urls))
        except CondaError as error:
            if not (error.missing or error.network) or not repodata.refresh(error):
                raise


def _read_spec(site: Site, text: str) -> UserSpec:
    address = package_address(text)
    if address:
        channel = address.channel if address.url.startswith("http") else ""
        body = f"{address.name} =={address.version} {address.build}"
    else:
        channel, body = split_channel(text)
        urls = site.urls_of(channel) if channel else []
        body = f"{urls[0]}::{as_conda_reads(body)}" if len(urls) == 1 else as_conda_reads(body)
    try:
        spec = MatchSpec(body)
    except InvalidMatchSpecError as error:
        raise CondaError(f"`{text}` is not a conda spec: {error}") from None
    name = spec.name.as_package_name()
    return UserSpec(text, name.normalized if name else "", spec, channel, address)


def _repodata_for(site: Site, wanted: Sequence[UserSpec], channels: Sequence[str], target: Target) -> Repodata:
    return Repodata(site, [*site.in_order(channels), *(item.channel for item in wanted if item.channel)], target)


async def _fetch_files(site: Site, wanted: Sequence[UserSpec], target: Target) -> dict[str, RepoDataRecord]:
    """Download the packages that are given by URL, and read their records. Those that are gone are left out."""
    client = site.client(site.download_url(item.address) for item in wanted if item.address)
    slots = asyncio.Semaphore(DOWNLOADS_AT_ONCE)

    async def one(address: PackageAddress) -> RepoDataRecord | None:
        url = site.download_url(address)
        source = package_address(url) or address
        foreign = address.subdir.startswith(("linux-", "osx-", "win-")) and address.subdir != subdir_of(target)
        if foreign or not site.allows(source.channel):
            return None
        path = kept_archive(site, source)
        try:
            async with slots:
                await fetch(site, client, url, address.digest, path)
        except CondaError as error:
            if http_status(error) in (403, 404, 410) or "No such file" in error.log:
                return None
            raise
        record = await RepoDataRecord.from_package_archive(path)
        record.url, record.channel, record.sha256 = public(url), public(source.channel), bytes.fromhex(sha256_of(path))
        return record

    records = await asyncio.gather(*(one(item.address) for item in wanted if item.address))
    return {item.name: record for item, record in zip(wanted, records, strict=True) if record}


async def _require(repodata: Repodata, wanted: Sequence[UserSpec], *, files_are_lost: bool = False) -> None:
    real = [item for item in wanted if not item.name.startswith("__")]
    by_name: dict[str, list[RepoDataRecord]] = {item.name: [] for item in real}
    for record in await repodata.records(by_name):
        by_name[record.name.normalized].append(record)
    needed = functools.cache(lambda: _dependencies_of(record for records in by_name.values() for record in records))
    missing = tuple(
        _missing(item, by_name[item.name], needed())
        for item in real
        if (item.address and files_are_lost) or not any(_matches(item.spec, record) for record in by_name[item.name])
    )
    if missing or repodata.dead:
        lines = [f"the channel {channel} cannot be used: {why}" for channel, why in repodata.dead.items()]
        log = lines + [f"No candidates were found for {item.spec}: {item}" for item in missing]
        if missing:
            lines.append(f"the channels lack {', '.join(item.spec for item in missing)}")
        raise CondaError("; ".join(lines), "\n".join(log), missing=missing, dead_channels=tuple(repodata.dead))


def _matches(spec: MatchSpec, record: RepoDataRecord) -> bool:
    channel = spec.channel
    return spec.matches(record) and (not channel or public(record.url).startswith(public(channel.base_url)))


def _missing(item: UserSpec, records: Sequence[RepoDataRecord], needed: set[str]) -> Missing:
    any_build = MatchSpec(f"{item.name} {item.spec.version or '*'}")
    versions = [str(version) for version in sorted({record.version for record in records}, reverse=True)]
    asked = numbers((item.spec.version or "").lstrip("=<>~!"))

    def distance(version: str) -> list[int]:
        return [abs(one - other) for one, other in zip((*numbers(version), 0, 0, 0), asked, strict=False)]

    return Missing(
        spec=item.text,
        name=item.name,
        name_exists=bool(records),
        version_exists=any(any_build.matches(record) for record in records),
        nearest=tuple(sorted(versions, key=distance)[:NEAREST]),
        for_python="python" in _dependencies_of(records),
        is_dependency=item.name in needed,
    )


def _dependencies_of(records: Iterable[RepoDataRecord]) -> set[str]:
    return {text.partition(" ")[0] for record in records for text in record.depends}


async def _solve_records(
    site: Site,
    repodata: Repodata,
    wanted: Sequence[UserSpec],
    files: Sequence[RepoDataRecord],
    target: Target,
    prefer: Sequence[CondaPackage],
    seconds: float | None = None,
    as_of: date | None = None,
) -> list[RepoDataRecord]:
    digests = {package.sha256 for package in prefer}
    candidates = await repodata.records(package.name for package in prefer) if prefer else []
    favoured = {record.name.normalized: record for record in candidates if (record.sha256 or b"").hex() in digests}

    rc = site.condarc
    priority = _PRIORITIES.get(rc.channel_priority.lower(), ChannelPriority.Flexible)
    attempt = functools.partial(
        rattler.solve,
        repodata.urls,
        [item.spec for item in wanted],
        gateway=repodata.gateway,
        platforms=repodata.subdirs,
        locked_packages=list(favoured.values()),
        pinned_packages=files,
        constraints=[_read_spec(site, text).spec for text in rc.pinned_packages],
        virtual_packages=_virtual_packages(target),
        channel_priority=priority,
        timeout=timedelta(seconds=seconds) if seconds else None,
        channel_relations="disabled",
        exclude_newer=datetime.combine(as_of, datetime.max.time(), timezone.utc) if as_of else None,
        timestamp_policy="allow-missing",
    )
    try:
        records = None
        if rc.adds_pip and await repodata.records(["pip"]):
            with contextlib.suppress(SolverError):  # the channels may have no pip for an old Python
                records = await attempt(add_pip_as_python_dependency=True)
        records = records or await attempt()
    except SolverError as error:
        pins = f"\n.condarc pins {', '.join(rc.pinned_packages)}" if rc.pinned_packages else ""
        raise CondaError("the conda packages conflict with each other or with the target", f"{error}{pins}") from None
    except GatewayError as error:
        raise CondaError(str(failure("read the channels", error)), str(error), network=True) from None
    if priority == ChannelPriority.Strict:
        await _require_first_channel(repodata, wanted, records)
    for text in rc.disallowed_packages:
        if any(map(_read_spec(site, text).spec.matches, records)):
            raise CondaError(f"the conda packages would bring {text}, which .condarc disallows")
    return records


async def _require_first_channel(
    repodata: Repodata, wanted: Sequence[UserSpec], solution: Sequence[RepoDataRecord]
) -> None:
    """Hold the specs themselves to strict priority. rattler passes over a channel that has none that matches."""
    names = {item.name for item in wanted} - {item.name for item in wanted if item.channel or item.address}
    first = {record.name.normalized: record.channel for record in reversed(await repodata.records(names))}
    for record in solution:
        if (channel := first.get(record.name.normalized, record.channel)) != record.channel:
            raise CondaError(f"channel_priority is strict, and {channel} has no {record.name.normalized} that fits")


async def _add_sha256(site: Site, records: Sequence[RepoDataRecord]) -> None:
    """Download the packages for which an old channel gives only an MD5, and hash them for the lock."""
    unhashed = [(record, package_address(record.url)) for record in records if not record.sha256]
    client = site.client(record.url for record, _ in unhashed) if unhashed else None
    for record, address in unhashed:
        if client and address:
            path = kept_archive(site, address)
            await fetch(site, client, record.url, (record.md5 or b"").hex(), path)
            record.sha256 = bytes.fromhex(sha256_of(path))


def _virtual_packages(target: Target) -> list[rattler.GenericVirtualPackage]:
    """Return this machine's virtual packages, with the target's glibc and CUDA in place of its own."""
    here = (package.into_generic() for package in rattler.VirtualPackage.detect())
    found = {package.name.normalized: package for package in here if not package.name.normalized.startswith("__cuda")}
    if subdir_of(target) != str(rattler.Subdir.current()):
        found.pop("__archspec", None)
    for name, version in (("glibc", target.glibc), ("cuda", newest_cuda(target))):
        if version := os.environ.get(f"CONDA_OVERRIDE_{name.upper()}", version):
            package = rattler.PackageName(f"__{name}")
            found[f"__{name}"] = rattler.GenericVirtualPackage(
                package, rattler.Version(version), rattler.BuildString("0")
            )
    return list(found.values())


def _as_packages(records: Sequence[RepoDataRecord]) -> list[CondaPackage]:
    return [
        CondaPackage(
            name=record.name.normalized,
            version=str(record.version),
            build=str(record.build),
            url=public(record.url),
            sha256=(record.sha256 or b"").hex(),
            depends=tuple(record.depends),
        )
        for record in sorted(records, key=lambda record: record.name.normalized)
    ]


async def survey(
    site: Site, specs: Sequence[str], channels: Sequence[str], target: Target, seconds: float
) -> UnsolvableSpecs:
    """Find every missing or conflicting spec. The solver itself stops at the first."""
    deadline = time.monotonic() + seconds
    site = replace(site, condarc=replace(site.condarc, add_pip_as_python_dependency="no"))
    wanted = [_read_spec(site, spec) for spec in specs]
    wanted = [item for item in wanted if not (item.address and item.address.url.startswith("file:"))]
    repodata = _repodata_for(site, wanted, channels, target)
    lack = await _find_missing(repodata, wanted)
    missing, dead = (lack.missing, lack.dead_channels) if lack else ((), ())
    lost = {item.spec for item in missing}
    # What the user pinned says most about what they want, so it is kept longest. Files need no solving.
    rest = [item for item in wanted if item.text not in lost and not item.address]
    rest.sort(key=lambda item: (item.name != "python", not item.spec.version))
    kept: list[UserSpec] = []
    solution: list[RepoDataRecord] = []
    conflicts = []
    needed: set[str] = set()
    parts = [rest] if rest else []
    while parts and (left := deadline - time.monotonic()) > 0:
        part = parts.pop()
        try:
            solution = await _solve_records(site, repodata, kept + part, [], target, [], left)
            kept += part
        except CondaError as error:
            if error.network:
                raise
            if len(part) > 1 or time.monotonic() >= deadline:
                parts += [part[len(part) // 2 :], part[: len(part) // 2]]
            else:
                needed = needed or _dependencies_of(await repodata.records(item.name for item in rest))
                name, for_python = part[0].name, "python" in _dependencies_of(await repodata.records([part[0].name]))
                conflicts.append(CondaConflict(part[0].text, name, error.log, for_python, name in needed))
    packages = tuple(_as_packages(solution))
    return UnsolvableSpecs(
        missing=missing, dead_channels=dead, conflicts=tuple(conflicts), packages=packages, finished=not parts
    )


async def _find_missing(repodata: Repodata, wanted: Sequence[UserSpec]) -> CondaError | None:
    try:
        await _require(repodata, wanted)
    except CondaError as error:
        if repodata.refresh(error):
            return await _find_missing(repodata, wanted)
        if error.missing or error.dead_channels:
            return error
        raise
    return None
