"""Training a rival: on our run's own pairs, and in the same loop."""

import contextlib
import dataclasses
import functools
import math
import zlib
from typing import Any

import flax.struct
import jax
import numpy as np
from jaxtyping import Scalar

from rlf_jax import devices, files, limits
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
from rlf_jax.tables.published import METHODS
from rlf_jax.training import objectives, stages
from rlf_jax.training.job import Job, mapped_step
from rlf_jax.training.step import on_views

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
        lineage = stages.completing(METHODS["Ours"], ours.settings).lineage
        our_pairs = sum(stage.plan.steps * stage.plan.batch_size for stage in lineage)
        self._steps = method.steps or math.ceil(our_pairs / method.batch_size)

        pictures = np.random.RandomState(0).rand(2, 2, *task.image_shape).astype(np.float32)
        g = jax.jit(lambda: task.group.sample(jax.random.key(0), (2,)))()
        self._example = [pictures[0], g, pictures[1], jax.random.key(0)]
        with dry_run.blaming(name):
            self._check_shapes()
            probe = own_parts.of_network(self._rival.network, self._example)
        self._record: dict[str, Any] = {"format": FORMAT, "fields": self._fields(), "probe": probe}
        planned, now = Planned(name, lambda _: True), Record(self._fields(), {"method": probe})
        resuming.check(workdir, [planned], self._stored, now, "delete that folder")

    def trained(self) -> Rival:
        with self.workdir.locked() if devices.is_primary() else contextlib.nullcontext():
            resumed = checkpoints.restore_newest(self.workdir, self.name, optimizer=True)
            devices.wait_for_all_hosts(f"restored {self.name}")
            if resumed and resumed.step >= self._steps:
                return self._with_weights(resumed.weights)
            if devices.is_primary():
                files.write_json(self.workdir.config_file, self._record)
            job = self._job(resumed.weights if resumed else self._first_weights())
            options = self._ours.settings.run
            weights = checkpointed.train(
                job, self._batch_at, resumed, self.workdir, options, self._validation(), ()
            )
        devices.wait_for_all_hosts(f"trained {self.name}")
        return self._with_weights(weights)

    def _job(self, weights: dict[str, Any]) -> Job:
        settings, names = self._ours.settings, ("batch_size", "learning_rate", "optimizer")
        own = {name: getattr(self._method, name) for name in names}
        plan = dataclasses.replace(settings.autoencoder, steps=self._steps, **own)
        stepping = mapped_step(self._loss, plan, settings.run.accumulate)
        return Job(self.name, self._steps, weights, self._rival, *stepping)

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

    def _check_shapes(self) -> None:
        shapes = jax.eval_shape(self._first_weights)
        count = sum(leaf.size for leaf in jax.tree.leaves(shapes))
        limits.check(count, limits.WEIGHTS, f"the number of weights in {self.name}")
        sources, g, *_ = self._example
        found = jax.eval_shape(Rival.predict, self._with_weights(shapes), sources, g).shape
        if found != sources.shape:
            raise UserError(f"{self.name} must predict pictures {sources.shape}, got {found}")
        if not self.workdir.saved_steps(self.name):
            self._job(shapes).trace(self._batch_at(0))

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
