"""Draws docs/steering.jpg and docs/steering_failures.jpg, from photographs of scikit-image.

The cat is Stéfan van der Walt's and the coffee Rachel Michetti's (both CC0), and the astronaut is
NASA's (public domain).
"""

import pathlib
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import skimage

import rlf_jax
from rlf_jax.steering.autoencoder_kl import AutoencoderKL
from rlf_jax.steering.fitting import scoring
from rlf_jax.steering.fitting.scoring import Case

COLUMNS = {
    scoring.TRUTH: "The picture, moved",
    scoring.GRIDS[0]: "The latent's grid, moved",
    scoring.SAMPLE: "With the steerer",
    scoring.ROUND_TRIP: "Decoded, moved, encoded",
}


def draw(judge: scoring.Judge, name: str, rows: dict[str, tuple[Any, Case]]) -> None:
    figure, axes = plt.subplots(len(rows), 4, figsize=(10, 2.5 * len(rows)), layout="constrained")
    for row, (label, (photograph, case)) in zip(axes, rows.items(), strict=True):
        pictures = judge.score(photograph, case, seed=0).pictures
        for ax, (method, title) in zip(row, COLUMNS.items(), strict=True):
            ax.imshow(pictures[method])
            ax.set(xticks=[], yticks=[], title=title if ax in axes[0] else "")
        row[0].set_ylabel(label, fontsize="large")
    figure.savefig(pathlib.Path(__file__).with_name(name), pil_kwargs={"quality": 88})


def main() -> None:
    autoencoder, data = AutoencoderKL.load(), skimage.data
    steerer = rlf_jax.load_steerer("sd-vae")
    judge = scoring.Judge(steerer, autoencoder.encode, autoencoder.decode, lpips=None)
    flipped, text = Case(32, {"flip": True}), np.dstack([data.page()[:128, :128]] * 3)
    examples = {
        "Flipped and turned": (data.chelsea(), Case(32, {"flip": True, "degrees": 70})),
        "1.5 times": (data.coffee(), Case(24, {"size": (36, 36)})),
        "A failure: a small face": (data.astronaut(), flipped),
    }
    draw(judge, "steering.jpg", examples)
    doubled = Case(16, {"size": (32, 32)})
    failures = {
        "A face, 2 times": (data.astronaut()[:256, 96:352], doubled),
        "Text, 2 times": (text, doubled),
        "Text, turned": (data.page()[..., None].repeat(3, -1), Case(32, {"degrees": 10})),
    }
    draw(judge, "steering_failures.jpg", failures)


if __name__ == "__main__":
    main()
