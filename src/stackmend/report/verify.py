"""What `stackmend verify` prints."""

from collections import Counter
from collections.abc import Sequence

from stackmend.model.finding import Finding
from stackmend.model.probe import ProbeResult
from stackmend.report.json import document, finding_fields, probe_fields
from stackmend.report.terminal import finding_lines, paint

_COLOURS = {"passed": "green", "failed": "red", "skipped": "yellow"}


def probe_lines(result: ProbeResult, *, with_log: bool = False) -> list[str]:
    status = paint(f"{result.status:<7}", _COLOURS[result.status], bold=True)
    log = [f"    {paint(line, dim=True)}" for line in result.log.splitlines()] if with_log else []
    return [f"{status}  {result.name:<12}  {paint(' '.join(result.detail.split()))}", *log]


def closing_lines(results: Sequence[ProbeResult], findings: Sequence[Finding]) -> list[str]:
    return [line for finding in findings for line in ("", *finding_lines(finding))] + ["", summary(results)]


def summary(results: Sequence[ProbeResult]) -> str:
    """A skipped probe is not a pass, so each is named."""
    counts = Counter(result.status for result in results)
    tally = ", ".join(f"{counts[status]} {status}" for status in ("failed", "passed", "skipped") if status in counts)
    skipped = ", ".join(result.name for result in results if result.status == "skipped")
    unchecked = f" Not checked: {skipped}." if skipped else ""
    if counts["failed"]:
        return f"{paint('The environment does not work', 'red', bold=True)}: {tally}.{unchecked}"
    if not counts["passed"]:
        return f"{paint('Nothing was verified', 'yellow', bold=True)}: {tally or 'no probe applies'}.{unchecked}"
    return f"{paint('The environment works', 'green', bold=True)}: {tally}.{unchecked}"


def verify_document(results: Sequence[ProbeResult], findings: Sequence[Finding]) -> str:
    return document(probes=list(map(probe_fields, results)), findings=list(map(finding_fields, findings)))
