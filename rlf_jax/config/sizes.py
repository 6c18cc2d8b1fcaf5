"""Refusing a config whose sizes no machine could hold."""

from typing import Any

from rlf_jax import limits
from rlf_jax.config.settings import Settings

OPTIONAL = ("detail", "generative")
SCHEDULES = ("autoencoder", "flow", "finetune", *OPTIONAL)
_WIDTHS = ("width", "widths", "features", "channels", "hidden", "heads", "head_size")
# By the last part of a field's name.
_LIMITS = {
    **dict.fromkeys(_WIDTHS, limits.WIDTH),
    **dict.fromkeys(("depth", "blocks", "rotations", "colours"), limits.DEPTH),
    **dict.fromkeys(("steps", "epochs", "log_steps", "validation_steps"), limits.STEPS),
    **dict.fromkeys(("batch_size", "accumulate"), limits.BATCH_ROWS),
    "objects": limits.RENDERED_OBJECTS,
    "views": limits.RENDERED_VIEWS,
    "frames": limits.VIDEO_FRAMES,
    "sources": limits.TRAINING_SOURCES,
    "cells": limits.FIELD_CELLS,
    "pairs": limits.PAIRS,
    "solver_steps": limits.SOLVER_STEPS,
}


def check_field(name: str, value: Any) -> None:
    if isinstance(value, tuple):
        limits.check(len(value), limits.DEPTH, f"the length of {name}")
        value = max(value)
    if isinstance(value, int | float) and (most := _LIMITS.get(name.rpartition(".")[2])):
        limits.check(value, most, name)


def check_products(settings: Settings) -> None:
    """Sizes that are each within their limit can still multiply past all memory."""
    for section in (*SCHEDULES, "evaluation"):
        pixels = getattr(settings, section).batch_size * settings.data.image_size**2
        what = f"{section}.batch_size x data.image_size²"
        if section in SCHEDULES and settings.fusion.sources > 1:
            pixels, what = pixels * settings.fusion.sources, f"{what} x fusion.sources"
        limits.check(pixels, limits.BATCH_PIXELS, what)
