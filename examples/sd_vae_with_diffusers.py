"""The `sd_vae` config, encoding and decoding with diffusers in bfloat16.

    rlf --config=examples/sd_vae_with_diffusers.py --config.data.path=photos/

On a CPU with AMX this is several times as quick as our Flax autoencoder.
"""

import numpy as np
import torch
from diffusers import AutoencoderKL
from ml_collections import ConfigDict

import rlf_jax


class Autoencoder:
    """diffusers' autoencoder, for arrays whose channels come last and pictures in [0, 1]."""

    def __init__(self, name: str, dtype: torch.dtype = torch.bfloat16) -> None:
        model = AutoencoderKL.from_pretrained(name, torch_dtype=dtype).requires_grad_(False)
        self._model = model.to(memory_format=torch.channels_last)

    def encode(self, images: np.ndarray) -> torch.Tensor:
        z = self._model.encode(self._channels_first(2 * images - 1)).latent_dist.mean
        return z.permute(0, 2, 3, 1).float()

    def decode(self, z: np.ndarray) -> torch.Tensor:
        images = self._model.decode(self._channels_first(z)).sample
        return (images.permute(0, 2, 3, 1).float() + 1) / 2

    def _channels_first(self, x: np.ndarray) -> torch.Tensor:
        return torch.tensor(np.asarray(x)).permute(0, 3, 1, 2).to(self._model.dtype)


def get_config(preset: str = "") -> ConfigDict:
    config = rlf_jax.config.named(f"sd_vae:{preset}")
    autoencoder = Autoencoder(config.autoencoder)
    config.own.encode, config.own.decode = autoencoder.encode, autoencoder.decode
    return config
