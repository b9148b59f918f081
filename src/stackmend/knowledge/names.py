"""Which project on the index a name really means. Only what is listed here is installed on the word of a log."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from packaging.utils import canonicalize_name

from stackmend.knowledge import table
from stackmend.model.version import numbers

MODULES = Path(__file__).with_name("modules.tsv")
_PACKAGING_TOOLS = {"pip": "pip", "setuptools": "setuptools", "pkg_resources": "setuptools", "wheel": "wheel"}


def distribution_for(module: str, *, package_rules: bool = True) -> str | None:
    """Name the project that best provides an importable module."""
    top = module.partition(".")[0]
    if top in _PACKAGING_TOOLS or not package_rules:
        return _PACKAGING_TOOLS.get(top)
    providers = providers_of(module)
    return providers[0] if providers else None


def providers_of(module: str) -> tuple[str, ...]:
    """List the well-known projects that provide a module, or a dotted name within it, best first."""
    for prefix in _prefixes(module):
        if found := _providers().get(prefix):
            return tuple(found.split())
    return ()


def companions_of(name: str) -> tuple[str, ...]:
    """List the projects that a dotted name needs although its own project may not declare them."""
    companions: dict[str, str] = table("names")["companions"]
    return tuple(companions[prefix] for prefix in _prefixes(name) if prefix in companions)


def behind_lazy_top_level(project: str, version: str) -> tuple[str, str] | None:
    """Return the module and attribute to load, for a release whose own import shows nothing."""
    since, target = table("names")["lazy"].get(project, ("", ""))
    module, _, attribute = target.partition(":")
    return (module, attribute) if target and numbers(version) >= numbers(since) else None


def brought_by(project: str) -> list[str]:
    """List well-known projects that are installed with this one, whatever its version."""
    brought: str = table("names")["brings"].get(project, "")
    return brought.split()


def is_well_known(project: str) -> bool:
    return project in _projects()


def stem_of(name: str) -> str:
    """Reduce a module's or a package's name to what the two usually share."""
    plain = re.sub(r"^(python-|py-)|-(python|py|pytorch|cpu|gpu|nightly|cu\d+|binary)$", "", canonicalize_name(name))
    return re.sub(r"^scikit-", "sk", plain).replace("-", "")


def is_ambiguous(module: str) -> bool:
    """Tell whether repositories often give this well-known top-level name to a module of their own."""
    return module in listed("ambiguous")


def module_for_alias(name: str) -> str:
    """Return the module that is by custom imported under this name, or else the name itself."""
    module: str = table("names")["aliases"].get(name, name)
    return module


def is_heavy_import(module: str) -> bool:
    return module in listed("heavy-imports")


@cache
def listed(key: str) -> frozenset[str]:
    return frozenset(table("names")[key].split())


def _prefixes(name: str) -> Iterator[str]:
    while name:
        yield name
        name = name.rpartition(".")[0]


@cache
def _providers() -> dict[str, str]:
    rows = (line.partition("\t") for line in MODULES.read_text(encoding="utf-8").splitlines() if line[0] != "#")
    generated = {module: providers or module.replace("_", "-").lower() for module, _, providers in rows}
    corrections: dict[str, str] = table("names")["modules"]
    return generated | corrections


@cache
def _projects() -> frozenset[str]:
    return frozenset(" ".join(_providers().values()).split())


def meant_project(name: str) -> str | None:
    """For a requirement that names a module or a placeholder, the project that its writer had installed."""
    meant: str | None = table("names")["meant"].get(name)
    return meant


def debris_reason(name: str) -> str | None:
    """Why a freeze lists `name` although no index serves it for use here."""
    return next((group["reason"] for group in table("names")["debris"] if name in group["names"]), None)


def is_heavy_build(name: str) -> bool:
    return name in table("names")["heavy-builds"]
