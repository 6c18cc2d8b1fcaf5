"""Bringing the JSON records of any release up to today's keys."""

from collections.abc import Mapping
from typing import Any

Record = dict[str, Any]


def dataset(stored: Record) -> Record:
    """`began_as_released` says that the data may need reading as version 0.1 read it."""
    return {"elevation_degrees": None, "began_as_released": True} | stored


def export_header(stored: Record) -> Record:
    unknown = dict.fromkeys(("elevations", "foreign_below"))
    return unknown | {"seen_is_complete": False, "probes": {}} | stored


def metrics(stored: Record) -> Record:
    by_split = stored.get("foreign_below", {})
    by_row = by_split.get("val") or by_split.get("test")
    return {"pairs": {}, "least_reconstruction_psnr": _by_method(by_row) if by_row else {}} | stored


def _by_method(by_row: Mapping[str, float]) -> dict[str, float]:
    """Those releases measured the first and the last decoder alone."""
    first = by_row["target_latent"]
    last = by_row.get("target_latent_finetuned", first)
    finetuned = ("base_finetuned", "flow_finetuned", "detail")
    return dict.fromkeys(("base", "flow"), first) | dict.fromkeys(finetuned, last)
