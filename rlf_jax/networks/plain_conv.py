"""The paper's RotatedMNIST autoencoder: 4 x 4 convolutions of stride 2, and one dense layer."""

from typing import ClassVar

import flax.linen as nn

from rlf_jax.groups.base import Latents
from rlf_jax.networks.autoencoder import Coder, flat
from rlf_jax.networks.layers import Maps


class PlainConvEncoder(Coder):
    widths: tuple[int, ...] = (32, 64)

    @nn.compact
    def __call__(self, images: Maps) -> Latents:
        x = images
        for width in self.widths:
            x = nn.relu(self.conv(width, size=4, stride=2)(x))
        return self.to_latent(flat(x))


class PlainConvDecoder(Coder):
    standardised: ClassVar[bool] = False

    widths: tuple[int, ...] = (32, 64)

    @nn.compact
    def __call__(self, z: Latents) -> Maps:
        side = self.image_shape[0] // 2 ** len(self.widths)
        x = self.dense(side**2 * self.widths[-1])(flat(z)).reshape(-1, side, side, self.widths[-1])
        for width in (*self.widths[-2::-1], self.image_shape[2]):
            x = nn.ConvTranspose(width, (4, 4), (2, 2), dtype=self.dtype)(nn.relu(x))
        return nn.sigmoid(x)
