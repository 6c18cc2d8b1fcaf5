"""Appendix E: a small head reads the target's absolute angle from the predicted latent.

    python -m benchmarks.method.rotation_head runs/so2_day_to_night

Each method gets a head of its own, trained on its own latents. The error is 1 - cos.
"""

import argparse
import pathlib
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

import rlf_jax
from benchmarks import runs
from rlf_jax import devices
from rlf_jax.data.pairs import Pairs, PairSampler, evaluation_pairs
from rlf_jax.data.views import Views
from rlf_jax.groups import SO2

_TRAINING_PAIRS, _STEPS, _BATCH = 16_384, 3000, 128
_HEAD = nn.Sequential([nn.Dense(256), nn.relu, nn.Dense(128), nn.relu, nn.Dense(2)])


def examples(model: rlf_jax.Model, views: Views, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
    moved = devices.RowMap(lambda m, x: m.transport(m.encode(x[0]), x[1]), model, 256)
    z = moved(lambda rows: (views.images[pairs.source[rows]], pairs.g[rows]), len(pairs.g))
    angles = views.poses[pairs.target]
    return z.reshape(len(z), -1), np.stack([np.cos(angles), np.sin(angles)], axis=1)


@jax.jit
def fit(z: jax.Array, directions: jax.Array) -> Any:
    optimizer = optax.adamw(optax.cosine_decay_schedule(1e-3, _STEPS))

    def loss(params: Any, rows: jax.Array) -> jax.Array:
        return jnp.square(_HEAD.apply(params, z[rows]) - directions[rows]).mean()

    def step(state: Any, rows: jax.Array) -> tuple[Any, None]:
        updates, moments = optimizer.update(jax.grad(loss)(state[0], rows), state[1], state[0])
        return (optax.apply_updates(state[0], updates), moments), None

    params = _HEAD.init(jax.random.key(0), z[:1])
    rows = jax.random.randint(jax.random.key(1), (_STEPS, _BATCH), 0, len(z))
    return jax.lax.scan(step, (params, optimizer.init(params)), rows)[0][0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workdir", type=pathlib.Path)
    workdir = parser.parse_args().workdir
    split = runs.split_of(workdir)
    if split.views.group_name != "so2" or split.views.in_plane:
        parser.error("the run's views need absolute SO(2) angles, as a sweep's or turntable's")
    training = PairSampler(split, SO2(1)).draw(np.random.default_rng(0), _TRAINING_PAIRS)
    names = [name for name in ("test", "ood") if len(split.members(name))]
    rows = [["method", *names]]
    for method in ("base", "flow"):
        model = rlf_jax.load(workdir, method)
        z, directions = examples(model, split.views, training)
        mean, spread = z.mean(axis=0), z.std()
        params, errors = fit((z - mean) / spread, directions), []
        for name in names:
            z, directions = examples(
                model, split.views, evaluation_pairs(split, model.group, name, 2000, 0)
            )
            found = _HEAD.apply(params, (z - mean) / spread)
            errors.append(f"{optax.cosine_distance(found, directions).mean():.4f}")
        rows.append([method, *errors])
    runs.print_table(rows)


if __name__ == "__main__":
    main()
