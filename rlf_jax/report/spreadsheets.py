"""Scores for each object and for each pair, as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from etils import epath

from rlf_jax import files
from rlf_jax.errors import UserError
from rlf_jax.evaluation.results import Results

_MEASURES = ("psnr", "ssim", "lpips", "mse", "relative_latent_error", "angle_error_degrees")


def write_objects(file: epath.Path, results: Results) -> None:
    def rows() -> Iterator[list[Any]]:
        for split, found in results.measured.items():
            names = [results.views.object_names[number] for number in np.unique(found.objects)]
            for method, measures in found.per_pair.items():
                means = {k: found.object_means(v) for k, v in measures.items() if k in _MEASURES}
                for row, name in enumerate(names):
                    yield [split, method, _as_text(name), *_cells(means, row)]

    files.write_text(file, as_csv(["split", "method", "object", *_MEASURES], rows()))


def write_pairs(file: epath.Path, results: Results) -> None:
    """`sources` and `target` are positions in the dataset, and `pair` names the saved pictures."""
    method, views = results.summary["compared"][-1], results.views
    rows = (
        [
            *(split, method, _as_text(views.object_names[views.objects[target]])),
            *(row, " ".join(map(str, sources)), target),
            *_cells(results.measured[split].per_pair[method], row),
        ]
        for split, pairs in results.pairs.items()
        for row, (*sources, target) in enumerate(pairs.indices.tolist())
    )
    heading = ["split", "method", "object", "pair", "sources", "target", *_MEASURES]
    files.write_text(file, as_csv(heading, rows))


def read_objects(file: epath.Path, split: str, method: str) -> dict[str, dict[str, float]]:
    """`[measure][object]` for one method."""
    found: dict[str, dict[str, float]] = {}
    try:
        for row in csv.DictReader(io.StringIO(file.read_bytes().decode("utf-8-sig"), newline="")):
            if (row["split"], row["method"]) == (split, method):
                for name in filter(row.get, _MEASURES):
                    found.setdefault(name, {})[row["object"]] = float(row[name])
    except (KeyError, ValueError, csv.Error) as error:
        raise UserError(f"{file} is damaged or edited; rlf evaluate writes it again") from error
    return found


def _cells(measures: Mapping[str, np.ndarray], row: int) -> list[str]:
    return [f"{measures[name][row]:.7g}" if name in measures else "" for name in _MEASURES]


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r", "'")) else name


def as_csv(heading: list[str], rows: Iterable[list[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([heading, *rows])
    return text.getvalue()
