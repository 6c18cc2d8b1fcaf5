"""`report.html`, one page that needs no other file, and its figures as files of their own."""

import io
import json
from collections.abc import Mapping
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure

from rlf_jax import files
from rlf_jax.data.pairs import Pairs
from rlf_jax.data.views import Views
from rlf_jax.evaluation import examples, figures, scoring, sheets, tables
from rlf_jax.runs import logs
from rlf_jax.runs.workdir import STAGES, Workdir

# The rows of a view grid, by their names in `scoring.predictions`.
_ROWS = {
    "copy_source": "source",
    "base_finetuned": "base",
    "flow_finetuned": "corrected",
    "target": "true",
}
_MOST_NAMED_OBJECTS = 40
_SHEET_CELL = 128
# Journals refuse Type 3 fonts, which are the default.
_STYLE: Any = {
    "font.size": 8,
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader("rlf_jax.evaluation", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write(
    workdir: Workdir,
    config: Mapping[str, Any],
    results: Mapping[str, Any],
    models: scoring.Models,
    views: Views,
    pairs: Mapping[str, Pairs],
) -> None:
    """Every split gets its table and grid; the hardest one also gets the plots and animations."""
    names = list(reversed(results["splits"]))
    workdir.figures.mkdir(exist_ok=True)
    splits = [
        {
            "heading": tables.heading(results, name),
            "verdict": tables.verdict(results, name),
            "cells": tables.cells(results["splits"][name]),
            "columns": _grid(workdir, name, examples.grid(models, views, pairs[name])),
            "objects": results["counts"][name]["objects"],
            "symmetric": _by_kind(results["symmetric_objects"][name]),
        }
        for name in names
    ]
    losses = {stage: logs.read_scalars(workdir.logs(stage)).get("loss", {}) for stage in STAGES}
    turns, hardest = [], names[0] if names else None
    with matplotlib.rc_context(_STYLE):
        plots = {"training_curves": figures.training_curves(losses)}
        if hardest:
            plots |= {
                "error_against_angle": figures.error_against_angle(results["by_angle"][hardest]),
                "degrees": figures.degrees(results["by_degree"][hardest]),
                "trajectories": figures.trajectories(
                    examples.orbits(models, views, pairs[hardest])
                ),
            }
            turns = [_animation(turn) for turn in examples.turns(models, views, pairs[hardest])]
        plot_urls = {name: _saved(workdir, name, plot) for name, plot in plots.items()}
    page = _PAGES.get_template("report.html.jinja").render(
        title=workdir.path.name,
        results=results,
        splits=splits,
        hardest=hardest,
        rows=list(_ROWS.values()),
        turns=turns,
        plots=plot_urls,
        most_named=_MOST_NAMED_OBJECTS,
        config=json.dumps(config, indent=2),
    )
    files.write_text(workdir.report_file, page)


def _grid(workdir: Workdir, split: str, shown: examples.Shown) -> list[dict[str, Any]]:
    pictures = np.stack([shown.pictures[row] for row in _ROWS])
    sheet = sheets.enlarged(sheets.grid(pictures), max(1, _SHEET_CELL // pictures.shape[2]))
    with files.replacing(workdir.figures / f"views_{split}.png") as output:
        sheet.save(output, "PNG")
    return [
        {
            "object": name,
            "degrees": round(float(degrees)),
            "pictures": [sheets.png_url(sheets.grid(picture[None, None])) for picture in column],
        }
        for name, degrees, column in zip(
            shown.names, shown.degrees, pictures.swapaxes(0, 1), strict=True
        )
    ]


def _animation(turn: examples.Shown) -> dict[str, str]:
    frames = np.stack([turn.pictures[row] for row in list(_ROWS)[:3]], axis=1)
    first, *rest = (sheets.grid(frame[None]) for frame in frames)
    url = sheets.png_url(first, save_all=True, append_images=rest, duration=120, loop=0)
    return {"object": turn.names[0], "url": url}


def _saved(workdir: Workdir, name: str, plot: Figure) -> str:
    with files.replacing(workdir.figures / f"{name}.pdf") as output:
        plot.savefig(output, format="pdf")
    plot.set_layout_engine("none")  # It is laid out now, and that is half of the work.
    content = io.BytesIO()
    plot.savefig(content, format="svg")
    return sheets.data_url(content.getvalue(), "image/svg+xml")


def _by_kind(kinds: Mapping[str, str]) -> dict[str, list[str]]:
    return {kind: [n for n in kinds if kinds[n] == kind] for kind in sorted(set(kinds.values()))}
