"""One picture in, any side under any light out. It trains into runs/turn_and_sun.

In runs/turn_and_sun/grid.png, a new object turns along each row, and the sun moves down the rows.
"""

import jax
import numpy as np
from PIL import Image

import rlf_jax
from rlf_jax import data, groups


def main(workdir: str = "runs/turn_and_sun", config: str = "so2xso2_turn_and_sun") -> np.ndarray:
    model = rlf_jax.train(config, workdir)
    assert isinstance(model.group, groups.Product)
    new = data.Rendering("turn_and_sun", views=2, objects=1, seed=1)
    view = data.render_views(new, model.image_shape[0])

    turns, suns = np.radians(np.arange(0, 360, 45)), np.radians([20, 55, 90, 125, 160])
    g = model.group.relative(view.poses[0], model.group.pair(turns[None], suns[:, None]))
    pictures = jax.jit(model.predict)(view.images[0], g)
    grid = (255 * np.vstack([np.hstack(row) for row in pictures])).astype(np.uint8)
    Image.fromarray(grid).save(f"{workdir}/grid.png")
    return grid


if __name__ == "__main__":
    main()
