"""A steerer on photographs that it has not seen, between the grid alone and the round trip.

    python -m benchmarks.steering.quality PHOTOS/ --steerer=sdxl-vae --pictures=12 --side=256
    python -m benchmarks.steering.quality PHOTOS/ --side=512 --motions "2 times" --sheet=sheet.png

`--side` is that of the larger of a motion's two pictures.
"""

import argparse
import pathlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

import rlf_jax
from benchmarks.steering import pictures
from benchmarks.timing import hardware
from rlf_jax.data.images import to_pillow
from rlf_jax.evaluation import perceptual
from rlf_jax.report import tables
from rlf_jax.steering.fitting import scoring


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("--steerer", default="sd-vae", help="a name, a file or a workdir")
    parser.add_argument("--pictures", type=int, default=12)
    parser.add_argument("--side", type=int, default=256)
    parser.add_argument("--motions", nargs="+", choices=scoring.cases(0), default=scoring.cases(0))
    parser.add_argument("--no-lpips", action="store_true")
    parser.add_argument("--sheet", type=pathlib.Path, help="a file for the decoded pictures")
    pictures.add_dtype(parser)
    return parser


def report(steerer: rlf_jax.Steerer, options: argparse.Namespace, **rivals: Any) -> None:
    coder = pictures.Coder(steerer.encoder, options.dtype)
    lpips = None if options.no_lpips else perceptual.weights()
    judge = scoring.Judge(steerer, coder.encode, coder.decode, lpips)
    photographs, everything = pictures.read(options.folder, options.pictures, options.side), []
    print(hardware())
    for name in options.motions:
        case = scoring.cases(options.side // steerer.stride)[name]
        scored = [judge.score(x, case, seed, **rivals) for seed, x in enumerate(photographs)]
        print(f"\n{name}\n{tables.aligned(scoring.cells(scoring.summary(scored)))}", flush=True)
        everything += scored
    if options.sheet:
        _sheet(everything, options.side).save(options.sheet)


def _sheet(scored: Sequence[scoring.Scored], side: int) -> Image.Image:
    """A row for each picture and motion, with the methods in the tables' order, then the truth."""
    names = [name for name in scored[0].pictures if name != scoring.GRIDS[1]]
    rows = [[to_pillow(x.pictures[name]).resize((side, side)) for name in names] for x in scored]
    return Image.fromarray(np.vstack([np.hstack(row) for row in rows]))


def main() -> None:
    options = arguments(__doc__).parse_args()
    report(rlf_jax.load_steerer(options.steerer), options)


if __name__ == "__main__":
    main()
