"""Convert frozen values to and from the plain data of a TOML or JSON file."""

import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from stackmend.model.edit import Edit, EditRecord, edit_from

if TYPE_CHECKING:  # cattrs takes longer to start than a lock takes to write, so only reading imports it
    import cattrs

T = TypeVar("T")

# The keys that stored files have for fields that were renamed since.
_STORED_AS = {"advice": "fixes", "candidate_edits": "remedies"}


def to_data(value: Any) -> Any:
    """Return a value as plain data, without the fields that are at their default."""
    match value:
        case Edit():
            return {key: text for key, text in value.record._asdict().items() if text}
        case tuple() | list():
            return list(map(to_data, value))
        case Mapping():
            return {key: to_data(item) for key, item in value.items()}
        case Path():
            return str(value)
    kind: type = type(value)
    if not dataclasses.is_dataclass(kind):
        return value
    fields = _stored_fields(kind)
    return {key: to_data(item) for name, key, default in fields if (item := getattr(value, name)) != default}


def from_data(kind: type[T], data: Any) -> T:
    """Return plain data as a value. Raises `ValueError`, naming the key, where it does not have that shape."""
    import cattrs  # noqa: PLC0415

    try:
        return _converter().structure(data, kind)
    except (cattrs.BaseValidationError, TypeError) as error:
        raise ValueError(cattrs.transform_error(error, path="file")[0]) from None


@functools.cache
def _stored_fields(kind: type) -> list[tuple[str, str, object]]:
    """List each field's name, key and default."""
    return [
        (
            field.name,
            _STORED_AS.get(field.name, field.name.replace("_", "-")),
            field.default if field.default_factory is dataclasses.MISSING else field.default_factory(),
        )
        for field in dataclasses.fields(kind)
    ]


@functools.cache
def _converter() -> "cattrs.Converter":
    import cattrs.gen  # noqa: PLC0415

    def structure_dataclass(kind: type) -> Any:
        keys: dict[str, Any] = {name: cattrs.override(rename=key) for name, key, _ in _stored_fields(kind)}
        return cattrs.gen.make_dict_structure_fn(kind, converter, **keys)

    converter = cattrs.Converter()
    converter.register_structure_hook_factory(dataclasses.is_dataclass, structure_dataclass)
    converter.register_structure_hook(str, _exactly)
    converter.register_structure_hook(bool, _exactly)
    converter.register_structure_hook(Edit, lambda data, _: edit_from(EditRecord(**data)))
    return converter


def _exactly(value: Any, kind: type) -> Any:
    """Refuse a value of another type, which cattrs would convert."""
    if not isinstance(value, kind):
        raise TypeError(f"{value!r} is not a {kind.__name__}")
    return value
