"""LPIPS (Zhang et al. 2018) with VGG-16, through the optional lpips-nnx."""

import importlib.util
from typing import Any

import jax.numpy as jnp

from rlf_jax.errors import UserError
from rlf_jax.evaluation.metrics import Images, Values

_SMALLEST_SIDE = 16
_INSTALL = 'run pip install -c constraints.txt ".[lpips]" in the rlf_jax checkout'


def network(wanted: bool, side: int) -> tuple[Any, str]:
    """The network and no note, or None and the reason. Nothing ever stands in for it."""
    if not wanted:
        reason = "it was not asked for (rlf evaluate --lpips)"
    elif side < _SMALLEST_SIDE:
        reason = f"VGG-16 needs images of {_SMALLEST_SIDE} pixels or more"
    else:
        try:
            return _pretrained(), ""
        except UserError as error:
            reason = str(error)
    return None, f"LPIPS is not measured: {reason}"


def _pretrained() -> Any:
    if importlib.util.find_spec("lpips_nnx") is None:
        raise UserError(f"it needs lpips-nnx; {_INSTALL}")
    try:
        # Not at the top: with some releases of jax, importing flax.nnx raises.
        nnx, library = map(importlib.import_module, ("flax.nnx", "lpips_nnx"))
    except Exception as error:
        raise UserError(
            f"lpips-nnx does not import with the installed jax and flax ({type(error).__name__}); "
            f"{_INSTALL}"
        ) from error
    try:
        return library.LPIPS(rngs=nnx.Rngs(0))
    except Exception as error:  # A failed download or a damaged file must not lose the rest.
        # The library downloads in place, and takes whatever it finds there for the whole file.
        file = library.weights.CACHE_DIR / "vgg16.safetensors"
        remedy = f"delete {file}, which may be cut short," if file.exists() else "go online"
        raise UserError(
            f"its VGG-16 weights could not be had ({type(error).__name__}); "
            f"{remedy} and run rlf evaluate --lpips"
        ) from error


def lpips(network: Any, prediction: Images, target: Images) -> Values:
    """For a batch of images in [0, 1]. Grey ones are repeated in three channels."""
    shape = (*target.shape[:-1], 3)
    a, b = (jnp.broadcast_to(2 * jnp.clip(x, 0, 1) - 1, shape) for x in (prediction, target))
    return network(a, b).reshape(len(target))
