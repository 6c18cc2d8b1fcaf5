"""The ways to augment a cache of latents, and the training loop that they share."""

import copy
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import rlf_torch
import torch
from torch import Tensor
from torch.optim import swa_utils

from benchmarks.augmentation import data, model

NONE, FLIPPED, TRUE = "No augmentation", "A flipped copy", "Eight true variants"
GRID, OURS = "The grid alone, told the motion", "The steerer"
BATCH = 16
_VARIANTS, _RATE, _WARM_UP, _VALIDATIONS = 8, 1e-3, 100, 12

Encode = Callable[[data.Pictures], Tensor]


class Arm(NamedTuple):
    """`draw` takes rows of the training set. It gives latents, and what the model is told."""

    draw: Callable[[Tensor, torch.Generator], tuple[Tensor, Tensor | None]]
    cached: Tensor


def every(
    pictures: data.Pictures, encode: Encode, augment: rlf_torch.Augment, share: float
) -> dict[str, Arm]:
    """The last three arms draw the same kind of crop, for a `share` of each batch."""
    z, steerer = encode(pictures), augment.steerer
    both = torch.stack([z, encode(pictures[:, :, ::-1])])
    unsteered = copy.deepcopy(augment)
    unsteered.steerer.helps = False
    variants = [z]
    for seed in range(_VARIANTS):
        _, motion = unsteered(z, torch.Generator().manual_seed(seed), return_motion=True)
        variants.append(encode(data.cropped(pictures, motion, steerer.stride)))
    true, count = torch.stack(variants), round(share * BATCH)

    def flipped(rows: Tensor, generator: torch.Generator) -> tuple[Tensor, None]:
        return both[torch.randint(2, rows.shape, generator=generator), rows], None

    def cached(rows: Tensor, generator: torch.Generator) -> tuple[Tensor, None]:
        variant = torch.randint(1, len(true), rows.shape, generator=generator)
        return true[variant * (torch.arange(BATCH) < count), rows], None

    def grid(rows: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        moved, motion = unsteered(z[rows[:count]], generator, return_motion=True)
        told = torch.zeros(BATCH, model.MOTION)
        told[:count] = _described(motion)
        return torch.cat([moved, z[rows[count:]]]), told

    def steered(rows: Tensor, generator: torch.Generator) -> tuple[Tensor, None]:
        return torch.cat([augment(z[rows[:count]], generator), z[rows[count:]]]), None

    return {
        NONE: Arm(lambda rows, _: (z[rows], None), z[None]),
        FLIPPED: Arm(flipped, both),
        TRUE: Arm(cached, true),
        GRID: Arm(grid, z[None]),
        OURS: Arm(steered, z[None]),
    }


def trained(
    untrained: Callable[[], model.Velocity],
    arm: Arm,
    classes: Tensor,
    validation: Callable[[model.Velocity], float],
    steps: int,
    seed: int,
) -> tuple[model.Velocity, dict[str, float]]:
    """The averaged weights at their best on `val`. The rate is constant, so any step may be it.

    With one seed, all arms have the same first weights, rows, times and noise.
    """
    torch.manual_seed(seed)
    network = untrained()
    average = swa_utils.AveragedModel(network, multi_avg_fn=swa_utils.get_ema_multi_avg_fn(0.99))
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, fused=True)
    warm_up = torch.optim.lr_scheduler.LinearLR(optimiser, 1 / _WARM_UP, total_iters=_WARM_UP)
    generator, seconds, checks = torch.Generator().manual_seed(seed + 1), [], []
    for step in range(1, steps + 1):
        start = time.perf_counter()
        rows = torch.randint(len(classes), (BATCH,))
        z, told = arm.draw(rows, generator)
        loss = model.loss(network, z, classes[rows], torch.rand(BATCH), torch.randn(z.shape), told)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        warm_up.step()
        average.update_parameters(network)
        seconds.append(time.perf_counter() - start)
        if step % max(1, steps // _VALIDATIONS) == 0:
            checks.append((validation(average.module), step, copy.deepcopy(average.module)))
    _, step, best = min(checks)
    return best, {"step": step, "seconds": float(np.median(seconds))}


def _described(motion: dict[str, Any]) -> Tensor:
    corner, sides = (motion["box"] / motion["size"][0]).chunk(2, dim=1)
    zoom, centre = -sides[:, :1].log(), corner + sides / 2 - 0.5
    return torch.cat([8 * centre, 4 * zoom, motion["flip"][:, None]], dim=1)
