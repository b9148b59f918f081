"""Fetching from an index, with the site's settings and retries."""

import contextlib
import functools
import re
import shutil
import ssl
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import unquote, urlsplit

from stackmend.backends.network import Credentials, network_variables
from stackmend.model.errors import Blocked
from stackmend.model.spec import IndexOptions, unexpand
from stackmend.system.process import stop_if_abandoned
from stackmend.system.redact import without_credentials

if TYPE_CHECKING:
    import requests

T = TypeVar("T")
CONNECTIONS = 12
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504, 520, 527)
_LONGEST_WAIT = 120  # seconds; a server that asks for more is reported instead


class Refused(Blocked):
    """A server answered with an error that trying again will not change."""

    def __init__(self, url: str, status: int, reason: str) -> None:
        super().__init__(f"{url} answered HTTP {status} {reason}")
        self.status = status


def url_to_path(url: str) -> Path:
    return Path(unquote(urlsplit(url).path))


def local_path(url: str) -> Path | None:
    if url.startswith("file:"):
        return url_to_path(url)
    return None if "://" in url else Path(url)


class Http:
    def __init__(self, options: IndexOptions, *, offline: bool = False, substituted: Sequence[str] = ()) -> None:
        self.options = options
        self.credentials = Credentials(options)
        self._offline, self._substituted = offline, substituted

    @functools.cached_property
    def settings(self) -> dict[str, str]:
        return network_variables()

    def shown(self, text: str) -> str:
        """Make the addresses in a text fit to show: what came from a ${VARIABLE} is that variable again."""
        return re.sub(r"\w+://\S+", lambda url: unexpand(without_credentials(url[0]), self._substituted), text)

    def page(self, url: str, accept: str) -> tuple[str, str] | None:
        """Return the address after redirects and the text, or `None` where there is no such page."""
        return self._get(url, {"Accept": accept}, lambda reply: (reply.url, reply.content.decode(errors="replace")))

    def byte_range(self, url: str, first: int, last: int | None) -> tuple[bytes, int] | None:
        """Return part of a file and its whole size, or `None` if ranges are not served. `-N, None` is the last N."""

        def read(reply: "requests.Response") -> tuple[bytes, int] | None:
            size = reply.headers.get("Content-Range", "").rpartition("/")[2]
            return (reply.content, int(size)) if reply.status_code == 206 and size.isdigit() else None

        wanted = f"bytes={first}" if first < 0 else f"bytes={first}-{'' if last is None else last}"
        return self._get(url, {"Range": wanted, "Accept-Encoding": "identity"}, read)

    def download(self, url: str, destination: Path) -> None:
        def save(reply: "requests.Response") -> bool:
            with destination.open("wb") as file:
                for block in reply.iter_content(2**16):
                    stop_if_abandoned()
                    file.write(block)
            with destination.open("rb") as file:
                if file.read(512).lstrip().lower().startswith((b"<!doctype html", b"<html")):
                    raise Blocked(f"{self.shown(url)} answered with a web page, such as one to sign in on")
            return True

        if source := local_path(url):
            shutil.copyfile(source, destination)
        elif not self._get(url, {"Accept-Encoding": "identity"}, save):
            raise Refused(self.shown(url), 404, "Not Found")

    def answers(self, url: str) -> bool:
        """Say whether the server lets us in, after any wait that it asks for and with any stored credentials."""
        with contextlib.suppress(Blocked):
            self._get(url, {}, bool)
            return True
        return False

    def _get(self, address: str, headers: dict[str, str], read: Callable[["requests.Response"], T]) -> T | None:
        url = self.shown(address)
        if self._offline:
            raise Blocked(f"{url} is needed, and the network is switched off")
        tries, wait = 1 + int(self.settings.get("UV_HTTP_RETRIES", 3)), 0.0
        for attempt in range(tries):
            time.sleep(max(wait, 0.25 * (2**attempt - 1)))
            stop_if_abandoned()
            try:
                with self._request(address, headers) as reply:
                    if reply.ok:
                        return read(reply)
                    # Indexes kept in S3, PyTorch's among them, answer 403 for a project that they lack.
                    if reply.status_code in (404, 410) or (reply.status_code == 403 and "x-cache" in reply.headers):
                        return None
                    wait = _seconds(reply.headers.get("Retry-After", ""))
                    if reply.status_code not in _PASSING_STATUSES or wait > _LONGEST_WAIT:
                        asked = f", and asks for a wait of {wait:.0f} s" if wait else ""
                        raise Refused(url, reply.status_code, reply.reason + asked)
                    cause = f"HTTP {reply.status_code} {reply.reason}"
            except OSError as error:  # all of requests' errors are
                if error.filename:  # but this one is the disk's
                    raise
                cause = unexpand(_innermost(error), self._substituted)
        raise Blocked(f"{url} could not be fetched in {tries} tries: {cause}")

    def _request(self, address: str, headers: dict[str, str]) -> "requests.Response":
        from requests.utils import get_netrc_auth, should_bypass_proxies  # noqa: PLC0415

        url, settings = without_credentials(address), self.settings
        parts = urlsplit(url)
        hosts = {host.rpartition("://")[2].rstrip("/") for host in self.options.trusted_hosts}
        trusted = not hosts.isdisjoint({parts.hostname, parts.netloc, "*"})
        if trusted:
            warnings.filterwarnings("ignore", "Unverified HTTPS request")
        proxy = settings.get(f"{parts.scheme}_proxy")
        get = functools.partial(
            self._session.get,
            url,
            headers=headers,
            verify=False if trusted else settings["SSL_CERT_FILE"],
            cert=settings.get("SSL_CLIENT_CERT"),
            proxies={parts.scheme: proxy} if proxy and not should_bypass_proxies(url, settings.get("NO_PROXY")) else {},
            timeout=float(settings.get("UV_HTTP_TIMEOUT", 30)),
            stream=True,
        )
        login = self.credentials.known(address)
        reply = get(auth=login if login and login[1] else get_netrc_auth(url) or login)
        if reply.status_code != 401:
            return reply
        indexes = map(without_credentials, (self.options.index_url or url, *self.options.extra_index_urls))
        stored = self.credentials.ask(url, indexes, keyring=settings["UV_KEYRING_PROVIDER"] != "disabled")
        if not stored or stored == login:
            return reply
        reply.close()
        return get(auth=stored)

    @functools.cached_property
    def _session(self) -> "requests.Session":
        import requests  # noqa: PLC0415 (slow to load, and a local index needs none of it)

        context = functools.cache(_context)
        loading = threading.Lock()

        class Adapter(requests.adapters.HTTPAdapter):
            """Loads the authorities once. requests would for each connection, at 40 ms a time."""

            def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
                host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
                if bundle := pool.pop("ca_certs", None):
                    with loading:
                        pool["ssl_context"] = context(bundle)
                return host, pool

            def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
                """Do nothing: the pool already has these settings."""

        session = requests.Session()
        session.mount("https://", Adapter(pool_maxsize=CONNECTIONS))
        return session


def _context(bundle: str) -> ssl.SSLContext:
    # Not `create_default_context`, which from Python 3.13 refuses many company authorities that pip and uv take.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_verify_locations(bundle)
    return context


def _seconds(retry_after: str) -> float:
    """Read a Retry-After header, which is a number of seconds or a date."""
    import email.utils  # noqa: PLC0415 (slow to load)

    if moment := email.utils.parsedate_tz(retry_after):
        return max(0.0, email.utils.mktime_tz(moment) + 1 - time.time())
    return float(retry_after) if retry_after.strip().isdecimal() else 0.0


def _innermost(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error)
