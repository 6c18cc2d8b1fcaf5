"""The networks that users call, for `benchmarks.accelerator`. Each gives a call's milliseconds.

Stable Diffusion's autoencoder has random weights here, so that nothing is downloaded.
"""

import importlib.util
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import rlf_jax
from benchmarks import setups
from benchmarks.timing import race
from rlf_jax.steering.autoencoder_kl import AutoencoderKL
from rlf_jax.training import stages

# Each of ours, and what PyTorch does in its place.
PEERS = {
    "steerer, guess": ("decode", "encode"),
    "steerer, sample": ("decode", "encode"),
    "autoencoder, encode": ("encode",),
    "autoencoder, decode": ("decode",),
    "generative decoder, guess": (),
    "generative decoder, sample": (),
}


def batch_size(name: str, small: bool) -> int:
    return 1 if small else 8 if PEERS[name] else 1024


def ours(name: str, small: bool) -> float:
    network, _, call = name.partition(", ")
    key, count = jax.random.key(0) if call == "sample" else None, batch_size(name, small)
    pictures, z = jax.device_put(_inputs(count, small))
    if network == "steerer":
        steer, steerer = (
            jax.jit(lambda s, z, key: s(z, 0.5, key=key)),
            rlf_jax.load_steerer("sd-vae"),
        )
        return _timed(lambda: steer(steerer, z, key))
    if network == "autoencoder":
        coder = AutoencoderKL.unfilled(_architecture(small))
        coder = coder.replace(params=jax.device_put(setups.drawn_like(_weight_shapes(coder))))
        return _timed(lambda: coder.encode(pictures) if call == "encode" else coder.decode(z))
    settings = setups.configured("so2_brdf:smoke" if small else "so2_brdf", {"generative.steps": 1})
    model = stages.STAGES[-1](settings).model(setups.random_weights(settings))
    batch = setups.random_batch(model, count)
    given = jax.device_put((model, batch.images[:, 0], batch.g, key))
    predict = jax.jit(rlf_jax.Model.predict)
    return _timed(lambda: predict(*given))


def peer(name: str, small: bool) -> float | None:
    """None where PyTorch has no such network, or diffusers is not installed."""
    if not PEERS[name] or importlib.util.find_spec("diffusers") is None:
        return None
    import diffusers  # noqa: PLC0415
    import torch  # noqa: PLC0415

    from benchmarks.speed.torch_peer.model import DEVICE, tensor  # noqa: PLC0415

    coder = diffusers.AutoencoderKL(**_architecture(small)).requires_grad_(False)
    coder = coder.to(DEVICE, memory_format=torch.channels_last)
    pictures, z = (tensor(x).permute(0, 3, 1, 2) for x in _inputs(batch_size(name, small), small))
    calls = {
        "encode": lambda: coder.encode(pictures).latent_dist.mean,
        "decode": lambda: coder.decode(z).sample,
    }
    return _timed(lambda: sum(calls[call]().sum() for call in PEERS[name]).item())


def _architecture(small: bool) -> dict[str, Any]:
    return {
        "block_out_channels": (32,) * 4 if small else (128, 256, 512, 512),
        "layers_per_block": 1 if small else 2,
        "down_block_types": ("DownEncoderBlock2D",) * 4,
        "up_block_types": ("UpDecoderBlock2D",) * 4,
    }


def _inputs(count: int, small: bool) -> tuple[np.ndarray, np.ndarray]:
    rng, cells = np.random.default_rng(0), 4 if small else 32
    pictures = rng.random((count, 8 * cells, 8 * cells, 3), np.float32)
    return pictures, 5 * rng.standard_normal((count, cells, cells, 4), np.float32)


def _weight_shapes(coder: AutoencoderKL) -> dict[str, Any]:
    halves = zip(("encoder", "decoder"), _inputs(1, small=True), strict=True)
    return {
        half: jax.eval_shape(getattr(coder, half).init, jax.random.key(0), x)["params"]
        for half, x in halves
    }


def _timed(call: Callable[[], Any]) -> float:
    if not np.isfinite(call()).all():
        raise ArithmeticError("the result is not finite")
    return race({"call": call}, rounds=3, calls=2)["call"]
