"""Every line that could be the cause of a failure, weighed by what it says and not yet by where it stands."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from stackmend.diagnose.log import Log
from stackmend.diagnose.marks import ALARM, COMPLAINING, Mark
from stackmend.diagnose.matching import Match, match_rule
from stackmend.diagnose.tracebacks import Raised
from stackmend.knowledge.rule import Rule
from stackmend.knowledge.rulebook import Rulebook

CAUSE, GENERAL, EXCEPTION, HINT, SYMPTOM, ECHO, ERROR_LINE, COMPLAINT, WRAPPER = 80, 62, 60, 50, 42, 38, 36, 22, 10
_BY_ROLE = {"cause": CAUSE, "general": GENERAL, "hint": HINT, "symptom": SYMPTOM}
_ENDS = 25  # a phrase is tried on this many of its first lines, and of its last
_ALARM_WORDS = ("rror", "RROR", "atal", "FATAL", "ritical", "CRITICAL", "ailed", "FAILED", "not", "n't", "NOT", "nable")
_ALARM_WORDS += ("No such", "denied", "bort", "nsupported", "required", "nvalid", "must be", "E: ")

# Exceptions that only pass on another process's failure.
_WRAPPER = r"""(?x)^[\w.]*(?:CalledProcess|ChildFailed|ProcessRaised|ProcessExited|Compile|Link|DistutilsExec|Installation
    |InstallationSubprocess|MetadataGeneration|EasyBuild|CondaEnv|BuildBackend|ChefBuild|EnvCommand|ProcessError|SystemExit)
    \w*(?::|$)|^\S+\ (?:Error\ (?:compiling\ objects|building\ extension)|Caught\ \w+\ in\ |[Cc]ommand\ .*(?:failed|exit)
    |.*(?:[Ss]ee|[Cc]heck|Look\ at)\ (?:the\ )?(?:\w+\ ){0,3}above|.*exited\ (?:unexpectedly|with)|.*non-zero)"""
_NO_ALARM = r"""(?x)\b(?:0|[Nn]o)\ (?:errors?|fail)|(?:rrors?|ailed|RROR)\W{0,3}(?:0|None|[Ff]alse)\b|^(?:copying|adding|Collecting)
    |pip's\ (?:legacy\ )?dependency\ resolver|which\ is\ (?:incompatible|not\ installed)|\ -W(?:no-)?error|Unable\ to\ register\ cu
    |^(?:For|See|To|If|Please|This)\ |Failed\ to\ (?:reflink|hardlink)|can't\ clean\ it|-\ (?:not\ found|Failed)$|CategoryInfo
    |FullyQualifiedErrorId|ERROR:\ (?:Exception:$|Ignored\ the)|^[\#+]"""


class Suspect(NamedTuple):
    at: int
    weight: int
    match: Match | None = None
    raised: Raised | None = None


def matches_in(log: Log, rules: Rulebook, package_rules: bool) -> list[Match]:
    tried: dict[tuple[int, str], Match | None] = {}
    for phrase, names in rules.by_phrase.items():
        holding = log.holding(phrase)
        for index in holding if len(holding) <= 2 * _ENDS else holding[:_ENDS] + holding[-_ENDS:]:
            for rule in (rules[name] for name in names if (index, name) not in tried):
                fits = not rule.during or (rule.during == "build") == log.is_building(index)
                if fits and (package_rules or not rule.package_rule):
                    tried[index, rule.id] = match_rule(rule, log.texts, index)
    found = (match for match in tried.values() if match and not log.is_excused(match.index))
    return sorted(found, key=lambda match: (match.index, match.rule.id))


def suspects_in(log: Log, matches: list[Match]) -> list[Suspect]:
    """At most one for each line, in the order of the log."""
    best: dict[int, Suspect] = {}
    for suspect in sorted((_from_rule(log, m) for m in matches if m.rule.severity == "error"), key=_specificity):
        best[suspect.at] = suspect
    for raised in log.tracebacks.raised:
        known = best.get(raised.index)
        if not raised.ignored and not log.is_excused(raised.index) and not known:
            weight = WRAPPER if re.search(_WRAPPER, log.texts[raised.index]) else EXCEPTION
            best[raised.index] = Suspect(raised.index, weight, raised=raised)
    remarks = {match.index for match in matches}
    for suspect in _alarms(log):
        if suspect.at not in remarks:
            best.setdefault(suspect.at, suspect)
    return [best[index] for index in sorted(best)]


def _from_rule(log: Log, match: Match) -> Suspect:
    rule, raised = match.rule, log.tracebacks.owner.get(match.index)
    weight = ECHO if (rule.role, rule.kind) == ("symptom", "distributed") else _BY_ROLE[rule.role]
    names_exception = raised is not None and raised.index == match.index
    if names_exception and rule.role == "hint":
        weight = GENERAL
    elif not names_exception and log.is_chatter(match.index) and not re.search("(?i)warn", "".join(rule.pattern)):
        weight = min(weight, HINT)
    return Suspect(match.index, weight, match, raised)


def _specificity(suspect: Suspect) -> tuple[int, int, int]:
    assert suspect.match
    rule = suspect.match.rule
    # A catch-all must not hide that its line is only a symptom.
    standing = {"cause": 3, "hint": 2, "symptom": 2, "general": 1}[rule.role]
    return (
        standing,
        len(rule.near) + bool(rule.during) + 2 * bool(rule.needs) + 4 * _knows_the_fix(rule),
        suspect.match.exact,
    )


def _knows_the_fix(rule: Rule) -> bool:
    return any("{" not in edit.package + edit.value for remedy in rule.remedies for edit in remedy)


def _alarms(log: Log) -> Iterator[Suspect]:
    for index in sorted({index for word in _ALARM_WORDS for index in log.holding(word)[-300:]} | log.marks.keys()):
        text = log.texts[index][:400]
        if index in log.marks:
            if log.marks[index] is not Mark.SUCCEEDED:
                yield Suspect(index, WRAPPER)
        elif (plain := re.search(ALARM, text)) or re.search(COMPLAINING, text):
            if log.is_excused(index) or re.search(_NO_ALARM, text):
                continue
            if log.is_chatter(index):
                yield Suspect(index, WRAPPER + 1)
            else:
                yield Suspect(index, ERROR_LINE if plain else COMPLAINT)
