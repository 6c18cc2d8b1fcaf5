"""The whole flow stage, beside a PyTorch one that encodes its pairs at every step.

    python -m benchmarks.flow_stage runs/so2_brdf-dense

Ours is timed from a cold start, with its statistics, its one encoding pass and its compilation.
PyTorch's is the better of eager and `torch.compile`, and is not charged for compiling.
"""

import argparse
import functools
import tempfile
import time

import jax
import numpy as np
from etils import epath

from benchmarks.pytorch.model import TorchModel, tensor
from benchmarks.setups import STAGES
from benchmarks.timing import hardware
from rlf_jax.config import build
from rlf_jax.config.settings import Settings
from rlf_jax.runs import loading
from rlf_jax.runs.workdir import Workdir
from rlf_jax.training import logs, loop, stages
from rlf_jax.training.feed import Feed
from rlf_jax.training.job import Job
from rlf_jax.training.progress import Progress

_FLOW = STAGES["flow"]


def ours(config: Settings, feed: Feed, weights: dict) -> float:
    start, base = time.perf_counter(), stages.foundation(config, weights, _FLOW)
    weights = weights | {"flow": _FLOW.start(jax.random.key(0), base, config, feed)}
    job = Job.of(_FLOW, config, weights)
    feed.cache_latents(_FLOW, base)
    with (
        tempfile.TemporaryDirectory() as folder,
        Progress("flow", range(job.steps), epath.Path(folder), config.run) as progress,
    ):
        loop.run(job, functools.partial(feed.batch, _FLOW), None, progress, lambda _: None, np.inf)
    return time.perf_counter() - start


def theirs(config: Settings, feed: Feed, peer: TorchModel, compiled: bool) -> float:
    train = peer.trainer("flow", compiled)

    def step(number: int) -> None:
        batch = feed.batch(_FLOW, number)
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
    config = workdir.read_settings()
    split = workdir.read_split(build.views(config))
    weights = {"autoencoder": loading.stage_weights(workdir, config, STAGES["autoencoder"])}

    seconds = {"ours": ours(config, Feed(split, config), weights)}
    uncached = Feed(split, config.with_fields({"cache.latents_gb": 0}))
    for way in ("eager", "compiled"):
        peer = TorchModel(loading.load(workdir.path), config)
        seconds[way] = theirs(config, uncached, peer, way == "compiled")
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
