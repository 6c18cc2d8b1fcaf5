"""Results in words and columns, shared by the terminal and the report."""

from collections.abc import Mapping, Sequence
from typing import Any

from etils import epath

from rlf_jax.evaluation.scoring import BLENDS
from rlf_jax.report import numbers
from rlf_jax.runs.workdir import METRICS, REPORT

# Each measure's heading and decimals. None stands for three significant digits.
COLUMNS = {
    "psnr": ("PSNR (dB)", 2),
    "ssim": ("SSIM", 3),
    "lpips": ("LPIPS", 3),
    "mse": ("MSE", None),
    "latent_error": ("latent error", None),
    "relative_latent_error": ("relative latent error", None),
    "angle_error": ("angle error (1 - cos)", None),
    "angle_error_degrees": ("angle error (°)", 2),
    "angle_error_degrees_modulo_symmetry": ("angle error less symmetry (°)", 2),
}
_MEANINGS = {
    "train": "views that were trained on",
    "val": "for choosing settings",
    "test": "seen objects, unseen views",
    "ood": "unseen objects",
    "all": "other data",
}
_IN_DOUBT = "perhaps trained on: the model has no record of its training pictures"

Row = Mapping[str, float]


def cells(methods: Mapping[str, Row], without: str = "") -> list[list[str]]:
    """A heading row, then one row for each method."""
    measured = {name for row in methods.values() for name in row} - {without}
    columns = [name for name in COLUMNS if name in measured]
    rows = [[method, *(cell(row, name) for name in columns)] for method, row in methods.items()]
    return [["method", *(COLUMNS[name][0] for name in columns)], *rows]


def cell(row: Row, name: str, sign: str = "") -> str:
    if name not in row:
        return ""
    return numbers.with_error(row[name], row.get(f"{name}_stderr"), COLUMNS[name][1], bool(sign))


def heading(summary: Mapping[str, Any], split: str) -> str:
    counts = summary["counts"][split]
    objects = "1 object" if counts["objects"] == 1 else f"{counts['objects']} objects"
    is_sure = summary["surely_unseen"] or split == "train"
    meaning = _MEANINGS[split] if is_sure else _IN_DOUBT
    return f"{split} ({meaning}): {counts['pairs']} pairs of {objects}"


def verdict(summary: Mapping[str, Any], split: str) -> str:
    *baseline, best = summary["compared"]
    gains = summary["gains"][split]
    others = [*baseline, "copy_source", *(name for name in BLENDS if f"over_{name}" in gains)]
    said = (f"{cell(gains[f'over_{other}'], 'psnr', '+')} dB from {other}" for other in others)
    return f"{best} is {', and '.join(said)}."


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def for_terminal(summary: Mapping[str, Any], folder: epath.Path | None) -> str:
    # val is in the report; the terminal shows it only where there is nothing else.
    shown = [name for name in summary["splits"] if name != "val"] or list(summary["splits"])
    parts = []
    for split in shown:
        rows = cells(summary["splits"][split], without="angle_error_degrees_modulo_symmetry")
        parts.append(f"\n{heading(summary, split)}\n{aligned(rows)}\n{verdict(summary, split)}")
    if folder:
        has_report = (folder / REPORT).exists()
        parts.append(
            f"\nReport: {folder / REPORT}" if has_report else f"\nScores: {folder / METRICS}"
        )
    return "\n".join(parts)
