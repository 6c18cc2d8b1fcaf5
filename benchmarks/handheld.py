"""What handheld cameras cost in `test` PSNR, with the warp and without it.

    python -m benchmarks.handheld --folder runs/handheld

One scene is photographed from the same directions twice: by ideal cameras, and by cameras at 0.7
to 1.3 times the distance that look up to 15° off it. It resumes.
"""

import argparse
import pathlib

import numpy as np

from benchmarks import filming, runs
from rlf_jax import config

SIZE = (128, 96)
METHODS = ("flow_finetuned", "copy_source", "mean_image")
CASES = {  # Whether the cameras are handheld, and whether they are warped.
    "ideal": (False, True),
    "handheld, warped": (True, True),
    "handheld, not warped": (True, False),
}
SHORT = {"autoencoder.steps": 1000, "flow.steps": 200, "finetune.steps": 100}
SMALL = {"network.patch_mlp.encoder.depth": 1, "network.patch_mlp.decoder.depth": 1}


def scores(case: str, seed: int, options: argparse.Namespace) -> list[float]:
    handheld, warp = CASES[case]
    capture = options.folder / f"{'handheld' if handheld else 'ideal'}_{options.views}_{seed}"
    if not (capture / "sparse").exists():
        cameras = filming.cameras(options.views, handheld, seed)
        filming.write_capture(capture, "colmap", *cameras, SIZE)
    chosen = config.named("so3_custom")
    chosen.augment.update(config.defaults().augment)
    reading = {"data.path": str(capture), "data.warp": warp, "data.crop": options.crop}
    chosen.update_from_flattened_dict(SHORT | SMALL | reading | {"seed": seed})
    workdir = capture.with_name(f"{capture.name}_crop_{options.crop}_warp_{warp}")
    runs.train(chosen, workdir)
    rows = runs.metrics_of(workdir)["splits"]["test"]
    return [rows[method]["psnr"] for method in METHODS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=pathlib.Path, default=pathlib.Path("runs/handheld"))
    parser.add_argument("--views", type=int, default=200)
    parser.add_argument("--crop", type=float, default=1.0, help="0.5 fills the frame")
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    table = [["Cameras", *METHODS]]
    for case in CASES:
        by_seed = np.array([scores(case, seed, options) for seed in range(options.seeds)])
        table.append([case, *(", ".join(f"{psnr:.2f}" for psnr in each) for each in by_seed.T)])
    runs.print_table(table)


if __name__ == "__main__":
    main()
