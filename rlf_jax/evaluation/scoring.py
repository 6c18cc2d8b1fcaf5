"""The evaluation pass: every method and reference on the same fixed pairs."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rlf_jax import devices
from rlf_jax.data import batches
from rlf_jax.data.batches import Batch
from rlf_jax.data.pairs import Pairs
from rlf_jax.data.splits import Split
from rlf_jax.data.views import Views
from rlf_jax.evaluation import blending, metrics, perceptual
from rlf_jax.model import Model

BLENDS = ("blend_sources", "blend_training")
REFERENCES = ("copy_source", *BLENDS, "mean_image", "target_latent", "target_latent_finetuned")

# By method. They share one encoder.
Models = Mapping[str, Model]
PerPair = Float[np.ndarray, " pairs"]


@dataclasses.dataclass(frozen=True)
class Measured:
    """One split's measures, as `per_pair[method][measure]`, and the latents that they are of.

    The latents are `base`, `target` and, if any method corrects them, `flow`.
    """

    per_pair: dict[str, dict[str, PerPair]]
    latents: dict[str, Float[np.ndarray, "pairs dim channels"]]
    degrees_turned: PerPair
    objects: np.ndarray

    def object_means(self, values: PerPair) -> Float[np.ndarray, " objects"]:
        """In the order of the objects' numbers."""
        _, index, counts = np.unique(self.objects, return_inverse=True, return_counts=True)
        return np.bincount(index, values) / counts

    def table(self) -> dict[str, dict[str, float]]:
        """`table[method][measure]`, with `<measure>_stderr` beside each."""
        return {method: self._summaries(measures) for method, measures in self.per_pair.items()}

    def gain(self, method: str, baseline: str) -> dict[str, float]:
        """The difference in PSNR. Pairing makes its error far smaller than either method's own."""
        difference = self.per_pair[method]["psnr"] - self.per_pair[baseline]["psnr"]
        return self._summaries({"psnr": difference})

    def _summaries(self, measures: Mapping[str, PerPair]) -> dict[str, float]:
        return summarised({name: self.object_means(values) for name, values in measures.items()})


def summarised(by_object: Mapping[str, np.ndarray]) -> dict[str, float]:
    """Each measure's mean over objects and, if there are several, its standard error."""
    row = {}
    for name, values in by_object.items():
        row[name] = float(values.mean())
        if len(values) > 1:
            row[f"{name}_stderr"] = float(values.std(ddof=1) / np.sqrt(len(values)))
    return row


class Scorer:
    """Scores pairs on all devices. It compiles once, however many splits it is given."""

    def __init__(self, models: Models, views: Views, batch_size: int, lpips: Any = None) -> None:
        self._views, self._order = views, (*sorted(models), *REFERENCES)
        self._map = devices.RowMap(_measure, (dict(models), lpips), batch_size)
        self._blend_map = devices.RowMap(_measure_blend, lpips, batch_size)
        self._group = first(models).group
        pixels = devices.on_host(first(models).pixels)
        self._pixel_variance = float(pixels.spread**2 + np.var(pixels.mean))

    def __call__(self, pairs: Pairs, split: Split | None = None) -> Measured:
        """With the `split` that the models trained on, its training views are a reference too."""

        def read(rows: np.ndarray) -> Batch:
            return batches.gather(self._views, pairs.take(rows))

        per_pair, latents, turned = self._map(read, len(pairs.target))
        per_pair |= self._blends(pairs, split)
        variance = max(float(latents["target"].var(axis=0, dtype=np.float64).mean()), 1e-30)
        for measures in per_pair.values():
            measures["psnr_standardised"] = measures["psnr"] + 10 * np.log10(self._pixel_variance)
            if "latent_error" in measures:
                measures["relative_latent_error"] = measures["latent_error"] / variance
        ordered = {name: per_pair[name] for name in self._order if name in per_pair}
        return Measured(ordered, latents, np.degrees(turned), self._views.objects[pairs.target])

    def _blends(self, pairs: Pairs, split: Split | None) -> dict[str, dict[str, PerPair]]:
        group, views, blends = self._group, self._views, {}
        if pairs.source.ndim > 1:
            found = blending.of_candidates(group, views.poses, pairs.source, pairs.target)
            blends["blend_sources"] = found
        if split and (trained := blending.of_training_views(group, split, pairs.target)):
            blends["blend_training"] = trained

        def read(blend: blending.Blend, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            indices = np.column_stack([blend.views[rows], pairs.target[rows]])
            return np.asarray(views.images[indices]), blend.weights[rows]

        return {
            name: self._blend_map(functools.partial(read, blend), len(pairs.target))
            for name, blend in blends.items()
        }


def first(models: Models) -> Model:
    """The method with the least training; `base` where it is present."""
    return models[min(models)]


def latent_of(model: Model) -> str:
    return "base" if model.corrector is None else "flow"


def predictions(models: Models, batch: Batch) -> tuple[dict[str, Array], dict[str, Array], Array]:
    """Images and latents by name, both with a `target`, and the angle from the nearest source.

    Several sources are fused as `Model.predict_fused` does it.
    """
    base, images = first(models), jnp.asarray(batches.prepare(batch).images)
    group, z = base.group, base.encode(images)
    g = batch.g[:, None] if images.shape[1] == 2 else batch.g
    angles = group.angle(g)
    latents = {name: model.fuse(z[:, :-1], g) for name, model in models.items()}
    pictures = {
        name: model.sharpen(model.decode(latents[name]), images[:, :-1], g)
        for name, model in models.items()
    }
    pictures |= {
        "copy_source": images[jnp.arange(len(images)), angles.argmin(axis=1)],
        "mean_image": jnp.broadcast_to(base.pixels.mean, images[:, 0].shape),
        "target_latent": base.decode(z[:, -1]),
        "target": images[:, -1],
    }
    if "flow_finetuned" in models and len(models) > 1:
        pictures["target_latent_finetuned"] = models["flow_finetuned"].decode(z[:, -1])
    shared = {latent_of(models[name]): latents[name] for name in sorted(models, reverse=True)}
    shared |= {"base": base.replace(corrector=None).fuse(z[:, :-1], g), "target": z[:, -1]}
    return pictures, shared | latents, angles.min(axis=1)


def _picture_measures(stack: Array, target: Array, lpips: Any) -> dict[str, Array]:
    targets = jnp.broadcast_to(target, stack.shape)
    found = {f.__name__: f(stack, targets) for f in (metrics.mse, metrics.psnr, metrics.ssim)}
    if lpips is not None:
        found["lpips"] = jnp.stack([perceptual.lpips(lpips, x, target) for x in stack])
    return found


def _measure_blend(lpips: Any, rows: tuple[Array, Array]) -> dict[str, Array]:
    images, weights = rows[0] / np.float32(255), rows[1]
    blended = (weights[..., None, None, None] * images[:, :2]).sum(axis=1)
    return {k: v[0] for k, v in _picture_measures(blended[None], images[:, 2], lpips).items()}


def _measure(shared: tuple[Models, Any], batch: Batch) -> tuple[Any, dict[str, Array], Array]:
    models, lpips = shared
    pictures, latents, angles = predictions(models, batch)
    target, names = pictures.pop("target"), list(pictures)
    # Stacked, so that each measure is compiled once and not for every row.
    stack = jnp.stack(list(pictures.values()))
    found = _picture_measures(stack, target, lpips)
    measures = {name: {k: v[row] for k, v in found.items()} for row, name in enumerate(names)}

    z = jnp.stack([latents[name] for name in models])
    true = jnp.broadcast_to(latents["target"], z.shape)
    found = first(models).group.angle_errors(z, true)
    found["latent_error"] = jnp.square(z - true).mean(axis=(-2, -1))
    for row, name in enumerate(models):
        measures[name] |= {k: v[row] for k, v in found.items()}
    return measures, {k: latents[k] for k in ("base", "flow", "target") if k in latents}, angles
