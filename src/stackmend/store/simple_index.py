"""The pages of a static package index (PEP 503, 658 and 714). Every link is relative, so the folder can be moved."""

from collections.abc import Iterable
from html import escape
from urllib.parse import quote

from stackmend.model.wheelhouse import StoredWheel


def root_page(projects: Iterable[str]) -> str:
    return _page("Simple index", (f'<a href="{quote(name)}/">{escape(name)}</a>' for name in sorted(projects)))


def project_page(project: str, wheels: Iterable[StoredWheel]) -> str:
    return _page(f"Links for {project}", map(_link, wheels))


def _link(wheel: StoredWheel) -> str:
    attributes = {
        "href": f"{quote(wheel.filename)}#sha256={wheel.sha256}",
        "data-requires-python": wheel.requires_python,
        "data-core-metadata": f"sha256={wheel.metadata_sha256}",
        "data-upload-time": wheel.added,  # without it, uv's --exclude-newer hides the file
    }
    listed = " ".join(f'{name}="{escape(value)}"' for name, value in attributes.items() if value)
    return f"<a {listed}>{escape(wheel.filename)}</a>"


def _page(title: str, links: Iterable[str]) -> str:
    head = f'<meta charset="utf-8"><meta name="pypi:repository-version" content="1.0"><title>{escape(title)}</title>'
    body = "".join(f"{link}<br>\n" for link in links)
    return f"<!DOCTYPE html>\n<html>\n<head>{head}</head>\n<body>\n{body}</body>\n</html>\n"
