"""The networks that users call, for `benchmarks.accelerator`. Each gives a call's milliseconds."""

import importlib.util
import os
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import rlf_jax
from benchmarks import setups
from benchmarks.timing import race
from rlf_jax.training import stages

NAMES = [f"{x}, {y}" for x in ("steerer", "generative decoder") for y in ("guess", "sample")]
# rlf_torch runs beside its peer, in PyTorch's process.
IN_PYTORCH = {
    f"rlf_torch, {motion}, {dtype}": (motion, dtype)
    for motion in ("a flip", "a doubling")
    for dtype in ("float32", "bfloat16")
}


def ours(name: str, small: bool) -> float | None:
    if name in IN_PYTORCH:
        return _steering_in_pytorch(name, small, is_peer=False)
    network, _, call = name.partition(", ")
    key = jax.random.key(0) if call == "sample" else None
    if network == "steerer":
        count, cells = _latents(small)
        z = 5 * jax.random.normal(jax.random.key(1), (count, cells, cells, 4))
        steer = jax.jit(lambda s, z, key: s(z, flip=True, key=key, check=False))
        steerer = rlf_jax.load_steerer("sd-vae")
        return _timed(lambda: steer(steerer, z, key))
    settings = setups.configured("so2_brdf:smoke" if small else "so2_brdf", {"generative.steps": 1})
    model = stages.used(settings)[-1].model(setups.random_weights(settings))
    batch = setups.random_batch(model, 1 if small else 1024)
    given = jax.device_put((model, batch.images[:, 0], batch.g, key))
    predict = jax.jit(rlf_jax.Model.predict)
    return _timed(lambda: predict(*given))


def peer(name: str, small: bool) -> float | None:
    """For a steerer, diffusers' round trip. Nothing else has a peer."""
    return None if name.startswith("generative") else _steering_in_pytorch(name, small, True)


def _steering_in_pytorch(name: str, small: bool, is_peer: bool) -> float | None:
    if not all(map(importlib.util.find_spec, ("diffusers", "rlf_torch"))):
        return None
    from benchmarks.steering import speed  # noqa: PLC0415

    motion, dtype = IN_PYTORCH.get(name, ("a flip", "float32"))
    job = speed.Job(motion, dtype, os.environ["PEER_DEVICE"], *_latents(small))
    return _timed(speed.round_trip(job, small) if is_peer else speed.steering(job))


def _latents(small: bool) -> tuple[int, int]:
    """How many are steered at once, and their cells a side."""
    return (1, 4) if small else (8, 32)


def _timed(call: Callable[[], Any]) -> float:
    if not np.isfinite(call()).all():
        raise ArithmeticError("the result is not finite")
    return race({"call": call}, rounds=3, calls=2)["call"]
