"""The packages that a repository builds itself."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from tomli import loads

from stackmend.model.errors import InputError
from stackmend.model.project import OwnPackage
from stackmend.model.spec import Spec
from stackmend.project.files import Tree, is_side
from stackmend.specs import read_spec
from stackmend.specs.source import load

PROJECT_FILES = ("pyproject.toml", "setup.cfg", "setup.py")

_COMPILES = re.compile(r"ext_modules|cythonize|Extension\(|maturin|scikit[-_]build|mesonpy|cffi_modules")
_ENTRY_POINT = re.compile(r"""[\w-]["']? *= *["']?([A-Za-z_][\w.]*) *: *[A-Za-z_][\w.]* *(?:["']|$)""", re.MULTILINE)


@dataclass(frozen=True, kw_only=True, slots=True)
class Described:
    """What the project files of one folder say."""

    specs: tuple[Spec, ...] = ()
    name: str = ""
    package: OwnPackage | None = None  # None where they only list dependencies or set tools up
    libraries: tuple[str, ...] = ()  # the folders that can be imported, relative to the root
    scripts: tuple[str, ...] = ()  # the modules of its console scripts
    quoted: frozenset[str] = frozenset()  # the names in a setup.py that compiles: its extensions are among them


def describe(folder: Path, tree: Tree) -> Described:
    """Read a folder's project files. Raises InputError if one of them is damaged."""
    texts = {name: load(folder / name).text for name in PROJECT_FILES if (folder / name).is_file()}
    if not re.search(r"\bsetup\(", texts.get("setup.py", "")):
        texts.pop("setup.py", None)  # a script that sets something else up
    if not re.search(r"(?m)^\[(metadata|options)\]", texts.get("setup.cfg", "")):
        texts.pop("setup.cfg", None)
    specs = tuple(_read(folder / name) for name in texts if texts[name].strip())
    name = next((spec.name for spec in specs if spec.name), "")
    libraries = _libraries(folder, tree, name)
    everything = "\n".join(texts.values())
    compiled = bool(_COMPILES.search(everything))
    package = None
    if _is_installable(texts, folder, name):
        build_imports = tuple(module for spec in specs for module in spec.build_imports)
        requires = tuple(line for spec in specs for line in spec.build_requirements)
        package = OwnPackage(
            name=name, folder=folder, compiled=compiled, build_imports=build_imports, build_requirements=requires
        )
    quoted = re.findall(r"""["'](\w+)["']""", texts.get("setup.py", "")) if compiled else []
    return Described(
        specs=specs,
        name=name,
        package=package,
        libraries=libraries if package else (),
        scripts=tuple(_ENTRY_POINT.findall(everything)),
        quoted=frozenset(quoted),
    )


def _read(path: Path) -> Spec:
    """Read a project file. A setup.py or setup.cfg that shows nothing may still build."""
    if path.name != "pyproject.toml":
        with suppress(InputError):
            return read_spec(path)
        return Spec(path=path, format=path.name.replace(".", "-"), files=(path,))
    return read_spec(path)


def _is_installable(texts: dict[str, str], folder: Path, name: str) -> bool:
    try:
        document: dict[str, Any] = loads(texts.get("pyproject.toml", ""))
        tools = document.get("tool", {})
        poetry = tools.get("poetry", {})
        if poetry.get("package-mode") is False or tools.get("uv", {}).get("package") is False:
            return False
    except (ValueError, AttributeError):
        return False
    if "setup.py" in texts:
        return True
    says_what = poetry.get("packages") or {"setuptools", "hatch", "flit", "maturin", "scikit-build"} & tools.keys()
    has_namesake = any(
        canonicalize_name(path.name.removesuffix(".py")) == name
        for path in (*folder.glob("*"), *folder.glob("src/*"))
        if path.suffix == ".py" or path.is_dir()
    )
    # Many applications name a project only to list its dependencies, and have nothing that a back end could find.
    is_found = "build-system" in document and not poetry and (folder / "src").is_dir()
    return bool(name) and bool(says_what or has_namesake or is_found or "setup.cfg" in texts)


def _libraries(folder: Path, tree: Tree, name: str) -> tuple[str, ...]:
    inside = "".join(f"{part}/" for part in folder.relative_to(tree.root).parts)
    pattern = re.compile(rf"({re.escape(inside)}(?:src/|lib/|python/)?(\w+))/(__init__\.py|.*)")
    found = {
        match[1]: None
        for match in filter(None, map(pattern.fullmatch, tree.files))
        if canonicalize_name(match[2]) == name or (match[3] == "__init__.py" and not is_side(f"{match[2]}/"))
    }
    return tuple(found)
