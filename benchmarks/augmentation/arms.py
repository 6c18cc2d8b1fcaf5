"""The ways to augment a cache of latents, and the training loop that they share."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import rlf_torch
import torch
from torch import Tensor
from torch.optim import swa_utils
from torch.optim.lr_scheduler import LinearLR

from benchmarks.augmentation import data, model

NONE, FLIPPED, TRUE = "No augmentation", "A flipped copy", "Eight true variants"
GRID, OURS = "The grid alone, told the motion", "The steerer"
BATCH = 16
_VARIANTS, _RATE, _WARM_UP, _VALIDATIONS, _PATIENCE = 8, 1e-3, 100, 12, 3

Encode = Callable[[data.Pictures], Tensor]


class Arm(NamedTuple):
    """`draw` takes rows of the training set. It gives latents, and what the model is told."""

    draw: Callable[[Tensor, torch.Generator], tuple[Tensor, Tensor | None]]
    cached: Tensor


def every(pictures: data.Pictures, encode: Encode, augment: rlf_torch.Augment) -> dict[str, Arm]:
    """The last three arms draw the same kind of crop, and keep the same share of originals."""
    z, steerer = encode(pictures), augment.steerer
    both = torch.stack([z, encode(pictures[:, :, ::-1])])
    unsteered = copy.deepcopy(augment)
    unsteered.steerer.helps, unsteered.keep = False, 0
    variants = [z]
    for seed in range(_VARIANTS):
        _, motion = unsteered(z, torch.Generator().manual_seed(seed), return_motion=True)
        variants.append(encode(data.cropped(pictures, motion, steerer.stride)))
    true, count = torch.stack(variants), round((1 - augment.keep) * BATCH)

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
        return augment(z[rows], generator), None

    return {
        NONE: Arm(lambda rows, _: (z[rows], None), z[None]),
        FLIPPED: Arm(flipped, both),
        TRUE: Arm(cached, true),
        GRID: Arm(grid, z[None]),
        OURS: Arm(steered, z[None]),
    }


class Training:
    """With one seed, all arms have the same first weights, rows, times and noise."""

    def __init__(
        self, untrained: Callable[[], model.Velocity], arm: Arm, classes: Tensor, seed: int
    ) -> None:
        torch.manual_seed(seed)
        self._network, self._arm, self._classes = untrained(), arm, classes
        averaging = swa_utils.get_ema_multi_avg_fn(0.99)
        self._average = swa_utils.AveragedModel(self._network, multi_avg_fn=averaging)
        self._optimiser = torch.optim.AdamW(self._network.parameters(), _RATE, fused=True)
        self._warm_up = LinearLR(self._optimiser, 1 / _WARM_UP, total_iters=_WARM_UP)
        self._generator = torch.Generator().manual_seed(seed + 1)

    def step(self) -> None:
        rows = torch.randint(len(self._classes), (BATCH,))
        z, told = self._arm.draw(rows, self._generator)
        t, noise = torch.rand(BATCH), torch.randn(z.shape)
        self._optimiser.zero_grad()
        model.loss(self._network, z, self._classes[rows], t, noise, told).backward()
        self._optimiser.step()
        self._warm_up.step()
        self._average.update_parameters(self._network)

    def best(
        self, validation: Callable[[model.Velocity], float], steps: int
    ) -> tuple[dict[str, Tensor], int]:
        """The best averaged weights on `val`, and their step. At a constant rate it may be any."""
        checks, average = [], self._average.module
        for step in range(1, steps + 1):
            self.step()
            if step % max(1, steps // _VALIDATIONS) == 0:
                checks.append((validation(average), step, copy.deepcopy(average.state_dict())))
                if min(checks) not in checks[-_PATIENCE:]:
                    break
        _, step, weights = min(checks)
        return weights, step


def _described(motion: dict[str, Any]) -> Tensor:
    corner, sides = (motion["box"] / motion["size"][0]).chunk(2, dim=1)
    zoom, centre = -sides[:, :1].log(), corner + sides / 2 - 0.5
    return torch.cat([8 * centre, 4 * zoom, motion["flip"][:, None]], dim=1)
