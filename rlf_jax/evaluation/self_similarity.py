"""Whether an object looks alike from several sides, by the views that a model predicts of it.

Its latent cannot tell: an encoder learns to make much of the faintest mark that shows the pose.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rlf_jax.groups import SO2, SO3, rotations
from rlf_jax.groups.base import Elements, Latents
from rlf_jax.model import Images, Model
from rlf_jax.symmetry.rotational import ROUND, rotational_symmetry

_FRAMES = 60
_ORDERS = (ROUND, 6, 5, 4, 3, 2)
# Of the picture's variance; midway between the round objects and the others on COIL's `val`.
_ALIKE = 0.16


def order(model: Model, picture: Images) -> int:
    """n if each n-th of a turn about some axis leaves the picture nearly as it is, or `ROUND`."""
    if not isinstance(model.group, SO2 | SO3):
        return 1
    shares = np.asarray(_differences(model, picture))
    return next((n for n, share in zip(_ORDERS, shares, strict=True) if share < _ALIKE), 1)


@jax.jit
def _differences(model: Model, picture: Images) -> Float[Array, " orders"]:
    """For each order, the variance among views that should be alike, about the best axis."""
    z = model.encode(picture)
    views = model.decode(model.group.act(_orbits(model, z), z))
    # A model that cannot draw the object blurs every side alike.
    error = jnp.square(views[0, 0] - picture).mean()
    alike = (views.reshape(len(views), n or _FRAMES, -1) for n in _ORDERS)
    variances = jnp.stack([x.var(axis=1, ddof=1).mean(axis=1).min() for x in alike])
    return (variances + error) / picture.var()


def _orbits(model: Model, z: Latents) -> Elements:
    """Whole turns, `[axes, frames, ...]`. For SO(3) the axes are the latent's principal ones."""
    angles = jnp.linspace(0, 2 * jnp.pi, _FRAMES, endpoint=False)
    if not isinstance(model.group, SO3):
        return angles[None]
    vectors = rotational_symmetry(model.group, z).axes[:, None] * jnp.sin(angles / 2)[None, :, None]
    scalars = jnp.broadcast_to(jnp.cos(angles / 2)[:, None], (3, _FRAMES, 1))
    return rotations.from_quaternion(jnp.concatenate([scalars, vectors], -1), order="wxyz")
