"""The edge where a config becomes objects. Nothing below it reads a `ConfigDict`."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from rlf_jax import data
from rlf_jax.corrector import Corrector, Scales
from rlf_jax.data.settings import Framing
from rlf_jax.data.splits import Split, draw_split
from rlf_jax.errors import UserError
from rlf_jax.groups import SO2, SO3
from rlf_jax.model import Model, PixelScales
from rlf_jax.networks import patch_mlp, plain_conv, ring_encoder, unet, velocity, vit

_AUTOENCODERS: dict[str, tuple[Any, Any]] = {
    "patch_mlp": (patch_mlp.PatchEncoder, patch_mlp.PatchDecoder),
    "group_conv": (ring_encoder.RingEncoder, patch_mlp.PatchDecoder),
    "plain_conv": (plain_conv.PlainConvEncoder, plain_conv.PlainConvDecoder),
    "unet": (unet.UNetEncoder, unet.UNetDecoder),
    "vit": (vit.ViTEncoder, vit.ViTDecoder),
}
_VELOCITIES = {
    "mlp": velocity.MLPVelocity,
    "transformer": velocity.TransformerVelocity,
    "unet": velocity.UNetVelocity,
}


def views(config: ConfigDict) -> data.Views:
    fields = config.data
    options: dict[str, Any] = {
        "image_size": fields.image_size,
        "crop": fields.crop,
        "background": fields.background,
        "rendering": data.Rendering(**fields.render),
        "cache": data.Cache(config.cache.directory, config.cache.images_gb),
    }
    if fields.path:
        return data.read_views(fields.path, turntable=data.Turntable(**fields.turntable), **options)
    if fields.render.objects:
        return data.render_views(**options)
    raise UserError("this config has no data of its own; name yours with --config.data.path=PATH")


def split(config: ConfigDict, views: data.Views) -> Split:
    fields = config.data
    shares = {name: fields[f"{name}_fraction"] for name in ("ood", "val", "test")}
    return draw_split(views, fields.split_seed, **shares)


def model(config: ConfigDict, colours: int, weights: dict[str, Any]) -> Model:
    """The uncorrected model, from the `params` and `pixels` that the autoencoder stage saves."""
    group = {"so2": SO2, "so3": SO3}[config.latent.group](config.latent.max_degree)
    size = config.data.image_size
    ends = {
        "image_shape": (size, size, colours),
        "latent_shape": (group.dim, config.latent.channels),
    }
    sizes = _sizes(config.network)
    own = [sizes.pop(side, {}) for side in ("encoder", "decoder")]
    encoder, decoder = (
        kind(**_computing(config), **ends, **sizes, **extra)
        for kind, extra in zip(_AUTOENCODERS[config.network.architecture], own, strict=True)
    )
    return Model(
        encoder_params=weights["params"]["encoder"],
        decoder_params=weights["params"].get("decoder"),  # An export has only its method's own.
        pixels=PixelScales(**weights["pixels"]),
        corrector=None,
        group=group,
        encoder=encoder,
        decoder=decoder,
        framing=Framing(size, config.data.crop, config.data.background),
        flow_sees_g=config.flow.sees_g,
    )


def corrector(config: ConfigDict, weights: dict[str, Any]) -> Corrector:
    """The correction, from the `params` and `scales` that the flow stage saves."""
    kind = _VELOCITIES[config.velocity.architecture]
    return Corrector(
        params=weights["params"],
        scales=Scales(**weights["scales"]),
        network=kind(**_computing(config), **_sizes(config.velocity)),
        steps=config.flow.solver_steps,
        solver=config.flow.solver,
        sees_start=config.flow.sees_start,
    )


def initial_autoencoder(
    config: ConfigDict, key: PRNGKeyArray, pixels: PixelScales
) -> dict[str, Any]:
    weights = {"params": {"encoder": None, "decoder": None}, "pixels": pixels._asdict()}
    empty = model(config, pixels.mean.shape[-1], weights)

    def initialise(key: PRNGKeyArray) -> dict[str, Any]:
        encoder_key, decoder_key = jax.random.split(key)
        z, encoder = empty.encoder.init_with_output(encoder_key, jnp.zeros((1, *empty.image_shape)))
        return {
            "encoder": encoder["params"],
            "decoder": empty.decoder.init(decoder_key, z)["params"],
        }

    return weights | {"params": jax.jit(initialise)(key)}


def initial_flow(
    config: ConfigDict, key: PRNGKeyArray, base: Model, scales: Scales
) -> dict[str, Any]:
    weights = {"params": None, "scales": scales._asdict()}
    network = corrector(config, weights).network

    def initialise(key: PRNGKeyArray) -> Any:
        z, context = (
            jnp.zeros((1, *scales.mean.shape)),
            base.flow_context(base.group.identity()[None]),
        )
        start = z if config.flow.sees_start else None
        return network.init(key, z, jnp.zeros(1), context, start)["params"]

    return weights | {"params": jax.jit(initialise)(key)}


def _sizes(section: ConfigDict) -> dict[str, Any]:
    # JSON stores tuples as lists, and a module's fields must be hashable.
    sizes = section[section.architecture].to_dict()
    return {name: tuple(size) if isinstance(size, list) else size for name, size in sizes.items()}


def _computing(config: ConfigDict) -> dict[str, Any]:
    return {"dtype": jnp.dtype(config.run.dtype), "rematerialise": config.run.rematerialise}
