"""The two halves of a U-Net. No skip joins them: all that the decoder sees must be rotatable."""

import flax.linen as nn

from rlf_jax.groups.base import Latents
from rlf_jax.networks.autoencoder import Coder, flat
from rlf_jax.networks.layers import AttentionBlock, Maps, ResidualBlock, enlarged, group_norm

_NECK_SHRINK = 4


class _UNetHalf(Coder):
    widths: tuple[int, ...] = (64, 128, 256, 256)
    blocks: int = 2
    heads: int = 8

    @property
    def neck_width(self) -> int:
        return max(1, self.widths[-1] // _NECK_SHRINK)

    def level(self, x: Maps, level: int) -> Maps:
        for index in range(self.blocks):
            x = self.block(ResidualBlock, f"level_{level}_{index}", width=self.widths[level])(x)
        return x

    def attend(self, x: Maps) -> Maps:
        head_size = max(1, x.shape[-1] // self.heads)
        return self.block(AttentionBlock, "attention", heads=self.heads, head_size=head_size)(x)


class UNetEncoder(_UNetHalf):
    @nn.compact
    def __call__(self, images: Maps) -> Latents:
        x = images
        for level, width in enumerate(self.widths):
            x = self.level(self.conv(width, stride=2 if level else 1)(x), level)
        x = self.dense(self.neck_width)(nn.silu(group_norm(self.attend(x), self.dtype)))
        return self.to_latent(flat(x))


class UNetDecoder(_UNetHalf):
    @nn.compact
    def __call__(self, z: Latents) -> Maps:
        side = self.image_shape[0] // 2 ** (len(self.widths) - 1)
        x = self.dense(side**2 * self.neck_width)(flat(z)).reshape(-1, side, side, self.neck_width)
        x = self.attend(self.dense(self.widths[-1])(x))
        for level in reversed(range(len(self.widths))):
            x = self.level(x, level)
            if level:
                x = self.conv(self.widths[level - 1])(enlarged(x, 2 * x.shape[1]))
        return self.conv(self.image_shape[2])(nn.silu(group_norm(x, self.dtype)))
