"""Real Wigner-D matrices, as polynomials in the entries of the rotation matrix.

D_l is the top-degree part of D_(l-1) ⊗ R. That recursion has no Euler angles in it, so it is
smooth at the identity, at half turns and at the poles.
"""

import functools
import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float
from scipy import linalg

from rlf_jax.groups.base import EXACT


def wigner_blocks(
    rotation: Float[Array, "... 3 3"], max_degree: int
) -> list[Float[Array, "... _ _"]]:
    """D_0(R) to D_L(R), defined by Y_l(Rx) = D_l(R) Y_l(x) on real spherical harmonics."""
    batch = rotation.shape[:-2]
    # With the batch last, each step is two plain matrix products and not many tiny ones.
    first = jnp.moveaxis(rotation.reshape(-1, 3, 3), 0, -1)
    blocks = [jnp.ones_like(first[:1, :1]), first]
    for degree in range(2, max_degree + 1):
        blocks.append(_next_block(blocks[-1], first, coupling(degree).astype(rotation.dtype)))
    return [
        jnp.moveaxis(block, -1, 0).reshape(*batch, *block.shape[:2])
        for block in blocks[: max_degree + 1]
    ]


def _next_block(
    below: Float[Array, "below below batch"],
    rotation: Float[Array, "3 3 batch"],
    projection: Float[np.ndarray, "rows below 3"],
) -> Float[Array, "rows rows batch"]:
    """C (D ⊗ R) Cᵀ, without forming the Kronecker product."""
    left = jnp.tensordot(projection.transpose(2, 0, 1), below, axes=1, precision=EXACT)
    turned = sum(left[a].swapaxes(0, 1)[:, None] * rotation[a][None, :, None] for a in range(3))
    return jnp.tensordot(projection, turned, axes=2, precision=EXACT).swapaxes(0, 1)


@functools.cache
def coupling(degree: int) -> Float[np.ndarray, "rows below 3"]:
    """The Clebsch-Gordan projection from (l - 1) ⊗ 1 onto l, in the real basis."""
    below = 2 * degree - 1
    coefficients = np.zeros((2 * degree + 1, below, 3))
    for i in range(below):
        for j in range(3):
            # Coupling to the highest degree has this closed form.
            ways = math.comb(below - 1, i) * math.comb(2, j)
            coefficients[i + j, i, j] = math.sqrt(ways / math.comb(2 * degree, i + j))
    from_real = np.kron(_complex_to_real(degree - 1), _complex_to_real(1)).conj().T
    real = _complex_to_real(degree) @ coefficients.reshape(2 * degree + 1, -1) @ from_real
    return real.real.reshape(coefficients.shape)


def _complex_to_real(degree: int) -> Complex[np.ndarray, "rows rows"]:
    """Q with Y_real = Q Y_complex. It removes the Condon-Shortley phase."""
    q = np.zeros((2 * degree + 1, 2 * degree + 1), complex)
    q[degree, degree] = 1
    for m in range(1, degree + 1):
        columns = [degree - m, degree + m]
        q[degree + m, columns] = np.array([1, (-1) ** m]) / math.sqrt(2)
        q[degree - m, columns] = np.array([1j, -1j * (-1) ** m]) / math.sqrt(2)
    # In order of m, degree 1 is (y, z, x).
    return q[[2, 0, 1]] if degree == 1 else q


@functools.cache
def generators(max_degree: int) -> Float[np.ndarray, "3 dim dim"]:
    """The derivatives of the whole representation at the identity, about x, y and z."""
    blocks = []
    for degree in range(max_degree + 1):
        m = np.arange(-degree, degree + 1)
        raising = np.diag(np.sqrt(degree * (degree + 1) - m[:-1] * m[1:]), -1)
        momenta = np.stack([(raising + raising.T) / 2, (raising - raising.T) / 2j, np.diag(m)])
        q = _complex_to_real(degree)
        blocks.append((q @ (1j * momenta.conj()) @ q.conj().T).real)
    return np.stack([linalg.block_diag(*axis) for axis in zip(*blocks, strict=True)]).astype(
        np.float32
    )
