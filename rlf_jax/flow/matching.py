"""The path between paired latents, its loss, and the solve."""

from collections.abc import Callable
from typing import Any

import chex
import diffrax
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Inexact, PRNGKeyArray, Scalar

from rlf_jax.flow.dtypes import as_complex, as_real, mean_square, widened

Rows = Inexact[Array, "batch ..."]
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
    """Equation 13: the point z_t = (1 - t) z0 + t z1, and the velocity z1 - z0 there.

    With `noise` = σε it is appendix F's Brownian bridge around that line,
    z_t = (1 - t) z0 + t z1 + √(t (1 - t)) σε, with t kept 1e-3 away from both ends.

    >>> z_t, velocity = path(jnp.array([[1.0]]), jnp.array([[5.0]]), jnp.array([0.25]))
    >>> z_t.tolist(), velocity.tolist()
    ([[2.0]], [[4.0]])
    """
    t = jnp.expand_dims(t, range(1, z0.ndim))
    if noise is None:
        return z0 + t * (z1 - z0), z1 - z0
    t = jnp.clip(t, _BRIDGE_MARGIN, 1 - _BRIDGE_MARGIN)
    spread = jnp.sqrt(t * (1 - t))
    return z0 + t * (z1 - z0) + spread * noise, z1 - z0 + (1 - 2 * t) / (2 * spread) * noise


def loss(
    velocity: Velocity,
    key: PRNGKeyArray | None,
    z0: Rows,
    z1: Rows,
    t: ArrayLike | None = None,
    *,
    sigma: float = 0.0,
    noise: Rows | None = None,
) -> Scalar:
    """Equation 14: the mean of |velocity(z_t, t) - (z1 - z0)|² along `path`.

    The rows are pairs, and must stay so (equations 9 to 12): shuffled or re-matched rows define a
    flow that changes which object a latent describes. `t` has one entry a row. A positive `sigma`
    takes the stochastic path, with the standard normal `noise`. `key` draws whichever of `t` and
    `noise` is needed and not given.

    >>> z0, z1 = jnp.zeros((4, 3)), jnp.full((4, 3), 2.0)
    >>> float(loss(lambda z, t: jnp.ones_like(z), jax.random.key(0), z0, z1))
    1.0
    """
    z0, z1 = widened(z0), widened(z1)
    require_pairs(z0, z1)
    if t is None:
        t = jax.random.uniform(_subkey(key, 0), z0.shape[:1])
    if sigma and noise is None:
        noise = jax.random.normal(_subkey(key, 1), z0.shape, jnp.result_type(z0, z1))
    t = jnp.broadcast_to(jnp.asarray(t, float), z0.shape[:1])
    z_t, wanted = path(z0, z1, t, sigma * noise if sigma and noise is not None else None)
    return mean_square(_velocity_at(velocity, z_t, t) - wanted)


def correct(
    velocity: Velocity,
    z0: Rows,
    steps: int = 10,
    *,
    solver: str | diffrax.AbstractSolver = "euler",
) -> Rows:
    """Equation 5, solved: ψ₁(z0) = z0 + ∫ velocity(z_t, t) dt from 0 to 1, in equal steps.

    `solver` is a name in `SOLVERS`, or any diffrax solver. `velocity` is given latents of z0's
    dtype, and the result has it too. The steps are summed in float32 or wider.

    >>> correct(lambda z, t: z, jnp.ones((1, 1)), steps=2).tolist()
    [[2.25]]
    """
    if steps < 1:
        raise ValueError(f"steps must be 1 or more, got {steps}")
    if isinstance(solver, str):
        if solver not in SOLVERS:
            raise ValueError(f"unknown solver {solver!r}; choose from {', '.join(SOLVERS)}")
        solver = SOLVERS[solver]()
    dtype, start = jnp.result_type(jnp.asarray(z0), float), widened(z0)

    def slope(z: Rows, t: ArrayLike) -> Rows:
        times = jnp.full(z.shape[:1], t, start.real.dtype)
        return _velocity_at(velocity, z.astype(dtype), times).astype(start.dtype)

    if steps == 1 and type(solver) is diffrax.Euler:  # One sum needs no solver.
        return (start + slope(start, 0)).astype(dtype)
    if not jnp.iscomplexobj(start):
        return _solve(slope, start, steps, solver).astype(dtype)
    # diffrax vouches only for real states.
    end = _solve(lambda z, t: as_real(slope(as_complex(z), t)), as_real(start), steps, solver)
    return as_complex(end)


class _EqualSteps(diffrax.ConstantStepSize):
    """Its state also holds the latest point, since diffrax's `ys` fails under `jax.shard_map`."""

    def init(self, terms: Any, t0: Any, t1: Any, y0: Any, *rest: Any) -> Any:  # type: ignore[override]
        first_end, state = super().init(terms, t0, t1, y0, *rest)
        return first_end, (state, y0)

    def adapt_step_size(self, t0: Any, t1: Any, y0: Any, y1: Any, *rest: Any) -> Any:  # type: ignore[override]
        *others, (state, _) = rest
        *step, state, result = super().adapt_step_size(t0, t1, y0, y1, *others, state)  # type: ignore[call-arg]
        return *step, (state, y1), result


def _solve(
    slope: Callable[[Rows, Any], Rows], z0: Rows, steps: int, solver: diffrax.AbstractSolver
) -> Rows:
    # Python numbers and no `throw`: diffrax checks arrays in host callbacks, which bar exporting.
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(lambda t, z, _: slope(z, t)),
        solver,
        t0=0.0,
        t1=1.0,
        dt0=1 / steps,
        y0=z0,
        stepsize_controller=_EqualSteps(),
        saveat=diffrax.SaveAt(controller_state=True),
        max_steps=steps,
        throw=False,
        adjoint=diffrax.DirectAdjoint(),  # The default has no forward mode.
    )
    return solution.controller_state[1].astype(z0.dtype)


def require_pairs(z0: Rows, z1: Rows) -> None:
    message = "z0 and z1 must share a shape [pairs, ...]"
    shape = (None, ...) if z0.ndim == 0 else z0.shape
    chex.assert_shape([z0, z1], shape, custom_message=message, exception_type=ValueError)


def _subkey(key: PRNGKeyArray | None, index: int) -> PRNGKeyArray:
    if key is None:
        raise ValueError("without a key, give t, and with a positive sigma also noise")
    return jax.random.split(key)[index]


def _velocity_at(velocity: Velocity, z: Rows, t: Times) -> Rows:
    value = jnp.asarray(velocity(z, t))
    message = "velocity(z, t) must have the shape of z"
    chex.assert_shape(value, z.shape, custom_message=message, exception_type=ValueError)
    return value
