"""The objects that settings describe: the views, the group and the networks."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rlf_jax import data
from rlf_jax.config.settings import Caching, Data, Network, Settings, Velocity
from rlf_jax.data import seen
from rlf_jax.data.settings import Framing, PaddedFraming, ReadOptions, checked_framing
from rlf_jax.data.splits import Split
from rlf_jax.errors import UserError
from rlf_jax.flow.corrector import Corrector
from rlf_jax.groups import Group, names
from rlf_jax.model import Model, PixelScales
from rlf_jax.multiview import field
from rlf_jax.multiview.detail import DetailNetwork
from rlf_jax.multiview.generative import GenerativeDecoder
from rlf_jax.networks import palette, patch_mlp, plain_conv, ring_encoder, unet, velocity, vit
from rlf_jax.networks.own import Own

AUTOENCODERS: dict[str, dict[str, Any]] = {
    "patch_mlp": {"encoder": patch_mlp.PatchEncoder, "decoder": patch_mlp.PatchDecoder},
    "palette": {"encoder": palette.PaletteEncoder, "decoder": palette.PaletteDecoder},
    "field": {"encoder": field.FieldEncoder, "decoder": field.FieldDecoder},
    "group_conv": {"encoder": ring_encoder.RingEncoder, "decoder": patch_mlp.PatchDecoder},
    "plain_conv": {"encoder": plain_conv.PlainConvEncoder, "decoder": plain_conv.PlainConvDecoder},
    "unet": {"encoder": unet.UNetEncoder, "decoder": unet.UNetDecoder},
    "vit": {"encoder": vit.ViTEncoder, "decoder": vit.ViTDecoder},
}
VELOCITIES = {
    "mlp": velocity.MLPVelocity,
    "transformer": velocity.TransformerVelocity,
    "unet": velocity.UNetVelocity,
}


def cache(section: Caching) -> data.Cache:
    return data.Cache(section.directory, section.images_gb)


def read_options(fields: Data) -> ReadOptions:
    framing = checked_framing(fields.image_size, fields.crop, fields.background, fields.pad)
    choices = fields.format, fields.masks, fields.warp, fields.check_poses
    return ReadOptions(framing, fields.turntable, fields.render, *choices)


def views(settings: Settings) -> data.Views:
    fields, store = settings.data, cache(settings.cache)
    if settings.own.group is not None:  # Its elements may change a picture in any way.
        fields = dataclasses.replace(fields, check_poses=False)
    if fields.path:
        return data.read(fields.path, read_options(fields), store)
    if fields.render.objects:
        framed = {"crop": fields.crop, "background": fields.background}
        return data.render_views(fields.render, fields.image_size, **framed, cache=store)
    raise UserError("this config has no data of its own; name yours with --config.data.path=PATH")


def split(settings: Settings, views: data.Views, known: seen.Seen = seen.NOTHING) -> Split:
    """`known` holds the pictures that the model has met before."""
    fields = settings.data
    shares = {"ood": fields.ood_fraction, "val": fields.val_fraction, "test": fields.test_fraction}
    return seen.split(views, known, fields.split_seed, **shares)


def group(settings: Settings) -> Group:
    built_in = names.GROUPS[settings.latent.group]
    return _own(settings, "group") or built_in(settings.latent.max_degree)


def posed_in(group: Group, views: data.Views, advice: str = "") -> data.Views:
    """The views with their poses as elements of the group, or a refusal if they are none."""
    element = jax.eval_shape(group.identity)
    if views.poses.shape[1:] != element.shape:
        raise UserError(
            f"the data ({views.source}) has {views.group_name} poses of shape "
            f"{views.poses.shape[1:]}, but the elements of {group} have {element.shape}{advice}"
        )
    if jnp.issubdtype(element.dtype, jnp.floating):
        return views
    if np.any(views.poses % 1):
        raise UserError(f"the elements of {group} are integers, and the poses are not")
    return dataclasses.replace(views, poses=views.poses.astype(element.dtype))


def model(settings: Settings, pixels: PixelScales) -> Model:
    """The uncorrected model, still without weights."""
    acting, fields = group(settings), settings.data
    framing = PaddedFraming if fields.pad else Framing
    ends: dict[str, Any] = {
        "image_shape": (fields.image_size, fields.image_size, pixels.mean.shape[-1]),
        "latent_shape": (acting.dim, settings.latent.channels),
    }

    def half(side: str) -> Any:
        if (module := _own(settings, side)) is not None:
            return Own(module, **ends)
        sizes = _sizes(settings.network)
        by_side = {name: sizes.pop(name, {}) for name in ("encoder", "decoder")}
        if settings.network.architecture == "field":
            sizes |= {"group": acting, "elevation": settings.latent.elevation}
        if settings.network.architecture == "palette":
            palette.require_fit(acting, sizes["frequencies"], **ends)
        kind = AUTOENCODERS[settings.network.architecture][side]
        return kind(**_computing(settings), **ends, **sizes, **by_side[side])

    return Model(
        encoder_params=None,
        decoder_params=None,
        pixels=pixels,
        corrector=None,
        group=acting,
        encoder=half("encoder"),
        decoder=half("decoder"),
        framing=framing(fields.image_size, fields.crop, fields.background),
        flow_sees_g=settings.flow.sees_g,
        most_sources=settings.fusion.sources,
        fusion_powers=jnp.zeros(settings.latent.channels) if settings.fusion.sources > 1 else None,
    )


def corrector(settings: Settings) -> Corrector:
    """The correction, still without weights or scales."""
    kind, module = VELOCITIES[settings.velocity.architecture], _own(settings, "velocity")
    built_in = kind(**_computing(settings), **_sizes(settings.velocity))
    return Corrector(
        params=None,
        scales=None,  # type: ignore[arg-type]
        network=built_in if module is None else Own(module),
        steps=settings.flow.solver_steps,
        solver=settings.flow.solver,
        sees_start=settings.flow.sees_start,
    )


def detail(settings: Settings) -> DetailNetwork:
    sizes: dict[str, Any] = {"width": settings.detail.width, "elevation": settings.latent.elevation}
    return DetailNetwork(**_computing(settings), **sizes)


def generative(settings: Settings) -> GenerativeDecoder:
    plan = settings.generative
    sizes: dict[str, Any] = {"width": plan.width, "solver_steps": plan.solver_steps}
    return GenerativeDecoder(**_computing(settings), **sizes)


def _own(settings: Settings, part: str) -> Any:
    value = getattr(settings.own, part)
    if isinstance(value, str):
        raise UserError(
            f"this run has its own {part} ({value}), and stored files are never imported; give "
            f"it again, as rlf_jax.load(..., {part}=...) or with --config=FILE"
        )
    return value


def _sizes(section: Network | Velocity) -> dict[str, Any]:
    return getattr(section, section.architecture).to_dict()


def _computing(settings: Settings) -> dict[str, Any]:
    return {"dtype": jnp.dtype(settings.run.dtype), "rematerialise": settings.run.rematerialise}
