"""SpatialVAE (Bepler et al., 2019): a VAE that draws each pixel from its turned coordinates."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray, Scalar

from rlf_jax.groups.so2 import Angles
from rlf_jax.networks.autoencoder import flat
from rlf_jax.rivals.method import Method, Pictures

Codes = Float[Array, "batch codes"]  # The angle comes first.

# With the usual scale, the first layer is almost linear over a picture, and strokes come late.
_COORDINATE_SCALE = 3.0


class SpatialVAE(Method):
    """A VAE that infers an angle from single pictures. It predicts by adding g to that angle.

    Attributes:
        latents: The number of latents besides the angle. It infers no translation.
        encoder_widths: The widths of the MLP from a picture to its posterior.
        decoder_widths: The widths of the MLP from a latent and a point to a colour.
        points: The random pixels of each picture that estimate its likelihood; 0 for all.
    """

    suits = ("in_plane",)

    latents: int = 32
    encoder_widths: tuple[int, ...] = (384, 256)
    decoder_widths: tuple[int, ...] = (128, 96, 96)
    points: int = 128

    def setup(self) -> None:
        first, *others = self.decoder_widths
        self.encoder = _mlp(*self.encoder_widths, 2 * (1 + self.latents))
        self.from_point = nn.Dense(first, kernel_init=nn.initializers.normal(_COORDINATE_SCALE))
        self.from_latent = nn.Dense(first)
        self.decoder = _mlp(*others, self.task.image_shape[2])

    def predict(self, sources: Pictures, g: Angles) -> Pictures:
        mean, _ = self._posterior(sources)
        logits = self._logits(mean.at[:, 0].add(g), self._grid()[None])
        return nn.sigmoid(logits).reshape(sources.shape)

    def loss(self, sources: Pictures, g: Angles, targets: Pictures, key: PRNGKeyArray) -> Scalar:
        """The negative evidence lower bound for each pixel, with a Bernoulli likelihood."""
        noise_key, point_key = jax.random.split(key)
        mean, log_spread = self._posterior(sources)
        codes = mean + jnp.exp(log_spread) * jax.random.normal(noise_key, mean.shape)

        grid, colours = self._grid()[None], sources.reshape(len(sources), -1, sources.shape[-1])
        if self.points:
            chosen = _spread_out(point_key, len(sources), self.points, grid.shape[1])[..., None]
            grid, colours = (jnp.take_along_axis(x, chosen, axis=1) for x in (grid, colours))
        surprise = optax.sigmoid_binary_cross_entropy(self._logits(codes, grid), colours).mean()

        # The prior is N(0, 1), and N(0, π²) for the angle, since the pictures face any way.
        prior = np.array([[np.pi] + [1] * self.latents], np.float32)
        ratio = log_spread - np.log(prior)
        divergence = (jnp.exp(2 * ratio) + jnp.square(mean / prior) - 1) / 2 - ratio
        return surprise + divergence.sum(axis=1).mean() / math.prod(sources.shape[1:])

    def _posterior(self, pictures: Pictures) -> list[Codes]:
        mean, log_spread = jnp.split(self.encoder(flat(self.task.standardised(pictures))), 2, 1)
        return [mean, log_spread / 4 - 2]  # It starts narrow, so that the latent is heard.

    def _grid(self) -> Float[Array, "pixels 2"]:
        """Each pixel's x and y, from -1 to 1, with y up."""
        steps = jnp.linspace(-1, 1, self.task.image_shape[0])
        return jnp.stack(jnp.meshgrid(steps, -steps), axis=-1).reshape(-1, 2)

    def _logits(self, codes: Codes, points: Float[Array, "#batch points 2"]) -> Array:
        cos, sin, (x, y) = jnp.cos(codes[:, :1]), jnp.sin(codes[:, :1]), jnp.unstack(points, axis=2)
        unturned = jnp.stack([cos * x + sin * y, cos * y - sin * x], axis=-1)
        hidden = nn.leaky_relu(self.from_point(unturned) + self.from_latent(codes[:, None, 1:]))
        return self.decoder(hidden.reshape(-1, hidden.shape[2])).reshape(*hidden.shape[:2], -1)


def _mlp(*widths: int) -> nn.Module:
    layers = [layer for width in widths for layer in (nn.Dense(width), nn.leaky_relu)]
    return nn.Sequential(layers[:-1])


def _spread_out(key: PRNGKeyArray, rows: int, count: int, pixels: int) -> Array:
    """One pixel from each of `count` equal runs, which varies less than a free choice does."""
    places = jnp.arange(count)[None] + jax.random.uniform(key, (rows, count))
    return jnp.minimum((places * pixels / count).astype(int), pixels - 1)
