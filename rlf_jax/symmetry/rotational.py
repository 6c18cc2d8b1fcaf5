"""An object's own rotational symmetry, read from its latent.

About one axis, s(θ) = ⟨z, ρ(θ) z⟩ / ‖z‖² is Σ_m E_m cos mθ, with degree 0 left out. It returns to
1 at every n-th of a turn exactly when all the energy E_m is at multiples of n.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from rlf_jax.groups import SO2, RotationGroup, rotations
from rlf_jax.groups.base import EXACT, Latents
from rlf_jax.groups.wigner import generators

ROUND = 0  # The order of an object that every turn about the axis leaves unchanged.
_TOLERANCE = 0.1


class RotationalSymmetry(NamedTuple):
    """The order about each axis: 1 for none, n for n-fold, and `ROUND`.

    SO(2) has one axis. For SO(3) they are the latent's three principal axes, in the camera's frame.
    """

    orders: Int[Array, "... axes"]
    axes: Float[Array, "... axes 3"]


def rotational_symmetry(
    group: RotationGroup, z: ArrayLike, typical_energy: ArrayLike = 0.0
) -> RotationalSymmetry:
    """For each axis, the largest n for which a turn by 2π/n keeps 90% of the latent's energy.

    A round object has the order 0, and almost no energy above degree 0. To recognise one, give the
    energy that other objects have above degree 0 as `typical_energy`.

    >>> z = jnp.zeros((13, 1)).at[jnp.array([5, 11])].set(1)  # Degrees 3 and 6.
    >>> rotational_symmetry(SO2(6), z).orders.tolist()
    [3]
    """
    z = jnp.asarray(z)
    if isinstance(group, SO2):
        by_frequency = group.energy(z)[..., None, 1:]
        axes = jnp.broadcast_to(jnp.array([0.0, 0, 1]), (*z.shape[:-2], 1, 3))
    else:
        by_frequency, axes = _about_principal_axes(group, z)
    total = group.energy(z)[..., 1:].sum(axis=-1)[..., None]
    frequencies = np.arange(1, group.max_degree + 1)
    out_of_step = (frequencies[:, None] % frequencies != 0).astype(np.float32)
    fits = jnp.matmul(by_frequency, out_of_step, precision=EXACT) <= _TOLERANCE * total[..., None]
    orders = group.max_degree - jnp.argmax(fits[..., ::-1], axis=-1)
    allowed = _TOLERANCE * jnp.maximum(total, jnp.asarray(typical_energy) / 2)
    return RotationalSymmetry(jnp.where(by_frequency.sum(axis=-1) <= allowed, ROUND, orders), axes)


def angle_modulo_symmetry(
    group: RotationGroup, predicted: Latents, target: Latents, symmetry: RotationalSymmetry
) -> Float[Array, "..."]:
    """The paper's residual angle in radians, less any turn that leaves the target unchanged."""
    orders = symmetry.orders
    if isinstance(group, SO2):
        angles = jnp.abs(jnp.angle(group.overlap(predicted, target)))
        degrees = jnp.broadcast_to(jnp.arange(1, group.max_degree + 1), angles.shape)
        telling = (degrees % jnp.maximum(orders, 1) == 0) & (orders != ROUND)
        return jnp.sum(telling * angles / degrees, -1) / jnp.maximum(telling.sum(-1), 1)
    q = rotations.to_quaternion(group.align(predicted, target), order="wxyz")[..., None, :]
    twist = jnp.sum(q[..., 1:] * symmetry.axes, axis=-1)
    period = np.pi / jnp.maximum(orders, 1)
    half_twist = (jnp.arctan2(twist, q[..., 0]) + period / 2) % period - period / 2
    cosine = jnp.hypot(q[..., 0], twist) * jnp.where(orders == ROUND, 1, jnp.cos(half_twist))
    return 2 * jnp.arccos(jnp.minimum(cosine.max(axis=-1), 1))


def _about_principal_axes(
    group: RotationGroup, z: Latents
) -> tuple[Float[Array, "... 3 frequencies"], Float[Array, "... 3 3"]]:
    turning = generators(group.max_degree)
    rates = jnp.einsum("aij,...jc->...aic", turning, z, precision=EXACT)
    # How fast the latent changes about each axis. A symmetry's axis is an eigenvector of this.
    frame = jnp.linalg.eigh(jnp.einsum("...aic,...bic->...ab", rates, rates, precision=EXACT))[1].mT
    frame *= jnp.sign(jnp.linalg.det(frame))[..., None, None]
    upright = jnp.stack([jnp.roll(frame, 2 - axis, axis=-2) for axis in range(3)], axis=-3)
    energy = jnp.square(group.act(upright, z[..., None, :, :])).sum(axis=-1)
    frequency_of_row = np.abs(turning[2]).sum(axis=1).round()
    bins = (frequency_of_row[:, None] == np.arange(1, group.max_degree + 1)).astype(np.float32)
    return jnp.matmul(energy, bins, precision=EXACT), frame
