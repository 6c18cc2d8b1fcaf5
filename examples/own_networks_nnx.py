"""Your own arrays and NNX networks, to a trained model and its report in runs/nnx."""

import jax
import numpy as np
from flax import nnx

import rlf_jax
from rlf_jax import data


class Network(nnx.Module):
    def __init__(self, inputs: tuple[int, ...], shape: tuple[int, ...], rngs: nnx.Rngs) -> None:
        self.shape, self.first = shape, nnx.Linear(int(np.prod(inputs)), 256, rngs=rngs)
        self.norm, self.drop = (
            nnx.BatchNorm(256, momentum=0.9, rngs=rngs),
            nnx.Dropout(0.05, rngs=rngs),
        )
        self.last = nnx.Linear(256, int(np.prod(shape)), rngs=rngs)

    def __call__(self, x: jax.Array) -> jax.Array:
        x = self.drop(nnx.gelu(self.norm(self.first(x.reshape(len(x), -1)))))
        return 0.1 * self.last(x).reshape(len(x), *self.shape)


def main(workdir: str = "runs/nnx", steps: int = 2000) -> rlf_jax.Model:
    rendered = data.render_views(data.Rendering(objects=40), 16)  # Stands in for your arrays.
    views = data.from_arrays(rendered.images[:], rendered.poses, rendered.objects)
    config, rngs = rlf_jax.config.named("so2_custom:smoke"), nnx.Rngs(0)
    config.autoencoder.steps = steps
    image, latent = (16, 16, 3), (2 * config.latent.max_degree + 1, config.latent.channels)
    encoder, decoder = Network(image, latent, rngs), Network(latent, image, rngs)
    model = rlf_jax.train(config, workdir, views, encoder=encoder, decoder=decoder)
    scores = rlf_jax.evaluate(model, data.render_views(data.Rendering(objects=9, seed=1), 16))
    print({row: round(measures["psnr"], 2) for row, measures in scores.items()})
    return model


if __name__ == "__main__":
    main()
