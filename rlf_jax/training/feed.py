"""The batches of a stage, and the statistics taken from them."""

import logging
import math
from typing import Any

import jax
import numpy as np

from rlf_jax import devices
from rlf_jax.config.settings import Fusion
from rlf_jax.data import batches
from rlf_jax.data.batches import Batch
from rlf_jax.data.pairs import Pairs, PairSampler, SourcesSampler
from rlf_jax.data.settings import Augmentation
from rlf_jax.data.splits import Split
from rlf_jax.flow.corrector import Scales
from rlf_jax.groups import Group
from rlf_jax.model import Model, PixelScales
from rlf_jax.training import objectives
from rlf_jax.training.stages.base import Stage, configured

_STATISTICS_STREAM = 3
_PIXEL_STATISTICS_BATCHES, _PIXEL_STATISTICS_PAIRS = 32, 64
_LATENT_STATISTICS_PAIRS = 512

_prepare = jax.jit(batches.prepare, static_argnums=(1, 2))


class Feed:
    """Training pairs that depend on the seed, the step and the global row, and on nothing else.

    Latents are encoded `rows_at_once`, and kept if those of `channels` fit in `latents_gb`.
    """

    def __init__(
        self,
        split: Split,
        group: Group,
        *,
        seed: int,
        fusion: Fusion,
        augment: Augmentation,
        channels: int,
        latents_gb: float,
        rows_at_once: int,
    ) -> None:
        self._views, self.group, self._seed, self._augment = split.views, group, seed, augment
        self._sources, self._budget, self._rows_at_once = fusion.sources, latents_gb, rows_at_once
        self._sampler = (
            SourcesSampler(split, self.group, fusion.sources, fusion.near)
            if fusion.sources > 1
            else PairSampler(split, self.group)
        )
        members = self._sampler.members
        self._latent_shape = self.group.dim, channels
        self._latent_gigabytes = 4 * len(members) * math.prod(self._latent_shape) / 1e9
        self._is_endless = self._views.in_plane or bool(augment)
        self._latents: np.ndarray | None = None
        self._latent_rows = np.zeros(len(split.views), np.int64)
        self._latent_rows[members] = np.arange(len(members))

    def pictures(self, stream: int, size: int, step: int) -> Batch:
        """This host's share of one step's batch, with a leading axis for its devices."""
        pairs = self._draw(stream, step, size).take(devices.host_rows(size))
        return devices.by_device(batches.gather(self._views, pairs))

    def batch(self, stage: Stage, step: int) -> Batch:
        """The same, with latents where the stage can use cached ones.

        Until `cache_latents` has been called, zeros stand in for the cached latents.
        """
        size = stage.plan.batch_size
        if not self._uses_latents(stage):
            return self.pictures(stage.stream, size, step)
        pairs = self._draw(stage.stream, step, size).take(devices.host_rows(size))
        poses = self._views.poses[pairs.indices]
        batch = Batch(None, pairs.g, pairs.keys, poses=poses, offered=pairs.offered)
        if stage.reads_images:
            batch = batches.gather(self._views, pairs)
        latents = (
            np.zeros((*pairs.indices.shape, *self._latent_shape), np.float32)
            if self._latents is None
            else self._latents[self._latent_rows[pairs.indices]]
        )
        return devices.by_device(batch._replace(latents=latents))

    def cache_latents(self, stage: Stage, frozen: Model) -> None:
        """Encodes the training views once, if they are finite in number and fit the budget."""
        if self._latents is not None or self._is_endless or not stage.earlier:
            return
        if not self._uses_latents(stage):
            message = "The latents (%.3g GB) exceed cache.latents_gb, so each step encodes its own"
            logging.getLogger(__name__).info(message, self._latent_gigabytes)
            return
        members, encoder = self._sampler.members, frozen.replace(corrector=None)
        encode = devices.RowMap(Model.encode, encoder, self._rows_at_once)
        self._latents = encode(lambda rows: self._views.images[members[rows]], len(members))

    def pixel_scales(self) -> PixelScales:
        mean: Any = 0.0
        square = 0.0
        for number in range(_PIXEL_STATISTICS_BATCHES):
            pairs = self._draw(_STATISTICS_STREAM, number, _PIXEL_STATISTICS_PAIRS)
            batch = _prepare(batches.gather(self._views, pairs), self._augment, self.group)
            images = np.asarray(batch.images, np.float64)
            mean += images.mean(axis=(0, 1)) / _PIXEL_STATISTICS_BATCHES
            square += np.square(images).mean() / _PIXEL_STATISTICS_BATCHES
        spread = np.sqrt(max(square - np.square(mean).mean(), 1e-6))
        return jax.device_put(PixelScales(np.float32(mean), np.float32(spread)))  # type: ignore[arg-type]

    def latent_scales(self, frozen: Model) -> Scales:
        count = _LATENT_STATISTICS_PAIRS // self._sources
        pairs = self._draw(_STATISTICS_STREAM, 0, count)
        ends = configured(_ends, augmentation=self._augment)
        found = devices.RowMap(ends, frozen, self._rows_at_once)(
            lambda rows: batches.gather(self._views, pairs.take(rows)), count
        )
        return jax.jit(Scales.of)(*(z.reshape(-1, *z.shape[2:]) for z in found))

    def _uses_latents(self, stage: Stage) -> bool:
        fits = self._latent_gigabytes <= self._budget
        return bool(stage.earlier) and fits and not self._is_endless

    def _draw(self, stream: int, step: int, size: int) -> Pairs:
        return self._sampler.draw(np.random.default_rng([self._seed, stream, step]), size)


def _ends(model: Model, batch: Batch, augmentation: Augmentation) -> Any:
    return objectives.latent_pairs(model, batches.prepare(batch, augmentation, model.group))
