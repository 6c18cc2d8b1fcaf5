"""The path between paired latents, its loss, and the solve."""

from collections.abc import Callable

import diffrax
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, Scalar

Rows = Float[Array, "batch ..."]
Times = Float[Array, " batch"]
Velocity = Callable[[Rows, Times], Rows]

SOLVERS: dict[str, Callable[[], diffrax.AbstractSolver]] = {
    "euler": diffrax.Euler,
    "heun": diffrax.Heun,
    "midpoint": diffrax.Midpoint,
    "bosh3": diffrax.Bosh3,
    "tsit5": diffrax.Tsit5,
    "dopri5": diffrax.Dopri5,
}

# The bridge's velocity is unbounded at both ends.
_BRIDGE_MARGIN = 1e-3


def path(z0: Rows, z1: Rows, t: Times, noise: Rows | None = None) -> tuple[Rows, Rows]:
    """The point z_t on the way from z0 to z1, and the velocity there.

    The path is the straight line. With `noise` = σε it is the Brownian bridge around that
    line, z_t = (1 - t) z0 + t z1 + √(t (1 - t)) σε, with t kept 1e-3 away from both ends.
    """
    t = jnp.expand_dims(t, range(1, z0.ndim))
    if noise is None:
        return z0 + t * (z1 - z0), z1 - z0
    t = jnp.clip(t, _BRIDGE_MARGIN, 1 - _BRIDGE_MARGIN)
    spread = jnp.sqrt(t * (1 - t))
    return z0 + t * (z1 - z0) + spread * noise, z1 - z0 + (1 - 2 * t) / (2 * spread) * noise


def loss(
    velocity: Velocity,
    key: PRNGKeyArray,
    z0: Rows,
    z1: Rows,
    t: ArrayLike | None = None,
    *,
    sigma: float = 0.0,
    noise: Rows | None = None,
) -> Scalar:
    """The mean square of `velocity(z_t, t) - (z1 - z0)`: equation 14 of the paper.

    The rows are pairs, and must stay so: shuffled or re-matched rows define a flow that changes
    which object a latent describes. `t` has one entry a row, and is drawn uniformly from `key`
    unless given. A positive `sigma` takes the stochastic path of `path`, with the standard normal
    `noise` if that is given.

    >>> z0, z1 = jnp.zeros((4, 3)), jnp.full((4, 3), 2.0)
    >>> float(loss(lambda z, t: jnp.ones_like(z), jax.random.key(0), z0, z1))
    1.0
    """
    z0, z1 = jnp.asarray(z0), jnp.asarray(z1)
    if z0.shape != z1.shape or z0.ndim == 0:
        raise ValueError(f"z0 and z1 must share a shape [batch, ...], got {z0.shape}, {z1.shape}")
    time_key, noise_key = jax.random.split(key)
    t = jax.random.uniform(time_key, z0.shape[:1]) if t is None else jnp.asarray(t, float)
    t = jnp.broadcast_to(t, z0.shape[:1])
    if sigma and noise is None:
        noise = jax.random.normal(noise_key, z0.shape)
    z_t, wanted = path(z0, z1, t, sigma * noise if sigma and noise is not None else None)
    return jnp.mean(jnp.square(_velocity_at(velocity, z_t, t) - wanted))


def correct(
    velocity: Velocity,
    z0: Rows,
    steps: int = 10,
    *,
    solver: str | diffrax.AbstractSolver = "euler",
) -> Rows:
    """Follows dz/dt = velocity(z, t) from t = 0 to 1 in equal steps, and returns the end point.

    `solver` is a name in `SOLVERS`, or any diffrax solver.

    >>> correct(lambda z, t: z, jnp.ones((1, 1)), steps=2).tolist()
    [[2.25]]
    """
    if steps < 1:
        raise ValueError(f"steps must be 1 or more, got {steps}")
    if isinstance(solver, str):
        if solver not in SOLVERS:
            raise ValueError(f"unknown solver {solver!r}; choose from {', '.join(SOLVERS)}")
        solver = SOLVERS[solver]()
    z0 = jnp.asarray(z0)
    z0 = z0.astype(jnp.result_type(z0, float))

    def field(t: ArrayLike, z: Rows, _: None) -> Rows:
        return _velocity_at(velocity, z, jnp.full(z.shape[:1], t)).astype(z.dtype)

    if type(solver) is diffrax.Euler:
        # The same result as diffrax's, and far quicker to trace.
        def advance(z: Rows, step: Scalar) -> tuple[Rows, None]:
            return z + field(step / steps, z, None) / steps, None

        return jax.lax.scan(advance, z0, jnp.arange(steps, dtype=float), unroll=steps == 1)[0]
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(field),
        solver,
        t0=0.0,
        t1=1.0,
        dt0=None,
        y0=z0,
        stepsize_controller=diffrax.StepTo(jnp.linspace(0.0, 1.0, steps + 1)),
        max_steps=steps,
        # A fixed grid cannot run out of steps, and the check would add a host callback.
        throw=False,
        adjoint=diffrax.DirectAdjoint(),  # The default has no forward mode.
    )
    return solution.ys[0].astype(z0.dtype)


def _velocity_at(velocity: Velocity, z: Rows, t: Times) -> Rows:
    value = jnp.asarray(velocity(z, t))
    if value.shape != z.shape:
        raise ValueError(f"velocity(z, t) must have the shape of z, {z.shape}, got {value.shape}")
    return value
