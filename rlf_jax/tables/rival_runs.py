"""Training a rival: on our run's own pairs, in the same loop, and for as long."""

import contextlib
import dataclasses
import functools
import time
import zlib
from collections.abc import Callable
from typing import Any

import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jaxtyping import Scalar

from rlf_jax import devices, files, limits
from rlf_jax.config.settings import Schedule
from rlf_jax.data.batches import Batch
from rlf_jax.errors import UserError
from rlf_jax.groups import Group
from rlf_jax.groups.base import Elements
from rlf_jax.losses import Parts
from rlf_jax.networks.own import Own
from rlf_jax.pipeline import dry_run, preflight, validation
from rlf_jax.pipeline.preflight import Run
from rlf_jax.rivals.method import Method, Pictures, Task
from rlf_jax.runs import checkpointed, checkpoints, own_parts, resuming
from rlf_jax.runs.resuming import Planned, Record
from rlf_jax.runs.workdir import FORMAT, Workdir, read_json
from rlf_jax.training import logs, objectives, stages
from rlf_jax.training.job import Job, mapped_step, no_signal
from rlf_jax.training.step import TrainState, on_views

_TIMED_SECONDS = 10.0
_LEAST_SHARE = 0.9
_KEY_PURPOSE = 4


class Rival(flax.struct.PyTreeNode):
    """A method with its weights, which trains and predicts where a `Model` does."""

    params: Any
    network: Own = flax.struct.field(pytree_node=False)
    group: Group = flax.struct.field(pytree_node=False)

    def predict(self, sources: Pictures, g: Elements) -> Pictures:
        return self.network.apply({"params": self.params}, sources, g)


class RivalRun:
    """Making one checks the method and its folder, so that no fault waits for the others' hours."""

    def __init__(self, name: str, method: Method, task: Task, ours: Run, workdir: Workdir) -> None:
        self.name, self.workdir, self._method, self._ours = name, workdir, method, ours
        views = ours.split.views
        kind = "in_plane" if views.in_plane else views.group_name
        if method.suits and kind not in method.suits:
            raise UserError(f"{name} needs {' or '.join(method.suits)} views, and these are {kind}")
        self._rival = Rival(None, Own(method.clone(task=task)), task.group)
        self._loss = functools.partial(on_views, _objective, ours.settings.augment)
        self._feed = preflight.feed(ours.split, ours.settings)

        pictures = np.random.RandomState(0).rand(2, 2, *task.image_shape).astype(np.float32)
        g = jax.jit(lambda: task.group.sample(jax.random.key(0), (2,)))()
        self._example = [pictures[0], g, pictures[1], jax.random.key(0)]
        with dry_run.blaming(name):
            self._check_shapes()
            probe = own_parts.of_network(self._rival.network, self._example)
        self._record: dict[str, Any] = {"format": FORMAT, "fields": self._fields(), "probe": probe}
        planned, now = Planned(name, lambda _: True), Record(self._fields(), {"method": probe})
        resuming.check(workdir, [planned], self._stored, now, "delete that folder")
        if workdir.saved_steps(name):
            self._record = read_json(workdir.config_file) | self._record

    def trained(self, seconds: float) -> Rival:
        """After the method's own `steps` or, if it states none, after as many as take this long."""
        with self.workdir.locked() if devices.is_primary() else contextlib.nullcontext():
            weights = self._train(seconds)
            # The timing may have met a busy moment, and no rival should lose by that.
            while not self._method.steps and 0 < self.seconds < _LEAST_SHARE * seconds:
                done = self.workdir.trained_steps(self.name)
                self._record["step_seconds"] = self.seconds / done
                if self._steps_in(seconds, weights) <= done:
                    break
                weights = self._train(seconds)
        return self._with_weights(weights)

    @property
    def seconds(self) -> float:
        """Of its training so far."""
        return logs.seconds(self.workdir.logs(self.name))

    def _train(self, seconds: float) -> dict[str, Any]:
        resumed = checkpoints.restore_newest(self.workdir, self.name, optimizer=True)
        weights = resumed.weights if resumed else self._first_weights()
        steps = self._method.steps or self._steps_in(seconds, weights)
        devices.wait_for_all_hosts(f"restored {self.name}")
        if resumed and resumed.step >= steps:
            return weights
        if devices.is_primary():
            files.write_json(self.workdir.config_file, self._record)
        job, options = self._job(steps, weights), self._ours.settings.run
        weights = checkpointed.train(
            job, self._batch_at, resumed, self.workdir, options, self._validation(), ()
        )
        devices.wait_for_all_hosts(f"trained {self.name}")
        return weights

    def _plan(self, steps: int) -> Schedule:
        names = "batch_size", "learning_rate", "optimizer"
        own = {name: getattr(self._method, name) for name in names}
        return dataclasses.replace(self._ours.settings.autoencoder, steps=steps, **own)

    def _job(self, steps: int, weights: dict[str, Any]) -> Job:
        stepping = mapped_step(self._loss, self._plan(steps), self._ours.settings.run.accumulate)
        return Job(self.name, steps, weights, self._rival, *stepping)

    def _batch_at(self, step: int) -> Batch:
        return self._feed.pictures(stages.FIRST.stream, self._method.batch_size, step)

    def _first_weights(self) -> dict[str, Any]:
        key = jax.random.key(self._ours.settings.seed)
        return jax.jit(self._rival.network.init)(key, *self._example)

    def _validation(self) -> Any:
        settings, seed = self._ours.settings, self._ours.settings.data.split_seed
        batch = validation.batch(self._ours.split, self._rival.group, settings.evaluation, seed)
        return batch and functools.partial(validation.scores, self._with_weights, batch)

    def _with_weights(self, weights: dict[str, Any]) -> Any:
        return self._rival.replace(**weights)

    def _steps_in(self, seconds: float, weights: dict[str, Any]) -> int:
        """The time of a step is stored, so that a resumed run keeps its schedule."""
        if not seconds:
            raise UserError("our run's logs are gone, and so is its time; give table.minutes")
        if "step_seconds" not in self._record:
            job, window = self._job(1, weights), min(_TIMED_SECONDS, seconds / 10)
            self._record["step_seconds"] = _step_seconds(job, self._batch_at, window)
        steps = min(max(1, round(seconds / self._record["step_seconds"])), limits.STEPS)
        return int(multihost_utils.broadcast_one_to_all(np.int32(steps)))

    def _check_shapes(self) -> None:
        shapes = jax.eval_shape(self._first_weights)
        count = sum(leaf.size for leaf in jax.tree.leaves(shapes))
        limits.check(count, limits.WEIGHTS, f"the number of weights in {self.name}")
        sources, g, *_ = self._example
        found = jax.eval_shape(Rival.predict, self._with_weights(shapes), sources, g).shape
        if found != sources.shape:
            raise UserError(f"{self.name} must predict pictures {sources.shape}, got {found}")
        if not self.workdir.saved_steps(self.name):
            self._job(self._method.steps or 1, shapes).trace(self._batch_at(0))

    def _fields(self) -> dict[str, Any]:
        """What shapes its weights, apart from its code and our run, which guards its own."""
        names = {field.name for field in dataclasses.fields(self._method)} - {"steps"}
        own = {name: getattr(self._method, name) for name in sorted(names)}
        ours = self._ours.settings.fields()
        shared = "seed", "augment.", "autoencoder.schedule", "autoencoder.weight_decay"
        return {
            **{name: str(x) for name, x in own.items() if isinstance(x, int | float | str | tuple)},
            **{name: ours[name] for name in ours if name.startswith(shared)},
            "data": self._ours.split.views.fingerprint,
            "split": zlib.crc32(self._ours.split.labels.tobytes()),
        }

    def _stored(self) -> Record:
        """A field that the method has gained or lost since is left to the probe."""
        stored, now = read_json(self.workdir.config_file), self._fields()
        fields = {name: stored.get("fields", {}).get(name, now[name]) for name in now}
        probes = own_parts.stored({"method": stored.get("probe")}, self.workdir.config_file)
        return Record(fields, probes)


def _objective(params: Any, rival: Any, batch: Batch) -> tuple[Scalar, Parts]:
    key = batch.row_keys(_KEY_PURPOSE)[0]
    inputs = objectives.both_ways(rival.group, batch)
    return rival.network.apply({"params": params}, *inputs, key), {}


def _step_seconds(job: Job, batch_at: Callable[[int], Batch], window: float) -> float:
    """From rounds of twice as many steps each, until one is long enough. The first compiles."""
    params = job.weights["params"]
    state = TrainState(params, jax.jit(job.optimizer.init)(params))
    state = devices.replicated(devices.on_host(state))
    count, elapsed = 0.5, 0.0
    while count < 2 or elapsed < window / 2:
        count, start = 2 * count, time.perf_counter()
        for step in range(int(count)):
            state, losses, _ = job.step(state, job.model, batch_at(step), no_signal())
        jax.block_until_ready(losses)
        # Every host must take the same steps.
        elapsed = multihost_utils.broadcast_one_to_all(jnp.float32(time.perf_counter() - start))
    return float(elapsed) / count
