"""rlf_torch beside diffusers' round trip through pixels, on the same device and in the same dtype.

    python -m benchmarks.steering.speed
    python -m benchmarks.steering.speed --device=cuda --batch=8 --cells=64 --compile

The autoencoder has Stable Diffusion's shape and random weights, so nothing is downloaded.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import diffusers
import rlf_torch
import torch
from torch.nn import functional

from benchmarks.runs import print_table
from benchmarks.timing import hardware, race

MOTIONS, DTYPES = ("a flip", "a doubling"), ("float32", "bfloat16")
_FIRST_RESULT = """import time, torch
start = time.perf_counter()
import rlf_torch
rlf_torch.load("sd-vae")(5 * torch.randn(1, 4, 32, 32), flip=True)
print(time.perf_counter() - start)"""


class Job(NamedTuple):
    motion: str
    dtype: str
    device: str = "cpu"
    batch: int = 1
    cells: int = 32


def latents(job: Job) -> torch.Tensor:
    z = 5 * torch.randn(job.batch, 4, job.cells, job.cells)
    return z.to(job.device, getattr(torch, job.dtype))


def steering(job: Job, sample: bool = False, compiled: bool = False) -> Callable[[], float]:
    z = latents(job)
    steerer = rlf_torch.load("sd-vae").to(z)
    motion = {"flip": True} if job.motion == MOTIONS[0] else {"size": (2 * job.cells,) * 2}
    steer = torch.compile(steerer) if compiled else steerer
    return lambda: steer(z, **motion, sample=sample).sum().item()


def round_trip(job: Job, small: bool = False) -> Callable[[], float]:
    """At its best: without gradients, and with the channels last in memory."""
    autoencoder = diffusers.AutoencoderKL(
        block_out_channels=(32,) * 4 if small else (128, 256, 512, 512),
        layers_per_block=1 if small else 2,
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
    )
    z = latents(job).to(memory_format=torch.channels_last)
    torch.nn.Module.to(autoencoder, z, memory_format=torch.channels_last)

    @torch.inference_mode()
    def call() -> float:
        pictures = autoencoder.decode(z).sample
        if job.motion == MOTIONS[0]:
            pictures = pictures.flip(-1)
        else:
            pictures = functional.interpolate(pictures, scale_factor=2, mode="bicubic")
        return autoencoder.encode(pictures).latent_dist.mean.sum().item()

    return call


def new_shapes(job: Job) -> float:
    """The first calls on ten new grids, over the second calls on those."""
    steerer, seconds = rlf_torch.load("sd-vae").to(latents(job)), [0.0, 0.0]
    for cut in range(1, 11):
        z = latents(job._replace(cells=job.cells + cut))[..., : job.cells]
        for index in range(2):
            start = time.perf_counter()
            steerer(z, flip=True).sum().item()
            seconds[index] += time.perf_counter() - start
    return seconds[0] / seconds[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in Job._field_defaults.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    parser.add_argument("--compile", action="store_true", help="also time torch.compile")
    options = parser.parse_args()
    print(f"{hardware()}, torch {torch.__version__} with {torch.get_num_threads()} threads")
    rows = []
    for dtype in DTYPES:
        for motion in MOTIONS:
            job = Job(motion, dtype, options.device, options.batch, options.cells)
            ours = {"A guess": steering(job), "A sample": steering(job, sample=True)}
            if options.compile:
                ours["A compiled guess"] = steering(job, compiled=True)
            times = race(ours | {"trip": round_trip(job)}, rounds=3, calls=1)
            cells = (f"{times[x]:.0f} ms, {times['trip'] / times[x]:.0f} x" for x in ours)
            rows.append([f"{motion}, {dtype}", f"{times['trip']:,.0f} ms", *cells])
    print_table([["Motion", "The round trip", *ours], *rows])
    first = float(subprocess.check_output([sys.executable, "-c", _FIRST_RESULT]))
    print(f"The first result comes {first:.2f} s after `import torch`.")
    ratios = ", ".join(f"{new_shapes(job._replace(dtype=x)):.2f} in {x}" for x in DTYPES)
    print(f"The first call on a new grid, over the second: {ratios}.")


if __name__ == "__main__":
    main()
