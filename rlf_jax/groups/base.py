"""The interface that every group shares."""

import abc

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, Shaped

Latents = Float[Array, "... dim channels"]
Elements = Shaped[Array, "..."]
Values = Float[Array, "..."]

# Accelerators round float32 products to fewer bits by default, which breaks orthogonality.
EXACT = jax.lax.Precision.HIGHEST


class Group(abc.ABC):
    """A group together with one real orthogonal representation of it.

    Groups are immutable and hashable, so they can be static arguments of `jax.jit`. Elements
    are plain arrays, and the leading axes of all arguments broadcast. A new group defines the
    abstract methods, and is then ready to be trained with; the others have usable defaults.
    """

    @property
    @abc.abstractmethod
    def dim(self) -> int:
        """The size of the representation."""

    @abc.abstractmethod
    def identity(self) -> Elements:
        """The element that changes nothing."""

    @abc.abstractmethod
    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Elements:
        """Uniformly distributed elements."""

    @abc.abstractmethod
    def compose(self, g: ArrayLike, h: ArrayLike) -> Elements:
        """The product gh: first h, then g."""

    @abc.abstractmethod
    def inverse(self, g: ArrayLike) -> Elements:
        """The element that undoes g."""

    @abc.abstractmethod
    def matrix(self, g: ArrayLike) -> Float[Array, "... dim dim"]:
        """The representation ρ(g)."""

    @abc.abstractmethod
    def act(self, g: ArrayLike, z: ArrayLike) -> Latents:
        """ρ(g) z, for latents `[..., dim, channels]`."""

    @abc.abstractmethod
    def align(self, z_from: ArrayLike, z_to: ArrayLike) -> Elements:
        """The g that best carries `z_from` onto `z_to`, in the least-squares sense."""

    def relative(self, source: ArrayLike, target: ArrayLike) -> Elements:
        """The g of a pair of poses: target · source⁻¹."""
        return self.compose(target, self.inverse(source))

    def angle(self, g: ArrayLike) -> Values:
        """How far g is from the identity, in radians from 0 to π.

        The default is the angle between ρ(g) and ρ(1), taken as vectors.
        """
        cosine = jnp.trace(self.matrix(g), axis1=-2, axis2=-1) / self.dim
        return jnp.arccos(jnp.clip(cosine, -1, 1))

    def features(self, g: ArrayLike) -> Float[Array, "... features"]:
        """What a network is told about g. The default is where it takes three fixed vectors."""
        vectors = np.random.RandomState(0).standard_normal((self.dim, 3)).astype(np.float32)
        moved = self.act(g, vectors)
        return moved.reshape(*moved.shape[:-2], 3 * self.dim)

    def mirrored(self, g: ArrayLike) -> Elements:
        """The g of a pair, once both of its pictures are flipped left to right."""
        raise NotImplementedError(f"{self} defines no mirrored(g), so augment.mirror must be off")

    def turn(self, pose: ArrayLike, angles: ArrayLike) -> Elements:
        """The g that takes the camera round the object's vertical, from a view at `pose`."""
        raise NotImplementedError(f"{self} defines no turn(pose, angles)")

    def residual_angle(self, predicted: Latents, target: Latents) -> Values:
        """The angle that is left between two latents, in radians."""
        return self.angle(self.align(predicted, target))

    def angle_errors(self, predicted: Latents, target: Latents) -> dict[str, Values]:
        """The residual angle as it is reported: as 1 - cos, and in degrees."""
        angle = self.residual_angle(predicted, target)
        return {"angle_error": one_minus_cos(angle), "angle_error_degrees": jnp.degrees(angle)}

    def _as_latents(self, z: ArrayLike) -> Latents:
        z = jnp.asarray(z)
        if z.ndim < 2 or z.shape[-2] != self.dim:
            raise ValueError(f"{self} acts on latents [..., {self.dim}, channels], got {z.shape}")
        return z


def one_minus_cos(angle: Values) -> Values:
    # The direct form rounds small angles to nothing in float32.
    return 2 * jnp.square(jnp.sin(angle / 2))


def same_rank(*arrays: Array) -> list[Array]:
    """Prepends axes, so that the arrays broadcast even where rank promotion is forbidden."""
    rank = max(array.ndim for array in arrays)
    return [jnp.expand_dims(array, range(rank - array.ndim)) for array in arrays]
