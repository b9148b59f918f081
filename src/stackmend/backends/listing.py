"""The files of one project, from an index page (JSON or HTML) or a folder.

pypi-simple reads the same pages, but importing it costs more than a whole build that has nothing to do.
"""

import json
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urldefrag, urljoin

from stackmend.backends.http import Http, local_path

ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.5"
_SDIST = re.compile(r"(.+?)-(v?\d[^-]*(?:-(?:\d+|(?:dev|rc|a|b|post)\w*))?)\.(?:tar\.(?:gz|bz2|xz)|tgz|zip)")


class Listed(NamedTuple):
    filename: str
    url: str
    sha256: str = ""
    uploaded: str = ""
    requires_python: str = ""
    size: int = 0
    yanked: bool = False


def name_and_version(filename: str) -> tuple[str, str] | None:
    if filename.endswith(".whl") and filename.count("-") >= 4:
        name, version, _ = filename.split("-", 2)
    elif match := _SDIST.fullmatch(filename):
        name, version = match.groups()
    else:
        return None
    return re.sub(r"[-_.]+", "-", name).lower(), version


def list_files(location: str, http: Http) -> list[Listed]:
    if path := local_path(location):
        return _from_disk(path.absolute())
    if not (page := http.page(location, ACCEPT)):
        return []
    base, text = page
    return list(_from_json(text, base)) if text.lstrip().startswith("{") else _from_html(text, base)


def _from_disk(path: Path) -> list[Listed]:
    for page in (path / "index.html", path):
        if page.is_file():
            return _from_html(page.read_text(errors="replace"), page.as_uri())
    return [Listed(file.name, file.as_uri()) for file in path.iterdir()] if path.is_dir() else []


def _from_json(text: str, base: str) -> Iterator[Listed]:
    for file in json.loads(text).get("files", []):
        yield Listed(
            file["filename"],
            file["url"] if "://" in file["url"] else urljoin(base, file["url"]),
            file.get("hashes", {}).get("sha256", ""),
            file.get("upload-time") or "",
            file.get("requires-python") or "",
            file.get("size") or 0,
            bool(file.get("yanked")),
        )


def _from_html(text: str, base: str) -> list[Listed]:
    files = []

    class Links(HTMLParser):
        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            link = {name: value or "" for name, value in attrs}
            if tag == "a" and "href" in link:
                url, fragment = urldefrag(urljoin(base, link["href"]))
                sha256 = fragment.removeprefix("sha256=") if fragment.startswith("sha256=") else ""
                facts = link.get("data-upload-time", ""), link.get("data-requires-python", "")
                files.append(Listed(unquote(url.rpartition("/")[2]), url, sha256, *facts, 0, "data-yanked" in link))

    Links().feed(text)
    return files
