"""Nested frozen dataclasses, read and changed by the dotted names of their fields."""

import dataclasses
import difflib
import functools
import numbers
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from ml_collections import ConfigDict, FrozenConfigDict

from rlf_jax.errors import UserError

Section = TypeVar("Section")
# JSON has no tuples, and writes a whole float as an integer.
_ALIKE: dict[type, Any] = {float: numbers.Real, int: numbers.Integral, tuple: list | tuple}


def replaced(section: Section, values: Mapping[str, Any]) -> Section:
    """A copy with other values. An unknown name or a value of another type is refused.

    >>> from rlf_jax.config.settings import Data
    >>> replaced(Data(), {"render.views": 12}).render.views
    12
    """
    return _replaced(section, unflattened(values), "")


def nested(section: Any) -> Any:
    """The values in plain dicts."""
    items = _items(section)
    return section if items is None else {name: nested(item) for name, item in items.items()}


def flattened(config: ConfigDict | Mapping[str, Any]) -> dict[str, Any]:
    """Values by dotted name, with lists as tuples, so that a stored config equals its source."""
    flat: dict[str, Any] = {}
    for name, x in (config.to_dict() if isinstance(config, ConfigDict) else config).items():
        if isinstance(x, dict):
            flat |= {f"{name}.{inner}": value for inner, value in flattened(x).items()}
        else:
            flat[name] = tuple(x) if isinstance(x, list) else x
    return flat


def unflattened(values: Mapping[str, Any]) -> dict[str, Any]:
    """Flax has this too, but a config is read before JAX is loaded."""
    tree: dict[str, Any] = {}
    for name, value in values.items():
        *path, last = name.split(".")
        functools.reduce(lambda inner, key: inner.setdefault(key, {}), path, tree)[last] = value
    return tree


def check_name(name: str, known: Collection[str]) -> None:
    if name not in known:
        close = difflib.get_close_matches(name, known, n=1)
        hint = f"did you mean {close[0]}?" if close else "see docs/reference/configuration.md"
        raise UserError(f"the config has no field {name}; {hint}")


def _items(value: Any) -> Mapping[str, Any] | None:
    """Those of a section, or None for a single value."""
    if isinstance(value, FrozenConfigDict):
        return dict(value.items())
    return vars(value) if dataclasses.is_dataclass(value) else None


def _replaced(old: Any, new: Any, name: str) -> Any:
    if (items := _items(old)) is None:
        return _as_type_of(old, new, name)
    if not isinstance(new, dict):
        raise UserError(f"{name} must be a section of fields, got {new!r}")
    prefix = f"{name}." if name else ""
    for key in new:
        check_name(prefix + key, [prefix + known for known in items])
    # A field that is None by default, such as a user's own network, takes any value whole.
    typed = [key for key in new if getattr(type(old), key, ...) is not None]
    changed = {**items, **new} | {k: _replaced(items[k], new[k], prefix + k) for k in typed}
    return FrozenConfigDict(changed) if isinstance(old, FrozenConfigDict) else type(old)(**changed)


def _as_type_of(old: Any, new: Any, name: str) -> Any:
    if new is None and isinstance(old, str | bool):  # A flag that is set to None empties its field.
        return type(old)()
    if not isinstance(new, _ALIKE.get(type(old), type(old))):
        raise UserError(f"{name} must be of type {type(old).__name__}, got {new!r}")
    return type(old)(new)
