"""Flips, turns, scalings and shifts of the plane, acting on feature maps."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from rlf_jax.groups.base import EXACT, Group, Values, same_rank
from rlf_jax.resampling import bilinear

Affine = Float[Array, "... 3 3"]
FeatureMaps = Float[Array, "... height width channels"]

_SNAP = 1e-3  # In cells. cos(π/2) is not 0 in floating point, and a quarter turn must be exact.
_SEARCHED_ANGLES, _REFINEMENTS = 36, 20


class Origins(NamedTuple):
    """Where each cell of a result comes from, as fractional indices into the source.

    Outside its frame the source continues as its mirror image. `mirrors` is -1 where a cell comes
    from a copy that is mirrored along x or y, and 1 elsewhere.
    """

    rows: Float[Array, "... height width"]
    columns: Float[Array, "... height width"]
    mirrors: Float[Array, "... height width 2"]
    valid: Bool[Array, "... height width"]


@dataclasses.dataclass(frozen=True)
class Similarity(Group):
    """The similarity group of the plane, on maps `[..., height, width, channels]` of any size.

    An element is the matrix of p ↦ s R(θ) F p + t on (x, y, 1), where x points right and y down,
    in cells from the centre. It acts by (ρ(g) z)(p) = z(g⁻¹ p), read bilinearly. Flips, and
    quarter turns of a square, only permute the cells; other elements obey the group's law as
    nearly as resampling allows.

    >>> group, z = Similarity(), jnp.array([[1.0, 2.0], [3.0, 4.0]])[..., None]
    >>> group.act(group.element(angle=jnp.pi / 2), z)[..., 0].tolist()
    [[2.0, 4.0], [1.0, 3.0]]
    >>> group.valid(group.element(shift=(1, 0)), (2, 2)).tolist()
    [[False, True], [False, True]]
    """

    @property
    def dim(self) -> int:
        return 3

    def element(
        self,
        angle: ArrayLike = 0.0,
        flip: ArrayLike = False,
        scale: ArrayLike = 1.0,
        shift: ArrayLike | tuple[ArrayLike, ArrayLike] = (0.0, 0.0),
    ) -> Affine:
        """Flip left to right, turn counter-clockwise and enlarge about the centre, then shift.

        `angle` is in radians, and `shift` is `[..., 2]` or a pair: right and down, in cells.
        """
        if not isinstance(shift, tuple):
            shift = tuple(jnp.unstack(jnp.asarray(shift), axis=-1))  # type: ignore[assignment]
        if len(shift) != 2:  # type: ignore[arg-type]
            raise ValueError("shift must hold two numbers, right and down, in its last axis")
        parts = (jnp.asarray(x, jnp.float32) for x in (angle, flip, scale, *shift))  # type: ignore[misc]
        angle, flip, scale, right, down = jnp.broadcast_arrays(*same_rank(*parts))
        cos, sin, sign = scale * jnp.cos(angle), scale * jnp.sin(angle), jnp.where(flip, -1, 1)
        zero = jnp.zeros_like(cos)
        entries = [sign * cos, sin, right, -sign * sin, cos, down, zero, zero, zero + 1]
        return jnp.stack(entries, axis=-1).reshape(*cos.shape, 3, 3)

    def identity(self) -> Affine:
        return jnp.eye(3)

    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Affine:
        """Any flip and angle, a scale from 0.8 to 1.25, and a shift of up to one cell each way."""
        angle, flip, scale, right, down = jax.random.uniform(key, (5, *shape), minval=-1)
        return self.element(jnp.pi * angle, flip > 0, 1.25**scale, (right, down))

    def compose(self, g: ArrayLike, h: ArrayLike) -> Affine:
        return jnp.einsum("...ij,...jk->...ik", g, h, precision=EXACT)

    def inverse(self, g: ArrayLike) -> Affine:
        g = jnp.asarray(g, float)
        linear = g[..., :2, :2].mT / jnp.square(self.scale(g))[..., None, None]
        shift = -jnp.matmul(linear, g[..., :2, 2:], precision=EXACT)
        return g.at[..., :2, :].set(jnp.concatenate([linear, shift], axis=-1))

    def matrix(self, g: ArrayLike) -> Affine:
        """The action on points, which is the element itself."""
        return jnp.asarray(g)

    def scale(self, g: ArrayLike) -> Values:
        """How many times g enlarges."""
        return jnp.linalg.norm(jnp.asarray(g)[..., :2, 1], axis=-1)

    def angle(self, g: ArrayLike) -> Values:
        """The size of the turn that follows any flip, from 0 to π."""
        g = jnp.asarray(g)
        return jnp.abs(jnp.arctan2(g[..., 0, 1], g[..., 1, 1]))

    def features(self, g: ArrayLike) -> Float[Array, "... 6"]:
        return jnp.asarray(g)[..., :2, :].reshape(*jnp.shape(g)[:-2], 6)

    def act(self, g: ArrayLike, z: ArrayLike) -> FeatureMaps:
        """The moved maps, in the same frame. What enters from outside is z's mirror image."""
        z = jnp.asarray(z)
        if z.ndim < 3:
            raise ValueError(f"{self} acts on maps [..., height, width, channels], got {z.shape}")
        rows, columns, *_ = self.origins(g, z.shape[-3:-1])
        read = jnp.vectorize(bilinear, signature="(h,w,c),(h,w),(h,w)->(h,w,c)")
        z, rows, columns = same_rank(z, rows[..., None], columns[..., None])
        return read(z, rows[..., 0], columns[..., 0]).astype(jnp.result_type(z, float))

    def valid(self, g: ArrayLike, grid: tuple[int, ...]) -> Bool[Array, "... height width"]:
        """The cells of a result on a `(height, width)` grid that come from inside the frame."""
        return self.origins(g, grid).valid

    def origins(self, g: ArrayLike, grid: tuple[int, ...]) -> Origins:
        """g⁻¹ p for the centre p of each cell."""
        sides = np.array(grid[::-1], np.float32)
        cells = np.moveaxis(np.indices(grid, np.float32)[::-1], 0, -1) - (sides - 1) / 2
        points = np.concatenate([cells, np.ones((*grid, 1), np.float32)], axis=-1)
        found = jnp.einsum(
            "...ij,hwj->...hwi", self.inverse(g)[..., :2, :], points, precision=EXACT
        )
        sides = np.expand_dims(sides, tuple(range(found.ndim - 1)))
        found += (sides - 1) / 2
        slack = jax.lax.stop_gradient(jnp.round(found) - found)
        found += jnp.where(jnp.abs(slack) < _SNAP, slack, 0)
        copy = jnp.floor((found + 0.5) / sides)
        is_mirrored, inside = copy % 2 == 1, found - copy * sides
        columns, rows = jnp.unstack(jnp.where(is_mirrored, sides - 1 - inside, inside), axis=-1)
        return Origins(rows, columns, jnp.where(is_mirrored, -1.0, 1.0), (copy == 0).all(axis=-1))

    def on_finer_grid(self, g: ArrayLike, factor: float) -> Affine:
        """The same motion, for a grid with `factor` times as many cells each way, or for pixels."""
        return jnp.asarray(g, float).at[..., :2, 2].multiply(factor)

    def align(self, z_from: ArrayLike, z_to: ArrayLike) -> Affine:
        """A search over flips and angles, then Gauss-Newton steps, which find a small shift."""
        find = jnp.vectorize(self._align, signature="(h,w,c),(h,w,c)->(3,3)")
        return find(*same_rank(jnp.asarray(z_from, float), jnp.asarray(z_to, float)))

    def _align(self, z_from: FeatureMaps, z_to: FeatureMaps) -> Affine:
        def residual(g: Affine) -> Array:
            valid = self.valid(g, z_to.shape[:2])[..., None]
            return jnp.where(valid, self.act(g, z_from) - z_to, 0).ravel() / jnp.sqrt(valid.sum())

        def refined(_: int, g: Affine) -> Affine:
            def nudged(step: Array) -> Affine:
                return self.compose(self.element(step[0], False, jnp.exp(step[1]), step[2:]), g)

            slopes = jax.jacfwd(lambda step: residual(nudged(step)))(jnp.zeros(4))
            return nudged(-jnp.linalg.lstsq(slopes, residual(g))[0])

        angles = np.linspace(0, 2 * np.pi, _SEARCHED_ANGLES, endpoint=False)
        tried = self.element(angles[:, None], np.array([[False, True]])).reshape(-1, 3, 3)
        best = tried[jax.lax.map(lambda g: jnp.square(residual(g)).sum(), tried).argmin()]
        return jax.lax.fori_loop(0, _REFINEMENTS, refined, best)
