"""Evaluating a run, and writing its `metrics.json` and `report.html`."""

import logging
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from rlf_jax import devices, files, loading
from rlf_jax.data import batches
from rlf_jax.data.pairs import Pairs, evaluation_pairs
from rlf_jax.data.splits import Split
from rlf_jax.data.views import Views
from rlf_jax.evaluation import report, scoring, tables
from rlf_jax.workdir import Workdir

METRICS_FORMAT = 1
_EXAMPLES = 12


def evaluate(
    workdir: Workdir, config: ConfigDict, split: Split, weights: Mapping[str, dict[str, Any]]
) -> dict[str, Any]:
    """Scores the four methods on `test` and `ood`, and on `val` for choosing settings.

    Returns what is written to `metrics.json`.
    """
    models = {method: loading.assemble(config, weights, method) for method in loading.METHODS}
    pairs = {
        name: evaluation_pairs(split, name, config.evaluation.pairs, config.data.split_seed)
        for name in tables.MEANINGS
        if len(split.members(name))
    }
    scorer = scoring.Scorer(models, split.views, config.evaluation.batch_size)
    results = _results({name: scorer(chosen) for name, chosen in pairs.items()}, split)
    if devices.is_primary():
        for warning in results["warnings"]:
            logging.getLogger(__name__).warning("%s", warning)
        examples = {name: _examples(models, split.views, chosen) for name, chosen in pairs.items()}
        page = report.page(workdir.path.name, results, examples, config.to_dict())
        files.write_json(workdir.metrics_file, results)
        files.write_text(workdir.report_file, page)
    return results


def _results(scores: Mapping[str, scoring.Scores], split: Split) -> dict[str, Any]:
    gains = {
        name: {
            f"over_{baseline}": found.gain("flow_finetuned", baseline)
            for baseline in ("base_finetuned", "copy_source", "mean_image")
        }
        for name, found in scores.items()
    }
    shortfalls = {name: -gain["over_copy_source"]["psnr"] for name, gain in gains.items()}
    return {
        "format": METRICS_FORMAT,
        "splits": {name: found.table() for name, found in scores.items()},
        "gains": gains,
        "counts": {
            name: {"pairs": len(found.objects), "objects": len(np.unique(found.objects))}
            for name, found in scores.items()
        },
        "data": split.views.source,
        "devices": devices.describe(),
        "notes": [*split.views.notes, *split.notes()],
        "warnings": [
            f"on {name} the model loses to copying the source, by {shortfall:.2f} dB; "
            f"it needs more training{' or more objects' * (name == 'ood')}"
            for name, shortfall in shortfalls.items()
            if shortfall > 0
        ],
    }


@jax.jit
def _grid_pictures(models: scoring.Models, batch: batches.Batch) -> tuple[Any, jax.Array]:
    pictures, _ = scoring.predictions(models, batch)
    return {row: pictures[row] for row in report.GRID_ROWS}, models["base"].group.angle(batch.g)


def _examples(models: scoring.Models, views: Views, pairs: Pairs) -> list[dict[str, Any]]:
    shown = min(_EXAMPLES, len(pairs.source))
    rows = np.linspace(0, len(pairs.source) - 1, shown).astype(int)
    # Padded to one size, which compiles once.
    chosen = pairs.take(np.resize(rows, _EXAMPLES))
    pictures, angles = devices.on_host(_grid_pictures(models, batches.gather(views, chosen)))
    return [
        report.example(
            views.object_names[views.objects[chosen.source[column]]],
            float(np.degrees(angles[column])),
            {row: images[column] for row, images in pictures.items()},
        )
        for column in range(shown)
    ]
