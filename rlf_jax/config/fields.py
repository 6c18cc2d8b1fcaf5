"""Checking a config's fields, and filling in those that follow from others."""

import copy
import math
from collections.abc import Callable, Mapping
from typing import Any

from flax import traverse_util
from ml_collections import ConfigDict

from rlf_jax import flow, limits
from rlf_jax.config import sizes
from rlf_jax.config.defaults import RECIPES, defaults
from rlf_jax.data.render.layouts import LAYOUTS
from rlf_jax.errors import UserError

SCHEDULED = ("autoencoder", "flow", "finetune")
LARGEST_IMAGE_SIZE, LARGEST_DEGREE = limits.IMAGE_SIZE, limits.DEGREE

_CHOICES = {
    "recipe": tuple(RECIPES),
    "data.render.layout": LAYOUTS,
    "data.render.up": ("auto", "y", "z"),
    "latent.group": ("so2", "so3"),
    "network.architecture": ("patch_mlp", "group_conv", "plain_conv", "unet", "vit"),
    "velocity.architecture": ("mlp", "transformer", "unet"),
    "flow.objective": ("matching", "regression"),
    "flow.solver": tuple(flow.SOLVERS),
    "run.dtype": ("float32", "bfloat16"),
    **{f"{stage}.schedule": ("decay", "constant") for stage in SCHEDULED},
}

Rule = tuple[Callable[[float], bool], str]
_POSITIVE: Rule = (lambda x: x > 0, "above 0")
_NOT_NEGATIVE: Rule = (lambda x: x >= 0, "0 or more")
_SHARE: Rule = (lambda x: 0 <= x <= 0.5, "from 0 to 0.5")
_SEED: Rule = (lambda x: 0 <= x < 2**31, "from 0 to 2^31 - 1")
# By the last part of a field's name. Every other number must be positive.
_RULES: dict[str, Rule] = {
    **dict.fromkeys(("seed", "split_seed"), _SEED),
    **dict.fromkeys(("ood_fraction", "val_fraction", "test_fraction", "zoom", "tint"), _SHARE),
    **dict.fromkeys(("steps", "epochs", "objects", "sigma", "checkpoint_seconds"), _NOT_NEGATIVE),
    **dict.fromkeys(
        ("weight_decay", "equivariance_weight", "reconstruction_weight"), _NOT_NEGATIVE
    ),
    **dict.fromkeys(
        ("images_gb", "latents_gb", "depth", "edge_weight", "ssim_weight"), _NOT_NEGATIVE
    ),
    "image_size": (lambda x: 8 <= x <= LARGEST_IMAGE_SIZE, f"from 8 to {LARGEST_IMAGE_SIZE}"),
    "max_degree": (lambda x: 1 <= x <= LARGEST_DEGREE, f"from 1 to {LARGEST_DEGREE}"),
    "crop": (lambda x: 0 < x <= 1, "above 0 and at most 1"),
    "background": (lambda x: 0 <= x <= 1, "from 0 to 1"),
    "sweep": (lambda x: 0 < x <= 360, "above 0 and at most 360"),
    "views": (lambda x: x >= 2, "2 or more"),
}


def flattened(config: ConfigDict | Mapping[str, Any]) -> dict[str, Any]:
    """Values by dotted name, with lists as tuples, so that a stored config equals its source."""
    nested = config.to_dict() if isinstance(config, ConfigDict) else dict(config)
    flat = traverse_util.flatten_dict(nested, sep=".")
    return {
        name: tuple(value) if isinstance(value, list) else value for name, value in flat.items()
    }


def resolved(config: ConfigDict) -> ConfigDict:
    """A checked copy, with the recipe's values in the fields that were left unset."""
    config, values = copy.deepcopy(config), flattened(config)
    usual = flattened(defaults())
    for name, value in values.items():
        if value is None and usual.get(name) not in (None, "") and usual[name] is not False:
            raise UserError(f"{name} must be set, got None")
        _check_field(name, value)
        sizes.check_field(name, value)
    if config.flow.objective is None and _needs_a_path(config.flow):
        config.flow.objective = "matching"
    recipe = RECIPES[config.recipe]
    config.update_from_flattened_dict({k: v for k, v in recipe.items() if config[k] is None})
    is_regression = config.flow.objective == "regression"
    if is_regression and _needs_a_path(config.flow):
        raise UserError(
            "flow.objective=regression is one Euler step, so it takes no flow.solver, "
            "flow.solver_steps, flow.sigma or flow.sees_start"
        )
    config.flow.solver_steps = config.flow.solver_steps or (1 if is_regression else 10)
    for stage in SCHEDULED:
        if not config[stage].steps and not config[stage].epochs:
            raise UserError(f"{stage}.steps must be above 0, unless {stage}.epochs is")
    _check_networks(config)
    sizes.check_products(config)
    return config


def with_steps(config: ConfigDict, training_views: int) -> ConfigDict:
    """A copy with epochs turned into steps. An epoch is one pair for each training image."""
    config = copy.deepcopy(config)
    for stage in (config[name] for name in SCHEDULED):
        stage.steps = stage.steps or math.ceil(stage.epochs * training_views / stage.batch_size)
        limits.check(stage.steps, limits.STEPS, "the number of steps in these epochs")
    return config


def _check_field(name: str, value: Any) -> None:
    if name in _CHOICES and value not in (*_CHOICES[name], None):
        raise UserError(f"{name} must be one of {', '.join(_CHOICES[name])}, got {value!r}")
    if isinstance(value, tuple):
        if not value or not all(isinstance(item, int) and item > 0 for item in value):
            raise UserError(f"{name} must be a tuple of positive integers, got {value}")
    elif isinstance(value, int | float) and not isinstance(value, bool):
        holds, wording = _RULES.get(name.rpartition(".")[2], _POSITIVE)
        if not (abs(value) < math.inf and holds(value)):
            raise UserError(f"{name} must be {wording}, got {value}")


def _needs_a_path(fields: ConfigDict) -> bool:
    settings = fields.solver, fields.solver_steps or 1, fields.sigma, fields.sees_start
    return settings != ("euler", 1, 0, False)


def _check_networks(config: ConfigDict) -> None:
    name = config.network.architecture
    chosen = config.network[name].decoder if name == "group_conv" else config.network[name]
    stride = chosen.patch if "patch" in chosen else 2 ** (len(chosen.widths) - (name == "unet"))
    if config.data.image_size % stride:
        raise UserError(
            f"data.image_size must be a multiple of {stride} for the {name} autoencoder, "
            f"got {config.data.image_size}"
        )
    if name == "group_conv" and config.latent.group != "so2":
        raise UserError("the group_conv encoder is for turns in the image plane, so it needs so2")
    if config.velocity.architecture == "unet" and config.latent.group != "so3":
        raise UserError("the unet velocity field needs the square latent of so3; use transformer")
    for part in (
        config.network.vit.encoder,
        config.network.vit.decoder,
        config.velocity.transformer,
    ):
        if 2 * part.heads > part.width:  # Heads of size 1 crash XLA in bfloat16.
            raise UserError(f"a transformer of width {part.width} cannot have {part.heads} heads")
