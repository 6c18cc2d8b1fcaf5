"""A group of your own, in this one file: turns of the hue, beside turns of the object.

It trains into runs/hue, and draws runs/hue/grid.png: one picture from each side in each colour.
"""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from PIL import Image

import rlf_jax
from rlf_jax import data, groups


@dataclasses.dataclass(frozen=True)
class Hue(groups.Group):
    """An element k rolls red, green and blue by k places, and so it does a latent's rows."""

    @property
    def dim(self) -> int:
        return 3

    def identity(self) -> Array:
        return jnp.zeros((), int)

    def sample(self, key: Array, shape: tuple[int, ...] = ()) -> Array:
        return jax.random.randint(key, shape, 0, 3)

    def compose(self, g: ArrayLike, h: ArrayLike) -> Array:
        return jnp.add(g, h) % 3

    def inverse(self, g: ArrayLike) -> Array:
        return jnp.negative(g) % 3

    def matrix(self, g: ArrayLike) -> Array:
        return jnp.stack([jnp.roll(jnp.eye(3), k, axis=0) for k in range(3)])[g]

    def act(self, g: ArrayLike, z: ArrayLike) -> Array:
        return self.matrix(g) @ z

    def align(self, z_from: ArrayLike, z_to: ArrayLike) -> Array:
        fits = [jnp.sum(self.act(k, z_from) * z_to, axis=(-2, -1)) for k in range(3)]
        return jnp.stack(fits).argmax(axis=0)


def main(workdir: str = "runs/hue", steps: int = 4000, objects: int = 300) -> rlf_jax.Model:
    group = groups.Product(groups.SO2(2), Hue())
    rendered = data.render_views(data.Rendering(objects=objects), 16)
    hues = np.random.default_rng(0).integers(3, size=len(rendered))
    images = [np.roll(image, k, axis=-1) for image, k in zip(rendered.images[:], hues, strict=True)]
    views = data.from_arrays(images, group.pair(rendered.poses, hues), rendered.objects)

    config = rlf_jax.config.named("so2_custom:smoke")
    config.autoencoder.steps = steps
    model = rlf_jax.train(config, workdir, views, group=group)

    g = group.pair(np.radians(np.arange(0, 360, 45))[None], np.arange(3)[:, None])
    grid = np.vstack([np.hstack(row) for row in jax.jit(model.predict)(images[0], g)])
    Image.fromarray(np.uint8(255 * grid)).save(f"{workdir}/grid.png")
    return model


if __name__ == "__main__":
    main()
