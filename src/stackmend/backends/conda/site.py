"""Where each channel really is, on this machine."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from rattler import Channel, Client, Config

from stackmend.backends.conda.addresses import PackageAddress, public
from stackmend.backends.conda.condarc import Condarc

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

    def client(self) -> Client:
        config = Config()
        if not self.condarc.verifies_tls:
            config.set("tls-no-verify", "true")
        return Client.from_config(config, timeout=_STALL_SECONDS)

    def in_order(self, channels: Sequence[str]) -> list[str]:
        """The spec's channels, then the configured ones, as conda has it."""
        configured = () if "nodefaults" in channels else self.condarc.channels or ("defaults",)
        return [name for name in dict.fromkeys((*channels, *configured)) if name != "nodefaults"] or [CONDA_FORGE]

    def urls_of(self, channel: str) -> list[str]:
        """Several for a group such as `defaults`; none where the user's map drops it."""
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
        """Where to fetch a package whose URL was written elsewhere: mapped, and with this site's credentials."""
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
        base = next(iter(rc.custom_channels.get(channel.partition("/")[0], ())), rc.channel_alias)
        return f"{base.rstrip('/')}/{channel}" if base else Channel(channel).base_url.rstrip("/")


def _is_local(channel: str) -> bool:
    return channel.startswith(("/", ".", "~", "file:"))


def _name(channel: str) -> str:
    """A URL's path stands for its channel, whatever the host."""
    return urlsplit(public(channel)).path.strip("/") if channel.startswith("http") else channel
