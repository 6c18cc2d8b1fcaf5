"""Refuses latents that are clearly another encoder's, or scaled otherwise than the caller says.

An encoder is known by its texture: the directions in which a latent's 3 x 3 neighbourhoods differ
from their means. Each packaged encoder has an angular Gaussian over those (Tyler, 1987), which
`benchmarks.steering.recognition` fits.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Scalar

from rlf_jax.errors import UserError
from rlf_jax.networks.layers import Maps
from rlf_jax.steering import packaged
from rlf_jax.steering.arrays import when_known
from rlf_jax.steering.conventions import Scaling

Latents = Float[np.ndarray, "batch height width 4"]

FILE = packaged.FOLDER / "textures.npz"
DIRECTIONS = 32  # Nine cells of four channels, less each channel's mean.
_ROWS, _NEIGHBOURHOODS_A_SIDE = 4, 32  # No more are looked at.
_FEWEST_CELLS = 8  # A side. Less is never clear evidence.
_FLAT = 0.05  # A texture below this share of the latents' size is no evidence.
# In nats a neighbourhood: the lead over white noise and over the other encoder that counts as
# clear, and the spread of that lead, which asks more of a small grid.
_CLEAR, _SPREAD = 0.5, 16


def check(rows: Maps, scaling: Scaling, usual_size: Any, encoder: str) -> None:
    """`usual_size` bounds their root mean square, unless it is None. This works under `jit` too."""

    def refuse(known: tuple[Any, ...]) -> None:
        (some, size), usual = known
        if not np.isfinite(size):
            raise UserError("the latents hold NaN or infinite values")
        found = encoder in packaged.ENCODERS.values() and recognised(some)
        if found and packaged.ENCODERS[found] != encoder:
            raise UserError(
                f"these look like the latents of {packaged.ENCODERS[found]}, and this steerer is "
                f'for {encoder}; use the steerer "{found}", or give check=False'
            )
        if usual is not None and (size > usual[1] or 0 < size < usual[0]):
            raise UserError(
                f"with their scaling undone, these latents have a root mean square of {size:.3g}, "
                f"and the encoder's have {usual[0]:.3g} to {usual[1]:.3g}; give as scaling_factor "
                "what they were multiplied by (0.18215 for Stable Diffusion 1, 0.13025 for SDXL), "
                "or 1 if nothing"
            )

    when_known(refuse, (_excerpt(rows, scaling), usual_size))


def recognised(z: Latents) -> str | None:
    """The name of the packaged steerer whose encoder clearly made these, if there is one."""
    if z.shape[-1] != 4 or min(z.shape[1:3]) < _FEWEST_CELLS or not z.any():
        return None
    x = neighbourhoods(z)
    floor = DIRECTIONS * _FLAT**2 * np.square(z, dtype=float).mean()
    lengths = np.square(x).sum(axis=-1) + floor
    likelihoods = {
        name: DIRECTIONS / 2 * np.log(lengths / (((x @ form) * x).sum(axis=-1) + floor)).mean()
        for name, form in _precisions().items()
    }
    second, best = sorted(likelihoods, key=likelihoods.__getitem__)
    lead = likelihoods[best] - likelihoods[second] - _SPREAD / np.sqrt(x.shape[1])
    return best if min(likelihoods[best], lead) > _CLEAR else None


def neighbourhoods(z: Latents) -> Float[np.ndarray, "batch neighbourhoods 36"]:
    down, across = (-(-(side - 2) // _NEIGHBOURHOODS_A_SIDE) for side in z.shape[1:3])
    windows = np.lib.stride_tricks.sliding_window_view(z, (3, 3), (1, 2))[:, ::down, ::across]
    return (windows - windows.mean((-2, -1), float, keepdims=True)).reshape(len(z), -1, 36)


@functools.cache
def _precisions() -> dict[str, Float[np.ndarray, "36 36"]]:
    with np.load(FILE) as stored:
        return dict(stored)


@jax.jit
def _excerpt(rows: Maps, scaling: Scaling) -> tuple[Array, Scalar]:
    z = scaling.undone(jax.lax.stop_gradient(rows))
    return z[:: -(-len(z) // _ROWS)], jnp.sqrt(jnp.square(z).mean())
