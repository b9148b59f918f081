"""Put a suspect into words."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from stackmend.diagnose.commands import command_for
from stackmend.diagnose.context import normalised
from stackmend.diagnose.log import Log
from stackmend.diagnose.matching import Match
from stackmend.diagnose.suspects import ECHO, ERROR_LINE, WRAPPER, Suspect
from stackmend.diagnose.templates import filled, filled_remedy
from stackmend.diagnose.tracebacks import Raised
from stackmend.model.finding import Evidence, Finding, Kind
from stackmend.system.redact import redact

WIDEST = 1000
_MOST_EVIDENCE = 4
_RANK = r"Process (\d+) terminated with|MPI_ABORT was invoked on rank (\d+)|local_rank: (\d+)|process rank (\d+) with"
# For a line that no rule knows, its words still suggest a kind.
_KIND_BY_WORDS: tuple[tuple[Kind, str], ...] = (
    ("memory", r"out of memory|\boom\b|allocate"),
    ("distributed", r"nccl|gloo|\bmpi_|mpirun|rendezvous|c10d|\bucx\b|pmix"),
    ("gpu-stack", r"cuda|cudnn|cublas|nvcc|nvidia|\bgpu|rocm"),
    ("download", r"download|connect|\bssl|\bhttp|certificate|\bproxy|fetch"),
    ("resource", r"permission|denied|quota|no space|read-only|time limit"),
    ("resolve", r"conflict|unsatisf|requirement|solv(?:e|ing)"),
)


def finding_for(log: Log, suspect: Suspect, others: Sequence[Suspect]) -> Finding:
    if suspect.match:
        finding = from_match(log, suspect.match)
    elif suspect.raised:
        finding = _from_exception(log, suspect.raised)
    else:
        finding = _from_line(log, suspect)
    more = evidence(log, _related(log, suspect, others))
    shown = tuple({item.text.strip(): item for item in reversed(finding.evidence + more)}.values())
    ordered = sorted(shown, key=(finding.evidence + more).index)
    summary = " ".join(filter(None, (finding.summary, _ranks(log, suspect, others), _docker_step(log, suspect))))
    return replace(finding, summary=summary, evidence=tuple(ordered[:_MOST_EVIDENCE]))


def from_match(log: Log, match: Match) -> Finding:
    rule, values = match.rule, _values(log, match.index) | match.captures
    package = filled(rule.package, values) or (values.get("package") if "package" not in match.captures else None)
    remedies = tuple(filter(None, (filled_remedy(remedy, values) for remedy in rule.remedies)))
    values["remedy"] = command_for(remedies[0], values) if remedies else ""
    summary = next(filter(None, (filled(text, values) for text in rule.summary)), log.texts[match.index][:300])
    fixes = filter(None, (filled(text, values) for text in rule.fixes))
    return Finding(
        rule=rule.id,
        kind=rule.kind,
        severity=rule.severity,
        summary=redact(summary),
        package=normalised(name) if (name := package or values.get("package")) else None,
        evidence=evidence(log, [match.index], rule.phrases) + evidence(log, set(match.support) - {match.index}),
        fixes=tuple(dict.fromkeys(map(redact, fixes))),
        remedies=remedies,
    )


def evidence(log: Log, indexes: Iterable[int], phrases: Sequence[str] = ()) -> tuple[Evidence, ...]:
    items = []
    for line in (log.lines[index] for index in (sorted(indexes) if isinstance(indexes, set) else indexes)):
        text = redact(line.shown.rstrip())  # before cutting, which could leave half a secret unrecognised
        at = max((text.find(phrase) for phrase in phrases), default=0)
        start = 0 if at < WIDEST * 0.7 else min(at - WIDEST // 2, max(len(text) - WIDEST, 0))
        items.append(Evidence(line.number, text[start : start + WIDEST]))
    return tuple(items)


def _values(log: Log, index: int) -> dict[str, str]:
    values = log.context.facts | {"rank": _rank_of(log, index)}
    activity = log.context.at(index)
    if activity.package and log.is_building(index):
        pin = f"=={activity.version}" if activity.version else ""
        values |= {"package": activity.package, "version": activity.version, "requirement": activity.package + pin}
    if raised := log.tracebacks.owner.get(index):
        values["library"] = raised.library
        if frame := raised.users_frame:
            values |= {"file": frame.file, "line": frame.line}
    return values


def _from_exception(log: Log, raised: Raised) -> Finding:
    message = redact(log.texts[raised.index])[:300].rstrip(": ")
    values, frame = _values(log, raised.index), raised.users_frame
    place = f"{frame.file}, line {frame.line}" if frame else ""
    base = Finding(
        rule="unknown-exception",
        kind=_kind_of(message) or "user-code",
        summary=f"{raised.library or 'Python'} raised {message}" + (f" (called from {place})." if place else ""),
        package=values.get("package"),
        evidence=evidence(log, [raised.index]),
        fixes=(f"Check what {place} passes to it." if place else "Search the raising package's issues for it.",),
        guess=True,
    )
    if raised.in_test:
        fix = "Run that test alone, and see whether the code, the test or a dependency's version changed."
        return replace(base, rule="test-raised", kind="test", summary=f"A test failed with {message}", fixes=(fix,))
    if log.is_building(raised.index):
        summary = f"The build script of {values.get('package', 'the package')} raised {message}"
        fix = "Use a release with a wheel for this Python, or build with the tools of the release's date."
        return replace(base, kind=_kind_of(message) or _build_kind(message), summary=summary, fixes=(fix,))
    if frame and frame is raised.frames[-1]:
        summary = f"The fault is in your code, not the environment: {place} raised {message}"
        fixes = (f"Look at {place}.",)
        return replace(base, rule="error-in-your-code", kind="user-code", summary=summary, fixes=fixes, guess=False)
    if any(frame.function == "<module>" and "-packages" in frame.file for frame in raised.frames):
        summary = f"{raised.library} failed while it was being imported, with {message}"
        fix = f"Install {raised.library} and its dependencies at versions from the same period."
        return replace(base, kind=_kind_of(message) or "import", summary=summary, fixes=(fix,))
    return base


def _from_line(log: Log, suspect: Suspect) -> Finding:
    text, values = redact(log.texts[suspect.at])[:300], _values(log, suspect.at)
    if suspect.weight == WRAPPER:
        summary = f"It failed, but the log does not say why: {text}"
        fix = "Run it again with more output (`pip install -v`), and keep standard error too (`2>&1`)."
    else:
        summary, fix = f"The likeliest cause is: {text}", "Start from this line: no rule knows it yet."
    by_tool = log.is_building(suspect.at) or any(word in log.whole for word in ("make", "Collecting", "configure"))
    return Finding(
        rule="likeliest-line",
        kind=_kind_of(text) or (_build_kind(text) if by_tool else "user-code"),
        summary=summary,
        package=values.get("package"),
        evidence=evidence(log, [suspect.at]),
        fixes=(fix,),
        guess=True,
    )


def _kind_of(text: str) -> Kind | None:
    words = re.sub(r"\S*/\S*", "", text).lower()  # a path says nothing about the fault
    kind = next((kind for kind, pattern in _KIND_BY_WORDS if re.search(pattern, words)), None)
    # `build` gives up on these two, so words alone are not enough for them.
    doubtful = kind in ("download", "resource") and not re.search(r"fail|error|unable|not|denied|timed", words)
    return None if doubtful else kind


def _build_kind(text: str) -> Kind:
    missing = r"(?i)not (?:be )?(?:found|installed|find|locate)|unable to (?:find|locate)|is required|missing"
    return "system-dependency" if re.search(missing, text) else "build-tooling"


def _related(log: Log, suspect: Suspect, others: Sequence[Suspect]) -> list[int]:
    """Lines that a reader wants beside the cause: the rest of its message and chain, then the next suspects."""
    related, raised = [], suspect.raised
    unfinished = log.texts[suspect.at].endswith((":", ",")) or suspect.weight <= ERROR_LINE
    if unfinished and suspect.at + 1 < len(log.texts) and suspect.at + 1 not in log.marks:
        related.append(suspect.at + 1)
    if raised:
        related += [link.index for link in (raised, raised.last, raised.earlier) if link and link.index >= 0]
    if raised and raised.in_test:
        related += [i for i in log.holding("FAILED ") if log.texts[i].startswith("FAILED") and i > suspect.at][:1]
    seen = {log.texts[index] for index in (suspect.at, *related)}
    for other in others[:12]:
        close = abs(other.at - suspect.at) <= 60 or not suspect.match
        worth = other.weight >= ERROR_LINE or not suspect.match
        if close and worth and log.texts[other.at] not in seen and not log.is_probe(other.at):
            seen.add(log.texts[other.at])
            related.append(other.at)
    return related


def _rank_of(log: Log, index: int) -> str:
    if log.lines[index].rank:
        return log.lines[index].rank
    raised = log.tracebacks.owner.get(index)
    start = raised.start if raised else index
    nearby = [log.texts[index], *log.texts[max(start - 1, 0) : start], *log.texts[index + 1 : index + 40]]
    found = next(filter(None, (re.search(_RANK, text) for text in nearby)), None)
    return found[found.lastindex or 0] if found else ""


def _ranks(log: Log, suspect: Suspect, others: Sequence[Suspect]) -> str:
    if not (rank := _rank_of(log, suspect.at)):
        return ""
    failed = {log.lines[other.at].rank for other in others if other.weight >= ECHO} - {"", rank}
    if suspect.weight == ECHO:
        return f"Rank {rank} noticed it first."
    if not failed:
        return f"Rank {rank} failed first."
    listed = ", ".join(sorted(failed, key=int)) if len(failed) <= 6 else f"{len(failed)} others"
    return f"Rank {rank} failed first; the errors from other ranks ({listed}) repeat it or follow from it."


def _docker_step(log: Log, suspect: Suspect) -> str:
    step = log.context.at(suspect.at).docker_step
    return f"This is Docker step {step}." if step else ""
