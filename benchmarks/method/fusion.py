"""PSNR and SSIM from one to eight sources, drawn at random from the target's other views.

python -m benchmarks.method.fusion runs/so2_brdf --split ood
python -m benchmarks.method.fusion pretrained --data eth-80/ --split ood
"""

import argparse

import numpy as np

from benchmarks import runs
from rlf_jax.data.pairs import Pairs
from rlf_jax.data.views import SPLITS
from rlf_jax.evaluation import scoring

_TARGETS, _BATCH = 1024, 32
_REFERENCES = ("copy_source", "blend_sources")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workdir")
    parser.add_argument("--data", help="Other data, split as a default run would split it.")
    parser.add_argument("--split", choices=SPLITS, default="val")
    parser.add_argument("--sources", nargs="+", type=int, default=[1, 2, 4])
    options = parser.parse_args()
    model, split = runs.model_and_split(options.workdir, options.data)
    models = {"decoded": model.replace(detail=None)} | ({"detail": model} if model.detail else {})
    views, orbits, rng = split.views, split.views.orbits, np.random.default_rng(0)
    targets = rng.choice(split.members(options.split), _TARGETS)
    others = (np.setdiff1d(np.flatnonzero(orbits == orbits[t]), t) for t in targets)
    sources = np.stack([rng.choice(pool, max(options.sources), replace=False) for pool in others])
    g = np.asarray(model.group.relative(views.poses[sources], views.poses[targets][:, None]))
    scorer, names = scoring.Scorer(models, views, _BATCH), [*_REFERENCES, *models]

    rows: list[list[object]] = [["Sources", *names]]
    for count in options.sources:
        chosen = slice(count) if count > 1 else 0
        keys = np.zeros((_TARGETS, 2), np.uint32)
        table = scorer(Pairs(sources[:, chosen], targets, g[:, chosen], None, keys)).table()
        cells = {name: f"{row['psnr']:.2f}, {row['ssim']:.3f}" for name, row in table.items()}
        rows.append([count, *(cells.get(name, "") for name in names)])
    runs.print_table(rows)


if __name__ == "__main__":
    main()
