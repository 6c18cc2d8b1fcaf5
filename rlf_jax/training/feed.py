"""The batches of a stage, and the statistics taken from them."""

import functools
import logging
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rlf_jax import devices
from rlf_jax.corrector import Scales
from rlf_jax.data import batches
from rlf_jax.data.batches import Augmentation, Batch
from rlf_jax.data.pairs import Pairs, PairSampler
from rlf_jax.data.splits import Split
from rlf_jax.model import Model, PixelScales
from rlf_jax.training import objectives

# Streams of random numbers. Both decoders draw the same batches, so that their comparison is fair.
_STREAMS = {"autoencoder": 0, "flow": 1, "decoder_base": 2, "decoder_flow": 2, "statistics": 3}
_PIXEL_STATISTICS_BATCHES, _PIXEL_STATISTICS_PAIRS = 32, 64
_LATENT_STATISTICS_PAIRS = 512


class Feed:
    """Training pairs that depend on the seed, the step and the global row, and on nothing else."""

    def __init__(self, split: Split, seed: int, augmentation: Augmentation) -> None:
        self.augmentation = augmentation
        self._views, self._sampler, self._seed = split.views, PairSampler(split), seed
        self._latents: np.ndarray | None = None
        self._latent_rows = np.zeros(len(split.views), np.int64)
        self._latent_rows[self._sampler.members] = np.arange(len(self._sampler.members))

    def batch(self, stage: str, step: int, *, size: int) -> Batch:
        """This host's share of one step's batch, with a leading axis for its devices."""
        pairs = self._draw(stage, step, size).take(devices.host_rows(size))
        if self._latents is None:
            return devices.by_device(batches.gather(self._views, pairs))
        batch = (
            Batch(None, pairs.g, pairs.keys)
            if stage == "flow"
            else batches.gather(self._views, pairs)
        )
        rows = self._latent_rows[np.stack([pairs.source, pairs.target], axis=1)]
        return devices.by_device(batch._replace(latents=self._latents[rows]))

    def cache_latents(self, frozen: Model, budget_gb: float, batch_size: int) -> None:
        """Encodes the training views once, if they are finite in number and fit the budget."""
        members = self._sampler.members
        gigabytes = 4 * len(members) * np.prod(frozen.encoder.latent_shape) / 1e9
        endless = self._views.in_plane or bool(self.augmentation)
        if self._latents is not None or endless:
            return
        if gigabytes > budget_gb:
            message = "The latents (%.3g GB) exceed cache.latents_gb, so each step encodes its own"
            logging.getLogger(__name__).info(message, gigabytes)
            return
        encode = devices.RowMap(Model.encode, frozen, batch_size)
        self._latents = encode(lambda rows: self._views.images[members[rows]], len(members))

    def pixel_scales(self) -> PixelScales:
        prepare = jax.jit(functools.partial(batches.prepare, augmentation=self.augmentation))
        mean: Any = 0.0
        square = 0.0
        for number in range(_PIXEL_STATISTICS_BATCHES):
            pairs = self._draw("statistics", number, _PIXEL_STATISTICS_PAIRS)
            images = np.asarray(prepare(batches.gather(self._views, pairs)).images, np.float64)
            mean += images.mean(axis=(0, 1)) / _PIXEL_STATISTICS_BATCHES
            square += np.square(images).mean() / _PIXEL_STATISTICS_BATCHES
        spread = np.sqrt(max(square - np.square(mean).mean(), 1e-6))
        return PixelScales(jnp.asarray(mean, jnp.float32), jnp.asarray(spread, jnp.float32))

    def latent_scales(self, frozen: Model, batch_size: int) -> Scales:
        def ends(model: Model, batch: Batch) -> Any:
            return objectives.latent_pairs(model, batches.prepare(batch, self.augmentation))

        pairs = self._draw("statistics", 0, _LATENT_STATISTICS_PAIRS)
        found = devices.RowMap(ends, frozen, batch_size)(
            lambda rows: batches.gather(self._views, pairs.take(rows)), _LATENT_STATISTICS_PAIRS
        )
        return jax.jit(Scales.of)(*(z.reshape(-1, *z.shape[2:]) for z in found))

    def _draw(self, stream: str, step: int, size: int) -> Pairs:
        return self._sampler.draw(np.random.default_rng([self._seed, _STREAMS[stream], step]), size)
