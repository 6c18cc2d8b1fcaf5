"""PSNR from one, two and four source views, drawn at random from the target's other views.

python -m benchmarks.fusion runs/so2_brdf --split ood
"""

import argparse
import pathlib

import jax
import numpy as np

import rlf_jax
from benchmarks import runs
from rlf_jax.evaluation import metrics

_COUNTS, _TARGETS, _BATCH = (1, 2, 4), 1024, 128


@jax.jit
def psnr(model: rlf_jax.Model, sources: jax.Array, g: jax.Array, target: jax.Array) -> jax.Array:
    return metrics.psnr(model.predict_fused(sources, g), target / 255)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workdir", type=pathlib.Path)
    parser.add_argument("--split", choices=("val", "test", "ood"), default="val")
    options = parser.parse_args()
    model, split = rlf_jax.load(options.workdir), runs.split_of(options.workdir)
    views, orbits, rng = split.views, split.views.orbits, np.random.default_rng(0)
    targets = rng.choice(split.members(options.split), _TARGETS)
    others = (np.setdiff1d(np.flatnonzero(orbits == orbits[t]), t) for t in targets)
    sources = np.stack([rng.choice(pool, max(_COUNTS), replace=False) for pool in others])
    g = model.group.relative(views.poses[sources], views.poses[targets][:, None])
    for count in _COUNTS:
        found = [
            psnr(model, views.images[sources[r, :count]], g[r, :count], views.images[targets[r]])
            for r in np.arange(_TARGETS).reshape(-1, _BATCH)
        ]
        print(f"from {count}: {np.mean(found):.2f} dB")


if __name__ == "__main__":
    main()
