"""Checking a config's fields, and filling in those that follow from others."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from ml_collections import ConfigDict

from rlf_jax import flow, limits
from rlf_jax.config import build, sizes
from rlf_jax.config.defaults import RECIPES, defaults
from rlf_jax.config.files import is_steerer, is_table
from rlf_jax.config.sections import flattened
from rlf_jax.config.settings import Schedule, Settings
from rlf_jax.data.settings import FORMATS, LAYOUTS
from rlf_jax.errors import UserError
from rlf_jax.groups import Group, names
from rlf_jax.networks.own import is_module

_STRAIGHT_STEP = {
    "flow.solver": "euler",
    "flow.solver_steps": 1,
    "flow.sigma": 0,
    "flow.sees_start": False,
}

_CHOICES = {
    "recipe": tuple(RECIPES),
    "data.format": FORMATS,
    "data.render.layout": LAYOUTS,
    "data.render.up": ("auto", "y", "z"),
    "latent.group": tuple(names.GROUPS),
    "network.architecture": tuple(build.AUTOENCODERS),
    "velocity.architecture": tuple(build.VELOCITIES),
    "flow.objective": ("matching", "regression"),
    "flow.solver": tuple(flow.SOLVERS),
    "run.dtype": ("float32", "bfloat16"),
    **{f"{section}.schedule": ("decay", "constant") for section in sizes.SCHEDULES},
    **{f"{section}.optimizer": ("adamw", "muon") for section in sizes.SCHEDULES},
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
    **dict.fromkeys(
        ("steps", "epochs", "objects", "sigma", "checkpoint_seconds", "validation_steps"),
        _NOT_NEGATIVE,
    ),
    **dict.fromkeys(
        ("weight_decay", "equivariance_weight", "reconstruction_weight"), _NOT_NEGATIVE
    ),
    **dict.fromkeys(
        ("images_gb", "latents_gb", "depth", "edge_weight", "ssim_weight"), _NOT_NEGATIVE
    ),
    "image_size": (lambda x: 8 <= x <= limits.IMAGE_SIZE, f"from 8 to {limits.IMAGE_SIZE}"),
    "max_degree": (lambda x: 1 <= x <= limits.DEGREE, f"from 1 to {limits.DEGREE}"),
    "crop": (lambda x: 0 < x <= 1, "above 0 and at most 1"),
    "background": (lambda x: 0 <= x <= 1, "from 0 to 1"),
    "near": (lambda x: 0 <= x <= 1, "from 0 to 1"),
    "elevation": (lambda x: -90 <= x <= 90, "from -90 to 90"),
    "sweep": (lambda x: 0 <= x <= 360, "from 0 to 360"),
    **dict.fromkeys(("period", "log_above"), _NOT_NEGATIVE),
    **dict.fromkeys(("views", "frames"), (lambda x: x >= 2, "2 or more")),
}


def resolved(config: ConfigDict, **own: Any) -> Settings:
    """The config as checked, frozen values, with the recipe's in the fields that were left unset.

    This is the one place where a `ConfigDict` is read. `own` names parts that replace its own.
    """
    if is_steerer(config) or is_table(config):
        kind = "table" if is_table(config) else "steerer"
        raise UserError(f"this is a {kind}'s config, which only `rlf train` takes")
    values = flattened(config) | {f"own.{k}": part for k, part in own.items() if part is not None}
    usual = flattened(defaults())
    for name, value in values.items():
        if value is None and usual.get(name) not in (None, "") and usual[name] is not False:
            raise UserError(f"{name} must be set, got None")
    values = {name: value for name, value in values.items() if value is not None}
    check_fields(values)
    has_path = any(values.get(name, x) != x for name, x in _STRAIGHT_STEP.items())
    implied = {"flow.objective": "matching"} if has_path else {}
    values = RECIPES[values["recipe"]] | implied | values
    if values["flow.objective"] == "matching":
        values.setdefault("flow.solver_steps", 10)
    elif has_path:
        raise UserError(
            "flow.objective=regression is one Euler step, so it takes no flow.solver, "
            "flow.solver_steps, flow.sigma or flow.sees_start"
        )
    return checked(Settings().with_fields(values))


def checked(settings: Settings) -> Settings:
    """The same settings, if every field is in range and they fit together."""
    check_fields(settings.fields())
    for name, plan in schedules(settings).items():
        if not plan.steps and not plan.epochs:
            raise UserError(f"{name}.steps must be above 0, unless {name}.epochs is")
    for name, part in vars(settings.own).items():
        fits = isinstance(part, Group) if name == "group" else is_module(part)
        if not (fits or part is None or isinstance(part, str)):
            kind = "a groups.Group" if name == "group" else "a Linen or NNX module"
            raise UserError(f"the {name} must be an instance of {kind}, got {part!r:.60}")
    if settings.init_from and settings.start_from:
        raise UserError("give init_from, which keeps an autoencoder, or start_from, not both")
    _check_networks(settings)
    _check_geometry(settings)
    sizes.check_products(settings)
    return settings


def schedules(settings: Settings) -> dict[str, Schedule]:
    """Of the stages that this run has."""
    plans = {name: getattr(settings, name) for name in sizes.SCHEDULES}
    return {name: x for name, x in plans.items() if x.is_used or name not in sizes.OPTIONAL}


def with_steps(settings: Settings, training_views: int) -> Settings:
    """A copy with epochs turned into steps. An epoch is one pair for each training image."""
    steps = {
        f"{name}.steps": plan.steps or math.ceil(plan.epochs * training_views / plan.batch_size)
        for name, plan in schedules(settings).items()
    }
    limits.check(max(steps.values()), limits.STEPS, "the number of steps in these epochs")
    return settings.with_fields(steps)


def check_fields(values: Mapping[str, Any]) -> None:
    """Refuses a value that is out of range, by the last part of its dotted name."""
    for name, value in values.items():
        _check_field(name, value)
        sizes.check_field(name, value)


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


def _check_networks(settings: Settings) -> None:
    name, own, size = settings.network.architecture, settings.own, settings.data.image_size
    group = settings.latent.group if own.group is None else "own"
    chosen = getattr(settings.network, name)
    chosen = chosen["decoder"] if name == "group_conv" else chosen
    stride = 1  # The field and the palette resize their pictures.
    if name not in ("field", "palette"):
        stride = chosen.get("patch") or 2 ** (len(chosen["widths"]) - (name == "unet"))
    if size % stride and (own.encoder is None or own.decoder is None):
        raise UserError(
            f"data.image_size must be a multiple of {stride} for the {name} autoencoder, got {size}"
        )
    if settings.generative.is_used and size % 4:
        raise UserError(
            f"data.image_size must be a multiple of 4 for the generative stage, got {size}"
        )
    if name == "group_conv" and group != "so2":
        raise UserError("the group_conv encoder is for turns in the image plane, so it needs so2")
    if settings.velocity.architecture == "unet" and group != "so3":
        raise UserError("the unet velocity field needs the square latent of so3; use transformer")
    vit = settings.network.vit
    for part in (vit["encoder"], vit["decoder"], settings.velocity.transformer):
        if 2 * (heads := part["heads"]) > part["width"]:  # Heads of size 1 crash XLA in bfloat16.
            raise UserError(f"a transformer of width {part['width']} cannot have {heads} heads")


def _check_geometry(settings: Settings) -> None:
    """For the parts that take the group to turn an object in front of a camera."""
    field, is_field = settings.network.field, settings.network.architecture == "field"
    users = {
        "network.architecture=field": is_field,
        "the detail stage": settings.detail.is_used,
        "fusion.near": settings.fusion.near,
    }
    is_turn = settings.own.group is None and settings.latent.group in ("so2", "so3")
    if not is_turn and (used := [name for name, is_used in users.items() if is_used]):
        raise UserError(f"{used[0]} needs latent.group to be so2 or so3")
    if not is_field:
        return
    channels, features = settings.latent.channels, field["features"]
    if channels % features or not 4 <= features <= channels // 2:
        raise UserError(
            "latent.channels must be two or more times network.field.features, which must be 4 or "
            f"more; got {channels} and {features}"
        )
    stride = max(4, *(2 ** (len(field[side]["widths"]) - 1) for side in ("encoder", "decoder")))
    if field["cells"] % stride:
        raise UserError(f"network.field.cells must be a multiple of {stride}, got {field['cells']}")
