"""Other ways of writing a 3D rotation. Each function names its convention; angles are radians."""

import functools
from typing import Literal

import jax.numpy as jnp
from jax.scipy.spatial.transform import Rotation
from jaxtyping import Array, ArrayLike, Float

from rlf_jax.groups.base import EXACT, require_shape, same_rank

Rotations = Float[Array, "... 3 3"]
QuaternionOrder = Literal["wxyz", "xyzw"]


def about_axis(axis: Literal["x", "y", "z"], angle: ArrayLike) -> Rotations:
    """The right-handed rotation about a coordinate axis: exp(angle · [axis]×).

    >>> about_axis("z", jnp.pi / 2).round().astype(int).tolist()
    [[0, -1, 0], [1, 0, 0], [0, 0, 1]]
    """
    cos, sin = jnp.cos(angle), jnp.sin(angle)
    zero, one = jnp.zeros_like(cos), jnp.ones_like(cos)
    entries = jnp.stack([one, zero, zero, zero, cos, -sin, zero, sin, cos], axis=-1)
    about_x = entries.reshape(*cos.shape, 3, 3)
    return jnp.roll(about_x, "xyz".index(axis), axis=(-2, -1))


def from_euler_zyz(alpha: ArrayLike, beta: ArrayLike, gamma: ArrayLike) -> Rotations:
    """Rz(α) Ry(β) Rz(γ): the active Z-Y-Z angles of the paper's section 2.2 and appendix B.

    >>> from_euler_zyz(jnp.pi / 2, jnp.pi / 2, 0.0)[:, 2].round().astype(int).tolist()  # z to y.
    [0, 1, 0]
    """
    return _product(about_axis("z", alpha), about_axis("y", beta), about_axis("z", gamma))


def from_camera_angles(
    azimuth: ArrayLike, elevation: ArrayLike, roll: ArrayLike = 0.0
) -> Rotations:
    """The object-to-camera rotation of a camera that looks at the origin.

    It is Rz(-roll) Rx(elevation - π/2) Rz(-azimuth - π/2).
    World Z is up, azimuth runs counter-clockwise from +X, and elevation is above the horizon.
    The camera has x right and y up, and looks along -z. A positive roll turns the camera
    counter-clockwise as its user sees it, so the picture turns clockwise.

    >>> from_camera_angles(0.0, 0.0)[:, 2].round().astype(int).tolist()  # Z is the picture's up.
    [0, 1, 0]
    """
    return _product(
        about_axis("z", -jnp.asarray(roll)),
        about_axis("x", jnp.asarray(elevation) - jnp.pi / 2),
        about_axis("z", -jnp.asarray(azimuth) - jnp.pi / 2),
    )


def from_quaternion(quaternion: ArrayLike, *, order: QuaternionOrder) -> Rotations:
    """The rotation of a Hamilton quaternion of any length. `order` has no default, on purpose.

    For a unit q = (w, v), it is I + 2w [v]× + 2 [v]×².

    >>> turn = from_quaternion(jnp.array([0, 0, 0.38268, 0.92388]), order="xyzw")
    >>> [round(value, 3) for value in turn[:, 0].tolist()]
    [0.707, 0.707, 0.0]
    """
    quaternion = jnp.asarray(quaternion)
    require_shape(quaternion, (4,), "a quaternion is [..., 4]")
    if _is_scalar_first(order):
        quaternion = jnp.roll(quaternion, -1, axis=-1)
    return Rotation.from_quat(quaternion).as_matrix()


def to_quaternion(rotation: ArrayLike, *, order: QuaternionOrder) -> Float[Array, "... 4"]:
    """The unit Hamilton quaternion q of equation 19: w = cos(θ/2) >= 0 and v = sin(θ/2) axis.

    >>> [round(x, 3) for x in to_quaternion(about_axis("z", jnp.pi / 2), order="wxyz").tolist()]
    [0.707, 0.0, 0.0, 0.707]
    """
    turn = Rotation.from_matrix(1.0 * jnp.asarray(rotation))
    return turn.as_quat(canonical=True, scalar_first=_is_scalar_first(order))


def wahba(source: Float[Array, "... 3 n"], target: Float[Array, "... 3 n"]) -> Rotations:
    """The rotation R that minimises ‖target - R source‖², as in equations 18 and 23.

    With target sourceᵀ = U S Vᵀ, it is equation 24's U diag(1, 1, det U det V) Vᵀ, and so never a
    mirror. Where the vectors leave R open, it is one of the minimisers.

    >>> turn = about_axis("z", jnp.pi / 2)
    >>> bool(jnp.allclose(wahba(jnp.eye(3), 2 * turn), turn, atol=1e-3))
    True
    """
    source, target = same_rank(source, target)
    u, _, vt = jnp.linalg.svd(jnp.matmul(target, source.mT, precision=EXACT))
    handedness = jnp.sign(jnp.linalg.det(u) * jnp.linalg.det(vt))
    return _product(u.at[..., 2].multiply(handedness[..., None]), vt)


def _is_scalar_first(order: str) -> bool:
    if order not in ("wxyz", "xyzw"):
        raise ValueError(f"order must be 'wxyz' or 'xyzw', got {order!r}")
    return order == "wxyz"


def _product(*matrices: Rotations) -> Rotations:
    return functools.reduce(functools.partial(jnp.matmul, precision=EXACT), same_rank(*matrices))
