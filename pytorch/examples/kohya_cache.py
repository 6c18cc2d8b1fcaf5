"""A dataset of random crops and flips of the SDXL latents that kohya's scripts have cached.

Each `.npz` file holds a latent that is not yet scaled, under `latents` or `latents_HxW`. The result
has the same size, so it stays in its bucket.
"""

import os
import pathlib

import numpy as np
import rlf_torch
import torch


class KohyaCache(torch.utils.data.Dataset):
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        files = sorted(pathlib.Path(folder).rglob("*.npz"))
        self.files = [file for file in files if not file.stem.endswith("_te_outputs")]
        self.augment = rlf_torch.Augment(rlf_torch.load("sdxl-vae"))

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> dict[str, torch.Tensor]:
        with np.load(self.files[index]) as file:
            key = next(x for x in file.files if x.startswith("latents") and "flipped" not in x)
            suffix, z = key.removeprefix("latents"), torch.tensor(file[key])
            original_size, crop = file["original_size" + suffix], file["crop_ltrb" + suffix]
        latents, motion = self.augment(z, return_motion=True)

        # SDXL is told where the crop starts, in the pixels of the resized and flipped picture.
        top, left, height, width = 8 * motion["box"].numpy()
        from_the_right = 2 * 8 * z.shape[-1] - crop[2] - left - width
        corner = np.array([crop[1] + top, from_the_right if motion["flip"] else crop[0] + left])
        return {
            "latents": latents,
            "original_size": torch.tensor(original_size[::-1].copy()),  # Height, then width.
            "crop_top_left": torch.tensor(corner * 8 * z.shape[-2] / height).round().long(),
        }
