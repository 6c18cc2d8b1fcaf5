"""A small flow model on cached latents, with each way to augment them.

    python -m benchmarks.augmentation ETH80/ --workdir=runs/augmentation

The folder has a subfolder of pictures for each object, named by its class and a number. The
latents and each finished run are kept, so the same command goes on after an interruption. Make
choices with `--split=val`. The samples are drawn in `samples.png`, with a row for each arm.
"""

import argparse
import functools
import inspect
import pathlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import rlf_torch
import scipy.stats
import torch
from PIL import Image

from benchmarks.augmentation import arms, data, measures, model
from benchmarks.runs import print_table
from benchmarks.steering import pictures
from benchmarks.timing import hardware, race
from rlf_jax import files
from rlf_jax.data.pairs import spaced_indices
from rlf_jax.report.numbers import with_error
from rlf_jax.steering.fitting.pictures import digest

_SHOWN = 16

Scores = Mapping[str, np.ndarray]  # Each measure, by seed.


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("--workdir", type=pathlib.Path, required=True)
    parser.add_argument("--steerer", default="sd-vae")
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--views", type=int, default=5, help="of each training object")
    parser.add_argument("--held-out-views", type=int, default=8)
    usual = inspect.signature(rlf_torch.Augment).parameters["keep"].default
    parser.add_argument("--keep", type=float, default=usual, help="the share that is not cropped")
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--samples", type=int, default=64, help="for each seed")
    pictures.add_dtype(parser)
    return parser.parse_args()


def kept(folder: pathlib.Path, inputs: list[Any], make: Callable[[], Any]) -> Any:
    """What `make` gives, which is stored under a digest of all that it depends on."""
    digests = np.array([digest(np.asarray(each)) for each in inputs])
    file = folder / f"{digest(digests)[:16]}.pt"
    if not file.exists():
        result = make()
        with files.replacing(file) as opened:
            torch.save(result, opened)
    return torch.load(file)


def main() -> None:
    options = arguments()
    parts = data.read(options.folder, options.views, options.held_out_views)
    held_out, dtype = getattr(parts, options.split), getattr(torch, options.dtype)
    steerer = rlf_torch.load(options.steerer).to(dtype)
    coder = pictures.Coder(steerer.encoder, options.dtype)
    factor = coder.autoencoder.scaling_factor
    options.workdir.mkdir(parents=True, exist_ok=True)

    def encode(shown: data.Pictures) -> torch.Tensor:
        return factor * torch.tensor(coder.encode(shown / np.float32(255))).movedim(-1, 1)

    def decode(z: torch.Tensor) -> data.Pictures:
        decoded = coder.decode(z.movedim(1, -1).numpy() / np.float32(factor))
        return np.round(255 * decoded.clip(0, 1)).astype(np.uint8)

    def loss_on(part: data.Part) -> Callable[[model.Velocity], float]:
        z, classes = encode(part.pictures), torch.tensor(part.classes)
        return functools.partial(model.held_out_loss, z=z, classes=classes)

    augment = rlf_torch.Augment(steerer, keep=options.keep, scaling_factor=factor)
    every = arms.every(parts.train.pictures, encode, augment)
    classes, validation = torch.tensor(parts.train.classes), loss_on(parts.val)
    sizes = steerer.channels, data.SIDE // steerer.stride, int(classes.max()) + 1
    untrained = functools.partial(model.Velocity, *sizes, dtype)
    wanted = torch.tensor(held_out.classes[spaced_indices(len(held_out.classes), options.samples)])
    real, loss = measures.features(held_out.pictures), loss_on(held_out)
    seen = measures.features(np.vstack([parts.train.pictures, parts.train.pictures[:, :, ::-1]]))

    def run(arm: arms.Arm, seed: int) -> tuple[dict[str, float], data.Pictures]:
        def train() -> Any:
            return arms.Training(untrained, arm, classes, seed).best(validation, options.steps)

        # A first batch stands for the arm's settings, and for the steerer's weights.
        first, _ = arm.draw(torch.arange(arms.BATCH), torch.Generator().manual_seed(0))
        inputs = [first.round(decimals=2), arm.cached, parts.val.pictures, options.steps, seed]
        weights, step = kept(options.workdir, inputs, train)
        network = untrained()
        network.load_state_dict(weights)
        drawn = decode(model.samples(network, wanted, seed))
        found = measures.features(drawn)
        return {
            "step": step,
            "loss": loss(network),
            "distance": measures.kernel_distance(found, real),
            "nearness": measures.nearness(found, seen),
            "sharpness": measures.sharpness(drawn),
        }, drawn

    results: dict[str, list[dict[str, float]]] = {name: [] for name in every}
    sheet = {}
    for seed in range(options.seeds):
        for name, arm in every.items():
            scores, drawn = run(arm, seed)
            print(
                f"{name}, seed {seed}:", *(f"{k} {x:.4g}," for k, x in scores.items()), flush=True
            )
            results[name].append(scores)
            sheet.setdefault(name, np.hstack(list(drawn[spaced_indices(len(drawn), _SHOWN)])))
    Image.fromarray(np.vstack(list(sheet.values()))).save(options.workdir / "samples.png")
    print(f"\n{hardware()}. {len(classes)} training pictures, and {len(real)} of {options.split}.")
    by_seed = {k: {x: np.array([one[x] for one in v]) for x in v[0]} for k, v in results.items()}
    steps = {name: arms.Training(untrained, arm, classes, 0).step for name, arm in every.items()}
    _print_tables(by_seed, every, race(steps))
    print(
        f"\nThe training pictures have a distance of {measures.kernel_distance(seen, real):.2f}. "
        f"The held-out ones have a nearness of {measures.nearness(real, seen):.3f}, and a "
        f"sharpness of {measures.sharpness(held_out.pictures):.2f}."
    )


def _print_tables(
    scores: Mapping[str, Scores], every: Mapping[str, arms.Arm], milliseconds: Mapping[str, float]
) -> None:
    """± is the standard error over seeds. A share is of the true variants' gain, seed by seed."""

    def cell(values: np.ndarray, decimals: int) -> str:
        return with_error(
            values.mean(), scipy.stats.sem(values) if values[1:].size else 0, decimals
        )

    def share(name: str, measure: str) -> str:
        none, true, own = (scores[x][measure] for x in (arms.NONE, arms.TRUE, name))
        return cell(100 * (none - own) / (none - true).mean(), 0)

    quality = [["Arm", "Loss", "Share, %", "Distance", "Share, %", "Nearness", "Sharpness"]]
    cost = [["Arm", "Encodings", "Storage, MB", "Seconds a step", "Best step"]]
    for name, own in scores.items():
        losses = cell(own["loss"], 4), share(name, "loss")
        distances = cell(own["distance"], 2), share(name, "distance")
        others = cell(own["nearness"], 3), cell(own["sharpness"], 2)
        quality.append([name, *losses, *distances, *others])
        cached = every[name].cached
        stored = str(cached.shape[:2].numel()), f"{cached.nbytes / 1e6:.1f}"
        cost.append([name, *stored, f"{milliseconds[name] / 1e3:.3f}", f"{own['step'].mean():.0f}"])
    print_table(quality)
    print()
    print_table(cost)


if __name__ == "__main__":
    main()
