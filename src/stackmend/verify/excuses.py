"""Tell which failures to import are no fault of the environment."""

import re

from stackmend.diagnose.tracebacks import parse_traceback
from stackmend.knowledge.names import distribution_for
from stackmend.knowledge.stdlib import is_standard
from stackmend.system.distributions import Distribution
from stackmend.verify.modules import Import, commands_of, letters_of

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
    names = {letters_of(module), letters_of(distribution_for(module) or module)}
    extras = (str(item.marker) for item in distribution.requires if letters_of(item.name) in names)
    return any(re.search(r'extra == "(?!dev|test|doc|lint)', marker) for marker in extras)


def _is_side_command(wanted: Import, distribution: Distribution) -> bool:
    """Return whether another of the package's commands or modules bears its name, as `jupyter-lab` does."""
    name, commands = letters_of(distribution.name), commands_of(distribution)
    if name in map(letters_of, distribution.modules) and not letters_of(wanted.module).startswith(name):
        return True
    alike = [item for item in commands if letters_of(item.command or "").startswith(name)]
    main = [item for item in alike if letters_of(item.command or "") == name] or alike
    return bool(main) and wanted not in main


def _hosts(module: str, distribution: Distribution) -> bool:
    frameworks = [text for text in distribution.header("Classifier") if text.startswith("Framework")]
    groups = [entry.group for entry in distribution.entry_points]
    about = " ".join([distribution.name, *frameworks, *groups])
    if re.search(r"(?i)plug-?in|extension|backend|add-?on|integration", " ".join(distribution.header("Summary"))):
        about += " ".join(["", *distribution.header("Summary"), *distribution.header("Keywords")])
    return module.lower() in re.split(r"[^a-z0-9]+", about.lower())
