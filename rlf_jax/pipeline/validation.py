"""A look at the model on `val` while it trains."""

import functools
from collections.abc import Callable

import jax
import numpy as np
from jaxtyping import Array
from PIL import Image

from rlf_jax import devices
from rlf_jax.config import build
from rlf_jax.data import batches
from rlf_jax.data.batches import Batch
from rlf_jax.data.pairs import evaluation_pairs
from rlf_jax.evaluation import metrics
from rlf_jax.model import Model
from rlf_jax.pipeline.preflight import Run
from rlf_jax.report import sheets
from rlf_jax.training.stages.base import Weights

_PAIRS, _SHOWN = 128, 8


class Validation:
    """One batch of fixed pairs, on one device, so that no other host has to take part."""

    def __init__(self, run: Run, model_of: Callable[[Weights], Model]) -> None:
        self._run, self._model_of = run, model_of

    def __bool__(self) -> bool:
        return bool(len(self._run.split.members("val")))

    def __call__(self, weights: Weights) -> tuple[dict[str, float], Image.Image]:
        """The PSNR, and a sheet whose rows are sources, predictions and true views."""
        model = devices.on_host(self._model_of(weights))
        psnr, pictures = devices.on_host(_predict(model, self._batch))
        shown = np.linspace(0, len(psnr) - 1, min(_SHOWN, len(psnr))).astype(int)
        return {"psnr": float(psnr.mean())}, sheets.grid(pictures[:, shown])

    @functools.cached_property
    def _batch(self) -> Batch:
        settings, split = self._run.settings, self._run.split
        count = min(_PAIRS, settings.evaluation.batch_size)
        pairs = evaluation_pairs(
            split, build.group(settings), "val", count, settings.data.split_seed
        )
        return batches.gather(split.views, pairs)


@jax.jit
def _predict(model: Model, batch: Batch) -> tuple[Array, Array]:
    source, target = jax.numpy.unstack(jax.numpy.asarray(batches.prepare(batch).images), axis=1)
    predicted = model.predict(source, batch.g)
    return metrics.psnr(predicted, target), jax.numpy.stack([source, predicted, target])
