"""A packaged steerer beside two simpler corrections, which learn from the same pairs of latents.

    python -m benchmarks.steering.rivals UNSEEN/ --training=BSDS500/ --workdir=runs/rivals

One is linear in the latent, as the steerers of keypoint descriptors are. The other is the paper's
paired flow, which starts from the moved grid. Both are scored as `benchmarks.steering.quality`
scores, and their training resumes.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

import rlf_jax
from benchmarks.steering import quality
from rlf_jax import flow
from rlf_jax.config.files import named
from rlf_jax.config.steering import resolved
from rlf_jax.networks.layers import Layer, Maps
from rlf_jax.runs.workdir import Workdir
from rlf_jax.steering.autoencoder_kl import AutoencoderKL
from rlf_jax.steering.fitting import fit, pictures, stages
from rlf_jax.steering.networks import GridVelocity, LocalMotion
from rlf_jax.steering.warps import Warp

_VELOCITY, _SOLVER_STEPS = GridVelocity(blocks=8), 10


class LinearSteerer(Layer):
    """A 5 x 5 convolution of the moved grid, whose kernel depends on the motion alone."""

    kernels: int = 16

    @nn.compact
    def __call__(self, moved: Maps, motion: LocalMotion) -> Maps:
        shares = self.dense(self.kernels)(nn.silu(self.dense(64)(motion.features)))
        each = self.conv(self.kernels * moved.shape[-1], 5, kernel_init=nn.initializers.zeros)
        found = each(moved).reshape(*shares.shape, -1)
        return moved + motion.gate * (shares[..., None] * found).sum(axis=-2)


def linear(params: Any, z: Maps, warp: Warp) -> Any:
    return LinearSteerer().apply(params["linear"], warp.moved(z), LocalMotion.of(warp))


def paired_flow(params: Any, z: Maps, warp: Warp) -> Maps:
    return flow.correct(_velocity(params, warp), warp.moved(z), _SOLVER_STEPS)


def _velocity(params: Any, warp: Warp) -> Any:
    known = LocalMotion.of(warp).features
    return functools.partial(_VELOCITY.apply, params["paired_flow"], known=known)


def _linear_loss(steerer: rlf_jax.Steerer, batch: stages.Batch) -> stages.Losses:
    each = [
        stages.errors(linear(steerer.params, batch.source, x.warp), x.latent, x.warp)
        for x in batch.targets
    ]
    return stages.over_targets(batch, each), {}


def _paired_loss(steerer: rlf_jax.Steerer, batch: stages.Batch) -> stages.Losses:
    each = [
        stages.matching_errors(
            _velocity(steerer.params, x.warp), x.warp.moved(batch.source), x, batch.t
        )
        for x in batch.targets
    ]
    return stages.over_targets(batch, each), {}


def trained(run: fit.Run, steerer: rlf_jax.Steerer, steps: int) -> dict[str, Any]:
    target = next(iter(run.held_out.from_upright(0)))
    key, z, motion = jax.random.key(0), target.latent, LocalMotion.of(target.warp)
    params = {
        "linear": LinearSteerer().init(key, z, motion),
        "paired_flow": _VELOCITY.init(key, z, jnp.zeros(1), motion.features),
    }
    steerer = steerer.replace(params=params)
    plan = dataclasses.replace(run.settings.regression, steps=steps)
    for name, loss in [("linear", _linear_loss), ("paired_flow", _paired_loss)]:
        steerer = fit.trained(run, steerer, stages.Stage(name, (name,), loss), plan)
    return steerer.params


def in_own_units(rival: Callable[..., Maps], params: Any, steerer: rlf_jax.Steerer) -> Any:
    units = steerer.statistics
    return jax.jit(
        lambda z, warp: rival(params, units.standard(z), warp) * units.spread + units.mean
    )


def main() -> None:
    parser = quality.arguments(__doc__)
    parser.add_argument("--training", required=True, help="the folder that the steerer learnt from")
    parser.add_argument("--workdir", required=True)
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--orbits", type=float, default=0.45, help="for each picture")
    options = parser.parse_args()
    steerer, config = rlf_jax.load_steerer(options.steerer), named("sd_vae")
    config.autoencoder, config.data.orbits = steerer.encoder, options.orbits
    settings, _ = resolved(config)
    encode = AutoencoderKL.load(steerer.encoder, options.dtype).encode
    split = pictures.read(options.training, settings.data)
    with fit.opened(settings, Workdir(options.workdir), encode, split) as run:
        params = jax.tree.map(np.asarray, trained(run, steerer, options.steps))
    rivals = {"A linear steerer": linear, "The paper's paired flow": paired_flow}
    quality.report(
        steerer, options, **{x: in_own_units(f, params, steerer) for x, f in rivals.items()}
    )


if __name__ == "__main__":
    main()
