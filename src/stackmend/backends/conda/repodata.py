"""What the channels hold."""

import asyncio
from collections.abc import Iterable, Sequence
from pathlib import Path

import rattler
from rattler.exceptions import GatewayError

from stackmend.backends.conda.addresses import public
from stackmend.backends.conda.errors import CondaError, failure, http_status
from stackmend.backends.conda.site import CONDA_FORGE, Site
from stackmend.backends.conda.solutions import FRESH_SECONDS, is_fresh
from stackmend.model.target import Target
from stackmend.system.files import digest_of

JUST_FETCHED_SECONDS = 300  # an index this new is believed even when it lacks a package


def subdir_of(target: Target) -> str:
    system = {"darwin": "osx", "windows": "win"}.get(target.system, target.system)
    return f"{system}-{'64' if target.machine == 'x86_64' else target.machine}"


class Repodata:
    def __init__(self, site: Site, channels: Sequence[str], target: Target) -> None:
        self._site = site
        self.subdirs = [rattler.Subdir(subdir_of(target)), rattler.Subdir("noarch")]
        self._homes = {channel: site.urls_of(channel) for channel in channels}
        self.dead: dict[str, str] = {}  # a channel as it was given, and what is wrong with it
        self.from_cache = site.offline or self._fetched_within(FRESH_SECONDS)
        self.gateway = self._gateway()

    @property
    def urls(self) -> list[str]:
        return list(dict.fromkeys(url for name, urls in self._homes.items() if name not in self.dead for url in urls))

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
        """Every package of these names. Channels that turn out to be gone are noted in `dead`."""
        wanted = sorted(set(names))
        found = await asyncio.gather(*(self._ask(url, wanted) for url in self.urls))
        return [record for records in found for record in records]

    async def _ask(self, url: str, names: list[str]) -> list[rattler.RepoDataRecord]:
        if not self._site.allows(url):
            return self._bury(url, ".condarc does not allow it")
        try:
            found = await self.gateway.query([url], self.subdirs, names, recursive=False, channel_relations="disabled")
        except GatewayError as error:
            if self.from_cache and not url.startswith("file:"):
                raise CondaError(f"the index of {url} is not in the cache", str(error), network=True) from None
            # A channel that its owner has withdrawn answers 403; so does a proxy, but then for conda-forge too.
            forbidden = http_status(error) == 403 and not url.endswith(CONDA_FORGE) and public(url) == url
            if forbidden or http_status(error) in (404, 410) or "could not find subdir" in str(error):
                return self._bury(url, "it forbids access" if forbidden else "it does not exist")
            raise failure(f"read the channel {url}", error) from None
        if not self.from_cache:
            self._stamp(url).parent.mkdir(parents=True, exist_ok=True)
            self._stamp(url).touch()
        return [record for records in found for record in records]

    def _bury(self, url: str, why: str) -> list[rattler.RepoDataRecord]:
        for name, urls in self._homes.items():
            if urls == [url]:
                self.dead[name] = why
            elif url in urls:
                urls.remove(url)  # the rest of its group may do
        return []

    def _gateway(self) -> rattler.Gateway:
        config = rattler.SourceConfig(cache_action="force-cache-only" if self.from_cache else "cache-or-fetch")
        return rattler.Gateway(self._site.cache / "repodata", config, client=self._site.client())

    def _stamp(self, url: str) -> Path:
        return self._site.cache / "fetched" / digest_of(public(url), str(self.subdirs[0]))

    def _fetched_within(self, seconds: float) -> bool:
        remote = (url for url in self.urls if self._site.allows(url) and not url.startswith("file:"))
        return all(is_fresh(self._stamp(url), seconds) for url in remote)
