"""Checking that a group is what it says, before hours of training rest on it."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from rlf_jax.errors import UserError
from rlf_jax.groups.base import Elements, Group

_PAIRS = 256
_TOLERANCE = 2e-3


def check_laws(group: Group, elements: ArrayLike | None = None) -> None:
    """Raises a `ValueError` that names the first law that the group breaks.

    Equation 1 can hold only if ρ is a representation: ρ(1) = I, ρ(gh) = ρ(g) ρ(h) and
    ρ(g⁻¹) ρ(g) = I. Also `act` must multiply by `matrix`, and `relative` and `mirrored` must agree
    with `compose`. The laws are tried on samples, and on `elements` such as a dataset's poses.

    >>> from rlf_jax.groups import SO2
    >>> class Slipped(SO2):
    ...     def inverse(self, g):
    ...         return g
    >>> check_laws(Slipped(1))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    rlf_jax.errors.UserError: Slipped(max_degree=1) breaks the law ρ(g⁻¹) ρ(g) = I...
    """
    try:
        with jax.default_matmul_precision("highest"):
            errors = jax.jit(_errors, static_argnums=0)(group, _some_of(elements))
    except Exception as error:  # The group is the user's own program.
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise UserError(
            f"{group} must be hashable, and work under jit on batches of elements and on latents "
            f"[..., dim, channels]: {reason}"
        ) from error
    for law, miss in zip(_LAWS, errors, strict=False):
        if not miss < _TOLERANCE:
            raise UserError(f"{group} breaks the law {law}, with a relative error of {miss:.2g}")


_LAWS = (
    "ρ(identity()) = I",
    "ρ(gh) = ρ(g) ρ(h), where gh is compose(g, h)",
    "ρ(g⁻¹) ρ(g) = I, where g⁻¹ is inverse(g)",
    "act(g, z) = matrix(g) @ z",
    "compose(relative(g, h), g) = h",
    "mirrored(gh) = mirrored(g) mirrored(h)",
)


def _errors(group: Group, given: Elements | None) -> list[Array]:
    """In the order of `_LAWS`."""
    g, h = (group.sample(jax.random.key(seed), (_PAIRS,)) for seed in range(2))
    if given is not None:
        g, h = jnp.concatenate([g, given[0]]), jnp.concatenate([h, given[1]])
    rho, gh, eye = group.matrix, group.compose(g, h), jnp.eye(group.dim)
    z = np.random.default_rng(0).standard_normal((len(g), group.dim, 2), np.float32)
    errors = [
        _error(rho(group.identity()), eye, eye),
        _error(rho(gh), rho(g), rho(h)),
        _error(jnp.broadcast_to(eye, (len(g), *eye.shape)), rho(group.inverse(g)), rho(g)),
        _error(group.act(g, z), rho(g), z),
        _error(rho(h), rho(group.relative(g, h)), rho(g)),
    ]
    try:
        return [*errors, _error(*(rho(group.mirrored(x)) for x in (gh, g, h)))]
    except NotImplementedError:
        return errors


def _error(product: Array, a: Array, b: Any) -> Array:
    """The most by which `product` misses a @ b, as a share of the terms that rounding acts on."""
    if product.shape != (wanted := a @ b).shape:
        raise ValueError(f"it returned {product.shape} where {wanted.shape} is due")
    sizes = (abs(a) @ abs(b)).max(axis=(-2, -1))
    return (abs(product - wanted).max(axis=(-2, -1)) / sizes).max()


def _some_of(elements: ArrayLike | None) -> np.ndarray | None:
    if elements is None:
        return None
    return np.random.default_rng(0).choice(np.asarray(elements), (2, _PAIRS))
