"""Configs: their defaults, presets and checks."""

from rlf_jax.config.defaults import defaults
from rlf_jax.config.files import named
from rlf_jax.config.presets import paper, preset, sharp
from rlf_jax.config.tables import with_rivals

__all__ = ["defaults", "named", "paper", "preset", "sharp", "with_rivals"]
