"""All rules: ours, and a site's."""

import json
import os
import re
import zlib
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from stackmend.knowledge.rule import Rule, rule_from
from stackmend.model.errors import InputError
from stackmend.system import toml

FORMAT = 1
BUILT_IN = Path(__file__).with_name("rules")
INDEX = BUILT_IN / "phrases.json"  # written by scripts/update-rules


class Rulebook(Mapping[str, Rule]):
    """Rules by id.

    Parsing all of ours takes longer than explaining a log. So their phrases come from an index, and a rule is parsed
    only when a log holds one of them, or when it has changed since the index was written.
    """

    def __init__(self, unparsed: Mapping[str, str], site: Mapping[str, Rule]) -> None:
        self.site = site
        self._unparsed, self._parsed = unparsed, dict(site)
        self._names = list({**unparsed, **site})
        self.by_phrase: dict[str, list[str]] = {}
        index = json.loads(INDEX.read_bytes())
        for name in self._names:
            indexed = name not in site and index.get(_checksum(unparsed[name]))
            for phrase in dict.fromkeys(indexed or self[name].phrases):
                self.by_phrase.setdefault(phrase, []).append(name)

    def __getitem__(self, name: str) -> Rule:
        if name not in self._parsed:
            self._parsed[name] = rule_from(name, toml.loads(self._unparsed[name]))
        return self._parsed[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def load_rules() -> Rulebook:
    """The built-in rules and those in the folders of STACKMEND_RULES, which replace any of the same id."""
    return _rules_with(os.environ.get("STACKMEND_RULES", ""))


@cache
def _rules_with(site_folders: str) -> Rulebook:
    site: dict[str, Rule] = {}
    for folder in map(Path, filter(None, site_folders.split(os.pathsep))):
        if not folder.is_dir():
            raise InputError("STACKMEND_RULES names this, which is not a folder", folder)
        site |= read_folder(folder)
    return Rulebook(_built_in_tables(), site)


def _built_in_tables() -> dict[str, str]:
    tables: dict[str, str] = {}
    for path in sorted(BUILT_IN.glob("*.toml")):
        _, *parts = re.split(r"\n\n\[([a-z0-9-]+)\]\n(?=kind = )", path.read_text(encoding="utf-8"))
        tables.update(zip(parts[::2], parts[1::2], strict=True))
    return tables


def _checksum(table: str) -> str:
    return f"{zlib.crc32(table.encode()):08x}"


def current_index() -> str:
    """What INDEX should hold."""
    rules = read_folder(BUILT_IN)
    entries = (f'"{_checksum(text)}": {json.dumps(rules[name].phrases)}' for name, text in _built_in_tables().items())
    return "{\n" + ",\n".join(entries) + "\n}\n"


def read_folder(folder: Path) -> dict[str, Rule]:
    """Every rule is checked, and its patterns compiled."""
    rules: dict[str, Rule] = {}
    for path in sorted(folder.glob("*.toml")):
        text, tables = _read_file(path)
        for name, table in tables.items():
            try:
                if name in rules:
                    raise ValueError("another rule in this folder has the same id")
                rule = rules[name] = rule_from(name, table)
                for pattern in (*rule.pattern, *rule.near, *rule.details, *rule.unless):
                    re.compile(pattern)
            except (ValueError, re.error) as error:
                line = text.count("\n", 0, max(text.find(f"[{name}]"), 0)) + 1
                raise InputError(f"rule {name}: {error}", path, line) from None
    return rules


def _read_file(path: Path) -> tuple[str, dict[str, Any]]:
    try:
        data = path.read_bytes()
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        tables = toml.loads(text)
    except (OSError, UnicodeError, toml.TOMLDecodeError) as error:
        raise InputError(str(error), path) from None
    if (found := tables.pop("format", FORMAT)) != FORMAT:
        raise InputError(f"its rules are in format {found}, and this stackmend reads format {FORMAT}", path)
    return text, tables
