"""Results in words and columns, shared by the terminal and the report."""

from collections.abc import Mapping
from typing import Any

# Each measure's heading and number format.
_COLUMNS = {
    "psnr": ("PSNR (dB)", ".2f"),
    "ssim": ("SSIM", ".3f"),
    "lpips": ("LPIPS", ".3f"),
    "mse": ("MSE", ".3g"),
    "latent_error": ("latent error", ".3g"),
    "relative_latent_error": ("relative", ".3g"),
    "angle_error": ("angle error", ".3g"),
    "angle_error_degrees": ("degrees", ".2f"),
    "angle_error_degrees_modulo_symmetry": ("mod. symmetry", ".2f"),
}
MEANINGS = {
    "val": "for choosing settings",
    "test": "seen objects, unseen views",
    "ood": "unseen objects",
}

Row = Mapping[str, float]


def cells(methods: Mapping[str, Row]) -> list[list[str]]:
    """A heading row, then one row for each method."""
    columns = {name: column for name, column in _COLUMNS.items() if name in methods["base"]}
    rows = [["method", *(heading for heading, _ in columns.values())]]
    for method, row in methods.items():
        rows.append([method, *(_cell(row, name, spec) for name, (_, spec) in columns.items())])
    return rows


def heading(results: Mapping[str, Any], split: str) -> str:
    counts = results["counts"][split]
    objects = "1 object" if counts["objects"] == 1 else f"{counts['objects']} objects"
    return f"{split} ({MEANINGS[split]}): {counts['pairs']} pairs of {objects}"


def verdict(results: Mapping[str, Any], split: str) -> str:
    gains = {name: _cell(gain, "psnr", "+.2f") for name, gain in results["gains"][split].items()}
    return (
        f"flow_finetuned is {gains['over_base_finetuned']} dB from base_finetuned, "
        f"and {gains['over_copy_source']} dB from copying the source."
    )


def as_text(results: Mapping[str, Any], split: str) -> str:
    rows = [row[:-1] for row in cells(results["splits"][split])]  # The last is for the report.
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([heading(results, split), *lines, verdict(results, split)])


def _cell(row: Row, name: str, spec: str) -> str:
    if name not in row:
        return ""
    error = row.get(f"{name}_stderr")
    error_spec = ".2g" if spec.endswith("g") else spec.lstrip("+")
    return f"{row[name]:{spec}}" + ("" if error is None else f" ± {error:{error_spec}}")
