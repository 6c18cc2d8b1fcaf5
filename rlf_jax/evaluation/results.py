"""Scoring every method of a run, into what `metrics.json` holds."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rlf_jax import devices
from rlf_jax.config.settings import Evaluation
from rlf_jax.data.pairs import Pairs, evaluation_pairs
from rlf_jax.data.splits import Split
from rlf_jax.data.views import Views
from rlf_jax.evaluation import breakdown, novelty, perceptual, scoring
from rlf_jax.evaluation.scoring import Measured, Models
from rlf_jax.groups import RotationGroup

METRICS_FORMAT = 1
# In dB. Predicting the median picture, with no look at the source, gains about this much.
_LEAST_GAIN_OVER_MEAN = 0.5
_BY_SPLIT = (
    *("splits", "gains", "counts", "pairs"),
    *("by_angle", "by_degree", "symmetric_objects"),
)


@dataclasses.dataclass(frozen=True)
class Results:
    """The `summary` that is stored, with all that it was made from, by split."""

    summary: dict[str, Any]
    measured: dict[str, Measured]
    pairs: Mapping[str, Pairs]
    models: Models
    views: Views


def of_split(
    models: Models, split: Split, options: Evaluation, seed: int, is_surely_unseen: bool = True
) -> Results:
    """On `test` and `ood`, and on `val` for choosing settings."""
    group, names = scoring.first(models).group, [n for n in split.counts() if n != "train"]
    pairs = {name: evaluation_pairs(split, group, name, options.pairs, seed) for name in names}
    found = of_pairs(models, split.views, pairs, options, is_surely_unseen, split.notes(), split)
    if names:
        least = novelty.thresholds(models, split.views, split.members(names[0]))
        found.summary["least_reconstruction_psnr"] = least
    return found


def of_pairs(
    models: Models,
    views: Views,
    pairs: Mapping[str, Pairs],
    options: Evaluation,
    is_surely_unseen: bool = True,
    notes: Sequence[str] = (),
    trained_on: Split | None = None,
) -> Results:
    """The last of the `models` is compared with the last uncorrected one."""
    lpips, no_lpips = perceptual.network(options.lpips, views.images.shape[1])
    uncorrected = [
        name for name, model in models.items() if model.corrector is None and model.detail is None
    ]
    summary: dict[str, Any] = {
        "format": METRICS_FORMAT,
        "data": views.source,
        "devices": devices.describe(),
        "compared": list(dict.fromkeys([*uncorrected[-1:], list(models)[-1]])),
        "surely_unseen": is_surely_unseen,
        "notes": [*views.notes, *notes],
        "warnings": [],
        **{key: {} for key in _BY_SPLIT},
    }
    if no_lpips:
        summary["warnings" if options.lpips else "notes"].append(no_lpips)
    scorer = scoring.Scorer(models, views, options.batch_size, lpips)
    measured = {
        name: scorer(chosen, None if name == "train" else trained_on)
        for name, chosen in pairs.items()
    }
    for name, found in measured.items():
        for key, value in _summarised(found, models, views, summary["compared"]).items():
            summary[key][name] = value
        summary["pairs"][name] = digest(views, pairs[name])
    summary["warnings"] += _warnings(summary["gains"])
    return Results(summary, measured, pairs, models, views)


def digest(views: Views, pairs: Pairs) -> str:
    """The same for two evaluations exactly when they predict the same pictures from the same."""
    content = pairs.indices.astype("<i8").tobytes() + pairs.keys.astype("<u4").tobytes()
    return hashlib.sha256(views.fingerprint.encode() + content).hexdigest()[:16]


def _summarised(
    found: Measured, models: Models, views: Views, compared: list[str]
) -> dict[str, Any]:
    group, (*baseline, best) = scoring.first(models).group, compared
    breakdowns: dict[str, Any] = {}
    if isinstance(group, RotationGroup):
        latents = {name: scoring.latent_of(model) for name, model in models.items()}
        breakdowns |= {
            "symmetric_objects": breakdown.add_symmetry(group, found, views.object_names, latents),
            "by_degree": breakdown.by_degree(group, found),
        }
    if "angle_error" in found.per_pair[best]:
        breakdowns["by_angle"] = breakdown.by_angle(found)
    blends = [name for name in scoring.BLENDS if name in found.per_pair]
    others = (*baseline, "copy_source", *blends, "mean_image")
    return breakdowns | {
        "splits": found.table(),
        "gains": {f"over_{other}": found.gain(best, other) for other in others},
        "counts": {"pairs": len(found.objects), "objects": len(np.unique(found.objects))},
    }


def _warnings(gains: Mapping[str, Any]) -> list[str]:
    warnings = [
        f"on {name} the model loses to copying the source, by {-gain:.2f} dB; "
        f"it needs more training{' or more objects' * (name == 'ood')}"
        for name in gains
        if (gain := gains[name]["over_copy_source"]["psnr"]) < 0
    ]
    best = max((gain["over_mean_image"]["psnr"] for gain in gains.values()), default=np.inf)
    if best < _LEAST_GAIN_OVER_MEAN and gains.keys() & {"val", "test"}:
        warnings.append(
            f"the model has learnt nothing: it is at best {best:+z.2f} dB from the mean image; "
            "try a lower autoencoder.learning_rate, or more steps"
        )
    return warnings
