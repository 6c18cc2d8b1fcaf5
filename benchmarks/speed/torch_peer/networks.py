"""Each network as a function of its Flax weights. Convolutions run channels-last."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rlf_jax.networks.autoencoder import LATENT_SCALE

Weights = dict[str, Any]
Network = Callable[..., Tensor]


def converted(params: Weights, device: str, layer: str = "") -> Weights:
    """Flax's weights as tensors, each in the layout that PyTorch's own layers keep."""

    def tensor(name: str, value: Any) -> Tensor:
        x = torch.tensor(np.array(value), device=device)
        if name == "kernel" and x.ndim == 4:
            x = x.flip(0, 1).permute(2, 3, 0, 1) if "Transpose" in layer else x.permute(3, 2, 0, 1)
            return x.contiguous(memory_format=torch.channels_last)
        return x.T.contiguous() if name == "kernel" else x

    return {
        name: converted(value, device, name) if isinstance(value, dict) else tensor(name, value)
        for name, value in params.items()
    }


def twin(module: Any) -> Network:
    """The function that computes what this Flax module does, given its converted weights."""
    return functools.partial(_TWINS[type(module).__name__], module)


def has_twin(module: Any) -> bool:
    return type(module).__name__ in _TWINS


def dense(p: Weights, x: Tensor) -> Tensor:
    return functional.linear(x, p["kernel"], p["bias"])


def conv(p: Weights, x: Tensor, stride: int = 1) -> Tensor:
    """Flax's SAME padding, for odd maps under 3 x 3 filters and even ones under 4 x 4."""
    return functional.conv2d(x, p["kernel"], p["bias"], stride, padding=1)


def layer_norm(p: Weights, x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:], p["scale"], p["bias"], eps=1e-6)


def group_norm(p: Weights, x: Tensor) -> Tensor:
    return functional.group_norm(x, math.gcd(8, x.shape[1]), p["scale"], p["bias"], eps=1e-6)


def gelu(x: Tensor) -> Tensor:
    return functional.gelu(x, approximate="tanh")


def sinusoids(positions: Tensor, width: int, longest: float) -> Tensor:
    rates = torch.logspace(0, -math.log10(longest), (width + 1) // 2, device=positions.device)
    phases = positions[:, None] * rates
    return torch.cat([phases.sin(), phases.cos()], -1)[:, :width]


def gated_blocks(p: Weights, x: Tensor, depth: int) -> Tensor:
    for block in (p[f"block_{index}"] for index in range(depth)):
        normed = functional.rms_norm(x, x.shape[-1:], block["RMSNorm_0"]["scale"], eps=1e-6)
        gate, value = dense(block["Dense_0"], normed).chunk(2, -1)
        x = x + dense(block["Dense_1"], functional.silu(gate) * value)
    return x


def attention(p: Weights, x: Tensor, heads: int) -> Tensor:
    query, key, value = dense(p["Dense_0"], x).unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
    mixed = functional.scaled_dot_product_attention(query, key, value)
    return dense(p["Dense_1"], mixed.transpose(1, 2).flatten(2))


def transformer(m: Any, p: Weights, x: Tensor) -> Tensor:
    for block in (p[f"block_{index}"] for index in range(m.depth)):
        x = x + attention(block["SelfAttention_0"], layer_norm(block["LayerNorm_0"], x), m.heads)
        hidden = gelu(dense(block["Dense_0"], layer_norm(block["LayerNorm_1"], x)))
        x = x + dense(block["Dense_1"], hidden)
    return x


def residual_block(p: Weights, x: Tensor, context: Tensor) -> Tensor:
    hidden = conv(p["Conv_0"], functional.silu(group_norm(p["GroupNorm_0"], x)))
    hidden = group_norm(p["GroupNorm_1"], hidden) + dense(p["Dense_0"], context)[..., None, None]
    shortcut = dense(p["Dense_1"], x.movedim(1, -1)).movedim(-1, 1) if "Dense_1" in p else x
    return conv(p["Conv_1"], functional.silu(hidden)) + shortcut


def to_patches(x: Tensor, patch: int) -> Tensor:
    return x.unflatten(1, (-1, patch)).unflatten(3, (-1, patch)).transpose(2, 3).flatten(3)


def from_patches(x: Tensor, patch: int) -> Tensor:
    return x.unflatten(3, (patch, patch, -1)).transpose(2, 3).flatten(3, 4).flatten(1, 2)


def mix_neighbours(p: Weights, x: Tensor) -> Tensor:
    return dense(p, torch.cat([x[:, :-1, :-1], x[:, 1:, :-1], x[:, :-1, 1:], x[:, 1:, 1:]], -1))


def patch_encoder(m: Any, p: Weights, images: Tensor) -> Tensor:
    margin = m.patch // 2, m.patch - m.patch // 2
    x = to_patches(functional.pad(images, (0, 0, *margin, *margin)), m.patch)
    x = dense(p["Dense_1"], functional.silu(mix_neighbours(p["Dense_0"], x)).flatten(1))
    z = dense(p["to_latent"], gated_blocks(p, x, m.depth))
    if m.shortcut:
        z = z + dense(p["shortcut"], images.flatten(1))
    return LATENT_SCALE * z.unflatten(1, m.latent_shape)


def patch_decoder(m: Any, p: Weights, z: Tensor) -> Tensor:
    size, rows = m.image_shape[0], z.flatten(1) / LATENT_SCALE
    x = functional.silu(dense(p["Dense_0"], gated_blocks(p, dense(p["Dense_1"], rows), m.depth)))
    x = functional.pad(x.unflatten(1, (size // m.patch, size // m.patch, -1)), (0, 0, 1, 1, 1, 1))
    inside = slice(m.patch // 2, m.patch // 2 + size)
    images = from_patches(mix_neighbours(p["Dense_2"], x), m.patch)[:, inside, inside]
    return images + dense(p["shortcut"], rows).view(images.shape) if m.shortcut else images


def conv_encoder(m: Any, p: Weights, images: Tensor) -> Tensor:
    x = images.movedim(-1, 1)
    for index in range(len(m.widths)):
        x = conv(p[f"Conv_{index}"], x, stride=2).relu()
    return dense(p["to_latent"], x.movedim(1, -1).flatten(1)).unflatten(1, m.latent_shape)


def conv_decoder(m: Any, p: Weights, z: Tensor) -> Tensor:
    side = m.image_shape[0] // 2 ** len(m.widths)
    x = dense(p["Dense_0"], z.flatten(1)).unflatten(1, (side, side, -1)).movedim(-1, 1)
    for layer in (p[f"ConvTranspose_{index}"] for index in range(len(m.widths))):
        x = functional.conv_transpose2d(x.relu(), layer["kernel"], layer["bias"], 2, padding=1)
    return x.sigmoid().movedim(1, -1)


def vit_trunk(m: Any, p: Weights, x: Tensor) -> Tensor:
    positions = torch.arange(x.shape[1], device=x.device)
    return transformer(m, p, x + sinusoids(positions, m.width, 10_000))


def vit_encoder(m: Any, p: Weights, images: Tensor) -> Tensor:
    x = vit_trunk(m, p, dense(p["Dense_0"], to_patches(images, m.patch).flatten(1, 2)))
    x = dense(p["Dense_2"], dense(p["Dense_1"], layer_norm(p["LayerNorm_0"], x)).mT).mT
    x = layer_norm(p["LayerNorm_1"], gelu(x))
    return dense(p["to_latent"], x.flatten(1)).unflatten(1, m.latent_shape)


def vit_decoder(m: Any, p: Weights, z: Tensor) -> Tensor:
    x = dense(p["Dense_0"], z.flatten(1)).unflatten(1, (-1, len(p["LayerNorm_0"]["bias"])))
    x = dense(p["Dense_1"], layer_norm(p["LayerNorm_0"], gelu(x)).mT).mT
    x = layer_norm(p["LayerNorm_1"], vit_trunk(m, p, dense(p["Dense_3"], x)))
    return from_patches(
        dense(p["Dense_2"], x).unflatten(1, (m.image_shape[0] // m.patch, -1)), m.patch
    )


def embedded(p: Weights, t: Tensor, context: Tensor | None) -> Tensor:
    features = sinusoids(30 * t, 16, longest=30)
    return dense(p["embed"], features if context is None else torch.cat([features, context], -1))


def mlp_velocity(m: Any, p: Weights, z: Tensor, t: Tensor, context: Tensor | None) -> Tensor:
    rows, embedding = z.flatten(1), embedded(p, t, context)
    x = gated_blocks(p, dense(p["Dense_0"], rows) + embedding, m.depth)
    return (dense(p["Dense_1"], x) + dense(p["gain"], embedding) * rows).view(z.shape)


def transformer_velocity(
    m: Any, p: Weights, z: Tensor, t: Tensor, context: Tensor | None
) -> Tensor:
    x = transformer(m, p, dense(p["Dense_0"], z) + p["rows"] + embedded(p, t, context)[:, None])
    return dense(p["Dense_1"], layer_norm(p["LayerNorm_0"], x))


def unet_velocity(m: Any, p: Weights, z: Tensor, t: Tensor, context: Tensor | None) -> Tensor:
    side, embedding = math.isqrt(z.shape[1]), functional.silu(embedded(p, t, context))
    x = conv(p["Conv_0"], z.unflatten(1, (side, side)).movedim(-1, 1)) + p["cells"].movedim(-1, 1)
    fine = residual_block(p["down"], x, embedding)
    x = residual_block(p["middle_in"], conv(p["Conv_1"], fine, stride=2), embedding)
    tokens = group_norm(p["attention"]["GroupNorm_0"], x).flatten(2).mT
    x = x + attention(p["attention"]["SelfAttention_0"], tokens, m.heads).mT.view(x.shape)
    x = functional.interpolate(residual_block(p["middle_out"], x, embedding), scale_factor=2)
    x = residual_block(p["up"], torch.cat([x[..., :side, :side], fine], 1), embedding)
    x = conv(p["Conv_2"], functional.silu(group_norm(p["GroupNorm_0"], x)))
    return x.flatten(2).mT


_TWINS: dict[str, Network] = {
    "PatchEncoder": patch_encoder,
    "PatchDecoder": patch_decoder,
    "PlainConvEncoder": conv_encoder,
    "PlainConvDecoder": conv_decoder,
    "ViTEncoder": vit_encoder,
    "ViTDecoder": vit_decoder,
    "MLPVelocity": mlp_velocity,
    "TransformerVelocity": transformer_velocity,
    "UNetVelocity": unet_velocity,
}
