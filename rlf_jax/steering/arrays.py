"""Arguments that may be numbers, NumPy arrays, PyTorch tensors or JAX's tracers."""

import numbers
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from rlf_jax.errors import UserError


def as_array(x: Any) -> Any:
    """A PyTorch tensor as an array of the same dtype. Anything else is returned as it is."""
    if not hasattr(x, "detach"):
        return x
    # Through DLPack, since NumPy has no bfloat16; and copied, since the caller may write to it.
    return jnp.array(jnp.from_dlpack(x.detach().cpu().contiguous()), copy=True)


def as_floats(name: str, value: Any) -> Any:
    """In float32. Unless it is traced, it stays in NumPy, so that `jit` knows its values."""
    try:
        value = jax.tree.map(lambda x: x.tolist() if hasattr(x, "detach") else x, value)
        array = jnp.asarray(value) if is_traced(value) else np.asarray(value)
        if array.dtype.kind in "OSUc":
            raise TypeError
        return array.astype(np.float32)
    except (TypeError, ValueError):
        raise UserError(f"{name} must be a number, or an array of numbers") from None


def as_key(key: Any) -> PRNGKeyArray:
    if isinstance(key, numbers.Integral) and not isinstance(key, bool):
        return jax.random.key(int(key))
    try:
        jax.eval_shape(jax.random.split, key)
    except (TypeError, ValueError):
        raise UserError("key must be one random key of JAX, or an integer seed") from None
    return key


def is_traced(tree: Any) -> bool:
    return any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(tree))


def when_known(check: Callable[[Any], None], tree: Any) -> None:
    """Calls `check` on NumPy arrays: at once, or for traced ones when the program runs."""

    def on_host(tree: Any) -> None:
        check(jax.tree.map(np.asarray, tree))

    if is_traced(tree):
        jax.debug.callback(on_host, tree)
    else:
        on_host(tree)
