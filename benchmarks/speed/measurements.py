"""What `benchmarks.accelerator` measures. Each function raises where its result is wrong."""

import gc
import json
import math
import pathlib
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from benchmarks import setups
from benchmarks.timing import race
from rlf_jax.groups import SO2, SO3

# float32 gives about 1e-6. Products rounded to TensorFloat-32 or bfloat16 give 1e-3 or more.
ALGEBRA_TOLERANCE = 1e-4


class Case(NamedTuple):
    config: str
    stage: str
    dtype: str
    changes: Mapping[str, Any]


class Steps(NamedTuple):
    first_loss: float
    milliseconds: float
    peak_bytes: int | None


def algebra(name: str, degree: int) -> float:
    """The worst error in ρ(g) ρ(h) z = ρ(gh) z, in ρ(g) ρ(g)ᵀ = 1, and in finding g again."""
    group = {"SO(2)": SO2, "SO(3)": SO3}[name](degree)

    def found(z: jax.Array) -> Any:
        g, h = group.sample(jax.random.key(0), (2, len(z)))
        once = group.act(h, z)
        miss = group.angle(group.compose(group.align(z, once), group.inverse(h)))
        return group.matrix(g), group.act(g, once) - group.act(group.compose(g, h), z), miss

    z = np.random.default_rng(0).standard_normal((256, group.dim, 16), np.float32)
    matrix, *errors = (np.asarray(x, np.float64) for x in jax.jit(found)(z))
    errors.append(matrix @ matrix.mT - np.eye(group.dim))
    worst = float(np.max([np.abs(error).max() for error in errors]))
    if not worst < ALGEBRA_TOLERANCE:
        raise ArithmeticError(f"the error is {worst:.0e}, above {ALGEBRA_TOLERANCE:.0e}")
    return worst


def our_steps(case: Case) -> Steps:
    settings, weights, _, batch = _set_up(case)
    trainer = setups.Trainer(case.stage, settings, weights, batch)
    return Steps(*_timed(lambda: float(trainer())), trainer.peak_bytes())


def peer_steps(case: Case) -> Steps | None:
    """PyTorch's eager steps from the same weights, or None where it has no such network."""
    import torch  # noqa: PLC0415

    from benchmarks.speed.torch_peer import model as peer  # noqa: PLC0415
    from benchmarks.speed.torch_peer.networks import has_twin  # noqa: PLC0415

    settings, _, model, batch = _set_up(case)
    if not has_twin(model.encoder):
        return None
    step = peer.TorchModel(model, settings).trainer(case.stage, compiled=False)

    def loss() -> float:
        return step(*map(peer.tensor, (batch.images, batch.g, batch.latents))).item()

    timed = _timed(loss)
    if peer.DEVICE != "cuda":
        return Steps(*timed, None)
    # Only now, so that the search for kernels is left out, as it is from ours.
    torch.cuda.reset_peak_memory_stats()
    loss()
    return Steps(*timed, torch.cuda.max_memory_allocated())


def peer_version() -> tuple[str, bool]:
    """PyTorch's version, and whether it can use a GPU."""
    import torch  # noqa: PLC0415

    return str(torch.__version__), torch.cuda.is_available()


def main_job(flags: Sequence[str], workdir: pathlib.Path, floor: float) -> tuple[float, ...]:
    """Seconds, and the PSNR on unseen objects of the corrected model and of copying the source."""
    from rlf_jax import main  # noqa: PLC0415

    start = time.perf_counter()
    try:
        main.main(["rlf", *flags, f"--workdir={workdir}"])
    except SystemExit as stop:
        if stop.code:
            raise RuntimeError(f"rlf exited with status {stop.code}") from None
    scores = json.loads((workdir / "metrics.json").read_text())["splits"]["ood"]
    psnr = scores["flow_finetuned"]["psnr"]
    if not psnr >= floor:
        raise ArithmeticError(f"it scores {psnr:.2f} dB, below {floor} dB")
    return time.perf_counter() - start, psnr, scores["copy_source"]["psnr"]


def _set_up(case: Case) -> tuple[Any, ...]:
    gc.collect()  # The last case's arrays may still be on the device.
    settings = setups.configured(case.config, {**case.changes, "run.dtype": case.dtype})
    weights = setups.random_weights(settings)
    model = setups.model(settings, weights)
    size = setups.batch_size(settings, case.stage)
    return settings, weights, model, setups.random_batch(model, size, case.stage)


def _timed(step: Callable[[], float]) -> tuple[float, float]:
    """The first loss, and the milliseconds that a later step takes."""
    first = step()
    milliseconds = race({"step": step}, rounds=3, calls=3)["step"]
    last = step()
    if not math.isfinite(first + last) or last == first:
        raise ArithmeticError(f"the loss went from {first:.4g} to {last:.4g}")
    return first, milliseconds
