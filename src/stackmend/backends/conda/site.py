"""Finding each channel's address on this machine, and reading its repodata."""

import asyncio
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import rattler
from rattler import Channel, Client, Config
from rattler.exceptions import GatewayError
from rattler.networking.middleware import AuthenticationMiddleware, MirrorMiddleware, RetryMiddleware

from stackmend.backends.conda.addresses import PackageAddress, public
from stackmend.backends.conda.client import FRESH_SECONDS, failure, http_status, is_fresh
from stackmend.backends.conda.condarc import Condarc
from stackmend.backends.conda.errors import CondaError
from stackmend.model.target import Target
from stackmend.system.files import digest_of

CONDA_FORGE = "conda-forge"
# Anaconda's own channels need a licence at most organisations, so they are used only where a setting asks for them.
_DEFAULTS = re.compile(r"defaults?|anaconda|main|free|pkgs/(?:main|free|r|pro|msys2)")
_STALL_SECONDS = 1800  # rattler's limit covers a whole download, and CUDA packages run to gigabytes


@dataclass(frozen=True, slots=True)
class Site:
    cache: Path
    condarc: Condarc
    channel_map: Mapping[str, str]
    offline: bool
    seen: tuple[str, ...]  # channels named so far, which may hold credentials that a lock does not

    def client(self, urls: Iterable[str]) -> Client:
        """Return a client for these addresses."""
        config, retries = Config(), self.condarc.remote_max_retries
        if not self.condarc.verifies_tls:
            config.set("tls-no-verify", "true")
        hosts = {urlsplit(public(url)).netloc for url in urls if url.startswith("https:")}
        if self.condarc.client_ssl_cert and hosts:
            from stackmend.backends.conda.relay import start_relay  # noqa: PLC0415 (it loads requests)

            relay = start_relay(self.condarc)
            mirrors = MirrorMiddleware({f"https://{host}/": [f"{relay}{host}/"] for host in hosts})
            return Client([RetryMiddleware(3), AuthenticationMiddleware(), mirrors], timeout=_STALL_SECONDS)
        return Client.from_config(config, int(retries) if retries.isdecimal() else 3, timeout=_STALL_SECONDS)

    def in_order(self, channels: Sequence[str]) -> list[str]:
        """Return the spec's channels and then the configured ones, as conda orders them."""
        configured = () if "nodefaults" in channels else self.condarc.channels or ("defaults",)
        return [name for name in dict.fromkeys((*channels, *configured)) if name != "nodefaults"] or [CONDA_FORGE]

    def urls_of(self, channel: str) -> list[str]:
        """Return a channel's URLs: several for a group such as `defaults`, none if the user's map drops it."""
        mapped = self._mapped(channel)
        if mapped == "":
            return []
        if mapped is not None and _DEFAULTS.fullmatch(_name(mapped)) and "://" in mapped:
            return [self._url(mapped)]
        channel = channel if mapped is None else mapped
        rc = self.condarc
        if channel in rc.custom_multichannels:
            return [self._url(member) for member in rc.custom_multichannels[channel]]
        if not _DEFAULTS.fullmatch(_name(channel)) or channel in rc.custom_channels or self._configured(channel):
            return [self._url(channel)]
        if "defaults" in self.channel_map and mapped is None:
            return self.urls_of("defaults")
        members = rc.default_channels or rc.custom_multichannels.get("defaults")
        if members and "://" in channel:
            members = tuple(member for member in members if member.rstrip("/").endswith(_name(channel))) or (channel,)
        return [self._url(member) for member in members or (self._mapped(CONDA_FORGE) or CONDA_FORGE,)]

    def allows(self, url: str) -> bool:
        allowed, denied = (
            {public(url) for channel in channels for url in self.urls_of(channel)}
            for channels in (self.condarc.allowlist_channels, self.condarc.denylist_channels)
        )
        # Denying `defaults` must not deny the conda-forge that stands in for it.
        if CONDA_FORGE not in map(_name, self.condarc.denylist_channels):
            denied.discard(public(self._url(CONDA_FORGE)))
        return public(url) not in denied and (not allowed or public(url) in allowed)

    def download_url(self, address: PackageAddress) -> str:
        """Return a locked package's URL with this site's channel map and credentials applied."""
        if not address.url.startswith("http") or not address.channel:
            return address.url
        rc = self.condarc
        known = [*self.seen, *rc.channels, *rc.default_channels, *self.channel_map.values(), _name(address.channel)]
        urls = [url for channel in known if channel for url in self.urls_of(channel)]
        same = [url for url in urls if public(url) == address.channel]
        homes = sorted(same, key=lambda url: url == address.channel) or self.urls_of(address.channel)
        return address.url.replace(address.channel, homes[0], 1) if homes else address.url

    def _mapped(self, channel: str) -> str | None:
        keys = (public(channel).rstrip("/"), _name(channel), *(() if _is_local(channel) else ("*",)))
        return next((self.channel_map[key] for key in keys if key in self.channel_map), None)

    def _configured(self, channel: str) -> bool:
        listed = (*self.condarc.channels, *self.condarc.default_channels)
        return "://" in channel and public(channel).rstrip("/") in (public(url).rstrip("/") for url in listed)

    def _url(self, channel: str) -> str:
        rc = self.condarc
        channel = os.path.expandvars(channel)
        if "://" in channel:
            return channel.rstrip("/")
        if _is_local(channel):
            return Path(channel).expanduser().resolve().as_uri()
        if rc.mirrored_channels.get(channel):
            return rc.mirrored_channels[channel][0].rstrip("/")
        custom = rc.custom_channels.get(channel.partition("/")[0])
        base = custom[0] if custom else rc.channel_alias
        return f"{base.rstrip('/')}/{channel}" if base else Channel(channel).base_url.rstrip("/")


def _is_local(channel: str) -> bool:
    return channel.startswith(("/", ".", "~", "file:"))


def _name(channel: str) -> str:
    """Return a channel's name. That of a URL is its path, whatever the host."""
    return urlsplit(public(channel)).path.strip("/") if channel.startswith("http") else channel


JUST_FETCHED_SECONDS = 300  # an index this new is believed even when it lacks a package


def subdir_of(target: Target) -> str:
    system = {"darwin": "osx", "windows": "win"}.get(target.system, target.system)
    return f"{system}-{'64' if target.machine == 'x86_64' else target.machine}"


class Repodata:
    def __init__(self, site: Site, channels: Sequence[str], target: Target) -> None:
        self._site = site
        self.subdirs = [rattler.Subdir(subdir_of(target)), rattler.Subdir("noarch")]
        self._urls = {channel: site.urls_of(channel) for channel in channels}
        self.dead: dict[str, str] = {}  # a channel as it was given, and what is wrong with it
        self.from_cache = site.offline or self._fetched_within(FRESH_SECONDS)
        self.gateway = self._gateway()

    @property
    def urls(self) -> list[str]:
        return list(dict.fromkeys(url for name, urls in self._urls.items() if name not in self.dead for url in urls))

    def refresh(self, error: CondaError) -> bool:
        """Stop trusting the cache, which may be to blame for `error`. False where that changes nothing."""
        if self._site.offline or not self.from_cache:
            return False
        if not error.network and self._fetched_within(JUST_FETCHED_SECONDS):
            return False
        self.from_cache, self.dead = False, {}
        self.gateway = self._gateway()
        return True

    async def records(self, names: Iterable[str]) -> list[rattler.RepoDataRecord]:
        """Return every package of these names. Channels that turn out to be gone are noted in `dead`."""
        wanted = sorted(set(names))
        found = await asyncio.gather(*(self._ask(url, wanted) for url in self.urls))
        return [record for records in found for record in records]

    async def _ask(self, url: str, names: list[str]) -> list[rattler.RepoDataRecord]:
        if not self._site.allows(url):
            return self._mark_dead(url, ".condarc does not allow it")
        try:
            found = await self.gateway.query([url], self.subdirs, names, recursive=False, channel_relations="disabled")
        except GatewayError as error:
            if self.from_cache and not url.startswith("file:"):
                raise CondaError(f"the index of {url} is not in the cache", str(error), network=True) from None
            # A channel that its owner has withdrawn answers 403; so does a proxy, but then for conda-forge too.
            forbidden = http_status(error) == 403 and not url.endswith(CONDA_FORGE) and public(url) == url
            if forbidden or http_status(error) in (404, 410) or "could not find subdir" in str(error):
                return self._mark_dead(url, "it forbids access" if forbidden else "it does not exist")
            refusal = failure(f"read the channel {url}", error)
            refusal.network |= url.startswith("http")  # what cannot be parsed is a proxy's page, or one to sign in on
            raise refusal from None
        if not self.from_cache:
            self._stamp(url).parent.mkdir(parents=True, exist_ok=True)
            self._stamp(url).touch()
        return [record for records in found for record in records]

    def _mark_dead(self, url: str, why: str) -> list[rattler.RepoDataRecord]:
        for name, urls in self._urls.items():
            if urls == [url]:
                self.dead[name] = why
            elif url in urls:
                urls.remove(url)  # the rest of its group may do
        return []

    def _gateway(self) -> rattler.Gateway:
        config = rattler.SourceConfig(cache_action="force-cache-only" if self.from_cache else "cache-or-fetch")
        return rattler.Gateway(self._site.cache / "repodata", config, client=self._site.client(self.urls))

    def _stamp(self, url: str) -> Path:
        return self._site.cache / "fetched" / digest_of(public(url), str(self.subdirs[0]))

    def _fetched_within(self, seconds: float) -> bool:
        remote = (url for url in self.urls if self._site.allows(url) and not url.startswith("file:"))
        return all(is_fresh(self._stamp(url), seconds) for url in remote)
