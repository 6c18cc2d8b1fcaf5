"""Random crops and flips for REPA, whose cache holds each latent's means and deviations.

REPA also gives each picture to DINOv2, so the picture must move as its latent does.
"""

import rlf_torch
from torch import Tensor

steerer = rlf_torch.load("sd-vae")  # Add .cuda() if your batches are on a GPU.
augment = rlf_torch.Augment(steerer, moments=True)


def augmented(moments: Tensor, pictures: Tensor) -> tuple[Tensor, Tensor]:
    """For a batch as REPA loads it: `[batch, 1, 8, 32, 32]`, and uint8 `[batch, 3, 256, 256]`."""
    moved, motion = augment(moments[:, 0], return_motion=True)
    followed = steerer.follow(pictures.float(), moments.shape[-2:], **motion)
    return moved[:, None], followed.round().to(pictures.dtype)
