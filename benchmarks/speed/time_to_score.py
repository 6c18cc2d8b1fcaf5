"""Seconds of training to 24, 25 and 26 dB on `ood`: the main job's autoencoder, and the dense one.

    python -m benchmarks.speed.time_to_score

The dense one trains in compiled PyTorch. Every schedule starts afresh and decays over its own
length, and the time to a score is interpolated between two of them. Compiling is left out.
"""

import argparse
import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import torch

from benchmarks import setups
from benchmarks.runs import print_table
from benchmarks.speed.torch_peer.model import TorchModel, tensor
from benchmarks.timing import hardware
from rlf_jax import config, devices
from rlf_jax.commands import allocator
from rlf_jax.config import build, fields
from rlf_jax.config.settings import Settings
from rlf_jax.data import batches
from rlf_jax.data.batches import Batch
from rlf_jax.data.pairs import evaluation_pairs
from rlf_jax.evaluation import metrics
from rlf_jax.model import Model
from rlf_jax.pipeline import preflight
from rlf_jax.training import stages
from rlf_jax.training.feed import Feed
from rlf_jax.training.job import no_signal
from rlf_jax.training.step import TrainState, decaying

SCORES = (24, 25, 26)
# It yields after each step. What it yields last predicts from uint8 sources and g.
Training = Iterator[Callable[..., Any] | None]


def in_jax(settings: Settings, feed: Feed, start: Any) -> Training:
    first = stages.used(settings)[0]
    job = setups.job_of(first, settings, {first.name: start})
    state = TrainState(start["params"], jax.jit(job.optimizer.init)(start["params"]))
    (state, model), signal = devices.replicated((state, job.model)), no_signal()
    for step in range(job.steps):
        state, losses, _ = job.step(state, model, feed.batch(first, step), signal)
        yield jax.block_until_ready(losses) and None
    trained = first.install(None, start | {"params": state.params})
    yield lambda images, g: jax.jit(Model.predict)(trained, images, g)


def in_pytorch(settings: Settings, feed: Feed, start: Any) -> Training:
    weights = setups.random_weights(settings) | {"autoencoder": start}
    model, plan = setups.stage("flow", settings).model(weights), settings.autoencoder
    peer, first = TorchModel(model, settings), stages.used(settings)[0]
    rates = np.asarray(decaying(plan.learning_rate, plan.steps)(np.arange(plan.steps))).tolist()
    take_step = peer.trainer("autoencoder", compiled=True)
    for step, rate in enumerate(rates):
        batch = feed.batch(first, step)
        take_step(tensor(batch.images[0]), tensor(batch.g[0]), None, rate=rate).item()
        yield None

    @torch.no_grad()
    def predict(images: np.ndarray, g: np.ndarray) -> np.ndarray:
        z = peer.encode(tensor(images) / 255)
        return peer.decode(peer.act(tensor(g), z)).cpu().numpy()

    yield predict


def timed(training: Training, clock: Callable[[], float], pairs: Batch) -> tuple[float, float]:
    """The seconds after the first two steps, and the PSNR."""
    for _ in itertools.islice(training, 2):
        start = clock()
    *_, predict = training
    seconds, views = clock() - start, pairs.images
    return seconds, float(metrics.psnr(predict(views[:, 0], pairs.g), views[:, 1] / 255).mean())


def seconds_to(score: float, runs: list[tuple[float, float]]) -> str:
    """Linear in the logarithm of the time, and never beyond the runs."""
    seconds, scores = np.transpose(sorted(runs, key=lambda run: run[1]))
    if not scores[0] <= score <= scores[-1]:
        return f"over {seconds[-1]:.0f}" if score > scores[-1] else f"under {seconds[0]:.0f}"
    return f"{np.exp(np.interp(score, scores, np.log(seconds))):.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, nargs="+", default=[400, 800, 1500])
    parser.add_argument("--peer_steps", type=int, nargs="+", default=[3500, 9000, 16_000])
    parser.add_argument("--cpu_time", action="store_true", help="for a core that is shared")
    options = parser.parse_args()
    allocator.keep_freed_memory()
    torch.set_flush_denormal(True)  # As XLA does.
    clock = time.process_time if options.cpu_time else time.perf_counter
    contenders = {
        "so2_brdf": (in_jax, options.steps),
        "so2_brdf:dense": (in_pytorch, options.peer_steps),
    }
    print(f"{hardware()}, torch {torch.__version__}")
    rows = [["Seconds to", *(f"{score} dB" for score in SCORES)]]
    for name, (train, lengths) in contenders.items():
        settings, runs = fields.resolved(config.named(name)), []
        split = build.split(settings, build.views(settings))
        feed = preflight.feed(split, settings)
        chosen = evaluation_pairs(split, feed.group, "ood", 2000, settings.data.split_seed)
        for steps in lengths:
            sized = settings.with_fields({"autoencoder.steps": steps})
            start = stages.used(sized)[0].start(jax.random.key(0), None, feed)
            runs.append(
                timed(train(sized, feed, start), clock, batches.gather(split.views, chosen))
            )
            print("{}, {} steps: {:.0f} s, {:.2f} dB".format(name, steps, *runs[-1]), flush=True)
        rows.append([f"`{name}`", *(seconds_to(score, runs) for score in SCORES)])
    print_table(rows)


if __name__ == "__main__":
    main()
