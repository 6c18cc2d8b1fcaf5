"""The whole flow stage, beside a PyTorch one that encodes its pairs at every step.

    python -m benchmarks.flow_stage runs/so2_brdf

Ours is timed from a cold start, with its statistics, its one encoding pass and its compilation.
PyTorch's is the better of eager and `torch.compile`, and is not charged for compiling.
"""

import argparse
import tempfile
import time

import numpy as np
from etils import epath
from ml_collections import ConfigDict

from benchmarks.pytorch.model import TorchModel, tensor
from benchmarks.timing import hardware
from rlf_jax import build
from rlf_jax.data.batches import Augmentation
from rlf_jax.runs import loading, logs
from rlf_jax.runs.workdir import STAGES, Workdir
from rlf_jax.training import loop, stages
from rlf_jax.training.feed import Feed
from rlf_jax.training.progress import Progress


def ours(config: ConfigDict, feed: Feed, weights: dict) -> float:
    start = time.perf_counter()
    weights = weights | {"flow": stages.initial_weights("flow", config, feed, weights)}
    stage = stages.set_up("flow", config, weights)
    batch = stages.batches("flow", config, feed, weights)
    with tempfile.TemporaryDirectory() as folder:
        steps = range(stage.steps)
        with Progress("flow", steps, epath.Path(folder), log_steps=50, profile=False) as progress:
            loop.run(stage, batch, None, progress, lambda _: None, np.inf)
    return time.perf_counter() - start


def theirs(config: ConfigDict, feed: Feed, peer: TorchModel, compiled: bool) -> float:
    train = peer.trainer("flow", compiled)

    def step(number: int) -> None:
        batch = feed.batch("flow", number, size=config.flow.batch_size)
        train(tensor(batch.images[0]), tensor(batch.g[0]).float(), None).item()

    step(0)
    start = time.perf_counter()
    for number in range(config.flow.steps):
        step(number)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workdir", type=Workdir, help="a finished run")
    workdir = parser.parse_args().workdir
    config = ConfigDict(workdir.read_config())
    split = workdir.read_split(build.views(config))
    weights = {"autoencoder": loading.stage_weights(workdir, config, "autoencoder")}

    def feed() -> Feed:
        return Feed(split, config.seed, Augmentation(**config.augment))

    seconds = {"ours": ours(config, feed(), weights)}
    for way in ("eager", "compiled"):
        peer = TorchModel(loading.load(workdir.path), config)
        seconds[way] = theirs(config, feed(), peer, way == "compiled")
    print(hardware())
    for way, taken in seconds.items():
        print(f"{way:<10}{taken:7.1f} s  {taken / seconds['ours']:5.2f} x")
    for stage in STAGES:
        shares = logs.read_scalars(workdir.logs(stage))["share_waiting_for_data"]
        print(
            f"that run's {stage} waited for data {np.mean(list(shares.values())):.1%} of the time"
        )


if __name__ == "__main__":
    main()
