"""The paper's vision transformer, with the adapter of the Neural Fourier Transform."""

import einops
import flax.linen as nn
import jax.numpy as jnp

from rlf_jax.groups.base import Latents
from rlf_jax.networks.autoencoder import Coder, flat
from rlf_jax.networks.layers import Maps, Tokens, TransformerBlock, sinusoids

_MLP_RATIO = 4
_ADAPTER_SHRINK = 4


class _ViT(Coder):
    patch: int = 16
    depth: int = 12
    width: int = 768
    heads: int = 12

    def transform(self, x: Tokens) -> Tokens:
        x = x + sinusoids(jnp.arange(x.shape[1]), self.width, 10_000)[None].astype(x.dtype)
        hidden = _MLP_RATIO * self.width
        for index in range(self.depth):
            x = self.block(TransformerBlock, f"block_{index}", heads=self.heads, hidden=hidden)(x)
        return nn.LayerNorm(dtype=self.dtype)(x)

    def mix_tokens(self, x: Tokens, count: int) -> Tokens:
        return self.dense(count)(x.swapaxes(1, 2)).swapaxes(1, 2)


class ViTEncoder(_ViT):
    @nn.compact
    def __call__(self, images: Maps) -> Latents:
        pattern = "b (h p) (w q) c -> b (h w) (p q c)"
        x = self.dense(self.width)(einops.rearrange(images, pattern, p=self.patch, q=self.patch))
        x = self.dense(_shrunk(self.width))(self.transform(x))
        x = nn.gelu(self.mix_tokens(x, _shrunk(x.shape[1])))
        return self.to_latent(flat(nn.LayerNorm(dtype=self.dtype)(x)))


class ViTDecoder(_ViT):
    @nn.compact
    def __call__(self, z: Latents) -> Maps:
        side = self.image_shape[0] // self.patch
        tokens, width = _shrunk(side**2), _shrunk(self.width)
        x = self.dense(tokens * width)(flat(z)).reshape(len(z), tokens, width)
        x = self.mix_tokens(nn.LayerNorm(dtype=self.dtype)(nn.gelu(x)), side**2)
        x = self.dense(self.patch**2 * self.image_shape[2])(
            self.transform(self.dense(self.width)(x))
        )
        pattern = "b (h w) (p q c) -> b (h p) (w q) c"
        return einops.rearrange(x, pattern, h=side, p=self.patch, q=self.patch)


def _shrunk(size: int) -> int:
    return max(1, size // _ADAPTER_SHRINK)
