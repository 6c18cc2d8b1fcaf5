"""The interface that every group shares."""

import abc
import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray, Shaped

Latents = Float[Array, "... dim channels"]
Elements = Shaped[Array, "..."]
Values = Float[Array, "..."]

# Accelerators round float32 products to fewer bits by default, which breaks orthogonality.
EXACT = jax.lax.Precision.HIGHEST


class Group(abc.ABC):
    """A group together with one real representation ρ of it, as in equation 1.

    Groups are immutable and hashable, so they can be static arguments of `jax.jit`. Elements
    are plain arrays, and the leading axes of all arguments broadcast. A new group defines the
    abstract methods, and is then ready to be trained with; the others have usable defaults.

    >>> from rlf_jax.groups import SO2
    >>> group, z = SO2(1), jnp.array([[5.0], [1.0], [2.0]])
    >>> group.act(jnp.pi, z).round().tolist()
    [[5.0], [-1.0], [-2.0]]
    >>> round(float(group.align(z, group.act(group.relative(0.5, 1.2), z))), 3)
    0.7
    """

    @property
    @abc.abstractmethod
    def dim(self) -> int:
        """The size of the representation: N_G in section 3.1."""

    @abc.abstractmethod
    def identity(self) -> Elements:
        """The element that changes nothing: ρ(1) = I."""

    @abc.abstractmethod
    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Elements:
        """Uniformly distributed elements."""

    @abc.abstractmethod
    def compose(self, g: ArrayLike, h: ArrayLike) -> Elements:
        """The product gh, which is first h and then g: ρ(gh) = ρ(g) ρ(h)."""

    @abc.abstractmethod
    def inverse(self, g: ArrayLike) -> Elements:
        """The element that undoes g: ρ(g⁻¹) ρ(g) = I."""

    def matrix(self, g: ArrayLike) -> Float[Array, "... dim dim"]:
        """The representation ρ(g). For rotations it is equation 7's ⊕ D_l(g)."""
        return self.act(g, jnp.eye(self.dim))

    @abc.abstractmethod
    def act(self, g: ArrayLike, z: ArrayLike) -> Latents:
        """ρ(g) z, for latents `[..., dim, channels]`. For z = Φ(x), it is equation 8's z0."""

    @abc.abstractmethod
    def align(self, z_from: ArrayLike, z_to: ArrayLike) -> Elements:
        """The g that minimises ‖z_to - ρ(g) z_from‖², as in equations 17 and 18."""

    def relative(self, source: ArrayLike, target: ArrayLike) -> Elements:
        """The g of a pair of poses: target · source⁻¹."""
        return self.compose(target, self.inverse(source))

    def angle(self, g: ArrayLike) -> Values:
        """How far g is from the identity, in radians from 0 to π.

        The default is 2 atan(‖ρ(g) - I‖ / ‖ρ(g) + I‖). Where ρ is orthogonal, that is the angle
        between the two matrices, taken as vectors.
        """
        rho, eye = same_rank(self.matrix(g), jnp.eye(self.dim))
        return 2 * jnp.arctan2(*(jnp.linalg.norm(x, axis=(-2, -1)) for x in (rho - eye, rho + eye)))

    def features(self, g: ArrayLike) -> Float[Array, "... features"]:
        """A vector that describes g to a network. By default it is ρ(g) on three fixed vectors."""
        moved = self.act(g, _fixed_vectors(self.dim, 3))
        return moved.reshape(*moved.shape[:-2], 3 * self.dim)

    def mirrored(self, g: ArrayLike) -> Elements:
        """The g of a pair, once both of its pictures are flipped left to right: m g m⁻¹."""
        raise NotImplementedError(f"{self} defines no mirrored(g), so augment.mirror must be off")

    def turn(self, pose: ArrayLike, angles: ArrayLike) -> Elements:
        """The g that takes the camera round the object's vertical, from a view at `pose`."""
        raise NotImplementedError(f"{self} defines no turn(pose, angles)")

    @property
    def has_angles(self) -> bool:
        """Whether latents have an angle between them: ρ is orthogonal, and `align` finds g."""
        return _has_angles(self)

    def residual_angle(self, predicted: Latents, target: Latents) -> Values:
        """The angle that is left between two latents, in radians: that of `align`'s element."""
        return self.angle(self.align(predicted, target))

    def angle_errors(self, predicted: Latents, target: Latents) -> dict[str, Values]:
        """The residual angle δ as it is reported: section 4.2's 1 - cos δ, and in degrees.

        It is empty unless the group `has_angles`.
        """
        if not self.has_angles:
            return {}
        angle = self.residual_angle(predicted, target)
        return {"angle_error": one_minus_cos(angle), "angle_error_degrees": jnp.degrees(angle)}

    # What `pose.estimate` searches with.

    @property
    def resolution(self) -> float:
        """The smallest `angle` at which `pose.estimate` looks for two separate answers."""
        return np.pi / 3

    def varying(self, z: ArrayLike) -> Latents:
        """z without the part that no element changes."""
        moves, directions = least_moved(self)
        fixed = directions[moves < 1e-3]
        return jnp.einsum("ij,...jc->...ic", np.eye(self.dim) - fixed.T @ fixed, z, precision=EXACT)

    def grid(self) -> Elements | np.ndarray:
        """Elements that cover the group closely enough to start a search from."""
        return self.sample(jax.random.key(0), (4096,))

    def nudges(self, steps: np.ndarray) -> Elements | np.ndarray:
        """Moves for a local search: for each step, the identity and elements near that `angle`."""
        elements = jnp.concatenate([self.identity()[None], self.grid()])
        ratios = self.angle(elements)[None] / steps[:, None]
        misses, nearest = jax.lax.top_k(-abs(ratios - 1), min(26, len(elements)))
        return elements[jnp.pad(jnp.where(misses > -1, nearest, 0), ((0, 0), (1, 0)))]

    def _as_latents(self, z: ArrayLike) -> Latents:
        z = jnp.asarray(z)
        require_shape(z, (self.dim, None), f"{self} acts on latents [..., {self.dim}, channels]")
        return z


def require_shape(x: Array, ending: tuple[int | None, ...], message: str) -> None:
    chex.assert_shape(x, (..., *ending), custom_message=message, exception_type=ValueError)


@functools.cache
def least_moved(group: Group) -> tuple[Float[np.ndarray, " dim"], Float[np.ndarray, "dim dim"]]:
    """How far the group moves each row of an orthonormal basis, least first, and that basis."""
    with jax.ensure_compile_time_eval():
        matrices = np.asarray(jax.jit(group.matrix)(group.sample(jax.random.key(0), (32,))))
    moves = (matrices - np.eye(group.dim)).reshape(-1, group.dim)
    _, sizes, directions = np.linalg.svd(moves, full_matrices=False)
    return sizes[::-1], directions[::-1].astype(np.float32)


@functools.cache
def _has_angles(group: Group) -> bool:
    def probe(key: PRNGKeyArray) -> Bool[Array, ""]:
        z = jnp.broadcast_to(_fixed_vectors(group.dim, 8), (16, group.dim, 8))
        moved = group.act(group.sample(key, (16,)), z)
        found = group.act(group.align(z, moved), z)
        after, before = (jnp.linalg.norm(x, axis=-2) for x in (moved, z))
        keeps_lengths = jnp.allclose(after, before, rtol=1e-2)
        return keeps_lengths & (jnp.linalg.norm(found - moved) < jnp.linalg.norm(z - moved) / 3)

    with jax.ensure_compile_time_eval():
        try:
            return bool(jax.jit(probe)(jax.random.key(0)))
        except NotImplementedError:
            return False


def _fixed_vectors(dim: int, count: int) -> Float[np.ndarray, "dim count"]:
    return np.random.RandomState(0).standard_normal((dim, count)).astype(np.float32)


def one_minus_cos(angle: Values) -> Values:
    # The direct form rounds small angles to nothing in float32.
    return 2 * jnp.square(jnp.sin(angle / 2))


def same_rank(*arrays: Array) -> list[Array]:
    """Prepends axes, so that the arrays broadcast even where rank promotion is forbidden."""
    rank = max(array.ndim for array in arrays)
    return [jnp.expand_dims(array, range(rank - array.ndim)) for array in arrays]
