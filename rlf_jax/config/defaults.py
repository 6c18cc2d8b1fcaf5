"""The config that every other starts from."""

from typing import Any

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from rlf_jax.config import sections
from rlf_jax.config.settings import OwnParts, Settings

_USUAL = Settings().fields()
_PUBLISHED = {
    "loss.equivariance_weight": 1.0,
    "loss.clipped": False,
    "loss.edge_weight": 0.0,
    "flow.objective": "matching",
    "flow.sees_g": False,
}
# A recipe fills in the fields that a config and its flags leave unset.
RECIPES: dict[str, dict[str, Any]] = {
    "default": {name: _USUAL[name] for name in _PUBLISHED},
    "paper": _PUBLISHED,
}


def defaults() -> ConfigDict:
    """A locked config at laptop sizes, with no data chosen."""
    unset = {name: placeholder(type(_USUAL[name])) for name in (*_PUBLISHED, "flow.solver_steps")}
    unset["data.turntable.clockwise"] = placeholder(bool)
    own = {f"own.{name}": placeholder(object) for name in vars(OwnParts())}
    return ConfigDict(sections.unflattened(_USUAL | unset | own)).lock()
