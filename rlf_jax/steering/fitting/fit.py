"""Fitting a steerer to any encoder."""

import contextlib
import functools
import logging
import os
import tempfile
import warnings
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax.core import FrozenDict
from jaxtyping import Float, Scalar

from rlf_jax import devices
from rlf_jax.config import sections
from rlf_jax.config.settings import Schedule
from rlf_jax.config.steering import Settings, checked
from rlf_jax.data.cache import Cache
from rlf_jax.errors import UserError
from rlf_jax.runs import checkpointed
from rlf_jax.runs.workdir import Workdir
from rlf_jax.steering import loading
from rlf_jax.steering.arrays import as_key
from rlf_jax.steering.fitting import crops, orbits, pictures, record, stages, weights
from rlf_jax.steering.fitting.encoder import Encode, Encoder
from rlf_jax.steering.fitting.orbits import Orbits, Target
from rlf_jax.steering.fitting.stages import Batch, Stage
from rlf_jax.steering.steerer import Statistics, Steerer
from rlf_jax.training.fitting import is_clear_gain
from rlf_jax.training.job import Job, mapped_step

_MARGIN = 2.0  # Of the usual size of latents, beyond those of nearly all training pictures.
_NEGLIGIBLE = 1e-4  # An error, as a share of the latents' variance.

_log = logging.getLogger(__name__)


def fit_steerer(
    key: Any,
    encode: Encode,
    images: Any,
    *,
    steps: int = 1500,
    image_size: int = 256,
    workdir: str | os.PathLike[str] | None = None,
    fields: dict[str, Any] | None = None,
) -> Steerer:
    """Learns to resize, flip, turn and shift the latents of `encode`, which stays as it is.

    Each picture is encoded under several motions, once, and the results are cached. A tenth of the
    pictures is held out, and the error on those is printed and kept as `steerer.errors`. If it is
    not clearly lower than the grid's alone, this warns, and the steerer only moves the grid.

    Args:
        key: A random key or a seed, for the weights and the batches.
        encode: From a NumPy array `[batch, side, side, 3]` in [0, 1] to `[batch, cells, cells,
            channels]`, in any framework. It should draw no noise: return a posterior's mean.
        images: A folder, an array `[pictures, height, width, 3]`, or a list or a generator of
            files or of pictures. Pictures are uint8 or floats in [0, 1], of any sizes.
        steps: Gradient steps of the best guess. The flow gets a third as many.
        image_size: The side of the crops that are encoded, or less if the pictures are smaller.
        workdir: Keeps checkpoints, logs and the steerer, so that the same call resumes.
        fields: Other fields of the `sd_vae` config, such as `{"steerer.width": 128}`. For latents
            that will be decoded, `{"refinement.steps": 500}` gives better pictures.
    """
    seed = int(jax.random.randint(as_key(key), (), 0, 2**31 - 1))
    chosen = {"seed": seed, "data.image_size": image_size, "regression.steps": steps}
    chosen |= {"flow.steps": max(1, steps // 3)}
    settings = checked(sections.replaced(Settings(), chosen | (fields or {})))
    if settings.polishing.steps:
        raise UserError(
            "polishing needs a decoder of diffusers, so only rlf --config=sd_vae has it"
        )
    with contextlib.ExitStack() as stack:
        folder = workdir or stack.enter_context(tempfile.TemporaryDirectory())
        split = pictures.read(images, settings.data)
        return fit(stack.enter_context(opened(settings, Workdir(folder), encode, split)))


class Run(NamedTuple):
    settings: Settings
    workdir: Workdir
    encoder: Encoder
    training: Orbits
    held_out: Orbits
    start: Steerer | None


@contextlib.contextmanager
def opened(
    settings: Settings, workdir: Workdir, encode: Encode, split: pictures.Split
) -> Iterator[Run]:
    """Claims the workdir, and encodes what the cache lacks."""
    workdir.check_unclaimed()
    encoder = Encoder.measured(encode, min(settings.data.image_size, split.usual_side))
    # A lifted grid need be no finer than the pixels.
    fineness = min(settings.steerer.fineness, encoder.stride)
    settings = sections.replaced(settings, {"steerer.fineness": fineness})
    start = loading.load_steerer(settings.start_from) if settings.start_from else None
    if start:
        weights.check_growth(start, encoder.probe.shape[-1], settings.steerer)
    with record.claimed(workdir, settings, encoder, split):
        message = "Pictures: %d to train on and %d held out, in crops of %d pixels and %d cells"
        _log.info(message, *map(len, split), encoder.size, len(encoder.probe))
        _log.info("Devices: %s", devices.describe())
        cache = Cache(settings.cache.directory, settings.cache.images_gb)
        training = orbits.encoded(split.training, encoder, settings.data.orbits, cache)
        held_out = orbits.encoded(split.held_out, encoder, 1, cache)
        yield Run(settings, workdir, encoder, training, held_out, start)


def fit(run: Run, decoder: stages.ErrorAndGradient | None = None) -> Steerer:
    """Trains what is left of its stages, judges the result, and writes it into the workdir."""
    steerer, plans = untrained(run), run.settings.schedules()
    polishing = [stages.polishing(decoder)] if decoder else []
    for stage in (stages.REGRESSION, stages.REFINEMENT, *polishing, stages.FLOW):
        if plans[stage.name].steps:
            later = list(plans)[list(plans).index(stage.name) + 1 :]
            steerer = trained(run, steerer, stage, plans[stage.name], later)
    steerer = steerer.replace(params={x: steerer.params[x] for x in ("regression", "flow")})
    before, after = jnp.asarray(held_out_errors(steerer, run.held_out).mean(axis=1).T)
    # Pictures differ far more in their errors than in the share of it that a steerer removes.
    each, shares = jnp.arange(len(before)), [x / (before + _NEGLIGIBLE) for x in (before, after)]
    helps = bool(is_clear_gain(shares[0], shares[1], each >= 0, each, len(each)))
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


def untrained(run: Run) -> Steerer:
    settings, statistics = run.settings, _statistics(run.training.large.latents)
    steerer = Steerer(
        {}, statistics, settings.steerer, run.encoder.stride, crops.RANGE, settings.encoder_name
    )
    batch = _rows(run, np.random.default_rng(0), 1, polishes=False)
    params = weights.fresh(jax.random.key(settings.seed), steerer, batch)
    if not settings.refinement.steps:  # Tokens that are never decoded need no decoder.
        del params["pixel_head"]
    return steerer.replace(params=weights.grown(run.start.params if run.start else {}, params))


def trained(
    run: Run, steerer: Steerer, stage: Stage, plan: Schedule, outdated: Sequence[str] = ()
) -> Steerer:
    """With that stage's weights, trained or restored. Training them discards the `outdated`."""
    workdir, options = run.workdir, run.settings.run

    def validation(found: Any) -> tuple[dict[str, float], None]:
        so_far = steerer.replace(params=steerer.params | found["params"])
        return {"error": float(held_out_errors(so_far, run.held_out)[..., 1].mean())}, None

    resumed, found = checkpointed.restore(workdir, stage.name, plan.steps)
    if found is None:
        params = {name: x for name, x in steerer.params.items() if name in stage.networks}
        step = mapped_step(stage.loss, plan, options.accumulate)
        first = resumed.weights if resumed else {"params": params}
        job = Job(stage.name, plan.steps, first, steerer, *step)
        batch_at = functools.partial(_batch, run, stage.name, plan.batch_size)
        check = validation if "regression" in stage.networks else None
        found = checkpointed.train(job, batch_at, resumed, workdir, options, check, outdated)
    devices.wait_for_all_hosts(f"trained {stage.name}")
    return steerer.replace(params=steerer.params | found["params"])


def held_out_errors(steerer: Steerer, held_out: Orbits) -> Float[np.ndarray, "orbits crops 2"]:
    """Over the latents' variance: of the grid alone, and of the guess. It runs on this host."""
    steerer = jax.device_put(devices.on_host(steerer))
    return np.array(
        [
            [_errors(steerer, latents[:1], target) for target in held_out.from_upright(orbit)]
            for orbit, latents in enumerate(held_out.large.latents)
        ]
    )


@jax.jit
def _errors(steerer: Steerer, source: Any, target: Target) -> tuple[Scalar, ...]:
    z, wanted = map(steerer.statistics.standard, (source, target.latent))
    moved = target.warp.moved(z)
    found = moved, moved + steerer.residual(z, target.warp)
    return tuple(stages.errors(x, wanted, target.warp)[0] for x in found)


def _statistics(latents: np.ndarray) -> Statistics:
    mean = latents.mean(axis=(0, 1, 2, 3), dtype=float)
    squares = np.array([np.square(orbit, dtype=float).mean() for orbit in latents])
    spread = np.sqrt(np.mean([np.square(orbit - mean).mean() for orbit in latents])) or 1.0
    usual = np.sqrt(np.percentile(squares, [1, 100])) * [1 / _MARGIN, _MARGIN]
    return Statistics(*(np.asarray(x, np.float32) for x in (mean, spread, usual)))


def _batch(run: Run, stage: str, size: int, step: int) -> Batch:
    rng = np.random.default_rng([run.settings.seed, zlib.crc32(stage.encode()), step])
    batch, own = _rows(run, rng, size, stage == "polishing"), devices.host_rows(size)
    return devices.by_device(jax.tree.map(lambda x: x[own], batch))


def _rows(run: Run, rng: np.random.Generator, count: int, polishes: bool) -> Batch:
    found = run.training
    orbit, source, targets = found.draw(rng, count, only_upright=polishes)
    return Batch(
        found.large.latents[orbit, source],
        found.thumbnails[orbit, source],
        targets,
        rng.random(count, np.float32),
        tuple(rng.standard_normal(target.latent.shape, np.float32) for target in targets),
        found.draw_unencoded(rng, orbit) if polishes else None,
    )
