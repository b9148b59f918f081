"""The few facts that verifying and repairing read from a Python traceback."""

import re

_ERROR = re.compile(r"^(?:E +| *)((?:\w+\.)*\w*(?:Error|Exception|Exit|Warning|NotFound|Configured)\b(?::.*)?)$", re.M)
_FRAME = re.compile(r'File "([^"\n]+)", line \d+|^(\S+\.py):\d+: ', re.MULTILINE)
_THREAD = re.compile(r"^(Current )?[Tt]hread 0x.*\(most recent call first\):\n((?:  .*\n?)*)", re.MULTILINE)
_MISSING_MODULE = re.compile(r"No module named '?([\w.]+)")
_MISSING_NAME = re.compile(
    r"cannot import name '(?P<name>\w+)'(?: from '(?P<module>[\w.]+)')?"
    r"|module '?(?P<owner>[\w.]+)'? has no attribute '(?P<attribute>\w+)'"
)


def last_error(log: str) -> str:
    """The exception that ended it; failing that, its last line."""
    errors = [text for text in _ERROR.findall(log) if "CalledProcessError" not in text]
    errors = [text for text in errors if not text.rstrip().endswith("Error:")] or errors  # NumPy's wraps the real one
    return str(errors[-1] if errors else log.strip().rpartition("\n")[2]).strip()[:1000]


def frame_files(log: str) -> list[str]:
    """Innermost first."""
    # faulthandler lists each thread that way already: the one that crashed is "Current", and the main one is last.
    if threads := _THREAD.findall(log):
        frames = next((frames for current, frames in threads if current), threads[-1][1])
        return [first for first, _ in _FRAME.findall(frames)]
    return [first or second for first, second in reversed(_FRAME.findall(log))]


def missing_module(log: str) -> str | None:
    found = _MISSING_MODULE.findall(log)
    return found[-1].rstrip(".") if found else None


def missing_name(log: str) -> tuple[str, str] | None:
    """A module, and the name that it was expected to have."""
    if not (match := _MISSING_NAME.search(last_error(log))):
        return None
    module = match["module"] or match["owner"]
    if not module:  # Python 3.6 does not say
        module = next(iter(reversed(re.findall(r"from ([\w.]+) import", log))), "")
    return module, match["name"] or match["attribute"]
