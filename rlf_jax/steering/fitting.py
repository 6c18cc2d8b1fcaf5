"""Fitting a steerer to any encoder."""

import contextlib
import dataclasses
import functools
import logging
import os
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax.core import FrozenDict
from jaxtyping import Float, PRNGKeyArray

from rlf_jax import devices
from rlf_jax.config import sections
from rlf_jax.config.steering import Settings, checked
from rlf_jax.data.cache import Cache
from rlf_jax.runs import checkpointed
from rlf_jax.runs.workdir import Workdir
from rlf_jax.steering import loading, methods, orbits, pictures, resuming
from rlf_jax.steering.encoder import Encode, Encoder
from rlf_jax.steering.methods import Batch, Method
from rlf_jax.steering.orbits import Orbits
from rlf_jax.steering.steerer import Statistics, Steerer
from rlf_jax.training.fitting import is_clear_gain
from rlf_jax.training.job import Job, mapped_step

_MARGIN = 2.0  # Of the usual size of latents, beyond those of nearly all training pictures.
_VALIDATION_PAIRS, _PAIRS_AT_ONCE = 128, 4

_log = logging.getLogger(__name__)


def fit_steerer(
    key: PRNGKeyArray,
    encode: Encode,
    images: Any,
    *,
    steps: int = 1500,
    image_size: int = 256,
    workdir: str | os.PathLike[str] | None = None,
    fields: dict[str, Any] | None = None,
) -> Steerer:
    """Learns to flip, turn, rescale and shift the latents of `encode`, which stays as it is.

    Each picture is encoded under several motions, once, and the results are cached. A tenth of the
    pictures is held out, and the error on those is printed and kept as `steerer.errors`. If it is
    not clearly lower than the grid's alone, this warns, and the steerer only moves the grid.

    Args:
        key: Seeds the weights and the batches.
        encode: From a NumPy array `[batch, side, side, 3]` in [0, 1] to `[batch, cells, cells,
            channels]`, in any framework. It should draw no noise: return a posterior's mean.
        images: A folder, an array `[pictures, height, width, 3]`, or a list of pictures of any
            sizes, as uint8 or as floats in [0, 1].
        steps: Gradient steps of the best guess. The flow gets a third as many.
        image_size: The side of the crops that are encoded, or less if the pictures are smaller.
        workdir: Keeps checkpoints, logs and the steerer, so that the same call resumes.
        fields: Other fields of the `sd_vae` config, such as `{"steerer.width": 128}`. For latents
            that will be decoded, `{"refinement.steps": 500}` gives better pictures.
    """
    seed = int(jax.random.randint(key, (), 0, 2**31 - 1))
    chosen = {"seed": seed, "data.image_size": image_size, "regression.steps": steps}
    chosen |= {"flow.steps": max(1, steps // 3)}
    chosen |= {f"{name}.batch_size": batch_size() for name in Settings().schedules()}
    settings = checked(sections.replaced(Settings(), chosen | (fields or {})))
    with contextlib.ExitStack() as stack:
        folder = workdir or stack.enter_context(tempfile.TemporaryDirectory())
        split = pictures.read(images, settings.data)
        return fit(stack.enter_context(opened(settings, Workdir(folder), encode, split)))


def batch_size() -> int:
    """Four pairs, or the next number that all devices can share."""
    return -(-4 // jax.device_count()) * jax.device_count()


class Run(NamedTuple):
    settings: Settings
    workdir: Workdir
    encoder: Encoder
    training: Orbits
    held_out: Orbits


@contextlib.contextmanager
def opened(
    settings: Settings, workdir: Workdir, encode: Encode, split: pictures.Split
) -> Iterator[Run]:
    """Claims the workdir, and encodes what the cache lacks."""
    workdir.check_unclaimed()
    encoder = Encoder.measured(encode, min(settings.data.image_size, split.usual_side))
    sizes = settings.steerer.fitted_to(encoder.stride)
    settings = dataclasses.replace(settings, steerer=sizes)
    resuming.check(workdir, settings, encoder, split)
    with workdir.locked() if devices.is_primary() else contextlib.nullcontext():
        devices.wait_for_all_hosts("checked")
        if devices.is_primary():
            resuming.record(workdir, settings, encoder, split)
        message = "Pictures: %d to train on and %d held out, in crops of %d pixels and %d cells"
        _log.info(message, *map(len, split), encoder.size, len(encoder.probe))
        _log.info("Devices: %s", devices.describe())
        cache = Cache(settings.cache.directory, settings.cache.images_gb)
        training = orbits.encoded(
            split.training, encoder, settings.data.orbits, sizes.fineness, cache
        )
        held_out = orbits.encoded(split.held_out, encoder, 1, sizes.fineness, cache)
        yield Run(settings, workdir, encoder, training, held_out)


def fit(run: Run) -> Steerer:
    """Trains what is left of its stages, judges the result, and writes it into the workdir."""
    settings, statistics = run.settings, _statistics(run.training.latents)
    bare = Steerer({}, statistics, settings.steerer, run.encoder.stride, settings.encoder_name)
    stages = methods.STEERER if settings.refinement.steps else (methods.REGRESSION, methods.FLOW)
    steerer = with_methods(run, bare, stages)
    steerer = steerer.replace(
        params={name: steerer.params[name] for name in ("regression", "flow")}
    )
    before, after = (
        held_out_errors(method, steerer, run.held_out, run.held_out.fixed_pairs)
        .reshape(len(run.held_out.latents), -1)
        .mean(axis=1)
        for method in (None, methods.REGRESSION)
    )
    each = jnp.arange(len(before))
    helps = bool(
        is_clear_gain(
            jnp.asarray(before), jnp.asarray(after), jnp.ones(len(each), bool), each, len(each)
        )
    )
    errors: FrozenDict = FrozenDict(before=float(before.mean()), after=float(after.mean()))
    steerer = jax.device_put(steerer.replace(errors=errors, helps=helps))
    if devices.is_primary():
        print(
            f"On {len(each)} held-out pictures, the latents' error is {errors['before']:.3f} of "
            f"their variance with the grid alone, and {errors['after']:.3f} with the steerer."
        )
        steerer.save(run.workdir.path / loading.FILE)
    if not helps:
        message = "the steerer does not help on held-out pictures, so it only moves the grid"
        warnings.warn(message, stacklevel=3)
    return steerer


def with_methods(run: Run, steerer: Steerer, wanted: Sequence[Method]) -> Steerer:
    """With the weights of each method in turn, trained or restored."""
    for method in wanted:
        steerer = steerer.with_weights(method.network, _trained(run, steerer, method))
        devices.wait_for_all_hosts(f"trained {method.name}")
    return steerer


def held_out_errors(
    method: Method | None, steerer: Steerer, held_out: Orbits, count: int
) -> Float[np.ndarray, " pairs"]:
    """Over the latents' variance, for the first fixed pairs. It runs on this host alone."""
    steerer = devices.on_host(steerer)

    def errors(numbers: np.ndarray) -> np.ndarray:
        z, g, target = held_out.from_upright(numbers)
        found = methods.predict(method, steerer, z, g, jax.random.key(numbers[0]))
        return np.asarray(jax.jit(methods.errors)(found, target, g))

    return devices.in_chunks(errors, count, _PAIRS_AT_ONCE) / steerer.statistics.spread**2


def _statistics(latents: np.ndarray) -> Statistics:
    mean = latents.mean(axis=(0, 1, 2, 3), dtype=float)
    squares = np.array([np.square(orbit, dtype=float).mean() for orbit in latents])
    spread = np.sqrt(np.mean([np.square(orbit - mean).mean() for orbit in latents])) or 1.0
    usual = np.sqrt(np.percentile(squares, [1, 100])) * [1 / _MARGIN, _MARGIN]
    return Statistics(*(np.float32(x) for x in (mean, spread, usual)))  # type: ignore[arg-type]


def _trained(run: Run, frozen: Steerer, method: Method) -> Any:
    workdir, options, name = run.workdir, run.settings.run, method.name
    plan = run.settings.schedules()[name]
    resumed, finished = checkpointed.restore(workdir, name, plan.steps)
    if finished is not None:
        return finished["params"]
    batch_at = functools.partial(_batch, run, plan.batch_size)
    z, g, _ = run.training.from_upright(np.zeros(1, int))
    key = jax.random.key(run.settings.seed)
    weights = resumed.weights if resumed else jax.jit(method.initial)(key, frozen, z, g)
    job = Job(
        name, plan.steps, weights, frozen, *mapped_step(method.loss, plan, options.accumulate)
    )

    def validation(weights: Any) -> tuple[dict[str, float], None]:
        steerer = frozen.with_weights(method.network, weights["params"])
        count = min(_VALIDATION_PAIRS, run.held_out.fixed_pairs)
        return {"error": float(held_out_errors(method, steerer, run.held_out, count).mean())}, None

    stages = [stage.name for stage in methods.STEERER]
    outdated = stages[stages.index(name) + 1 :] if name in stages else []
    check = validation if method.residual else None
    weights = checkpointed.train(job, batch_at, resumed, workdir, options, check, outdated)
    return weights["params"]


def _batch(run: Run, size: int, step: int) -> Batch:
    rng = np.random.default_rng([run.settings.seed, step])
    pairs, thumbnails = run.training.draw(rng, size)
    t, noise = rng.random(size, np.float32), rng.standard_normal(pairs.target.shape, np.float32)
    rows = devices.host_rows(size)
    return Batch(*devices.by_device(jax.tree.map(lambda x: x[rows], (pairs, thumbnails, t, noise))))
