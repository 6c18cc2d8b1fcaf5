"""Draws docs/steering.jpg: a photograph moved in latent space, with and without the correction."""

import pathlib

import jax
import matplotlib.pyplot as plt
import numpy as np
import skimage

import rlf_jax
from rlf_jax.groups import Similarity
from rlf_jax.steering.autoencoder_kl import AutoencoderKL

MOTION = {"angle": np.radians(70), "flip": True}

if __name__ == "__main__":
    # Stéfan van der Walt's photograph, which is in the public domain (CC0).
    photograph = skimage.transform.resize(skimage.data.chelsea()[:, 95:395], (256, 256))
    autoencoder, steerer, group = AutoencoderKL.load(), rlf_jax.load_steerer("sd-vae"), Similarity()
    z = autoencoder.encode(photograph[None])
    panels = {
        "The photograph": photograph,
        "Its latent grid, flipped and turned": autoencoder.decode(
            group.act(group.element(**MOTION), z)
        )[0],
        "The same, with the steerer": autoencoder.decode(
            steerer(z, **MOTION, key=jax.random.key(0))
        )[0],
    }
    figure, axes = plt.subplots(1, 3, figsize=(9.6, 3.5), layout="constrained")
    for ax, (title, picture) in zip(axes, panels.items(), strict=True):
        ax.imshow(np.clip(picture, 0, 1))
        ax.set_title(title)
        ax.axis("off")
    figure.savefig(pathlib.Path(__file__).with_name("steering.jpg"), pil_kwargs={"quality": 90})
