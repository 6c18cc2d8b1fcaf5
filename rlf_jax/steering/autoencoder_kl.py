"""Stable Diffusion's autoencoder in Flax, filled from the files of diffusers' `AutoencoderKL`."""

import functools
import re
from typing import Any, Self

import flax.linen as nn
import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
import safetensors
import safetensors.numpy
from flax import traverse_util
from jaxtyping import ArrayLike

from rlf_jax import hub, limits
from rlf_jax.errors import UserError
from rlf_jax.networks.layers import Maps, enlarged

_CONFIG, _WEIGHTS = "config.json", "diffusion_pytorch_model.safetensors"
_SUPPORTED = {
    "_class_name": "AutoencoderKL",
    "act_fn": "silu",
    "down_block_types": "DownEncoderBlock2D",
    "up_block_types": "UpDecoderBlock2D",
    "in_channels": 3,
    "out_channels": 3,
}
_RENAMED = {"query": "to_q", "key": "to_k", "value": "to_v", "proj_attn": "to_out_0"}


class _Part(nn.Module):
    """Its layers have diffusers' names, with each index joined on by an underscore."""

    widths: tuple[int, ...]
    layers: int
    groups: int
    attends: bool

    def norm(self, x: Maps, name: str) -> Maps:
        # The quick variance, E x² - (E x)², loses too many digits on this network's activations.
        return nn.GroupNorm(self.groups, epsilon=1e-6, use_fast_variance=False, name=name)(x)

    def conv(self, x: Maps, width: int, name: str, size: int = 3) -> Maps:
        return nn.Conv(width, (size, size), name=name)(x)

    def resnet(self, x: Maps, width: int, name: str) -> Maps:
        hidden = self.conv(nn.silu(self.norm(x, f"{name}_norm1")), width, f"{name}_conv1")
        hidden = self.conv(nn.silu(self.norm(hidden, f"{name}_norm2")), width, f"{name}_conv2")
        same = x.shape[-1] == width
        return hidden + (x if same else self.conv(x, width, f"{name}_conv_shortcut", 1))

    def middle(self, x: Maps) -> Maps:
        width, name = x.shape[-1], "mid_block_attentions_0"
        x = self.resnet(x, width, "mid_block_resnets_0")
        if self.attends:
            tokens = self.norm(x, f"{name}_group_norm").reshape(len(x), -1, 1, width)
            heads = (nn.Dense(width, name=f"{name}_to_{part}")(tokens) for part in "qkv")
            mixed = jax.nn.dot_product_attention(*heads).reshape(x.shape)
            x += nn.Dense(width, name=f"{name}_to_out_0")(mixed)
        return self.resnet(x, width, "mid_block_resnets_1")

    def end(self, x: Maps, channels: int) -> Maps:
        return self.conv(nn.silu(self.norm(x, "conv_norm_out")), channels, "conv_out")


class _Encoder(_Part):
    channels: int
    mixes: bool

    @nn.compact
    def __call__(self, images: Maps) -> Maps:
        x = self.conv(2 * images - 1, self.widths[0], "conv_in")
        for level, width in enumerate(self.widths):
            for index in range(self.layers):
                x = self.resnet(x, width, f"down_blocks_{level}_resnets_{index}")
            if level < len(self.widths) - 1:
                name = f"down_blocks_{level}_downsamplers_0_conv"
                x = nn.Conv(width, (3, 3), 2, [(0, 1), (0, 1)], name=name)(x)
        x = self.end(self.middle(x), 2 * self.channels)
        return self.conv(x, 2 * self.channels, "quant_conv", 1) if self.mixes else x


class _Decoder(_Part):
    mixes: bool

    @nn.compact
    def __call__(self, z: Maps) -> Maps:
        x = self.conv(z, z.shape[-1], "post_quant_conv", 1) if self.mixes else z
        x = self.middle(self.conv(x, self.widths[-1], "conv_in"))
        for level, width in enumerate(reversed(self.widths)):
            for index in range(self.layers + 1):
                x = self.resnet(x, width, f"up_blocks_{level}_resnets_{index}")
            if level < len(self.widths) - 1:
                x = enlarged(x, 2 * max(x.shape[1:3]))
                x = self.conv(x, width, f"up_blocks_{level}_upsamplers_0_conv")
        return (self.end(x, 3) + 1) / 2


class AutoencoderKL(flax.struct.PyTreeNode):
    """Pictures are `[batch, height, width, 3]` in [0, 1], and latents are not scaled.

    Attributes:
        scaling_factor: What pipelines multiply its latents by, after taking `shift_factor` away.
    """

    params: dict[str, Any]
    encoder: _Encoder = flax.struct.field(pytree_node=False)
    decoder: _Decoder = flax.struct.field(pytree_node=False)
    scaling_factor: float = flax.struct.field(pytree_node=False)
    shift_factor: float = flax.struct.field(pytree_node=False)

    @classmethod
    def load(cls, source: str = "stabilityai/sd-vae-ft-mse") -> Self:
        """From a folder or a name on Hugging Face: an autoencoder's, or a whole pipeline's."""
        try:
            folder, file = "", hub.file(source, _CONFIG)
        except hub.Missing:
            folder, file = "vae/", hub.file(source, f"vae/{_CONFIG}")
        config = limits.parse_json(file.read_bytes(), file)
        _check_architecture(config, source)
        file = hub.file(source, folder + _WEIGHTS)
        try:
            return cls._built(config, safetensors.numpy.load_file(file))
        except Exception as error:  # Flax has an error class for each way in which weights misfit.
            raise UserError(
                f"{file} is damaged, or does not fit its {_CONFIG}: {str(error).splitlines()[0]}"
            ) from error

    @classmethod
    def unfilled(cls, config: dict[str, Any]) -> Self:
        """The networks that diffusers' config describes, with no weights."""
        get = config.get
        shared = tuple(config["block_out_channels"]), get("layers_per_block", 1)
        sizes = *shared, get("norm_num_groups", 32), get("mid_block_add_attention", True)
        return cls(
            {},
            _Encoder(*sizes, channels=get("latent_channels", 4), mixes=get("use_quant_conv", True)),
            _Decoder(*sizes, mixes=get("use_post_quant_conv", True)),
            get("scaling_factor", 0.18215),
            get("shift_factor") or 0.0,
        )

    @classmethod
    def _built(cls, config: dict[str, Any], state: dict[str, np.ndarray]) -> Self:
        params = traverse_util.unflatten_dict(dict(map(_converted, state.items())))
        model = cls.unfilled(config).replace(params=jax.device_put(params))
        picture = jax.ShapeDtypeStruct((1, model.stride, model.stride, 3), jnp.float32)
        jax.eval_shape(lambda model, x: model.decode(model.encode(x)), model, picture)
        return model

    @property
    def stride(self) -> int:
        return 2 ** (len(self.encoder.widths) - 1)

    def moments(self, images: ArrayLike) -> Maps:
        """The posterior's means, then its log-variances, along the channels."""
        images = jnp.asarray(images)
        if (
            images.ndim != 4
            or images.shape[3] != 3
            or not jnp.issubdtype(images.dtype, jnp.floating)
        ):
            raise UserError(
                "pictures must be floats [batch, height, width, 3], "
                f"got {images.dtype} {images.shape}"
            )
        return _each(self.encoder, self.params["encoder"], images)

    def encode(self, images: ArrayLike) -> Maps:
        """The posterior's means."""
        return self.moments(images)[..., : self.encoder.channels]

    def decode(self, z: ArrayLike) -> Maps:
        """The pictures, which may leave [0, 1] a little."""
        return _each(self.decoder, self.params["decoder"], jnp.asarray(z))


def _each(half: _Part, params: Any, rows: Maps) -> Maps:
    # One picture fills a CPU, and its activations take hundreds of megabytes.
    parts = rows[:, None] if jax.default_backend() == "cpu" else [rows]
    return jnp.concatenate([_apply(half, params, part) for part in parts])


@functools.partial(jax.jit, static_argnums=0)
def _apply(half: _Part, params: Any, x: Maps) -> Any:
    return half.apply({"params": params}, x.astype(jnp.float32))


def _check_architecture(config: Any, source: str) -> None:
    if not isinstance(config, dict) or "_class_name" not in config:
        named = isinstance(config, dict) and config.get("architectures")
        raise UserError(f"{source} is {named or 'no model of diffusers'}, and not an AutoencoderKL")
    for field, supported in _SUPPORTED.items():
        for value in np.ravel(config.get(field, supported)).tolist():
            if value != supported:
                raise UserError(
                    f"{source} has the {field.strip('_')} {value}, and only {supported} is built "
                    "in; rlf_jax.fit_steerer takes any encoder"
                )


def _converted(item: tuple[str, np.ndarray]) -> tuple[tuple[str, ...], np.ndarray]:
    """A PyTorch name and array as Flax's."""
    name, array = item
    side = "decoder" if name.startswith(("decoder", "post_quant_conv")) else "encoder"
    *path, kind = re.sub(r"^(en|de)coder\.", "", name).split(".")
    if kind == "weight":
        kind = "scale" if array.ndim == 1 else "kernel"
        array = array.transpose(2, 3, 1, 0) if array.ndim == 4 else array.T
    return (side, "_".join(_RENAMED.get(x, x) for x in path), kind), array.astype(np.float32)
