"""A velocity network with its weights and scales: a pytree that corrects latents."""

import functools
from typing import Any, NamedTuple

import chex
import flax.struct
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Inexact, PRNGKeyArray, Scalar

from rlf_jax.flow import matching
from rlf_jax.flow.dtypes import as_complex, as_real, mean_square
from rlf_jax.flow.matching import Rows, Times

Context = Float[Array, "batch features"] | None


class Scales(NamedTuple):
    """What brings a network's input and output to unit size, whatever the latents' scale."""

    mean: Inexact[Array, "..."]
    spread: Scalar
    residual: Scalar

    @classmethod
    def of(cls, z0: Rows, z1: Rows) -> "Scales":
        mean = jnp.mean(z0, axis=0)
        spread, residual = (jnp.sqrt(mean_square(x)) for x in (z0 - mean[None], z1 - z0))
        spread = jnp.where(spread > 0, spread, jnp.where(residual > 0, residual, 1))
        return cls(mean, spread, jnp.maximum(residual, 1e-6 * spread))


class Corrector(flax.struct.PyTreeNode):
    """The learned flow ψ₁ of section 3.2. Calling it is pure; leading axes are a batch.

    Its velocity is v(z, t) = r · network((z - mean) / spread, t, context), where r is the size of
    a residual z1 - z0. The network meets complex latents as a last axis of their two parts.

    >>> from rlf_jax.networks.velocity import MLPVelocity
    >>> z = jnp.ones((2, 3))
    >>> untrained = Corrector(None, Scales.of(z, 2 * z), MLPVelocity(width=2, depth=0), steps=1)
    >>> untrained.initialised(jax.random.key(0), None)(z[0]).tolist()  # It starts as the identity.
    [1.0, 1.0, 1.0]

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
        message = f"this corrector takes latents that end in {shape}"
        chex.assert_shape(z, (..., *shape), custom_message=message, exception_type=ValueError)
        if self._is_complex:
            z = z.astype(jnp.result_type(z, jnp.complex64))
        elif jnp.iscomplexobj(z):
            raise ValueError("this corrector was fitted to real latents, and these are complex")
        rows = z.reshape(-1, *shape)
        return self._solve(rows, self._context_rows(context, len(rows))).reshape(z.shape)

    def velocity(
        self, z: Rows, t: Times, context: Context = None, start: Rows | None = None
    ) -> Rows:
        """v(z, t), in the latents' own units. `start` is z0, for a network that sees it."""
        inputs = self._inputs(z, t, context, start)
        output = self.network.apply({"params": self.params}, *inputs)
        if (found := jnp.shape(output)) != inputs[0].shape:
            raise ValueError(f"a velocity field must return {inputs[0].shape}, got {found}")
        output = output.astype(jnp.float32) * self.scales.residual
        return as_complex(output) if self._is_complex else output

    def initialised(self, key: PRNGKeyArray, context: Context) -> "Corrector":
        """With new weights, for contexts like this one row."""
        z = self.scales.mean[None]
        variables = self.network.init(key, *self._inputs(z, jnp.zeros(1), context, z))
        return self.replace(params=variables["params"])

    @property
    def _is_complex(self) -> bool:
        return jnp.iscomplexobj(self.scales.mean)

    @jax.jit  # Or each call outside `jit` would compile the solver anew.
    def _solve(self, z0: Rows, context: Context) -> Rows:
        velocity = functools.partial(self.velocity, context=context, start=z0)
        return matching.correct(velocity, z0, self.steps, solver=self.solver)

    def _inputs(self, z: Rows, t: Times, context: Context, start: Rows | None) -> list[Any]:
        def standard(x: Any) -> Rows:
            x = (x - self.scales.mean[None]) / self.scales.spread
            return as_real(x) if self._is_complex else x

        if context is not None and self.context_scales is not None:
            context = (context - self.context_scales[:1]) / self.context_scales[1:]
        return [standard(z), t, context, *([standard(start)] if self.sees_start else [])]

    def _context_rows(self, context: Any, count: int) -> Context:
        if self.context_scales is None:
            return context
        features = self.context_scales.shape[1]
        if jnp.iscomplexobj(context):
            raise ValueError("a context must be real")
        if context is None or jnp.asarray(context).size not in (features, count * features):
            raise ValueError(f"this corrector needs a context of {features} values for each latent")
        return jnp.broadcast_to(jnp.asarray(context).reshape(-1, features), (count, features))
