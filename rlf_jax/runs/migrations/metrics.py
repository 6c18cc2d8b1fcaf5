"""Reading a `metrics.json` of an earlier release."""

from collections.abc import Mapping
from typing import Any


def least_reconstruction_psnr(summary: Mapping[str, Any], method: str) -> float:
    """Those releases measured the first and the last decoder alone."""
    by_row = summary["foreign_below"].get("val") or summary["foreign_below"]["test"]
    first, last = by_row["target_latent"], by_row.get("target_latent_finetuned")
    return float(first if method in ("base", "flow") or last is None else last)
