"""The evaluation pass: every method and reference on the same fixed pairs."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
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

BLENDS = ("blend_sources", "blend_training", "optical_flow")
SAMPLE = "sample"  # Of the last method, if it has a generative decoder.
REFERENCES = ("copy_source", *BLENDS, "mean_image", "target_latent", "target_latent_finetuned")

# By method, in the order of training. They share one encoder.
Models = Mapping[str, Model]
_Between = Callable[[np.ndarray, np.ndarray], np.ndarray]  # From two pictures and their weights.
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
        listed = sorted(models, key=lambda name: _complexity(models[name]))
        self._views, self._order = views, (*listed, SAMPLE, *REFERENCES)
        batch_size = pairs_at_once(batch_size, views, lpips)
        self._map = devices.RowMap(_measure, (in_order(models), lpips), batch_size)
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

        def read(between: _Between, blend: blending.Blend, rows: np.ndarray) -> tuple[Any, Any]:
            indices = np.column_stack([blend.views[rows], pairs.target[rows]])
            pictures = np.asarray(views.images[indices]) / np.float32(255)
            return between(pictures[:, :2], blend.weights[rows]).astype(np.float32), pictures[:, 2]

        readers = {name: functools.partial(read, _faded, blend) for name, blend in blends.items()}
        if blends:
            first_blend = next(iter(blends.values()))
            readers["optical_flow"] = functools.partial(read, blending.by_optical_flow, first_blend)
        return {
            name: self._blend_map(reader, len(pairs.target)) for name, reader in readers.items()
        }


def first(models: Models) -> Model:
    """The method with the least training."""
    return next(iter(models.values()))


def in_order(models: Models) -> Models:
    """As an argument of a compiled function, where a plain dict would be sorted by its keys."""
    return collections.OrderedDict((name, m.replace(seen=None)) for name, m in models.items())


def _complexity(model: Model) -> tuple[bool, ...]:
    return model.generative is not None, model.detail is not None, model.corrector is not None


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
    pictures = {name: m.render(latents[name], images[:, :-1], g) for name, m in models.items()}
    if models[last := list(models)[-1]].generative is not None:
        draw = jax.vmap(models[last].render)
        pictures[SAMPLE] = draw(latents[last], images[:, :-1], g, batch.row_keys(4))
    pictures |= {
        "copy_source": images[jnp.arange(len(images)), angles.argmin(axis=1)],
        "mean_image": jnp.broadcast_to(base.pixels.mean, images[:, 0].shape),
        "target_latent": base.decode(z[:, -1]),
        "target": images[:, -1],
    }
    corrected = [model for model in models.values() if model.corrector is not None]
    if len(corrected) > 1:
        pictures["target_latent_finetuned"] = corrected[-1].decode(z[:, -1])
    shared = {latent_of(model): latents[name] for name, model in models.items()}
    shared |= {"base": base.replace(corrector=None).fuse(z[:, :-1], g), "target": z[:, -1]}
    return pictures, shared | latents, angles.min(axis=1)


def pairs_at_once(batch_size: int, views: Views, lpips: Any) -> int:
    """LPIPS is too slow to be spent on the padding of a large batch."""
    side = views.images.shape[1]
    return batch_size if lpips is None else perceptual.pictures_at_once(batch_size, side)


def picture_measures(stack: Array, target: Array, lpips: Any) -> dict[str, Array]:
    targets = jnp.broadcast_to(target, stack.shape)
    found = {f.__name__: f(stack, targets) for f in (metrics.mse, metrics.psnr, metrics.ssim)}
    if lpips is not None:
        found["lpips"] = perceptual.lpips(lpips, stack, target)
    return found


def _faded(pictures: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("nvhwc,nv->nhwc", pictures, weights)


def _measure_blend(lpips: Any, rows: tuple[Array, Array]) -> dict[str, Array]:
    blended, target = rows
    return {k: v[0] for k, v in picture_measures(blended[None], target, lpips).items()}


def _measure(shared: tuple[Models, Any], batch: Batch) -> tuple[Any, dict[str, Array], Array]:
    models, lpips = shared
    pictures, latents, angles = predictions(models, batch)
    target, names = pictures.pop("target"), list(pictures)
    # Stacked, so that each measure is compiled once and not for every row.
    stack = jnp.stack(list(pictures.values()))
    found = picture_measures(stack, target, lpips)
    measures = {name: {k: v[row] for k, v in found.items()} for row, name in enumerate(names)}

    z = jnp.stack([latents[name] for name in models])
    true = jnp.broadcast_to(latents["target"], z.shape)
    found = first(models).group.angle_errors(z, true)
    found["latent_error"] = jnp.square(z - true).mean(axis=(-2, -1))
    for row, name in enumerate(models):
        measures[name] |= {k: v[row] for k, v in found.items()}
    return measures, {k: latents[k] for k in ("base", "flow", "target") if k in latents}, angles
