"""Latents of any dtype: half precision, integers and complex numbers."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float, Inexact, Scalar


def widened(z: ArrayLike) -> Inexact[Array, "..."]:
    """In float32 or wider. A small step added to a bfloat16 is rounded away."""
    z = jnp.asarray(z)
    return z.astype(jnp.promote_types(z.dtype, jnp.float32))


def mean_square(x: Inexact[Array, "..."]) -> Scalar:
    """The mean of |x|², which stands for the paper's ‖x‖² in every loss."""
    return jnp.mean(jnp.square(x.real) + jnp.square(x.imag) if jnp.iscomplexobj(x) else x * x)


def as_real(z: Complex[Array, "..."]) -> Float[Array, "... 2"]:
    return jnp.stack([z.real, z.imag], axis=-1)


def as_complex(parts: Float[Array, "... 2"]) -> Complex[Array, "..."]:
    return jax.lax.complex(parts[..., 0], parts[..., 1])
