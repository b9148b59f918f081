"""Choose which of a package's modules to import."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from stackmend.knowledge.names import behind_lazy_top_level
from stackmend.system.distributions import Distribution

_SHIPPED_BY_ACCIDENT = re.compile(
    r"(^|\.)(tests?|testing|test_\w+|\w+_tests?|docs?|examples?|samples?|demos?|benchmarks?|scripts?|tools|bin|build"
    r"|setup|conftest|ez_setup|versioneer|__main__|__pycache__|third_party|src|include|share)($|\.)"
)
_EXTENSION = re.compile(r"([\w/]+)\.(?:cpython-[\w-]+|abi3)\.so")
MOST_MODULES = 8


@dataclass(frozen=True, slots=True)
class Import:
    package: str
    module: str
    role: Literal["main", "other", "compiled", "command"] = "main"
    command: str | None = None  # a console script, and the function that it calls
    attribute: str = ""


@functools.lru_cache(4096)
def imports_of(distribution: Distribution) -> Sequence[Import]:
    """Choose the modules that show whether a package can be used."""
    name, linked = distribution.name, _editable_modules(distribution)
    every = linked or distribution.modules
    modules = [module for module in every if not _SHIPPED_BY_ACCIDENT.search(module)]
    public = [module for module in modules if not re.search(r"(^|\.)_", module)] or modules
    main = [module for module in every if letters_of(module) == letters_of(name)]
    main = [module for module in main if module in public] or main
    main = main or [module for module in public if letters_of(module) in letters_of(name)]
    if not main and not (linked and len(public) > 1):  # a repository's side folders must not sink it
        main = public[:MOST_MODULES]
    files = set(distribution.files)
    others = [module for module in public if module not in main and (linked or f"{module}/__init__.py" in files)]
    main = [inner for module in main for inner in _inside_namespace(module, distribution) or [module]]
    # A top level that is empty or lazy imports on a broken installation too, so look one step further.
    others += [f"{module}.api" for module in main if f"{module}/api.py" in files]
    lazy = behind_lazy_top_level(name, distribution.version)
    compiled = [match[1].replace("/", ".") for path in files if (match := _EXTENSION.fullmatch(path))]
    compiled = [module for module in compiled if module not in main and not _SHIPPED_BY_ACCIDENT.search(module)]
    return [
        *(Import(name, module) for module in main),
        *([Import(name, lazy[0], attribute=lazy[1])] if lazy else []),
        *(Import(name, module, "other") for module in others[:MOST_MODULES]),
        *(Import(name, module, "compiled") for module in sorted(compiled, key=lambda text: (len(text), text))[:1]),
        *commands_of(distribution)[:MOST_MODULES],
    ]


def _editable_modules(distribution: Distribution) -> list[str]:
    """Return the modules that an editable package leaves in its source folder, and so does not list."""
    pointers = [distribution.root / path for path in distribution.files if re.fullmatch(r"[^/]+\.pth", path)]
    lines = [line for file in pointers if file.exists() for line in file.read_text("utf-8", "replace").splitlines()]
    folders = [Path(line) for line in lines if line.startswith("/")]
    if not folders and not any("editable" in line for line in lines):
        return []
    if declared := distribution.text("top_level.txt").split():
        return [module for module in declared if module.isidentifier()]
    own = distribution.name.replace("-", "_")
    if not folders:  # an import hook, which names its modules in a way of its own
        hooks = [distribution.root / f"{module}.py" for module in distribution.modules]
        return [own] if any(f"'{own}'" in hook.read_text("utf-8", "replace") for hook in hooks if hook.exists()) else []
    packages = [file.parent.name for folder in folders for file in folder.glob("*/__init__.py")]
    single = [own] if any((folder / f"{own}.py").exists() for folder in folders) else []
    return sorted(module for module in (*packages, *single) if module.isidentifier())


def _inside_namespace(module: str, distribution: Distribution) -> list[str]:
    """Return what a package adds to `module`, if that only declares a namespace and so always imports."""
    folder = module.replace(".", "/")
    if not is_namespace_file(distribution.root / folder / "__init__.py"):
        return []
    own = (re.fullmatch(rf"{folder}/([A-Za-z]\w*)(?:/__init__)?\.py", path) for path in distribution.files)
    inner = [f"{module}.{found[1]}" for found in own if found and not _SHIPPED_BY_ACCIDENT.search(found[1])]
    return [deeper for name in inner for deeper in _inside_namespace(name, distribution) or [name]][:MOST_MODULES]


def is_shipped_by_accident(module: str) -> bool:
    """Return whether a module is under a top level such as `tests` or `examples`."""
    return bool(_SHIPPED_BY_ACCIDENT.match(module))


def is_namespace_file(path: Path) -> bool:
    """Return whether an `__init__.py` does nothing but join other packages' folders of the same name."""
    try:
        code = re.sub(rb'(?s)#[^\n]*|""".*?"""', b"", path.read_bytes()).strip()
    except OSError:
        return False
    return len(code) < 300 and (b"extend_path" in code or b"declare_namespace" in code)


def commands_of(distribution: Distribution) -> list[Import]:
    """Return one console script for each module that has any, but for those that are declared to need an extra."""
    commands = {}
    for entry in distribution.entry_points:
        target = re.fullmatch(r"([\w.]+)\s*:\s*([\w.]+)", entry.value)
        if entry.group == "console_scripts" and target:
            commands[target[1]] = Import(distribution.name, target[1], "command", entry.name, target[2])
    return list(commands.values())


def letters_of(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())
