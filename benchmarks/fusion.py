"""PSNR from one, two and four source views, drawn at random from the target's other views.

python -m benchmarks.fusion runs/so2_brdf --split ood --focus 0 2
"""

import argparse
import pathlib

import jax
import numpy as np

import rlf_jax
from benchmarks import runs
from rlf_jax.data import poses
from rlf_jax.evaluation import metrics

_COUNTS, _TARGETS, _BATCH = (1, 2, 4), 1024, 128


@jax.jit
def psnr(
    model: rlf_jax.Model, sources: jax.Array, g: jax.Array, target: jax.Array, focus: float
) -> jax.Array:
    return metrics.psnr(model.predict_fused(sources, g, focus=focus), target / 255)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workdir", type=pathlib.Path)
    parser.add_argument("--split", choices=("val", "test", "ood"), default="val")
    parser.add_argument("--focus", nargs="+", type=float, default=[0.0, 2.0])
    options = parser.parse_args()
    model, split = rlf_jax.load(options.workdir), runs.split_of(options.workdir)
    views, orbits, rng = split.views, split.views.orbits, np.random.default_rng(0)
    targets = rng.choice(split.members(options.split), _TARGETS)
    others = (np.setdiff1d(np.flatnonzero(orbits == orbits[t]), t) for t in targets)
    sources = np.stack([rng.choice(pool, max(_COUNTS), replace=False) for pool in others])
    repeated = np.repeat(targets, max(_COUNTS))
    g = poses.relative(views.poses[sources.ravel()], views.poses[repeated])
    g = g.reshape(*sources.shape, *g.shape[1:])

    def mean_psnr(count: int, focus: float) -> str:
        found = [
            psnr(
                model,
                views.images[sources[rows, :count]],
                g[rows, :count],
                views.images[targets[rows]],
                focus,
            )
            for rows in np.arange(_TARGETS).reshape(-1, _BATCH)
        ]
        return f"{np.mean(found):.2f}"

    rows = [[focus, *(mean_psnr(count, focus) for count in _COUNTS)] for focus in options.focus]
    runs.print_table([["focus", *(f"{count} views" for count in _COUNTS)], *rows])


if __name__ == "__main__":
    main()
