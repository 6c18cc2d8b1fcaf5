"""A view from several sources: what `Model` and the objectives need beyond the paper's pairs."""

import functools
import math
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from rlf_jax.groups import Group
from rlf_jax.groups.base import Elements, Latents
from rlf_jax.multiview import fusion
from rlf_jax.multiview.detail import DetailNetwork, composed
from rlf_jax.multiview.generative import Given

Images = Float[Array, "... _height _width colours"]
Powers = Float[Array, " channels"]


def fused(
    group: Group, powers: Powers, most: int, z: ArrayLike, g: ArrayLike
) -> tuple[Latents, Elements]:
    """z0 = Σ_k w_k ρ(g_k) z_k over the `most` nearest sources, and the g of the very nearest."""
    rotated = group.act(g, z)
    g = jnp.broadcast_to(g, (*rotated.shape[:-2], *group.identity().shape))
    angles = fusion.only_nearest(group.angle(g), most)
    weights = fusion.weights(powers, angles)
    return (weights[..., None, :] * rotated).sum(axis=-3), fusion.nearest(g, angles)


def sharpened(
    group: Group, network: DetailNetwork, params: Any, decoded: Images, sources: Images, g: Array
) -> Images:
    """The finished views, at the size of the sources `[..., views, side, side, colours]`."""
    batch, views = decoded.shape[:-3], sources.shape[-4]
    rows = functools.partial(_rows, batch)
    g = rows(g, (views, *group.identity().shape))
    pictures = rows(decoded, decoded.shape[-3:]), rows(sources, sources.shape[-4:])
    inputs = network.inputs(group, *pictures, g, group.angle(g))
    plans: Any = network.apply({"params": params}, inputs.at(decoded.shape[-3]))
    sharp = composed(inputs.at(sources.shape[-2]), plans[-1])
    return jnp.clip(sharp, 0, 1).reshape(*batch, *sharp.shape[1:])


def given(
    group: Group, decoded: Images, z: Latents, sources: Images, g: Array, angles: Array
) -> Given:
    """What the generative decoder sees, in rows. Of the sources, it is the nearest."""
    batch, views = decoded.shape[:-3], angles.shape[-1]
    rows, picture = functools.partial(_rows, batch), decoded.shape[-3:]
    g, angles = rows(g, (views, *group.identity().shape)), rows(angles, (views,))
    source = fusion.nearest(rows(sources, (views, *picture)), angles)
    motion = group.features(fusion.nearest(g, angles))
    return Given(rows(decoded, picture), source, rows(z, z.shape[-2:]), motion)


def _rows(batch: tuple[int, ...], x: Array, shape: tuple[int, ...]) -> Array:
    return jnp.broadcast_to(x, (*batch, *shape)).reshape(math.prod(batch), *shape)


class Poses(NamedTuple):
    """How the views of each training row stand to one another. The targets run from the last.

    A source that is not offered for a target is at an infinite angle from it.
    """

    to_last: Float[Array, "rows views ..."]
    g: Float[Array, "rows targets sources ..."]
    angles: Float[Array, "rows targets sources"]

    @classmethod
    def of(
        cls, group: Group, g: Any, offered: Bool[ArrayLike, "rows targets sources"] | None
    ) -> Self:
        """From a batch's fields. Without `offered`, the rows are plain pairs."""
        if offered is None:
            g, offered = g[:, None], ~jnp.eye(2, dtype=bool)[None]
        identity = group.identity()
        to_last = jnp.concatenate([g, jnp.broadcast_to(identity, (len(g), 1, *identity.shape))], 1)
        g = group.compose(group.inverse(to_last[:, ::-1])[:, :, None], to_last[:, None])
        return cls(to_last, g, fusion.angles(group, g, jnp.asarray(offered)[:, ::-1]))

    def fused(self, group: Group, powers: Powers, z: Latents) -> tuple[Latents, Elements]:
        """As `fused`, for every target at once."""
        # In the last view's frame, so that each view is rotated twice, not once for each target.
        weights = fusion.weights(powers, self.angles)
        mixed = jnp.einsum("rtsc,rsdc->rtdc", weights, group.act(self.to_last, z))
        z0 = group.act(group.inverse(self.to_last[:, ::-1]), mixed)
        return z0, fusion.nearest(self.g, self.angles)
