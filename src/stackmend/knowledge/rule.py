"""One rule about logs, and how it is read from TOML. `docs/writing-a-rule.md` describes the format."""

import re
from typing import Any, Literal, NamedTuple, get_args

from stackmend.model.edit import KINDS, EditRecord, Placeholder, project_in
from stackmend.model.finding import Kind, Severity

Role = Literal["cause", "general", "hint", "symptom"]

PLACEHOLDER = r"\{([a-z_]+)(?:\|([a-z_]+))?\}"
TABLES = ("conda", "apt", "distribution", "other_name", "last_python", "known", "wheel")
CONTEXT = (
    "package version requirement python cuda platform pip smi gpus job node rank file line library owner next remedy"
)
SHORTEST_PHRASE = 4

# What a remedy may name without package rules: the packaging tools, and the variables of Python and of any compiler.
_PACKAGING_TOOLS = ("pip", "setuptools", "wheel")
_GENERAL_VARIABLES = r"CC|CXX|(?:C|CXX|F|MAKE)FLAGS|LD_LIBRARY_PATH|PYTHON\w+|SETUPTOOLS_USE_DISTUTILS"


class Rule(NamedTuple):
    id: str
    kind: Kind
    pattern: tuple[str, ...]
    phrases: tuple[str, ...]  # for each pattern, text that every match holds: what the scanner looks for
    summary: tuple[str, ...]
    fixes: tuple[str, ...]
    checked: str
    log: tuple[str, ...]
    near_miss: tuple[str, ...]
    role: Role = "cause"
    severity: Severity = "error"
    near: tuple[str, ...] = ()
    details: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    within: int = 40
    during: str = ""
    needs: str = ""
    package: str = ""
    package_rule: bool = False
    remedies: tuple[tuple[EditRecord, ...], ...] = ()

    @property
    def regexes(self) -> tuple[str, ...]:
        return (*self.pattern, *self.near, *self.details, *self.unless)


_REQUIRED = ("kind", "pattern", "summary", "fixes", "checked", "log", "near_miss")
_TEXTS = ("pattern", "summary", "fixes", "log", "near_miss", "near", "details", "unless")
_SCALARS = {"checked": str, "within": int, "needs": str, "package": str, "package_rule": bool}
_CHOICES = {"kind": get_args(Kind), "role": get_args(Role), "severity": get_args(Severity), "during": ("build", "run")}


def rule_from(name: str, table: Any, *, package_rule: bool = False) -> Rule:
    """Check a TOML table and return its rule. `package_rule` is its file's default. Raises ValueError."""
    if not isinstance(table, dict) or not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name):
        raise ValueError("a rule is a table whose name has lower-case letters, digits and hyphens")
    if missing := [key for key in _REQUIRED if not table.get(key)]:
        raise ValueError(f"`{missing[0]}` is missing")
    fields = {key: _checked(key, value) for key, value in ({"package_rule": package_rule} | table).items()}
    rule = Rule(id=name, phrases=tuple(map(phrase_of, fields["pattern"])), **fields)
    _check_placeholders(rule)
    return rule


def without_package_knowledge(rule: Rule) -> Rule:
    """Drop the remedies of a general rule that name a package, and the fixes that look one up."""
    remedies = tuple(edits for edits in rule.remedies if all(map(_is_general, edits)))
    fixes = tuple(
        fix for fix in rule.fixes if not re.search(r"\|(?:conda|apt|distribution|other_name|known|wheel)\}", fix)
    )
    return rule._replace(remedies=remedies, fixes=fixes)


def _is_general(edit: EditRecord) -> bool:
    name = edit.value if edit.kind.startswith("build-") else edit.package
    if edit.kind.endswith("variable"):
        return bool(re.fullmatch(_GENERAL_VARIABLES, name.partition("=")[0]))
    return not name or project_in(name) in _PACKAGING_TOOLS


def _checked(key: str, value: Any) -> Any:
    if key in _TEXTS:
        texts = tuple(value) if isinstance(value, list) else (value,)
        if not all(isinstance(text, str) for text in texts):
            raise ValueError(f"`{key}` must be a string or a list of strings")
        return texts
    if key == "remedies" and isinstance(value, list):
        return tuple(tuple(map(_edit, remedy if isinstance(remedy, list) else [remedy])) for remedy in value)
    if key in _CHOICES and value not in _CHOICES[key]:
        raise ValueError(f"`{key}` must be one of {', '.join(_CHOICES[key])}")
    if key not in _CHOICES and not isinstance(value, _SCALARS.get(key, ())):
        raise ValueError(f"`{key}` is not a field of a rule, or has the wrong type")
    return value


def _edit(table: Any) -> EditRecord:
    known = isinstance(table, dict) and table.keys() <= {"edit", "package", "value"}
    if not known or table.get("edit") not in KINDS:
        raise ValueError(f"an edit has `package`, `value` and `edit`, one of {', '.join(KINDS)}")
    edit, package, value = table["edit"], str(table.get("package", "")), str(table.get("value", ""))
    # A log is untrusted: what it names is installed only if one of our tables knows it.
    named = "" if edit == Placeholder.kind else package
    named += value if edit in ("build-requirement", "build-supply", "from-conda", "from-pypi") else ""
    if any(not lookup for _, lookup in re.findall(PLACEHOLDER, named)):
        raise ValueError("a name from the log must pass through a table, as in {header|conda}, to reach a remedy")
    return EditRecord(edit, package, value)


def _check_placeholders(rule: Rule) -> None:
    patterns = " ".join((*rule.pattern, *rule.near, *rule.details))
    known = {*CONTEXT.split(), *re.findall(r"\(\?P<(\w+)>", patterns)}
    edits = [f"{edit.package} {edit.value}" for remedy in rule.remedies for edit in remedy]
    templates = " ".join([*rule.summary, *rule.fixes, rule.package, rule.needs, *edits])
    for name, table in re.findall(r"(?<![$%])" + PLACEHOLDER, templates):
        if name not in known:
            raise ValueError(f"nothing captures {{{name}}}")
        if table and table not in TABLES:
            raise ValueError(f"`{table}` is not a table; there are {', '.join(TABLES)}")


def phrase_of(pattern: str) -> str:
    """Return the longest run of plain text outside the pattern's groups."""
    runs, depth = [""], 0
    for token in re.findall(
        r"\\x..|\\u....|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{\d*,?\d*\}|[^\\\[(){}|.^$*+?]+|.", pattern
    ):
        depth += (token == "(") - (token == ")")
        if depth == 0 and token == "|":
            raise ValueError("give alternatives as a list of patterns, or put them in a group")
        if depth == 0 and token[0] == "\\" and not token[1:].isalnum():
            runs[-1] += token[1:]
        elif depth == 0 and token[0] not in "\\[(){.^$*+?":
            runs[-1] += token
        else:
            if token[0] in "*?{":
                runs[-1] = runs[-1][:-1]  # the character before it may be absent
            runs.append("")
    phrase = max(runs, key=len)
    if len(phrase) < SHORTEST_PHRASE or re.match(r"\(\?[a-z]+\)", pattern):
        raise ValueError(f"a pattern needs {SHORTEST_PHRASE} characters of exact text outside its groups: {pattern}")
    return phrase
