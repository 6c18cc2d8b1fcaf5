"""Bringing the config that any release stored up to today's fields."""

from collections.abc import Mapping
from typing import Any

from rlf_jax.config import fields, sections
from rlf_jax.config.settings import Settings
from rlf_jax.errors import UserError

# For each field that a stored config may lack, the value that behaves as its absence did.
# That is often not today's default. A new field needs its line here.
_BEFORE_IT_EXISTED: dict[str, Any] = {
    "augment.tint": 0.0,
    "data.check_poses": True,
    "data.format": "first",
    "data.masks": False,
    "data.pad": False,
    "data.render.find_up": False,
    "data.render.strict": False,
    "data.turntable.find_direction": True,
    "data.turntable.frames": 72,
    "data.turntable.period": 0.0,
    "data.warp": False,
    "evaluation.lpips": False,
    "evaluation.report": True,
    "flow.objective": "matching",
    "flow.sees_start": False,
    "formerly": "",
    "frozen_decoder": False,
    "fusion.sources": 1,
    "generative.steps": 0,
    "init_from": "",
    "loss.edge_weight": 0.0,
    "loss.log_above": 0.0,
    "loss.ssim_weight": 0.0,
    "run.validation_steps": 0,
    "start_from": "",
    "detail.steps": 0,
    **{f"{section}.optimizer": "adamw" for section in ("autoencoder", "flow", "finetune")},
}
# What was once the default, and is now the way to leave it to the pictures.
_UNSTATED = {"data.turntable.sweep": (360, 0.0), "data.turntable.clockwise": (False, None)}
# These say nothing about a run from before them, so any value will do.
_UNUSED_BEFORE = (
    *("detail.", "fusion.", "generative.", "latent.elevation"),
    *("network.field.", "network.palette."),
)


def upgrade(stored: Mapping[str, Any]) -> Settings:
    """The settings of a workdir or an export, or a `UserError` that names the field at fault."""
    unused = {k: v for k, v in Settings().fields().items() if k.startswith(_UNUSED_BEFORE)}
    values = unused | _BEFORE_IT_EXISTED | sections.flattened(stored)
    if "data.check_poses" not in sections.flattened(stored):
        values |= {name: now for name, (then, now) in _UNSTATED.items() if values.get(name) == then}
    if missing := [name for name in Settings().fields() if name not in values]:
        raise UserError(f"it lacks the field {missing[0]}")
    return fields.checked(Settings().with_fields(values))
