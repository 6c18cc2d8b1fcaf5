"""The interface that every group shares."""

import abc

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, Shaped

Latents = Float[Array, "... dim channels"]
Elements = Shaped[Array, "..."]

# Accelerators round float32 products to fewer bits by default, which breaks orthogonality.
EXACT = jax.lax.Precision.HIGHEST


class Group(abc.ABC):
    """A group together with one real orthogonal representation of it.

    Groups are immutable and hashable, so they can be static arguments of `jax.jit`. Elements
    are plain arrays, and the leading axes of all arguments broadcast.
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

    def _as_latents(self, z: ArrayLike) -> Latents:
        z = jnp.asarray(z)
        if z.ndim < 2 or z.shape[-2] != self.dim:
            raise ValueError(f"{self} acts on latents [..., {self.dim}, channels], got {z.shape}")
        return z


def same_rank(*arrays: Array) -> list[Array]:
    """Prepends axes, so that the arrays broadcast even where rank promotion is forbidden."""
    rank = max(array.ndim for array in arrays)
    return [jnp.expand_dims(array, range(rank - array.ndim)) for array in arrays]
