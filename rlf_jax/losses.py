"""The paper's three losses, in its own symbols.

Φ is the encoder, Ψ the decoder, x a picture and g∘x the same object seen from g. Equation 8 names
the two latents that each loss is about:

    z0 = ρ(g) Φ(x)    the source's latent, rotated
    z1 = Φ(g∘x)       the true view's latent

The paper's ‖·‖² is a sum, and here it is a mean over every element.
"""

import functools
from collections.abc import Callable

import jax
from jaxtyping import Array, Float, Scalar

from rlf_jax import flow
from rlf_jax.flow.corrector import Context, Corrector
from rlf_jax.flow.dtypes import mean_square
from rlf_jax.flow.matching import Rows, Times
from rlf_jax.groups.base import Latents

Images = Float[Array, "..."]  # Or whatever else the decoder makes.
Decoder = Callable[[Latents], Images]
Distance = Callable[[Images, Images], Scalar]
Parts = dict[str, Scalar]


def squared_error(a: Array, b: Array) -> Scalar:
    """‖a - b‖², the distance in equations 2 and 15.

    >>> import jax.numpy as jnp
    >>> float(squared_error(jnp.array([1.0, 3.0]), jnp.zeros(2)))
    5.0
    """
    return mean_square(a - b)


def autoencoder(
    decode: Decoder,
    z0: Latents,
    z1: Latents,
    gx: Images,
    *,
    weight: float = 1.0,
    distance: Distance = squared_error,
) -> tuple[Scalar, Parts]:
    """Equation 2, which trains Φ and Ψ: ‖g∘x - Ψ(z0)‖² + w ‖z1 - z0‖², and its two terms.

    The paper's `weight` w is 1.

    >>> import jax.numpy as jnp
    >>> z0, z1, gx = jnp.full((3, 2), 1.0), jnp.full((3, 2), 2.0), jnp.full((3, 2, 1), 4.0)
    >>> float(autoencoder(lambda z: z[..., None], z0, z1, gx)[0])  # 3² + 1²
    10.0
    """
    prediction = distance(decode(z0), gx)
    equivariance = squared_error(z0, z1)
    loss = prediction + weight * equivariance
    return loss, {"prediction": prediction, "equivariance": equivariance}


def correction(
    corrector: Corrector,
    z0: Rows,
    z1: Rows,
    t: Times,
    context: Context = None,
    *,
    sigma: float = 0.0,
    noise: Rows | None = None,
) -> Scalar:
    """Equation 14, which trains the velocity field v: ‖v(z_t, t) - (z1 - z0)‖².

    It is `flow.loss` divided by the residual's usual mean square, so a field that does nothing
    scores about 1 at any scale. With t always 0, v learns the whole residual as a single step.

    >>> import jax.numpy as jnp
    >>> from rlf_jax.flow.corrector import Scales
    >>> from rlf_jax.networks.velocity import MLPVelocity
    >>> z0, z1 = jnp.zeros((2, 3)), jnp.full((2, 3), 8.0)
    >>> untrained = Corrector(None, Scales.of(z0, z1), MLPVelocity(width=2, depth=0))
    >>> float(correction(untrained.initialised(jax.random.key(0), None), z0, z1, jnp.zeros(2)))
    1.0
    """
    velocity = functools.partial(corrector.velocity, context=context, start=z0)
    loss = flow.loss(velocity, None, z0, z1, t, sigma=sigma, noise=noise)
    return loss / corrector.scales.residual**2


def decoder(
    decode: Decoder,
    corrected: Latents,
    gx: Images,
    z: Latents,
    x: Images,
    *,
    weight: float = 0.1,
    distance: Distance = squared_error,
) -> tuple[Scalar, Parts]:
    """Equation 15, which fine-tunes Ψ alone: ‖g∘x - Ψ(sg ψ₁(z0))‖² + λ ‖x - Ψ(sg Φ(x))‖².

    `corrected` is ψ₁(z0), `z` is Φ(x), and sg stops the gradient. The second term, whose `weight`
    is λ, is the one that section 3.3 adds.

    >>> import jax.numpy as jnp
    >>> z, x = jnp.ones((3, 2)), jnp.full((3, 2, 1), 3.0)
    >>> float(decoder(lambda z: z[..., None], z, 2 * x, z, x, weight=0.5)[0])  # 5² + 2² / 2
    27.0
    """
    corrected, z = jax.lax.stop_gradient((corrected, z))
    prediction = distance(decode(corrected), gx)
    reconstruction = distance(decode(z), x)
    loss = prediction + weight * reconstruction
    return loss, {"prediction": prediction, "reconstruction": reconstruction}
