"""Which project on the index a name really means. Only what is listed here is installed on the word of a log."""

import functools
import re
from pathlib import Path
from typing import Any

from stackmend.system import toml

_PACKAGING_TOOLS = {"pip": "pip", "setuptools": "setuptools", "pkg_resources": "setuptools", "wheel": "wheel"}


def distribution_for(module: str, *, package_rules: bool = True) -> str | None:
    """The project that provides an importable module."""
    top = module.partition(".")[0]
    if top in _PACKAGING_TOOLS or not package_rules:
        return _PACKAGING_TOOLS.get(top)
    modules: dict[str, str] = _table()["modules"]
    if top in _table()["same-name"]:
        return re.sub(r"[-_.]+", "-", top).lower()
    return modules.get(".".join(module.split(".")[:2])) or modules.get(top)


def meant_project(name: str) -> str | None:
    """For a requirement that names a module or a placeholder, the project that its writer had installed."""
    meant: str | None = _table()["meant"].get(name)
    return meant


def debris_reason(name: str) -> str | None:
    """Why a freeze lists `name` although no index serves it for use here."""
    return next((group["reason"] for group in _table()["debris"] if name in group["names"]), None)


def is_heavy_build(name: str) -> bool:
    return name in _table()["heavy-builds"]


@functools.cache
def _table() -> dict[str, Any]:
    return toml.loads(Path(__file__).with_name("names.toml").read_text())
