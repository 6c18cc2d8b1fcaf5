"""`report.html`: one page that needs no other file."""

import json
from collections.abc import Mapping
from typing import Any

import jinja2
import numpy as np

from rlf_jax.evaluation import sheets, tables

# The rows of a view grid, by their names in `scoring.predictions`.
GRID_ROWS = {
    "copy_source": "source",
    "base_finetuned": "base",
    "flow_finetuned": "corrected",
    "target": "true",
}

_PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader("rlf_jax.evaluation", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def example(name: str, degrees: float, pictures: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """One column of a view grid."""
    urls = [sheets.data_url(sheets.grid(pictures[row][None, None])) for row in GRID_ROWS]
    return {"object": name, "degrees": round(degrees), "pictures": urls}


def page(
    title: str,
    results: Mapping[str, Any],
    examples: Mapping[str, list[dict[str, Any]]],
    config: Mapping[str, Any],
) -> str:
    splits = [
        {
            "heading": tables.heading(results, name),
            "verdict": tables.verdict(results, name),
            "cells": tables.cells(methods),
            "examples": examples[name],
        }
        for name, methods in reversed(results["splits"].items())
    ]
    return _PAGES.get_template("report.html.jinja").render(
        title=title,
        results=results,
        splits=splits,
        grid_rows=list(GRID_ROWS.values()),
        config=json.dumps(config, indent=2),
    )
