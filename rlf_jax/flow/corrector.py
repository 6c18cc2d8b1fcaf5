"""A velocity network with its weights and scales: a pytree that corrects latents."""

import functools
from typing import Any, NamedTuple

import flax.struct
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, Scalar

from rlf_jax.flow import matching
from rlf_jax.flow.matching import Rows, Times

Context = Float[Array, "batch features"] | None


class Scales(NamedTuple):
    """What brings a network's input and output to unit size, whatever the latents' scale."""

    mean: Float[Array, "..."]
    spread: Scalar
    residual: Scalar

    @classmethod
    def of(cls, z0: Rows, z1: Rows) -> "Scales":
        mean = jnp.mean(z0, axis=0)
        spread, residual = (jnp.sqrt(jnp.mean(jnp.square(x))) for x in (z0 - mean[None], z1 - z0))
        spread = jnp.where(spread > 0, spread, jnp.where(residual > 0, residual, 1))
        return cls(mean, spread, jnp.maximum(residual, 1e-6 * spread))


class Corrector(flax.struct.PyTreeNode):
    """Carries latents along a learned flow. Calling it is pure; leading axes are a batch.

    Attributes:
        losses: From `fit_corrector`: the `training` and `validation` error after each of its
            `steps`, as shares of the error with no correction.
    """

    params: Any
    scales: Scales
    network: Any = flax.struct.field(pytree_node=False)
    steps: int = flax.struct.field(pytree_node=False, default=10)
    solver: str = flax.struct.field(pytree_node=False, default="euler")
    sees_start: bool = flax.struct.field(pytree_node=False, default=False)
    context_scales: Float[Array, "2 features"] | None = None  # The means and the spreads.
    losses: dict[str, Array] | None = None

    @property
    def helps(self) -> Array:
        """False where `fit_corrector` found nothing better than no correction."""
        return self.scales.residual > 0

    def __call__(self, z: ArrayLike, context: ArrayLike | None = None) -> Rows:
        z, shape = jnp.asarray(z), self.scales.mean.shape
        if z.shape[z.ndim - len(shape) :] != shape:
            raise ValueError(f"this corrector takes latents that end in {shape}, got {z.shape}")
        rows = z.reshape(-1, *shape)
        context = self._context_rows(context, len(rows))
        velocity = functools.partial(self.velocity, context=context, start=rows)
        return matching.correct(velocity, rows, self.steps, solver=self.solver).reshape(z.shape)

    def velocity(
        self, z: Rows, t: Times, context: Context = None, start: Rows | None = None
    ) -> Rows:
        output = self.network.apply({"params": self.params}, *self._inputs(z, t, context, start))
        if jnp.shape(output) != z.shape:
            raise ValueError(f"a velocity field must return {z.shape}, got {jnp.shape(output)}")
        return output.astype(jnp.float32) * self.scales.residual

    def initialised(self, key: PRNGKeyArray, context: Context) -> "Corrector":
        """With new weights, for contexts like this one row."""
        z = self.scales.mean[None]
        variables = self.network.init(key, *self._inputs(z, jnp.zeros(1), context, z))
        return self.replace(params=variables["params"])

    def _inputs(self, z: Rows, t: Times, context: Context, start: Rows | None) -> list[Any]:
        def standard(x: Any) -> Rows:
            return (x - self.scales.mean[None]) / self.scales.spread

        if context is not None and self.context_scales is not None:
            context = (context - self.context_scales[:1]) / self.context_scales[1:]
        return [standard(z), t, context, *([standard(start)] if self.sees_start else [])]

    def _context_rows(self, context: Any, count: int) -> Context:
        if self.context_scales is None:
            return context
        features = self.context_scales.shape[1]
        if context is None or jnp.asarray(context).size not in (features, count * features):
            raise ValueError(f"this corrector needs a context of {features} values for each latent")
        return jnp.broadcast_to(jnp.asarray(context).reshape(-1, features), (count, features))
