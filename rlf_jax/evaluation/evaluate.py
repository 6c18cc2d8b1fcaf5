"""Evaluating a run, and writing its `metrics.json` and `report.html`."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from rlf_jax import devices, files
from rlf_jax.data.pairs import evaluation_pairs
from rlf_jax.data.splits import Split
from rlf_jax.evaluation import breakdown, perceptual, report, scoring, tables
from rlf_jax.groups import RotationGroup
from rlf_jax.runs import loading
from rlf_jax.runs.workdir import Workdir

METRICS_FORMAT = 1
# In dB. Predicting the median picture, with no look at the source, gains about this much.
_LEAST_GAIN_OVER_MEAN = 0.5
_BASELINES = ("base_finetuned", "copy_source", "mean_image")


def evaluate(
    workdir: Workdir,
    config: ConfigDict,
    split: Split,
    weights: Mapping[str, dict[str, Any]],
) -> dict[str, Any]:
    """Scores the four methods on `test` and `ood`, and on `val` for choosing settings.

    Returns what is written to `metrics.json`.
    """
    options = config.evaluation
    models = {method: loading.assemble(config, weights, method) for method in loading.METHODS}
    pairs = {
        name: evaluation_pairs(split, name, options.pairs, config.data.split_seed)
        for name in tables.MEANINGS
        if len(split.members(name))
    }
    lpips, no_lpips = perceptual.network(options.lpips, config.data.image_size)
    results: dict[str, Any] = {
        "format": METRICS_FORMAT,
        "data": split.views.source,
        "devices": devices.describe(),
        "notes": [*split.views.notes, *split.notes()],
        "warnings": [],
        **{
            key: {}
            for key in ("splits", "gains", "counts", "by_angle", "by_degree", "symmetric_objects")
        },
    }
    if no_lpips:
        results["warnings" if options.lpips else "notes"].append(no_lpips)
    scorer = scoring.Scorer(models, split.views, options.batch_size, lpips)
    for name, chosen in pairs.items():
        for key, value in _summarised(scorer(chosen), models["base"].group, split).items():
            results[key][name] = value
        if (gain := results["gains"][name]["over_copy_source"]["psnr"]) < 0:
            results["warnings"].append(
                f"on {name} the model loses to copying the source, by {-gain:.2f} dB; "
                f"it needs more training{' or more objects' * (name == 'ood')}"
            )
    gains = [gain["over_mean_image"]["psnr"] for gain in results["gains"].values()]
    if gains and max(gains) < _LEAST_GAIN_OVER_MEAN:
        results["warnings"].append(
            f"the model has learnt nothing: it is at best {max(gains):+.2f} dB from the mean "
            "image; try a lower autoencoder.learning_rate, or more steps"
        )
    if devices.is_primary():
        for warning in results["warnings"]:
            logging.getLogger(__name__).warning("%s", warning)
        files.write_json(workdir.metrics_file, results)
        if options.report:
            report.write(workdir, config.to_dict(), results, models, split.views, pairs)
    return results


def _summarised(scores: scoring.Scores, group: RotationGroup, split: Split) -> dict[str, Any]:
    symmetric = breakdown.add_symmetry(group, scores, split.views.object_names)
    return {
        "splits": scores.table(),
        "gains": {f"over_{other}": scores.gain("flow_finetuned", other) for other in _BASELINES},
        "counts": {"pairs": len(scores.objects), "objects": len(np.unique(scores.objects))},
        "by_angle": breakdown.by_angle(scores),
        "by_degree": breakdown.by_degree(group, scores),
        "symmetric_objects": symmetric,
    }
