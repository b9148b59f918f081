"""Editing pyproject.toml and Pipfile in place."""

import json
import re
from typing import Any

from stackmend.model.spec import Ecosystem, Requirement, Spec
from stackmend.specs.editor import Editor
from stackmend.specs.names import normalise
from stackmend.specs.pip.requirement import Parts, split
from stackmend.specs.source import Source, Splice
from stackmend.specs.toml.document import Document, Key, Place
from stackmend.specs.toml.pyproject import POETRY, uses_poetry

_KEPT_FIELDS = ("optional", "source", "index", "allow-prereleases")


class TomlEditor(Editor):
    def __init__(self, source: Source, spec: Spec) -> None:
        super().__init__(source, spec)
        self.document = document = Document(source)
        self.keys = {(place.entry, place.end): key for key, place in document.places.items()}
        self.written: dict[Key, str] = {}
        self.added: list[str] = []
        self.list: Key = ("project", "dependencies")
        self.python: Key = ("project", "requires-python")
        if "packages" in document.data or "dev-packages" in document.data:
            is_full = document.get(("requires", "python_full_version"))
            self.list, self.python = ("packages",), ("requires", "python_full_version" if is_full else "python_version")
        elif uses_poetry(document):
            self.list = (*POETRY, "dependencies")
            self.python = self.python if document.get(self.python) else (*self.list, "python")

    def replace(self, requirement: Requirement, text: str) -> bool:
        assert requirement.origin.span
        key = self.keys[requirement.origin.span]
        if key in self.written:  # one entry of Poetry's can serve several extras
            return self.written[key] == text
        self.written[key] = text
        place = self.document.places[key]
        if not text:
            return self._remove(place)
        if isinstance(key[-1], int) and isinstance(self.document.get(key), str):
            self.splices.append((place.start, place.end, _value(text)))
            return True
        return self._replace_entry(key, split(requirement.text), split(text))

    def append(self, ecosystem: Ecosystem, text: str) -> bool:
        place = self.document.places.get(self.list)
        is_array = isinstance(self.document.get(self.list), list)
        if (
            ecosystem == "conda"
            or not place
            or not (is_array or (self._has_heading(self.list) and not split(text).url))
        ):
            return False
        self.added.append(_value(text) if is_array else _entry(split(text), {}))
        return True

    def set_python(self, version: str) -> bool:
        if self.python[0] != "requires":
            version = f"=={version}.*" if version.count(".") < 2 else f"=={version}"
        elif self.python[1] == "python_full_version" and version.count(".") < 2:
            place = self.document.places[self.python]
            self.splices.append((place.entry, place.end, f"python_version = {_value(version)}"))
            return True
        if self.python in self.document.places:
            place = self.document.places[self.python]
            self.splices.append((place.start, place.end, _value(version)))
        elif self._has_heading(self.python[:-1]):
            self.add_lines([f"{self.python[-1]} = {_value(version)}"], self.document.places[self.python[:-1]].end)
        else:
            return False
        return True

    def finish(self) -> list[Splice]:
        if self.added and isinstance(self.document.get(self.list), list):
            self._extend_array(self.document.places[self.list])
        elif self.added:
            places = (place for key, place in self.document.places.items() if key[:-1] == self.list)
            last = max((place.end for place in places if place.inline), default=self.document.places[self.list].end)
            self.add_lines(self.added, last)
        return self.splices

    def _has_heading(self, key: Key) -> bool:
        place = self.document.places.get(key)
        return bool(place and not place.inline and place.end > place.start)

    def _extend_array(self, array: Place) -> None:
        """New items go first, where no comma or comment of an old one is in the way."""
        old = self.document.places.get((*self.list, 0))
        if old and self.source.line_number(old.start) > self.source.line_number(array.start):
            self.add_lines([f"{self.indent_at(old.start)}{item}," for item in self.added], array.start)
        else:
            self.splices.append((array.start + 1, array.start + 1, ", ".join(self.added) + ", " * bool(old)))

    def _replace_entry(self, key: Key, old: Parts, new: Parts) -> bool:
        value, place = self.document.get(key), self.document.places[key]
        version = self.document.places.get((*key, "version")) if isinstance(value, dict) else place
        if new.url or not new.name:
            return False
        if (
            version
            and new._replace(name=normalise(new.name), specifier="")
            == old._replace(name=normalise(old.name), specifier="")
            and ";" not in self.source.text[version.start : version.end]
        ):
            self.splices.append((version.start, version.end, _value(new.specifier or "*")))
        elif place.inline and isinstance(key[-1], str):
            kept = {name: value[name] for name in _KEPT_FIELDS if name in value} if isinstance(value, dict) else {}
            self.splices.append((place.entry, place.end, _entry(new, kept)))
        else:
            return False
        return True

    def _remove(self, place: Place) -> bool:
        if not place.inline:
            return False
        text = self.source.plain
        before, after = text[self.source.line_span(place.entry)[0] : place.entry], self.source.line_span(place.end)[1]
        if not before.strip() and re.fullmatch(r"\s*,?\s*(#.*)?", text[place.end : after]):
            self.comment_out((place.entry, place.end))
        else:
            comma = re.compile(r"(\s*, *)?").match(text, place.end)
            self.splices.append((place.entry, comma.end() if comma else place.end, ""))
        return True


def _entry(parts: Parts, kept: dict[str, Any]) -> str:
    name = parts.name if re.fullmatch(r"[\w-]+", parts.name) else _value(parts.name)
    extras = [extra.strip() for extra in parts.extras.strip("[]").split(",") if extra]
    fields = {"version": parts.specifier or "*", "extras": extras, "markers": parts.marker} | kept
    pairs = [f"{key} = {_value(value)}" for key, value in fields.items() if value]
    return f"{name} = {{ {', '.join(pairs)} }}" if len(pairs) > 1 else f"{name} = {_value(fields['version'])}"


def _value(value: object) -> str:
    """JSON's strings, booleans and arrays are TOML's too."""
    return json.dumps(value, ensure_ascii=False, default=str)
