"""GIAE (Winter et al., 2022): an invariant code draws a picture, which an inferred angle turns."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, Scalar

from rlf_jax.data.batches import turned
from rlf_jax.groups.so2 import SO2, Angles
from rlf_jax.networks.autoencoder import LATENT_SCALE, flat
from rlf_jax.networks.layers import GatedBlock
from rlf_jax.networks.patch_mlp import PatchDecoder
from rlf_jax.networks.ring_encoder import RingEncoder
from rlf_jax.rivals.method import Method, Pictures


class GIAE(Method):
    """Learns an invariant code and an angle from single pictures. It predicts by adding g.

    The authors' steerable convolutions are here group convolutions and circular harmonics. A vector
    among those gives the angle, and the code is read from the harmonics turned back by it.

    Attributes:
        latents: The size of the invariant code.
        features: The group convolutions' number of features, at each of eight rotations.
        degrees: The highest degree of the harmonics.
        channels: The number of channels of each harmonic.
        width: The width of the dense layers on either side of the code.
        depth: The number of those layers on each side.
    """

    suits = ("in_plane",)

    latents: int = 32
    features: int = 2
    degrees: int = 12
    channels: int = 16
    width: int = 256
    depth: int = 2

    def setup(self) -> None:
        shape, dim = self.task.image_shape, SO2(self.degrees).dim
        self.harmonics = RingEncoder(
            image_shape=shape, latent_shape=(dim, self.channels), features=self.features
        )
        blocks = [GatedBlock() for _ in range(self.depth)]
        self.to_code = nn.Sequential([nn.Dense(self.width), *blocks, nn.Dense(self.latents)])
        self.decoder = PatchDecoder(
            image_shape=shape, features=16, width=self.width, depth=self.depth
        )

    def encode(self, pictures: Pictures) -> tuple[Float[Array, "batch latents"], Angles]:
        """A code that no turn changes, and an angle that follows every turn."""
        z = self.harmonics(pictures) / LATENT_SCALE
        angle = jnp.arctan2(z[:, 2, 0], z[:, 1, 0] + 1e-6)  # A blank picture has no direction.
        return self.to_code(flat(SO2(self.degrees).act(-angle, z))), angle

    def predict(self, sources: Pictures, g: Angles) -> Pictures:
        code, angle = self.encode(sources)
        upright = self.task.restored(self.decoder(LATENT_SCALE * code))
        return jax.vmap(turned)(upright, angle + g)

    def loss(self, sources: Pictures, g: Angles, targets: Pictures, key: PRNGKeyArray) -> Scalar:
        return self.task.distance(self.predict(sources, jnp.zeros(len(sources))), sources)
