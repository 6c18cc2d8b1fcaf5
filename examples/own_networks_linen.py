"""Your own arrays and Linen networks, to a trained model and its report in runs/linen."""

import math

import flax.linen as nn
import jax

import rlf_jax
from rlf_jax import data


class Network(nn.Module):
    shape: tuple[int, ...]  # Of one output: a latent for the encoder, a picture for the decoder.

    @nn.compact
    def __call__(self, x: jax.Array, train: bool) -> jax.Array:
        x = nn.BatchNorm(not train, momentum=0.9)(nn.Dense(256)(x.reshape(len(x), -1)))
        x = nn.Dropout(0.05, deterministic=not train)(nn.gelu(x))
        return 0.1 * nn.Dense(math.prod(self.shape))(x).reshape(len(x), *self.shape)


def main(workdir: str = "runs/linen", steps: int = 2000) -> rlf_jax.Model:
    rendered = data.render_views(data.Rendering(objects=40), 16)  # Stands in for your arrays.
    views = data.from_arrays(rendered.images[:], rendered.poses, rendered.objects)
    config = rlf_jax.config.named("so2_custom:smoke")
    config.autoencoder.steps = steps
    latent = (2 * config.latent.max_degree + 1, config.latent.channels)
    encoder, decoder = Network(latent), Network((16, 16, 3))
    rlf_jax.train(config, workdir, views, encoder=encoder, decoder=decoder)

    model = rlf_jax.load(workdir, encoder=encoder, decoder=decoder)
    scores = rlf_jax.evaluate(model, data.render_views(data.Rendering(objects=9, seed=1), 16))
    print({row: round(measures["psnr"], 2) for row, measures in scores.items()})
    return model


if __name__ == "__main__":
    main()
