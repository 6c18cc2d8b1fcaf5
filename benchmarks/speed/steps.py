"""Each stage's step, and the prediction, beside the same model in PyTorch.

    python -m benchmarks.speed.steps so2_brdf:dense so3_custom
    python -m benchmarks.speed.steps so3_abo:paper --only flow --batch_size 256

PyTorch's time is the better of eager and `torch.compile`. Both sides get cached latents in the
frozen stages and no augmentation, and their first losses must agree before anything is timed.
"""

import argparse
import functools
import os
from collections.abc import Callable
from typing import Any

# Otherwise JAX would take most of a GPU's memory before PyTorch asks.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import jax.numpy as jnp
import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import setups
from benchmarks.speed.torch_peer.model import TorchModel, tensor
from benchmarks.timing import hardware, race
from rlf_jax.commands import allocator
from rlf_jax.config.settings import Settings
from rlf_jax.model import Model

Contenders = dict[str, Callable[[], Any]]


def training(name: str, settings: Settings, weights: setups.Weights, size: int) -> Contenders:
    model = setups.model(settings, weights)
    batch = setups.random_batch(model, size, name)
    ours = setups.Trainer(name, settings, weights, batch)

    def theirs(step: Callable[..., Any]) -> Any:
        return step(*map(tensor, (batch.images, batch.g, batch.latents))).item()

    return {"ours": ours} | {
        way: functools.partial(theirs, TorchModel(model, settings).trainer(name, way == "compiled"))
        for way in ("eager", "compiled")
    }


def prediction(settings: Settings, weights: setups.Weights, size: int) -> Contenders:
    model = jax.device_put(setups.model(settings, weights))
    batch, peer, predict = (
        setups.random_batch(model, size),
        TorchModel(model, settings),
        jax.jit(Model.predict),
    )
    images = batch.images[:, 0].copy()

    def theirs(function: Callable[..., Any]) -> Any:
        return function(tensor(images), tensor(batch.g)).cpu().numpy()

    return {
        "ours": lambda: np.asarray(predict(model, images, batch.g)),
        "eager": functools.partial(theirs, peer.predict),
        "compiled": functools.partial(theirs, torch.compile(peer.predict)),
    }


def matmul_peak(side: int = 2048) -> float:
    """In GFLOP/s, from the faster library."""
    a, b = jnp.ones((side, side)), tensor(np.ones((side, side), np.float32))
    ways = {"jax": functools.partial(jnp.matmul, a, a), "torch": lambda: float((b @ b)[0, 0])}
    times = race(ways, rounds=3, calls=2)
    return 2 * side**3 / min(times.values()) / 1e6


def compare(label: str, contenders: Contenders, peak: float, rounds: int) -> None:
    with FlopCounterMode(display=False) as counter:
        expected = contenders["eager"]()
    # The flow's loss is at random times, which the two libraries draw differently.
    np.testing.assert_allclose(contenders["ours"](), expected, rtol=0.01, atol=1e-3)
    times = race(contenders, rounds)
    ratio = min(times["eager"], times["compiled"]) / times["ours"]
    share = counter.get_total_flops() / times["ours"] / 1e6 / peak
    print(
        f"{label:<34}",
        *(f"{t:8.1f}" for t in times.values()),
        f"{ratio:6.2f} {share:5.0%}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="+")
    parts = [*setups.STAGES, "predict"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--batch_size", type=int, help="in place of the config's own")
    parser.add_argument("--image_size", type=int, help="in place of the config's own")
    parser.add_argument("--rounds", type=int, default=10)
    options = parser.parse_args()
    allocator.keep_freed_memory()  # As the command does. PyTorch shares it.
    if jax.device_count() > 1:
        parser.error("the peer uses one device; choose one with CUDA_VISIBLE_DEVICES")
    peak = matmul_peak()
    print(f"{hardware()}, torch {torch.__version__}; matmul peak {peak:.0f} GFLOP/s")
    print(f"{'milliseconds':<34}     ours    eager compiled  ratio  peak")
    for name in options.configs:
        size = options.image_size
        settings = setups.configured(name, size and {"data.image_size": size})
        weights = setups.random_weights(settings)
        for part in options.only:
            torch.compiler.reset()
            size = options.batch_size or setups.batch_size(settings, part)
            make = prediction if part == "predict" else functools.partial(training, part)
            compare(f"{name} {part}", make(settings, weights, size), peak, options.rounds)


if __name__ == "__main__":
    main()
