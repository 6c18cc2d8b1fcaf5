"""A look at the model on `val` while it trains."""

from collections.abc import Callable

import jax
from jaxtyping import Array
from PIL import Image

from rlf_jax import devices
from rlf_jax.config.settings import Evaluation
from rlf_jax.data import batches
from rlf_jax.data.batches import Batch
from rlf_jax.data.pairs import evaluation_pairs, spaced_indices
from rlf_jax.data.splits import Split
from rlf_jax.evaluation import metrics
from rlf_jax.groups import Group
from rlf_jax.model import Model
from rlf_jax.report import sheets
from rlf_jax.training.stages.base import Weights

_PAIRS, _SHOWN, _CELL = 128, 8, 96


def batch(split: Split, group: Group, options: Evaluation, seed: int) -> Batch | None:
    """One batch of fixed pairs, unless there is no `val` split."""
    if not len(split.members("val")):
        return None
    pairs = evaluation_pairs(split, group, "val", min(_PAIRS, options.batch_size), seed)
    return batches.gather(split.views, pairs)


def scores(
    model_of: Callable[[Weights], Model], pairs: Batch, weights: Weights
) -> tuple[dict[str, float], Image.Image]:
    """The PSNR, and a sheet whose rows are sources, predictions and true views.

    It runs on one device, so that no other host has to take part.
    """
    psnr, pictures = devices.on_host(_predict(devices.on_host(model_of(weights)), pairs))
    shown = spaced_indices(len(psnr), _SHOWN)
    sheet = sheets.grid(pictures[:, shown])
    return {"psnr": float(psnr.mean())}, sheets.enlarged(sheet, max(1, _CELL // pictures.shape[2]))


@jax.jit
def _predict(model: Model, batch: Batch) -> tuple[Array, Array]:
    source, target = jax.numpy.unstack(jax.numpy.asarray(batches.prepare(batch).images), axis=1)
    predicted = model.predict(source, batch.g)
    return metrics.psnr(predicted, target), jax.numpy.stack([source, predicted, target])
