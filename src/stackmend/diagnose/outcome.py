"""How a log that shows no failure ends."""

import re

from stackmend.diagnose.log import Log
from stackmend.diagnose.marks import Mark
from stackmend.diagnose.ranking import closing_words
from stackmend.model.explanation import Outcome
from stackmend.system.redact import redact

_VERBOSE = "Run it again with `-v` to see the rest."
_STOPPED = "Look in the job's standard error, and ask the scheduler or CI whether it was stopped."
# What the last lines show to be running, and where the rest of the story is likely to be.
_STAGES = (
    (r"^Installing pip dependencies", "installing pip dependencies", "conda holds back pip's output until pip ends: "
     "run `pip install -v` on those dependencies in the new environment to see it."),
    (r"^(?:Solving environment|Resolving (?:Environment|dependencies))", "solving the environment", _STOPPED),
    (r"^(?:Transaction starting|\w+ transaction: |Linking \S+-\d)", "installing conda packages", _STOPPED),
    (r"pip is (?:still )?looking at multiple versions", "pip was trying older versions to settle a conflict",
     "Pin the packages that it keeps downloading, or resolve with `uv pip compile`."),
    (r"^Building wheels? for |^running build|^building '", "building a wheel", _VERBOSE + " " + _STOPPED),
    (r"^\[ *\d+(?:%|/\d+)\] |^\S*(?:gcc|g\+\+|clang|nvcc) -|^Compiling ", "compiling", _STOPPED),
    (r"^Installing collected packages", "installing packages", _STOPPED),
    (r"^(?:Collecting|Downloading) ", "downloading packages", _STOPPED),
    (r"^== (?:\w+ing\b.*\.\.\.$)|^INFO .*(?:EasyBuild|[Ss]tep|Running)", "EasyBuild was running",
     "The full log is the file that EasyBuild named at its start."),
    (r" test session starts | PASSED", "running tests", _STOPPED),
)  # fmt: skip
_FINISHED_COUNT = r"(?<![\d/.])(\d+) ?/ ?\1\b(?![/.])|100%"


def ending(log: Log, *, mid_line: bool) -> tuple[Outcome, str]:
    """The outcome, and a sentence or two about it."""
    end, success = len(log.texts), log.last_marked(Mark.SUCCEEDED)
    stage = _stage(log, success + 1)
    if success >= 0 and not stage and log.progress_between(success, end) < 5:
        return "succeeded", _achievement(log, success)
    if (farewell := closing_words(log)) >= 0 and not (stage and re.search("conda|solving|pip|download", stage[0])):
        return "succeeded", f"It ends with: {redact(log.texts[farewell])[:200]}"
    if (settled := _nothing_left_to_do(log)) and not mid_line:
        return "succeeded", settled
    last = redact(log.texts[-1])[:160]
    if stage:
        package = log.context.at(end).package if stage[0] in ("building a wheel", "compiling") else ""
        return "incomplete", f"The log is cut off while {stage[0]}{f' for {package}' if package else ''}. {stage[1]}"
    if log.progress_between(max(end - 6, -1), end):
        return "incomplete", f"The log is cut off while the program was running, at: {last}\n{_STOPPED}"
    return "unknown", "The log shows no failure, and does not say that the work finished."


def _stage(log: Log, start: int) -> tuple[str, str] | None:
    recent = log.texts[max(start, len(log.texts) - 40) :]
    for text in reversed(recent):
        for pattern, doing, advice in _STAGES:
            if re.search(pattern, text):
                backtracking = doing == "downloading packages" and "looking at multiple versions" in log.whole
                return _STAGES[3][1:] if backtracking else (doing, advice)
    return None


def _nothing_left_to_do(log: Log) -> str:
    """Some tools end a good run without saying so."""
    closing = [text for text in log.texts[-8:] if not re.match(r"\[notice\]|WARNING|You (?:are|should)", text)]
    last = closing[-1] if closing else ""
    if last.startswith("Requirement already satisfied"):
        return "Everything was installed already."
    if re.match(r"[\w.-]+==\S+$|# via|#  ", last) and re.search(r"(?m)^Resolved \d+ packages? in ", log.whole):
        return "The requirements were resolved."
    if re.match(r"-- (?:Build files have been written|Installing:)|\S*make(?:\[1\])?: Leaving dir|Found ninja", last):
        return "The build tool came to its end without an error."
    if re.match(r"config\.status: |Cleaning up orphan processes|Saved \S+\.whl|removing build/bdist", last):
        return "It came to its end without an error."
    counts = re.findall(r"(?i)epoch\W{0,3}(\d+) ?/ ?(\d+)", "\n".join(log.texts[-4:]))
    finished = counts[-1][0] == counts[-1][1] if counts else "poch" not in last and re.search(_FINISHED_COUNT, last)
    return "Its last step finished." if finished else ""


def _achievement(log: Log, index: int) -> str:
    text = redact(log.texts[index])
    wheels = re.findall(r"Created wheel for (\S+): filename=[^-\s]+-([^-\s]+)-", log.whole)
    if text.startswith("Successfully built") and wheels:
        machine = re.search(r"bdist\.\w+-(?:[\d.]+-)?(\w+)", log.whole)
        python = log.context.facts.get("python")
        text = "Built " + ", ".join(" ".join(wheel) for wheel in wheels[:5])
        text += (f" for Python {python}" if python else "") + (f" on {machine[1]}" if machine else "")
    elif text.startswith("Successfully installed") and (count := len(text.split()) - 2) > 4:
        text = f"Installed {count} packages"
    return f"{text[:200].strip('= .')}{_duration(log)}."


def _duration(log: Log) -> str:
    from datetime import datetime

    stamps = [re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d", line.shown) for line in (log.lines[0], log.lines[-1])]
    try:
        first, last = (datetime.fromisoformat(stamp[0]) for stamp in stamps if stamp)
    except ValueError:
        return ""
    seconds = int((last - first).total_seconds())
    return "" if seconds <= 0 else f", in {seconds} s" if seconds < 120 else f", in {round(seconds / 60)} min"
