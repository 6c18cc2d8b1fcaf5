"""How often `detect_axes` finds a mirrored patch, and how often it reports one that is not there.

    python -m benchmarks.symmetry --data DIR               # DIR holds eth-80/ and coil-20/
    python -m benchmarks.symmetry --data DIR --set dev --features gradients --scenes 60

A hit is a reported top axis within 5° and 2% of the diagonal. Tune on `dev` alone.
"""

import argparse
import concurrent.futures
import functools
import multiprocessing
import pathlib

import numpy as np

from benchmarks import mirror_scenes
from rlf_jax.symmetry import detect_axes, filters

_THRESHOLD = 0.5
_sources = functools.cache(mirror_scenes.source_pictures)


def judge(options: argparse.Namespace, mirrored: bool, number: int) -> tuple[float, bool]:
    """The top axis's score, and whether it is the true one."""
    rng = np.random.default_rng([mirror_scenes.SETS.index(options.set), mirrored, number])
    image, centre, angle = mirror_scenes.scene(_sources(options.data, options.set), rng, mirrored)
    top = detect_axes(image, features=getattr(filters, options.features), threshold=0)[0]
    start, along = complex(top.x1, top.y1), complex(top.x2 - top.x1, top.y2 - top.y1)
    along /= abs(along)
    parallel = abs((along * np.exp(-1j * angle)).imag) < np.sin(np.radians(5))
    near = abs(((centre - start) / along).imag) < 0.02 * np.hypot(*image.shape[:2])
    return top.score, parallel and near


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=pathlib.Path, required=True)
    parser.add_argument("--set", choices=mirror_scenes.SETS, default="held_out")
    parser.add_argument("--features", choices=("oriented", "gradients"), default="oriented")
    parser.add_argument("--scenes", type=int, default=200, help="of each kind")
    options = parser.parse_args()
    context, numbers = multiprocessing.get_context("spawn"), range(options.scenes)
    with concurrent.futures.ProcessPoolExecutor(mp_context=context) as pool:
        (scores, correct), (empty, _) = (
            np.array(list(pool.map(functools.partial(judge, options, mirrored), numbers))).T
            for mirrored in (True, False)
        )
    print(f"{options.scenes} scenes of each kind from {options.set}, with {options.features}")
    hits = np.mean(correct * scores >= _THRESHOLD)
    print(f"hits          {hits:.1%} ({correct.mean():.1%} at any score)")
    print(f"false alarms  {np.mean(empty >= _THRESHOLD):.1%} (highest score {empty.max():.2f})")
    print(f"median score  {np.median(scores):.2f} with a patch, {np.median(empty):.2f} without")


if __name__ == "__main__":
    main()
