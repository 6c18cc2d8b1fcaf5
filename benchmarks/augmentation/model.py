"""A small class-conditional flow model of latents, with its loss and its sampler."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

MOTION = 4  # Numbers that describe a crop: its centre, its zoom and its flip. Zeros mean none.
_WIDTH, _BLOCKS, _PATCH, _FREQUENCIES = 128, 4, 2, 16
_TIMES, _SOLVER_STEPS = 8, 32


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm, self.modulate = nn.GroupNorm(8, _WIDTH), nn.Linear(_WIDTH, 2 * _WIDTH)
        self.first, self.second = (nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1) for _ in range(2))
        nn.init.zeros_(self.second.weight)

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        gain, bias = self.modulate(context)[..., None, None].chunk(2, dim=1)
        hidden = self.first(functional.silu(self.norm(x))) * (1 + gain) + bias
        return x + self.second(functional.silu(hidden))


class Velocity(nn.Module):
    """Of the straight path from noise at t = 0 to a latent at t = 1. Its blocks run in `dtype`."""

    def __init__(self, channels: int, cells: int, classes: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.shape, self.dtype = (channels, cells, cells), dtype
        self.stem = nn.Conv2d(channels, _WIDTH, _PATCH, stride=_PATCH)
        self.positions = nn.Parameter(0.1 * torch.randn(_WIDTH, cells // _PATCH, cells // _PATCH))
        self.label = nn.Embedding(classes, _WIDTH)
        self.describe = nn.Linear(2 * _FREQUENCIES + MOTION, _WIDTH)
        self.mix = nn.Sequential(nn.SiLU(), nn.Linear(_WIDTH, _WIDTH), nn.SiLU())
        self.blocks = nn.ModuleList(Block() for _ in range(_BLOCKS))
        self.head = nn.Conv2d(_WIDTH, channels * _PATCH**2, 3, padding=1)
        nn.init.zeros_(self.head.weight)
        self.to(memory_format=torch.channels_last)  # Twice as fast on a CPU, in bfloat16.

    def forward(self, x: Tensor, t: Tensor, classes: Tensor, motion: Tensor | None) -> Tensor:
        phases = t[:, None] * torch.logspace(0, math.log10(50), _FREQUENCIES)
        motion = torch.zeros(len(x), MOTION) if motion is None else motion
        described = self.describe(torch.cat([phases.sin(), phases.cos(), motion], dim=1))
        context = self.mix(described + self.label(classes))
        hidden = (self.stem(x) + self.positions).to(memory_format=torch.channels_last)
        with torch.autocast("cpu", enabled=self.dtype == torch.bfloat16):
            for block in self.blocks:
                hidden = block(hidden, context)
        return functional.pixel_shuffle(self.head(hidden), _PATCH)


def loss(
    model: Velocity, z: Tensor, classes: Tensor, t: Tensor, noise: Tensor, motion: Tensor | None
) -> Tensor:
    x = torch.lerp(noise, z, t[:, None, None, None])
    return functional.mse_loss(model(x, t, classes, motion), z - noise)


@torch.no_grad()
def held_out_loss(model: Velocity, z: Tensor, classes: Tensor) -> float:
    """Every model meets the same times and the same noise."""
    generator = torch.Generator().manual_seed(0)
    times = (torch.arange(_TIMES)[:, None] + torch.rand(len(z), generator=generator)) / _TIMES
    noises = torch.randn(_TIMES, *z.shape, generator=generator)
    each = [loss(model, z, classes, t, x, None) for t, x in zip(times, noises, strict=True)]
    return torch.stack(each).mean().item()


@torch.no_grad()
def samples(model: Velocity, classes: Tensor, seed: int) -> Tensor:
    x = torch.randn(len(classes), *model.shape, generator=torch.Generator().manual_seed(seed))
    for t in torch.arange(_SOLVER_STEPS) / _SOLVER_STEPS:
        x = x + model(x, t.expand(len(x)), classes, None) / _SOLVER_STEPS
    return x
