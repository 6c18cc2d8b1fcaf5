"""COIL-20 from a few of each object's photographs, scored on all the others.

python -m benchmarks.turntable COIL --every 3 --train runs/coil   # Trains :sharp on those alone.
python -m benchmarks.turntable COIL --every 9                     # The pretrained model.
"""

import argparse
import dataclasses
import pathlib

import numpy as np

import rlf_jax
from benchmarks import runs
from rlf_jax import data
from rlf_jax.commands import allocator
from rlf_jax.data import poses
from rlf_jax.data.splits import TEST, TRAIN
from rlf_jax.groups import SO3

_VIEWS = 72


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=pathlib.Path)
    parser.add_argument("--every", type=int, default=3)
    parser.add_argument("--train", type=pathlib.Path, help="The workdir of a model to train.")
    parser.add_argument("--elevation", type=float, default=30, help="As an SO(3) model is told.")
    options = parser.parse_args()
    allocator.keep_freed_memory()
    if options.train:
        config = rlf_jax.config.named("so2_custom:sharp")
        config.evaluation.report = False
        views = data.read_views(options.data, config.data.image_size)
        labels = np.where(np.arange(len(views)) % options.every, TEST, TRAIN).astype(np.int8)
        given = dataclasses.replace(views, declared_splits=labels)
        model = rlf_jax.train(config, options.train, given)
    else:
        model = rlf_jax.pretrained()
        views = data.read_views(options.data, model.image_shape[0])
    if isinstance(model.group, SO3):
        cameras = poses.from_camera_degrees(np.degrees(views.poses), options.elevation)
        views = dataclasses.replace(views, poses=cameras.astype(np.float32))

    sources, found = range(0, _VIEWS, options.every), {}
    for name, method in {"decoded": model.replace(detail=None), "detail": model}.items():
        scores = rlf_jax.evaluate(method, views, sources=sources, batch_size=16)
        found |= {row: scores[row] for row in ("copy_source", "blend_sources")}
        found[name] = scores["model"]
    rows = [[name, f"{row['psnr']:.2f}", f"{row['ssim']:.3f}"] for name, row in found.items()]
    runs.print_table([["", "PSNR", "SSIM"], *rows])


if __name__ == "__main__":
    main()
