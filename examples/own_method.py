"""A new method, with its own row in the paper's table 2.

rlf --config=examples/own_method.py --config.data.path=mnist/ --workdir=runs/table2
"""

import flax.linen as nn
import jax
from ml_collections import ConfigDict

from rlf_jax import config, rivals


class Gated(rivals.Method):
    """No group acts here: the features of g gate the hidden layer of a plain autoencoder."""

    width: int = 512

    @nn.compact
    def predict(self, sources: jax.Array, g: jax.Array) -> jax.Array:
        pixels = self.task.standardised(sources).reshape(len(sources), -1)
        gates = nn.Dense(self.width)(nn.gelu(nn.Dense(self.width)(self.task.group.features(g))))
        hidden = nn.gelu(nn.Dense(self.width)(gates * nn.Dense(self.width)(pixels)))
        return self.task.restored(nn.Dense(pixels.shape[1])(hidden).reshape(sources.shape))


def get_config(preset: str = "") -> ConfigDict:
    return config.with_rivals(config.named(f"table2:{preset}"), Gated=Gated(learning_rate=2e-3))
