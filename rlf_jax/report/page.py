"""`report.html`, one page that needs no other file, and its figures as files of their own."""

import io
import json
from typing import Any

import matplotlib
import numpy as np
from etils import epath
from matplotlib.figure import Figure

from rlf_jax import files
from rlf_jax.config.settings import Settings
from rlf_jax.evaluation import scoring
from rlf_jax.evaluation.results import Results
from rlf_jax.groups import RotationGroup
from rlf_jax.report import examples, figures, layout, privacy, sheets, tables
from rlf_jax.runs.workdir import FIGURES, REPORT, Workdir
from rlf_jax.training import stages

_SHEET_CELL = 128


def write(folder: epath.Path, results: Results, run: Workdir, settings: Settings) -> None:
    """Every split gets its table and grid; the hardest one also gets the plots and animations."""
    summary, saved = results.summary, folder / FIGURES
    method, model = list(results.models.items())[-1]
    rows = {name: name for name in summary["compared"] + [scoring.SAMPLE] * bool(model.generative)}
    rows = {"input": "copy_source", **rows, "true view": "target"}
    saved.mkdir(exist_ok=True)
    grids = {
        name: _grid(saved / f"views_{name}.png", examples.evenly_spaced(results, name), rows)
        for name in reversed(summary["splits"])
    }
    needed = [stage.name for stage in stages.completing(method, settings).lineage]
    trained = [s for s in stages.used(settings) if s.name in needed or s.method in results.models]
    steps: dict[str, int] = {}
    losses: dict[str, dict[str, dict[int, float]]] = {}
    for stage in trained:
        steps[stage.section] = (
            stage.plan.steps if run.is_export() else run.trained_steps(stage.name)
        )
        if curve := run.read_losses(stage.name):
            losses.setdefault(stage.section, {})[stage.method] = curve

    hardest, turns, worst = next(iter(grids), None), None, None
    with matplotlib.rc_context(figures.STYLE):
        plots = {f"loss_{name}": figures.training_curves(each) for name, each in losses.items()}
        if hardest:
            plots |= _plots(results, hardest)
            worst = _grid(saved / f"worst_{hardest}.png", examples.worst(results, hardest), rows)
            turns = _turns(results, hardest, list(rows.items())[:-1])
        plot_urls = {name: _saved(saved / f"{name}.pdf", plot) for name, plot in plots.items()}
    page = layout.render(
        "report/report.html.jinja",
        title=run.path.name,
        results=summary,
        settings=settings,
        model=model,
        in_plane=results.views.in_plane,
        is_fused=any(pairs.source.ndim > 1 for pairs in results.pairs.values()),
        steps=steps,
        tables=tables,
        grids=grids,
        hardest=hardest,
        worst=worst,
        turns=turns,
        plots=plot_urls,
        traced={name: plot.get_label() for name, plot in plots.items() if plot.get_label()},
        config=json.dumps(privacy.config(settings), indent=2),
    )
    files.write_text(folder / REPORT, page)


def _plots(results: Results, split: str) -> dict[str, Figure]:
    summary, group = results.summary, scoring.first(results.models).group
    plots = {}
    if by_angle := summary["by_angle"].get(split):
        for name in ("psnr", "angle_error_degrees"):
            plots[f"{name}_by_angle"] = figures.by_angle(by_angle, summary["compared"], name)
    if isinstance(group, RotationGroup):
        plots["energy_by_degree"] = figures.energy(summary["by_degree"][split])
        plots["error_by_degree"] = figures.error(summary["by_degree"][split])
        if results.pairs[split].source.ndim == 1:
            for number, orbit in enumerate(examples.orbits(results, split), 1):
                plots[f"trajectory_{number}"] = figures.trajectory(orbit, group.rows(1))
    return plots


def _grid(file: epath.Path, shown: examples.Shown, rows: dict[str, str]) -> dict[str, Any]:
    pictures = np.stack([shown.pictures[row] for row in rows.values()])
    sheet = sheets.enlarged(sheets.grid(pictures), max(1, _SHEET_CELL // pictures.shape[2]))
    with files.replacing(file) as output:
        sheet.save(output, "PNG")
    urls = {label: [_strip(x[None]) for x in shown.pictures[row]] for label, row in rows.items()}
    return {"objects": shown.names, "degrees": shown.degrees, "rows": urls}


def _turns(results: Results, split: str, rows: list[tuple[str, str]]) -> dict[str, Any] | None:
    if results.pairs[split].source.ndim > 1 or not (turns := examples.turns(results, split)):
        return None
    urls = {label: [_strip(turn.pictures[row]) for turn in turns] for label, row in rows}
    return {"objects": [turn.names[0] for turn in turns], "frames": examples.FRAMES, "rows": urls}


def _strip(frames: np.ndarray) -> str:
    """One frame below the other. The page plays them, so that it can pause."""
    return sheets.png_url(sheets.grid(frames[:, None]))


def _saved(file: epath.Path, plot: Figure) -> str:
    with files.replacing(file) as output:
        plot.savefig(output, format="pdf")
    plot.set_layout_engine("none")  # It is laid out now, and that is half of the work.
    content = io.BytesIO()
    plot.savefig(content, format="svg")
    return sheets.data_url(content.getvalue(), "image/svg+xml")
