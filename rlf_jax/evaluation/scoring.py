"""The evaluation pass: every method and reference on the same fixed pairs."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rlf_jax import devices
from rlf_jax.data import batches
from rlf_jax.data.batches import Batch
from rlf_jax.data.pairs import Pairs
from rlf_jax.data.views import Views
from rlf_jax.evaluation import metrics, perceptual
from rlf_jax.model import Model

REFERENCES = ("copy_source", "mean_image", "target_latent")

Models = Mapping[str, Model]
PerPair = Float[np.ndarray, " pairs"]


@dataclasses.dataclass(frozen=True)
class Scores:
    """One split's measures, as `per_pair[method][measure]`, and the latents that they are of."""

    per_pair: dict[str, dict[str, PerPair]]
    latents: dict[str, Float[np.ndarray, "pairs dim channels"]]
    degrees_turned: PerPair
    objects: np.ndarray

    def summary(self, values: PerPair) -> tuple[float, float | None]:
        """The mean over objects of their own means, and its standard error if there are several."""
        _, index, counts = np.unique(self.objects, return_inverse=True, return_counts=True)
        means = np.bincount(index, values) / counts
        error = float(means.std(ddof=1) / np.sqrt(len(means))) if len(means) > 1 else None
        return float(means.mean()), error

    def table(self) -> dict[str, dict[str, float]]:
        """`table[method][measure]`, with `<measure>_stderr` beside each."""
        return {method: self._summaries(measures) for method, measures in self.per_pair.items()}

    def gain(self, method: str, baseline: str) -> dict[str, float]:
        """The difference in PSNR. Pairing makes its error far smaller than either method's own."""
        difference = self.per_pair[method]["psnr"] - self.per_pair[baseline]["psnr"]
        return self._summaries({"psnr": difference})

    def _summaries(self, measures: Mapping[str, PerPair]) -> dict[str, float]:
        row = {}
        for name, values in measures.items():
            row[name], error = self.summary(values)
            if error is not None:
                row[f"{name}_stderr"] = error
        return row


class Scorer:
    """Scores pairs on all devices. It compiles once, however many splits it is given."""

    def __init__(self, models: Models, views: Views, batch_size: int, lpips: Any = None) -> None:
        self._views, self._order = views, (*models, *REFERENCES)
        self._map = devices.RowMap(_measure, (dict(models), lpips), batch_size)
        pixels = models["base"].pixels
        self._pixel_variance = float(pixels.spread**2 + np.var(pixels.mean))

    def __call__(self, pairs: Pairs) -> Scores:
        def read(rows: np.ndarray) -> Batch:
            return batches.gather(self._views, pairs.take(rows))

        per_pair, latents, turned = self._map(read, len(pairs.source))
        variance = max(float(latents["target"].var(axis=0, dtype=np.float64).mean()), 1e-30)
        for measures in per_pair.values():
            measures["psnr_standardised"] = measures["psnr"] + 10 * np.log10(self._pixel_variance)
            if "latent_error" in measures:
                measures["relative_latent_error"] = measures["latent_error"] / variance
        ordered = {name: per_pair[name] for name in self._order}
        return Scores(ordered, latents, np.degrees(turned), self._views.objects[pairs.source])


def predictions(models: Models, batch: Batch) -> tuple[dict[str, Array], dict[str, Array]]:
    """Images by method and reference, and the `base` and `flow` latents; both with a `target`."""
    base, images = models["base"], jnp.asarray(batches.prepare(batch).images)
    z = base.encode(images)
    rotated = base.group.act(batch.g, z[:, 0])
    latents = {"base": rotated, "flow": models["flow"].correct(rotated, batch.g)}
    pictures = {name: model.decode(latents[latent_of(name)]) for name, model in models.items()}
    pictures |= {
        "copy_source": images[:, 0],
        "mean_image": jnp.broadcast_to(base.pixels.mean, images[:, 0].shape),
        "target_latent": base.decode(z[:, 1]),
    }
    return pictures | {"target": images[:, 1]}, latents | {"target": z[:, 1]}


def latent_of(method: str) -> str:
    """Fine-tuning changes the decoder alone, so two methods share each latent."""
    return method.removesuffix("_finetuned")


def _measure(shared: tuple[Models, Any], batch: Batch) -> tuple[Any, dict[str, Array], Array]:
    models, lpips = shared
    group, (pictures, latents) = models["base"].group, predictions(models, batch)
    target = pictures.pop("target")
    measures = {
        name: {f.__name__: f(picture, target) for f in (metrics.mse, metrics.psnr, metrics.ssim)}
        | ({} if lpips is None else {"lpips": perceptual.lpips(lpips, picture, target)})
        for name, picture in pictures.items()
    }
    for name in models:
        z = latents[latent_of(name)]
        measures[name]["latent_error"] = jnp.square(z - latents["target"]).mean(axis=(-2, -1))
        measures[name] |= metrics.angle_errors(group, z, latents["target"])
    return measures, latents, group.angle(batch.g)
