"""What the correction gains for whatever expects the encoder's own latents, beside a linear one.

    python -m benchmarks.method.frozen_decoder --config so2_brdf:dense --seeds 3 --split ood

It trains with `frozen_decoder=True`, and resumes. Each correction is then scored by that decoder's
PSNR, by finding the true view among other objects' views, and by the relative pose that it gives.
"""

import argparse
import functools
import pathlib
import re
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.spatial.distance import cdist

import rlf_jax
from benchmarks import runs
from benchmarks.method import ablation
from benchmarks.timing import hardware
from rlf_jax.data import batches
from rlf_jax.data.pairs import Pairs, PairSampler, evaluation_pairs
from rlf_jax.data.views import Views
from rlf_jax.evaluation import metrics
from rlf_jax.groups import Group
from rlf_jax.groups.base import Latents

Transport = Callable[[Latents, Array], Latents]

_FITTING_PAIRS, _SCORED_PAIRS, _POSE_PAIRS = 20_000, 2000, 400
_RIDGES = 10.0 ** np.arange(-5, 1)
_POSE_STEPS = 0.2 * 0.5 ** np.repeat(np.arange(7), 3)


class Encoded(NamedTuple):
    source: Latents
    target: Latents
    g: Array
    images: Array  # Of the targets.
    objects: np.ndarray


@jax.jit
def _encode(model: rlf_jax.Model, batch: batches.Batch) -> tuple[Latents, Array]:
    images = batches.prepare(batch).images
    return model.encode(images), images[:, 1]


def encoded(model: rlf_jax.Model, views: Views, pairs: Pairs) -> Encoded:
    pieces = (pairs.take(slice(row, row + 500)) for row in range(0, len(pairs.target), 500))
    found = [_encode(model, batches.gather(views, piece)) for piece in pieces]
    z, images = map(jnp.concatenate, zip(*found, strict=True))
    return Encoded(z[:, 0], z[:, 1], jnp.asarray(pairs.g), images, views.objects[pairs.target])


def _regressors(group: Group, rotated: Latents, g: Array) -> Float[Array, "pairs features"]:
    flat = rotated.reshape(len(rotated), -1)
    return jnp.hstack([flat, group.features(g), jnp.ones((len(flat), 1))])


def linear_transport(group: Group, train: Encoded, val: Encoded) -> Transport:
    """Ridge regression of the residual on all that the learnt correction sees, tuned on `val`."""

    def system(data: Encoded) -> tuple[np.ndarray, np.ndarray]:
        rotated = group.act(data.g, data.source)
        residuals = (data.target - rotated).reshape(len(rotated), -1)
        return np.float64(_regressors(group, rotated, data.g)), np.float64(residuals)

    (x, y), (val_x, val_y) = system(train), system(val)
    gram, moments = x.T @ x, x.T @ y
    unit = np.median(np.diag(gram)) * np.eye(len(gram))
    fits = (np.linalg.solve(gram + ridge * unit, moments) for ridge in _RIDGES)
    matrix = np.float32(min(fits, key=lambda fit: np.square(val_x @ fit - val_y).sum()))

    def transport(z: Latents, g: Array) -> Latents:
        rotated = group.act(g, z)
        return rotated + (_regressors(group, rotated, g) @ matrix).reshape(rotated.shape)

    return transport


def found_among_others(queries: Latents, data: Encoded) -> float:
    """The share of queries that are nearer to their true view than to any other object's view."""
    distances = cdist(*(np.reshape(z, (len(z), -1)) for z in (queries, data.target)))
    others = np.where(data.objects[:, None] != data.objects[None], distances, np.inf)
    return float(np.mean(np.diag(distances) < others.min(axis=1)))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _refined_pose(group: Group, transport: Transport, source: Latents, target: Latents) -> Array:
    """From `pose.estimate`'s answer, a climb toward the g that brings the latents nearest."""

    def climb(g: Array, nudges: Array) -> tuple[Array, None]:
        near = group.compose(nudges, g)
        return near[jnp.square(transport(source, near) - target).sum((1, 2)).argmin()], None

    start = rlf_jax.pose.estimate(group, source, target, 1).g[0]
    return jax.lax.scan(climb, start, jnp.asarray(group.nudges(_POSE_STEPS)))[0]


def median_pose_error(group: Group, transport: Transport, data: Encoded) -> float:
    rows = np.linspace(0, len(data.g) - 1, _POSE_PAIRS).astype(int)
    ends = zip(np.asarray(data.source)[rows], np.asarray(data.target)[rows], strict=True)
    found = jnp.stack([_refined_pose(group, transport, *pair) for pair in ends])
    return float(np.degrees(np.median(group.angle(group.relative(data.g[rows], found)))))


def scores(folder: pathlib.Path, name: str) -> dict[str, list[float]]:
    """For each way to get a latent: two decoders' PSNR, latent error, retrieval and pose."""
    frozen, joint = (rlf_jax.load(folder, method) for method in ("flow_finetuned", "base"))
    split, group = runs.split_of(folder), frozen.group
    fitting = PairSampler(split, group).draw(np.random.default_rng(0), _FITTING_PAIRS)
    held_out = (evaluation_pairs(split, group, n, _SCORED_PAIRS, seed=0) for n in ("val", name))
    train, val, data = (encoded(frozen, split.views, pairs) for pairs in (fitting, *held_out))
    transports: dict[str, Transport] = {
        "rotated": lambda z, g: group.act(g, z),
        "linear correction": linear_transport(group, train, val),
        "learnt correction": lambda z, g: frozen.transport(z, g),  # noqa: PLW0108 (hashable)
    }
    latents = {key: jax.jit(move)(data.source, data.g) for key, move in transports.items()}
    latents = {"source, not rotated": data.source, **latents, "true view": data.target}
    psnr = jax.jit(lambda model, z: metrics.psnr(model.decode(z), data.images).mean())
    return {
        key: [
            float(psnr(frozen, z)),
            float(psnr(joint, z)),
            float(jnp.square(z - data.target).mean() / data.target.var(axis=0).mean()),
            100 * found_among_others(z, data),
            median_pose_error(group, transports[key], data) if key in transports else np.nan,
        ]
        for key, z in latents.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default="so2_brdf:dense")
    parser.add_argument("--set", nargs="+", default=[], metavar="FIELD=VALUE")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--split", choices=("val", "test", "ood"), default="val")
    parser.add_argument("--out", type=pathlib.Path, default="runs")
    options = parser.parse_args()
    root, by_seed = options.out / "frozen_decoder" / re.sub(r"\W+", "_", options.config), []
    for seed in range(options.seeds):
        config = ablation.configured(options, {"seed": seed, "frozen_decoder": True})
        runs.train(config, root / f"seed{seed}")
        by_seed.append(scores(root / f"seed{seed}", options.split))

    def cell(key: str, column: int, digits: int) -> str:
        values = [found[key][column] for found in by_seed]
        spread = f" ({np.ptp(values):.{digits}f})" if len(values) > 1 else ""
        return "" if np.isnan(values[0]) else f"{np.mean(values):.{digits}f}{spread}"

    print(f"{options.config} on {options.split}, {options.seeds} seeds (range); {hardware()}\n")
    heading = ["latent", "frozen decoder, dB", "joint decoder, dB", "relative latent error"]
    heading += ["found, %", "median pose error, degrees"]
    rows = [[key, *(cell(key, *c) for c in enumerate((2, 2, 3, 1, 2)))] for key in by_seed[0]]
    runs.print_table([heading, *rows])


if __name__ == "__main__":
    main()
