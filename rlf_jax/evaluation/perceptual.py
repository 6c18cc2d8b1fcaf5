"""LPIPS (Zhang et al. 2018) with VGG-16, through the optional lpips-nnx."""

import importlib
from typing import Any

import jax.numpy as jnp
from flax import nnx

from rlf_jax.evaluation.metrics import Images, Values

_SMALLEST_SIDE = 16


def network(wanted: bool, side: int) -> tuple[Any, str]:
    """The network and no note, or None and the reason. Nothing ever stands in for it."""
    if not wanted:
        reason = "it was not asked for (rlf evaluate --lpips)"
    elif side < _SMALLEST_SIDE:
        reason = f"VGG-16 needs images of {_SMALLEST_SIDE} pixels or more"
    else:
        try:
            return importlib.import_module("lpips_nnx").LPIPS(rngs=nnx.Rngs(0)), ""
        except ImportError:
            reason = 'it needs pip install ".[lpips]" in the rlf_jax checkout'
        except Exception as error:  # A failed download or a damaged file must not lose the rest.
            reason = f"its VGG-16 weights could not be had ({type(error).__name__})"
    return None, f"LPIPS is not measured: {reason}"


def lpips(network: Any, prediction: Images, target: Images) -> Values:
    """For a batch of images in [0, 1]. Grey ones are repeated in three channels."""
    shape = (*target.shape[:-1], 3)
    a, b = (jnp.broadcast_to(2 * jnp.clip(x, 0, 1) - 1, shape) for x in (prediction, target))
    return network(a, b).reshape(len(target))
