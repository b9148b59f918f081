"""All rules: ours, and a site's. Parsing their TOML takes longer than explaining a log, so the result is cached."""

import marshal
import os
import re
import sys
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from stackmend.knowledge import rule as rule_format
from stackmend.knowledge.rule import Rule, checked_fields, rule_from
from stackmend.model.errors import InputError
from stackmend.system.paths import cache_dir

FORMAT = 1
BUILT_IN = Path(__file__).with_name("rules")

_Fields = dict[str, dict[str, Any]]


class Rulebook(Mapping[str, Rule]):
    """Rules by id. A rule is built when it is first asked for."""

    def __init__(self, fields: _Fields) -> None:
        self._fields = fields
        self._built: dict[str, Rule] = {}
        self.by_phrase: dict[str, list[str]] = {}
        for name, rule in fields.items():
            for phrase in dict.fromkeys(rule["phrases"]):
                self.by_phrase.setdefault(phrase, []).append(name)

    def __getitem__(self, name: str) -> Rule:
        if name not in self._built:
            self._built[name] = rule_from(self._fields[name])
        return self._built[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)


def load_rules() -> Rulebook:
    """The built-in rules and those in the folders of STACKMEND_RULES, which replace any of the same id."""
    return _rules_with(os.environ.get("STACKMEND_RULES", ""))


@cache
def _rules_with(site_folders: str) -> Rulebook:
    fields = _built_in_fields()
    for folder in map(Path, filter(None, site_folders.split(os.pathsep))):
        if not folder.is_dir():
            raise InputError("STACKMEND_RULES names this, which is not a folder", folder)
        fields.update(read_folder(folder, compile_patterns=True))
    return Rulebook(fields)


def _built_in_fields() -> _Fields:
    sources = [*sorted(BUILT_IN.glob("*.toml")), Path(rule_format.__file__)]
    stamp = repr([(str(path), (stat := path.stat()).st_size, stat.st_mtime_ns) for path in sources])
    saved = cache_dir() / "rules" / f"{zlib.crc32(os.fsencode(BUILT_IN)):08x}.{sys.implementation.cache_tag}"
    with suppress(OSError, EOFError, ValueError, TypeError):
        saved_stamp, saved_fields = marshal.loads(saved.read_bytes())
        if saved_stamp == stamp:
            return dict(saved_fields)
    fields = read_folder(BUILT_IN, compile_patterns=False)  # the tests compile them
    from stackmend.system.files import write_atomically

    with suppress(OSError):
        write_atomically(saved, marshal.dumps((stamp, fields)))
    return fields


def read_folder(folder: Path, *, compile_patterns: bool) -> _Fields:
    fields: _Fields = {}
    for path in sorted(folder.glob("*.toml")):
        text, tables = _read_file(path)
        for name, table in tables.items():
            try:
                if name in fields:
                    raise ValueError("another rule in this folder has the same id")
                fields[name] = checked_fields(name, table)
                for key in ("pattern", "near", "details", "unless") if compile_patterns else ():
                    for pattern in fields[name].get(key, ()):
                        re.compile(pattern)
            except (ValueError, re.error) as error:
                line = text.count("\n", 0, max(text.find(f"[{name}]"), 0)) + 1
                raise InputError(f"rule {name}: {error}", path, line) from None
    return fields


def _read_file(path: Path) -> tuple[str, dict[str, Any]]:
    from stackmend.system import toml

    try:
        data = path.read_bytes()
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        tables = toml.loads(text)
    except (OSError, UnicodeError, toml.TOMLDecodeError) as error:
        raise InputError(str(error), path) from None
    if (found := tables.pop("format", FORMAT)) != FORMAT:
        raise InputError(f"its rules are in format {found}, and this stackmend reads format {FORMAT}", path)
    return text, tables
