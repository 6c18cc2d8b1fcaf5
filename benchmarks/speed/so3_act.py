"""`SO3(8).act` on 256 rotations x 128 channels, beside each way that e3nn-jax offers.

python -m benchmarks.speed.so3_act
"""

import functools

import e3nn_jax as e3nn
import jax
import jax.numpy as jnp
from jaxtyping import Array

from benchmarks.timing import hardware, race
from rlf_jax.groups import SO3

GROUP, BATCH, CHANNELS = SO3(8), 256, 128
DEGREES = range(GROUP.max_degree + 1)


def e3nn_blocks(g: Array, z: Array) -> Array:
    blocks = [e3nn.Irrep(d, 1).D_from_matrix(g) @ z[:, GROUP.rows(d)] for d in DEGREES]
    return jnp.concatenate(blocks, axis=1)


def e3nn_dense(g: Array, z: Array) -> Array:
    return jax.vmap(e3nn.Irreps([(1, (d, 1)) for d in DEGREES]).D_from_matrix)(g) @ z


def e3nn_transform(g: Array, z: Array) -> Array:
    """In e3nn's own memory layout, so that it pays for no transpose."""
    irreps = e3nn.Irreps([(CHANNELS, (d, 1)) for d in DEGREES])
    return jax.vmap(e3nn.IrrepsArray.transform_by_matrix)(
        e3nn.IrrepsArray(irreps, z.reshape(BATCH, -1)), g
    ).array


def main() -> None:
    g, h = GROUP.sample(jax.random.key(0), (2, BATCH))
    z = jax.random.normal(jax.random.key(1), (BATCH, GROUP.dim, CHANNELS))
    ways = {way.__name__: way for way in (GROUP.act, e3nn_blocks, e3nn_dense, e3nn_transform)}
    times = race({name: functools.partial(jax.jit(way), g, z) for name, way in ways.items()}, 30)
    print(hardware())
    for name, milliseconds in times.items():
        print(f"{name:<16}{milliseconds:7.2f} ms  {milliseconds / times['act']:5.2f} x")
    matrix = jax.jit(GROUP.matrix)
    product = jnp.matmul(matrix(g), matrix(h), precision="highest")
    print(f"homomorphism error {jnp.abs(matrix(GROUP.compose(g, h)) - product).max():.1e}")


if __name__ == "__main__":
    main()
