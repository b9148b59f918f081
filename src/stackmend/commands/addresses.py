"""Do without an address that a spec names: a Git repository, an archive, an index or a page of wheels."""

import re
from collections.abc import Collection
from dataclasses import replace
from urllib.parse import urlsplit

from stackmend.model.finding import Finding
from stackmend.model.lock import Lock
from stackmend.model.report import Report
from stackmend.model.spec import IndexOptions, Spec, unexpand
from stackmend.system.redact import without_credentials

# As PyTorch, JAX and the makers of torch's extensions lay out theirs. No private package lives in such a place.
_OTHER_BUILDS = re.compile(
    r"/jax-releases/|/whl/(?:nightly/|lts/[\d.]+/)?(?:cpu|cu\d+|rocm[\d.]+|torch_stable\.html|torch-\d)|/cu\d+/torch\d"
)


def without_addresses(spec: Spec, addresses: Collection[str]) -> Spec:
    def stays(text: str | None) -> bool:
        return _address_in(text or "", spec) not in addresses

    index = replace(
        spec.index,
        index_url=spec.index.index_url if stays(spec.index.index_url) else None,
        extra_index_urls=tuple(filter(stays, spec.index.extra_index_urls)),
        find_links=tuple(filter(stays, spec.index.find_links)),
        sources=tuple((name, url) for name, url in spec.index.sources if stays(url)),
    )
    lines = (line if stays(line.index) else replace(line, index=None) for line in spec.requirements)
    return replace(spec, requirements=tuple(line for line in lines if stays(line.text)), index=index)


def addresses_in(spec: Spec) -> list[str]:
    """List the addresses that can be left out, as `--without` takes them."""
    lines = [line for line in spec.requirements if line.ecosystem == "pypi"]
    texts = (*_pages(spec.index), *(text for line in lines for text in (line.text, line.index or "")))
    return list(dict.fromkeys(filter(None, (_address_in(text, spec) for text in texts))))


def out_of_reach(report: Report, spec: Spec) -> list[str]:
    """List the spec's addresses on the server that blocked a build."""
    cause = report.findings[0].summary if report.verdict == "blocked" else ""
    servers = {urlsplit(url).netloc for url in re.findall(r"\w+://[\w.:-]+", without_credentials(cause))}
    return [address for address in addresses_in(spec) if urlsplit(address).netloc in servers]


def holds_only_other_builds(address: str, earlier: Lock | None) -> bool:
    """Tell whether a page has just a framework's builds for other hardware, and the lock does not rest on it."""
    is_locked = earlier and any(url.startswith(address) for url in _pages(earlier.index))
    return bool(_OTHER_BUILDS.search(address)) and not is_locked and not address.endswith(".whl")


def passed_over(address: str) -> Finding:
    return Finding(
        rule="wheel-page-out-of-reach",
        kind="download",
        severity="warning",
        summary=f"{address} is out of reach, so the index's builds were taken in place of those that it lists.",
        advice=("Where it can be reached, `stackmend build --upgrade` takes them from there.",),
    )


def _pages(index: IndexOptions) -> tuple[str, ...]:
    return (index.index_url or "", *index.extra_index_urls, *index.find_links)


def _address_in(text: str, spec: Spec) -> str:
    found = re.search(r"(?:https?|ssh)://[^\s#;?]+", without_credentials(unexpand(text, spec.substituted)))
    return found[0] if found else ""
