"""The error of `rlf pose` on a run's evaluation pairs, beside the degree-1 fit.

python -m benchmarks.method.pose runs/coil --split test --without obj12 obj15
"""

import argparse
import collections

import jax
import numpy as np

import rlf_jax
from benchmarks import runs
from rlf_jax.data import batches
from rlf_jax.data.pairs import evaluation_pairs
from rlf_jax.evaluation import self_similarity

_PAIRS = 800


@jax.jit
def errors(model: rlf_jax.Model, batch: batches.Batch) -> tuple[dict[str, jax.Array], jax.Array]:
    """By estimator, and the score of each pair's answer."""
    group, z = model.group, model.encode(batches.prepare(batch).images)
    found = jax.lax.map(lambda pair: rlf_jax.pose.estimate(group, *pair), z)

    def error(g: jax.Array) -> jax.Array:
        return group.angle(group.compose(g, group.inverse(batch.g)))

    ranked = jax.numpy.where(found.score > -np.inf, jax.vmap(error, 1, 1)(found.g), np.pi)
    return {
        "no rotation": group.angle(batch.g),
        "degree 1 alone": error(group.align(z[:, 0], z[:, 1])),
        "all degrees": ranked[:, 0],
        "best of the four answers": ranked.min(axis=1),
    }, found.score[:, 0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workdir")
    parser.add_argument("--data", help="Other data, split as a default run would split it.")
    parser.add_argument("--split", choices=("val", "test", "ood"), default="val")
    parser.add_argument("--without", nargs="+", default=[], help="objects to leave out")
    parser.add_argument("--pairs", type=int, default=_PAIRS)
    parser.add_argument("--symmetry", action="store_true", help="also what each object is called")
    options = parser.parse_args()
    model, split = runs.model_and_split(options.workdir, options.data)
    views = split.views
    pairs = evaluation_pairs(split, model.group, options.split, options.pairs, seed=0)
    left_out = [views.object_names.index(name) for name in options.without]
    pairs = pairs.take(~np.isin(views.objects[pairs.source], left_out))
    found, scores = errors(model, batches.gather(views, pairs))
    degrees = {name: np.degrees(angles) for name, angles in found.items()}
    rows = [[name, f"{np.median(x):.2f}°", f"{np.mean(x < 5):.0%}"] for name, x in degrees.items()]
    runs.print_table([[f"{len(pairs.source)} pairs", "median error", "within 5°"], *rows])
    is_refused, is_wrong = np.less(scores, rlf_jax.pose.LEAST_SCORE), degrees["all degrees"] > 10
    print(
        f"\nRefused: {is_refused[is_wrong].sum()} of the {is_wrong.sum()} answers over 10° off, "
        f"and {is_refused[~is_wrong].sum()} of the other {(~is_wrong).sum()}."
    )
    if options.symmetry:
        orders = collections.defaultdict(collections.Counter)
        for row in split.members(options.split):
            picture = views.images[row] / np.float32(255)
            orders[views.object_names[views.objects[row]]][
                self_similarity.order(model, picture)
            ] += 1
        rows = [[name, str(dict(counts))] for name, counts in orders.items()]
        runs.print_table([["object", "views by order (0 is round, and 1 none)"], *rows])


if __name__ == "__main__":
    main()
