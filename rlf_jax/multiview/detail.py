"""The detail network: it warps the two neighbouring sources, and blends them with the decoded view.

It sweeps planes through the object to find a depth, and then refines the warp at each doubling of
the resolution. What it returns is a plan, which `composed` applies to pictures of any size.
"""

from typing import Any, NamedTuple

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rlf_jax.multiview import fusion, hourglass, warping
from rlf_jax.multiview.hourglass import ConvBlock, Hourglass
from rlf_jax.networks.layers import Layer, Maps, from_cells, to_cells
from rlf_jax.resampling import resized

_PLANES = np.linspace(-0.9, 0.9, 16, dtype=np.float32)
_SWEPT_SIDE, _FINEST_SIDE = 32, 128
_SMALLEST_ANGLE = 1e-5

# The channels of a plan: a depth, two shifts (x, y), four logits, and then a colour to add.
Plan = Maps
_DEPTH, _SHIFTS, _LOGITS, _COLOUR = 0, slice(1, 5), slice(5, 9), slice(9, None)


class DetailInputs(NamedTuple):
    """What one view is made from. The nearer source is first."""

    decoded: Maps
    sources: Float[Array, "batch 2 height width colours"]
    rotations: Float[Array, "batch 2 3 3"]
    angles: Float[Array, "batch 2"]

    def at(self, side: int) -> "DetailInputs":
        pictures = resized(self.decoded, side, "cubic"), resized(self.sources, side)
        return DetailInputs(*pictures, self.rotations, self.angles)


class DetailNetwork(Layer):
    width: int = 32
    elevation: float = 30.0  # Of an SO(2) orbit.

    @nn.compact
    def __call__(self, inputs: DetailInputs) -> list[Plan]:
        """Plans from the coarsest to the finest, each of half the side that it was made from."""
        top = min(_FINEST_SIDE, 2 ** int(np.log2(inputs.decoded.shape[1])))
        side = min(_SWEPT_SIDE, top)
        x, plan = self._swept(inputs.at(side))
        plans = [plan]
        while side <= top:
            if x.shape[1] < side // 2:
                x = from_cells(self.dense(4 * self._width_at(side))(x), 2)
            candidates, shares = _candidates(inputs.at(side), jax.lax.stop_gradient(plan))
            first, second, unwarped, decoded = jnp.unstack(candidates, axis=1)
            seen = [first - 0.5, *(2 * (first - other) for other in (second, unwarped, decoded))]
            seen.append(jnp.moveaxis(shares[:, 1:, ..., 0], 1, -1) / 2)
            x += self.dense(x.shape[-1])(to_cells(3 * jnp.concatenate(seen, axis=-1), 2))
            for index in range(2 if side <= _SWEPT_SIDE else 1):
                x = self.block(ConvBlock, f"refine_{side}_{index}")(x)
            plan = resized(plan, side // 2) + self._change(x, plan.shape[-1])
            plans.append(plan)
            side *= 2
        return plans

    @nn.nowrap
    def inputs(
        self, group: Any, decoded: Maps, sources: Array, g: Array, angles: Array
    ) -> DetailInputs:
        """From any number of sources for each view. One at an infinite angle is not used."""
        chosen, _ = fusion.neighbours(group, g, angles)
        sources, g, angles = (fusion.picked(values, chosen) for values in (sources, g, angles))
        return DetailInputs(
            decoded, sources, warping.seen_by_camera(group, g, self.elevation), angles
        )

    def _swept(self, inputs: DetailInputs) -> tuple[Maps, Plan]:
        decoded, sources, rotations, angles = inputs
        batch, side, _, colours = decoded.shape
        depths = jnp.broadcast_to(_PLANES[:, None, None], (len(_PLANES), side, side))

        def planes(source: Array, rotation: Array) -> Array:
            return warping.sampled(source, *warping.origins(rotation, depths))

        first, second = jnp.unstack(jax.vmap(jax.vmap(planes))(sources, rotations), axis=1)
        pairs = (first, second), (first, decoded[:, None]), (second, decoded[:, None])
        costs = jnp.stack([sum(jnp.unstack(jnp.abs(a - b), axis=-1)) for a, b in pairs], axis=1)
        costs = jnp.sqrt(costs / colours + 1e-3)
        costs = costs[..., ::2, :] + costs[..., 1::2, :]
        costs = costs[..., ::2] + costs[..., 1::2]
        costs = einops.rearrange(
            costs - costs.mean(axis=2, keepdims=True), "b k d h w -> b h w k d"
        )

        pictures = jnp.concatenate([decoded, *jnp.unstack(sources, axis=1)], axis=-1)
        pictures = hourglass.with_positions(to_cells(3 * (pictures - 0.5), 2))
        turns = jnp.concatenate([rotations.reshape(batch, -1), jnp.log(angles + 0.05)], axis=-1)
        x = self.dense(self.width)(pictures) / 2 + self.dense(self.width)(turns)[:, None, None] / 2
        x += self.dense(self.width)(costs.reshape(*costs.shape[:3], -1))
        widths = (self.width, 2 * self.width, 2 * self.width)
        x, _ = Hourglass(self.dtype, self.rematerialise, widths)(x)

        trust = 1 + self.dense(len(pairs), kernel_init=nn.initializers.zeros)(x)
        logits = self.dense(len(_PLANES))(x) / 2 - 2 * (trust[..., None] * costs).sum(axis=-2)
        depth = jax.nn.softmax(logits.astype(jnp.float32)) @ _PLANES
        return x, self._change(x, _COLOUR.start + colours).at[..., _DEPTH].add(depth)

    def _change(self, x: Maps, channels: int) -> Plan:
        change = self.dense(channels, kernel_init=nn.initializers.zeros)(x).astype(jnp.float32)
        scales = np.full((1, 1, 1, channels), 0.1, np.float32)
        scales[..., _LOGITS] = 1
        return change * scales

    def _width_at(self, side: int) -> int:
        return self.width if side < _FINEST_SIDE else max(1, self.width // 2)


def composed(inputs: DetailInputs, plan: Plan) -> Maps:
    """The view, at the size of the inputs. At a source's own pose, it is that source."""
    candidates, shares = _candidates(inputs, plan)
    reach = jnp.minimum(inputs.angles[:, 0], 1)[:, None, None, None]
    added = reach * resized(plan[..., _COLOUR], candidates.shape[2])
    return sum(jnp.unstack(shares * candidates, axis=1), added)


def _candidates(inputs: DetailInputs, plan: Plan) -> tuple[Array, Array]:
    """The two warped sources, their plain blend and the decoded view, and each one's share."""

    def of_one(one: DetailInputs, plan: Array) -> tuple[Array, Array]:
        distances = one.angles + _SMALLEST_ANGLE
        shifts = plan[_SHIFTS].reshape(2, 2, *plan.shape[1:])
        pictures = []
        for source, rotation, angle, shift in zip(*one[1:], shifts, strict=True):
            x, y = warping.origins(rotation, plan[_DEPTH])
            reach = jnp.minimum(angle, 1)
            pictures.append(warping.sampled(source, x + reach * shift[0], y + reach * shift[1]))
        share = distances[0] / distances.sum()
        pictures += [(1 - share) * one.sources[0] + share * one.sources[1], one.decoded]
        # Before any training: linear interpolation for near views, and the decoder for far ones.
        near, far = jnp.log(distances)
        priors = jnp.stack([-near, -far, -near - 1, near + 2])
        return jnp.stack(pictures), jax.nn.softmax(plan[_LOGITS] + priors[:, None, None], 0)[
            ..., None
        ]

    side = inputs.sources.shape[2]
    planes = jnp.moveaxis(plan[..., : _COLOUR.start], -1, 1)
    return jax.vmap(of_one)(
        inputs, jax.image.resize(planes, (*planes.shape[:2], side, side), "linear")
    )
