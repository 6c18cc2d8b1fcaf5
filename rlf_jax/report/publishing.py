"""Writing a set of results into a folder: the scores, the tables and the report."""

import dataclasses
import importlib
import logging

import numpy as np
from etils import epath

from rlf_jax import devices, files
from rlf_jax.config.settings import Settings
from rlf_jax.data.images import to_pillow
from rlf_jax.evaluation.results import Results
from rlf_jax.report import examples, privacy, spreadsheets
from rlf_jax.runs.workdir import METRICS, OBJECTS, Workdir

_PICTURES_AT_ONCE = 240


def publish(
    folder: epath.Path,
    results: Results,
    run: Workdir,
    settings: Settings,
    predictions: bool = False,
) -> None:
    """`run` is where the training curves are read. Only the primary host writes."""
    if devices.is_primary():
        for warning in results.summary["warnings"]:
            logging.getLogger(__name__).warning("%s", warning)
        results = dataclasses.replace(results, summary=privacy.summary(results.summary))
        folder.mkdir(parents=True, exist_ok=True)
        spreadsheets.write_objects(folder / OBJECTS, results)
        files.write_json(folder / METRICS, results.summary)
        if predictions:
            spreadsheets.write_pairs(folder / "pairs.csv", results)
            _save_predictions(folder / "predictions", results)
        if settings.evaluation.report:
            # Here, since Matplotlib takes a second to import.
            importlib.import_module("rlf_jax.report.page").write(folder, results, run, settings)
    # A host that left now would abort after 300 s, whatever `shutdown_timeout_seconds` is.
    devices.wait_for_all_hosts("published")


def _save_predictions(folder: epath.Path, results: Results) -> None:
    names = results.summary["compared"][-1], "target"
    for split, pairs in results.pairs.items():
        for name in names:
            (folder / split / name).mkdir(parents=True, exist_ok=True)
        for start in range(0, count := len(pairs.target), _PICTURES_AT_ONCE):
            rows = np.arange(start, min(start + _PICTURES_AT_ONCE, count))
            shown = examples.show(results, pairs.take(rows))
            for name in names:
                for row, picture in zip(rows, shown.pictures[name], strict=True):
                    with files.replacing(folder / split / name / f"{row:06d}.png") as output:
                        to_pillow(picture).save(output, "PNG")
