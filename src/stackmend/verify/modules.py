"""Choose which of a package's modules to import, and tell which failures are no fault of the environment."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from stackmend.diagnose.tracebacks import parse_traceback
from stackmend.knowledge.names import behind_lazy_top_level, distribution_for
from stackmend.knowledge.stdlib import is_standard
from stackmend.system.distributions import Distribution

_SHIPPED_BY_ACCIDENT = re.compile(
    r"(^|\.)(tests?|testing|test_\w+|\w+_tests?|docs?|examples?|samples?|demos?|benchmarks?|scripts?|tools|bin|build"
    r"|setup|conftest|ez_setup|versioneer|__main__|__pycache__|third_party|src|include|share)($|\.)"
)
_EXTENSION = re.compile(r"([\w/]+)\.(?:cpython-[\w-]+|abi3)\.so")
_BINARY_MISMATCH = re.compile(r"numpy\.(dtype|ndarray|ufunc) size changed|multiarray failed to import|_ARRAY_API")
_NEEDS_A_SETTING = {
    r"\b(winreg|_winreg|msvcrt|windll|WinDLL|WINFUNCTYPE|_winapi|win32\w+|pywintypes|COMError)\b|(only|requires).{0,30}"
    r"Windows|Windows.only": "it is for Windows",
    r"'DISPLAY'|[Cc](an't|annot|ould not) (connect to|open) (the )?display|[Nn]o display|DisplayName|NoSuchDisplay": (
        "it needs a display"
    ),
    r"(lib(cuda|nvcuvid|nvidia-[\w-]+|amdhip64|amd_comgr|hsa-runtime64)|/rocm\S*)\.so\S*: cannot open": (
        "it needs a GPU's driver, which this machine lacks"
    ),
    r"(?i)no Qt bindings|any (of the following )?Qt binding|requires one of PyQt": "it needs a Qt binding",
    r"ImproperlyConfigured|AppRegistryNotReady": "it needs a configured Django project",
    r"(?i)\bapi[_ -]?(key|token)\b.{0,80}\b(set|missing|required|provided|found)\b"
    r"|\b(set|missing|no)\b.{0,40}api[_ -]?(key|token)|KeyError: '[A-Z_]+_(KEY|TOKEN|SECRET)'": "it needs an API key",
}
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
    main = [module for module in every if _letters(module) == _letters(name)]
    main = [module for module in main if module in public] or main
    main = main or [module for module in public if _letters(module) in _letters(name)]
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
        *_commands(distribution)[:MOST_MODULES],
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


def _commands(distribution: Distribution) -> list[Import]:
    """Return one console script for each module that has any, but for those that are declared to need an extra."""
    commands = {}
    for entry in distribution.entry_points:
        target = re.fullmatch(r"([\w.]+)\s*:\s*([\w.]+)", entry.value)
        if entry.group == "console_scripts" and target:
            commands[target[1]] = Import(distribution.name, target[1], "command", entry.name, target[2])
    return list(commands.values())


def excuse(wanted: Import, log: str, distribution: Distribution, culprit: Distribution | None) -> str | None:
    """Return why a failure is only a warning, if it is. `culprit` owns the line that failed."""
    traceback = parse_traceback(log)
    missing = (traceback.missing_module or "").partition(".")[0]
    is_foreign = missing not in ("", "pkg_resources", *distribution.modules) and not is_standard(missing)
    if wanted.role == "compiled":  # such modules are private, and may rely on being imported in a certain order
        return None if _BINARY_MISMATCH.search(log) else ""
    if wanted.role == "command":  # the library may be all that the user wants
        needs_extra = _is_optional(missing, distribution) or (is_foreign and _is_side_command(wanted, distribution))
        return "" if needs_extra or missing_setting(traceback.error) else f"{wanted.module} does not import"
    if reason := missing_setting(traceback.error, log):
        return reason
    chained = (parse_traceback(part).missing_module for part in log.split("Traceback (most recent call last)"))
    tried = list(dict.fromkeys(module.partition(".")[0] for module in chained if module))
    if len(tried) > 1 and "No module named" not in traceback.error and not any(map(is_standard, tried)):
        return f"it needs one of {', '.join(tried)}, and leaves the choice to you"
    if is_foreign:
        if _is_optional(missing, distribution) or (
            culprit and culprit is not distribution and _hosts(missing, culprit)
        ):
            return f"it needs {missing}, which is optional and not installed"
        if _hosts(missing, distribution):
            return f"it is a plug-in for {missing}, which is not installed"
    is_api = wanted.module.endswith(".api") and not missing
    return "it is not the package's main module" if wanted.role == "other" and not is_api else None


def missing_setting(error: str, log: str = "") -> str | None:
    """Return what an import needs of the machine or the program, such as a display, if its error says so.

    With the log, the lines after the error's first count too: a validator lists the errors that it caught there.
    """
    _, found, rest = log.rpartition(error) if error else ("", "", "")
    message = error + (rest[:2000] if found else "")
    return next((reason for pattern, reason in _NEEDS_A_SETTING.items() if re.search(pattern, message)), None)


def _is_optional(module: str, distribution: Distribution) -> bool:
    """Return whether a module is declared under an extra that is meant for users, not for tests or docs."""
    names = {_letters(module), _letters(distribution_for(module) or module)}
    extras = (str(item.marker) for item in distribution.requires if _letters(item.name) in names)
    return any(re.search(r'extra == "(?!dev|test|doc|lint)', marker) for marker in extras)


def _is_side_command(wanted: Import, distribution: Distribution) -> bool:
    """Return whether another of the package's commands or modules bears its name, as `jupyter-lab` does."""
    name, commands = _letters(distribution.name), _commands(distribution)
    if name in map(_letters, distribution.modules) and not _letters(wanted.module).startswith(name):
        return True
    alike = [item for item in commands if _letters(item.command or "").startswith(name)]
    main = [item for item in alike if _letters(item.command or "") == name] or alike
    return bool(main) and wanted not in main


def _hosts(module: str, distribution: Distribution) -> bool:
    frameworks = [text for text in distribution.header("Classifier") if text.startswith("Framework")]
    groups = [entry.group for entry in distribution.entry_points]
    about = " ".join([distribution.name, *frameworks, *groups])
    if re.search(r"(?i)plug-?in|extension|backend|add-?on|integration", " ".join(distribution.header("Summary"))):
        about += " ".join(["", *distribution.header("Summary"), *distribution.header("Keywords")])
    return module.lower() in re.split(r"[^a-z0-9]+", about.lower())


def _letters(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())
