"""The test report as one page that needs no other file."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.resources import files

from stackmend.model.batch import Batch, Item, Result
from stackmend.model.finding import Finding
from stackmend.report.batch_facts import LogLine, clean, duration, excerpt, headline, time_facts, tool_facts
from stackmend.store.runs import RunFolder

_PAGE_LINES = 60_000  # of all logs together, so that a page of hundreds of builds still opens at once
_GROUPS = ("verified", "repaired", "failed", "skipped", "pending")


@dataclass(frozen=True, slots=True)
class Log:
    path: str
    length: int
    lines: list[LogLine]

    @property
    def id(self) -> str:
        return self.path.removeprefix("logs/").removesuffix(".log")

    def shows(self, number: int) -> bool:
        return any(line.number == number for line in self.lines)


@dataclass(frozen=True, kw_only=True, slots=True)
class Row:
    item: Item
    verdict: str
    result: Result | None
    findings: tuple[Finding, ...]
    logs: dict[str, Log]
    skips: list[Item] = field(default_factory=list)  # what its failure kept from being built

    @property
    def group(self) -> str:
        return self.verdict if self.verdict in _GROUPS else "failed"


def html_report(folder: RunFolder, batch: Batch) -> str:
    import jinja2
    from markupsafe import Markup, escape

    def prose(text: str) -> Markup:
        return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(clean(text)))))

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (files(__package__) / "templates" / name).read_text("utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else clean(str(value)),
    )
    environment.filters.update(prose=prose, duration=duration)
    rows = _rows(folder, batch)
    counts = Counter(row.group for row in rows)
    return environment.get_template("batch.html").render(
        batch=batch,
        folder=folder,
        headline=headline(batch),
        rows=rows,
        counts={group: counts[group] for group in _GROUPS if counts[group]},
        causes=_by_cause(rows),
        times=time_facts(batch),
        tool=tool_facts(batch),
    )


def _rows(folder: RunFolder, batch: Batch) -> list[Row]:
    logs = sum(len(result.attempts) or 1 for result in batch.results.values())
    allowance = max(30, min(1500, _PAGE_LINES // max(logs, 1)))
    rows: dict[str, Row] = {}
    blame: dict[str, set[str]] = {}  # the failures that each item is, or waits on
    for item in batch.run.items:
        result = batch.results.get(item.name)
        row = rows[item.name] = Row(
            item=item,
            verdict=batch.verdict(item),
            result=result,
            findings=batch.findings(item),
            logs=_logs(folder, result, allowance) if result else {},
        )
        blame[item.name] = {item.name} if row.group == "failed" else set()
        if row.group == "skipped":
            blame[item.name].update(*(blame[need] for need in item.needs))
            for name in blame[item.name]:
                rows[name].skips.append(item)
    return list(rows.values())


def _logs(folder: RunFolder, result: Result, allowance: int) -> dict[str, Log]:
    marks: dict[str | None, set[int]] = defaultdict(set)
    for path, findings in [*((each.log, each.findings) for each in result.attempts), (result.log, result.findings)]:
        marks[path].update(evidence.line for finding in findings for evidence in finding.evidence)
    logs = {}
    for path, numbers in marks.items():
        if path and (lines := folder.read_log(path)):
            ends = len(lines) if len(lines) <= allowance else allowance // 10
            context = max(3, allowance // (3 * max(len(numbers), 1)))
            logs[path] = Log(path, len(lines), excerpt(lines, numbers, context=context, ends=ends))
    return logs


def _by_cause(rows: Iterable[Row]) -> list[list[Row]]:
    """Failures that one fix would mend, the costliest first."""
    groups = defaultdict(list)
    for row in rows:
        if row.group == "failed" and row.result and (cause := row.result.cause):
            groups[cause.rule, cause.summary].append(row)
    return sorted(groups.values(), key=lambda group: -sum(1 + len(row.skips) for row in group))
