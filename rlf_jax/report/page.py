"""`report.html`, one page that needs no other file, and its figures as files of their own."""

import io
import json
from collections.abc import Mapping
from typing import Any

import jinja2
import matplotlib
import numpy as np
from etils import epath
from matplotlib.figure import Figure

from rlf_jax import files
from rlf_jax.config.settings import Settings
from rlf_jax.evaluation import scoring
from rlf_jax.evaluation.results import Results
from rlf_jax.groups import RotationGroup
from rlf_jax.report import examples, figures, privacy, sheets, tables
from rlf_jax.runs.workdir import FIGURES, REPORT, Workdir
from rlf_jax.training import stages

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
    loader=jinja2.PackageLoader("rlf_jax.report", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write(folder: epath.Path, results: Results, run: Workdir, settings: Settings) -> None:
    """Every split gets its table and grid; the hardest one also gets the plots and animations."""
    summary, saved = results.summary, folder / FIGURES
    draws = results.models[summary["compared"][-1]].generative is not None
    names = list(reversed(summary["splits"]))
    rows = ["copy_source", *summary["compared"], *[scoring.SAMPLE] * draws, "target"]
    saved.mkdir(exist_ok=True)
    splits = [
        {
            "heading": tables.heading(summary, name),
            "verdict": tables.verdict(summary, name),
            "cells": tables.cells(summary["splits"][name]),
            "columns": _grid(
                saved / f"views_{name}.png", examples.evenly_spaced(results, name), rows
            ),
            "objects": summary["counts"][name]["objects"],
            "symmetric": _by_kind(summary["symmetric_objects"].get(name)),
        }
        for name in names
    ]
    hardest, turns, worst = names[0] if names else None, [], []
    with matplotlib.rc_context(_STYLE):
        plots = {"training_curves": figures.training_curves(_losses(run, settings))}
        if hardest:
            plots |= _closer_look(results, hardest)
            worst = _grid(saved / f"worst_{hardest}.png", examples.worst(results, hardest), rows)
            if results.pairs[hardest].source.ndim == 1:
                turns = [_animation(turn, rows[:-1]) for turn in examples.turns(results, hardest)]
        plot_urls = {name: _saved(saved / f"{name}.pdf", plot) for name, plot in plots.items()}
    page = _PAGES.get_template("report.html.jinja").render(
        title=run.path.name,
        results=summary,
        splits=splits,
        hardest=hardest,
        rows=rows,
        has_angles=bool(summary["by_angle"]),
        worst=worst,
        turns=turns,
        plots=plot_urls,
        most_named=_MOST_NAMED_OBJECTS,
        config=json.dumps(privacy.config(settings), indent=2),
    )
    files.write_text(folder / REPORT, page)


def _losses(run: Workdir, settings: Settings) -> dict[str, dict[str, dict[int, float]]]:
    losses: dict[str, dict[str, dict[int, float]]] = {}
    for stage in stages.used(settings):
        losses.setdefault(stage.section, {})[stage.method] = run.read_losses(stage.name)
    return losses


def _closer_look(results: Results, split: str) -> dict[str, Figure]:
    summary, group = results.summary, scoring.first(results.models).group
    plots = {}
    if by_angle := summary["by_angle"].get(split):
        plots["error_against_angle"] = figures.error_against_angle(by_angle, summary["compared"])
    if isinstance(group, RotationGroup):
        plots["degrees"] = figures.degrees(summary["by_degree"][split])
        if results.pairs[split].source.ndim == 1:
            orbits = examples.orbits(results, split)
            plots["trajectories"] = figures.trajectories(orbits, group.rows(1))
    return plots


def _grid(file: epath.Path, shown: examples.Shown, rows: list[str]) -> list[dict[str, Any]]:
    pictures = np.stack([shown.pictures[row] for row in rows])
    sheet = sheets.enlarged(sheets.grid(pictures), max(1, _SHEET_CELL // pictures.shape[2]))
    with files.replacing(file) as output:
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


def _animation(turn: examples.Shown, rows: list[str]) -> dict[str, str]:
    frames = np.stack([turn.pictures[row] for row in rows], axis=1)
    first, *rest = (sheets.grid(frame[None]) for frame in frames)
    url = sheets.png_url(first, save_all=True, append_images=rest, duration=120, loop=0)
    return {"object": turn.names[0], "url": url}


def _saved(file: epath.Path, plot: Figure) -> str:
    with files.replacing(file) as output:
        plot.savefig(output, format="pdf")
    plot.set_layout_engine("none")  # It is laid out now, and that is half of the work.
    content = io.BytesIO()
    plot.savefig(content, format="svg")
    return sheets.data_url(content.getvalue(), "image/svg+xml")


def _by_kind(kinds: Mapping[str, str] | None) -> dict[str, list[str]] | None:
    if kinds is None:
        return None
    return {kind: [n for n in kinds if kinds[n] == kind] for kind in sorted(set(kinds.values()))}
