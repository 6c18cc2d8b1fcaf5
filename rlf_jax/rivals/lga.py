"""LGA (Jin et al., 2024): the group moves one part of a plain autoencoder's latent."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp

from rlf_jax.groups.base import Elements, Latents
from rlf_jax.networks.autoencoder import LATENT_SCALE, flat
from rlf_jax.networks.layers import Maps, Tokens, from_cells, to_cells
from rlf_jax.networks.patch_mlp import PatchDecoder, PatchEncoder
from rlf_jax.rivals.method import Method, Pictures

_ATTENTION_WIDTH = 32


class LGA(Method):
    """Rotates one part of our dense autoencoder's latent. It trains with a pixel loss alone.

    The part that moves is a list of vectors, which g's own 2 x 2 or 3 x 3 matrix turns.

    Attributes:
        channels: The number of those vectors, and the size of the part that does not move.
        patch: The side of the patches that the networks work on.
        features: The number of features of each patch.
        width: The width of the dense layers.
        depth: The number of those layers on each side of the latent.
        skip: Whether the decoded patches may also attend to the source's.
    """

    suits = ("in_plane", "so2", "so3")

    channels: int = 96
    patch: int = 4
    features: int = 32
    width: int = 256
    depth: int = 3
    skip: bool = False

    @nn.compact
    def predict(self, sources: Pictures, g: Elements) -> Pictures:
        group = type(self.task.group)(max_degree=1)  # Degree 0 stays, and degree 1 turns.
        sizes: dict[str, Any] = {
            "image_shape": self.task.image_shape,
            "latent_shape": (group.dim, self.channels),
            **{name: getattr(self, name) for name in ("patch", "features", "width", "depth")},
        }
        sources = self.task.standardised(sources)
        z = group.act(g, PatchEncoder(**sizes)(sources))
        decoded = PatchDecoder(**sizes)(z)
        if self.skip:
            decoded += self._attended(decoded, sources, z)
        return self.task.restored(decoded)

    def _attended(self, decoded: Pictures, sources: Pictures, z: Latents) -> Pictures:
        asking, offering = (to_cells(x, self.patch) for x in (decoded, sources))

        def tokens(cells: Maps, name: str) -> Tokens:
            x = nn.Dense(_ATTENTION_WIDTH)(cells.reshape(len(cells), -1, cells.shape[3]))
            return x + self.param(name, nn.initializers.normal(1.0), (1, *x.shape[1:]))

        queries = tokens(asking, "asking")
        queries += nn.Dense(_ATTENTION_WIDTH)(flat(z) / LATENT_SCALE)[:, None]
        found = nn.MultiHeadAttention(num_heads=1)(queries, tokens(offering, "offering"))
        last = nn.Dense(asking.shape[3], kernel_init=nn.initializers.zeros)
        added = last(nn.silu(jnp.concatenate([queries, found], axis=-1)))
        return from_cells(added.reshape(asking.shape), self.patch)
