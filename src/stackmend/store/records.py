"""Frozen values to and from the plain data of a TOML or JSON file."""

import dataclasses
import functools
import types
import typing
from typing import Any, TypeVar

T = TypeVar("T")


def to_data(value: Any) -> Any:
    """Fields at their default are left out."""
    if dataclasses.is_dataclass(value):
        chosen = [field.name for field in dataclasses.fields(value) if getattr(value, field.name) != field.default]
        return {name.replace("_", "-"): to_data(getattr(value, name)) for name in chosen}
    return [to_data(item) for item in value] if isinstance(value, tuple) else value


def from_data(kind: type[T], data: Any) -> T:
    """Raises `ValueError`, naming the key, where `data` does not have that shape."""
    return typing.cast(T, _convert(kind, data, "the file"))


def _convert(kind: Any, data: Any, place: str) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is types.UnionType:
        return _convert(arguments[0], data, place)
    if origin is tuple and isinstance(data, list) and (arguments[-1] is ... or len(arguments) == len(data)):
        return tuple(_convert(arguments[0], item, place) for item in data)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(data, dict):
        return _record(kind, data, place)
    if (data in arguments) if origin is typing.Literal else (origin is None and isinstance(data, kind)):
        return data
    raise ValueError(f"{place} has a value of the wrong type")


def _record(kind: type, data: dict[str, Any], place: str) -> Any:
    hints = _hints(kind)
    for field in dataclasses.fields(kind):
        if field.default is dataclasses.MISSING and field.name.replace("_", "-") not in data:
            raise ValueError(f"{place} lacks `{field.name}`")
    given = {key.replace("-", "_"): item for key, item in data.items()}
    return kind(**{name: _convert(hints[name], given[name], f"`{name}`") for name in given.keys() & hints})


_hints = functools.cache(typing.get_type_hints)
