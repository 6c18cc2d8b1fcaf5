"""Several runs side by side: what differs in their settings, and in their scores."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlf_jax.config.settings import Settings
from rlf_jax.errors import UserError
from rlf_jax.evaluation.scoring import summarised
from rlf_jax.report import spreadsheets, tables
from rlf_jax.runs.workdir import OBJECTS, Workdir
from rlf_jax.training import stages

_MEASURES = ("psnr", "ssim", "angle_error_degrees")


class _Scored(NamedTuple):
    name: str
    workdir: Workdir
    summary: dict[str, Any]
    settings: Settings


def compare(paths: Sequence[str], method: str | None, split: str | None) -> str:
    """Each run against the first. Differences are paired over objects where the pairs are equal."""
    runs = [_scored(path) for path in paths]
    shared = [
        name for name in runs[0].summary["splits"] if all(name in r.summary["splits"] for r in runs)
    ]
    splits = [split] if split else [name for name in shared if name != "val"] or shared
    if not splits or not set(splits) <= set(shared):
        raise UserError(f"these runs have scores in common on {', '.join(shared) or 'no split'}")
    methods = [
        m
        for m in runs[0].summary["splits"][splits[0]]
        if all(m in r.summary["splits"][splits[0]] for r in runs)
    ]
    trained = [stage.method for stage in stages.every(runs[0].settings) if stage.method in methods]
    method = method or trained[-1]
    if method not in methods:
        raise UserError(f"not every run has {method!r}; choose from {', '.join(methods)}")
    parts = [*map(_shortfall, runs), _settings(runs)]
    parts += ["\n".join(_scores(runs, name, method)) for name in splits]
    return "\n\n".join(filter(None, parts))


def _scored(path: str) -> _Scored:
    workdir = Workdir(path)
    settings = workdir.read_settings()
    if not workdir.metrics_file.exists():
        raise UserError(
            f"{path} has no scores yet; let it finish, or stop it and run "
            f"rlf evaluate --workdir={shlex.quote(path)}"
        )
    return _Scored(path, workdir, workdir.read_metrics(), settings)


def _shortfall(run: _Scored) -> str:
    """A run's config is written when it starts, and its old scores stay until it saves anew."""
    short = [
        f"{stage.name} at step {done} of {stage.plan.steps}"
        for stage in stages.used(run.settings)
        if (done := run.workdir.trained_steps(stage.name)) < stage.plan.steps
    ]
    said = f"{run.name} is unfinished, so its scores are not yet those of its config: it has "
    return said + ", ".join(short) + "." if short else ""


def _settings(runs: Sequence[_Scored]) -> str:
    first, *others = settings = [run.settings for run in runs]
    names = sorted({name for other in others for name in first.differences(other)})
    if not names:
        return "The configs are the same."
    rows = [[name, *(str(each.fields().get(name)) for each in settings)] for name in names]
    return tables.aligned([["field", *(run.name for run in runs)], *rows])


def _scores(runs: Sequence[_Scored], split: str, method: str) -> Iterator[str]:
    first, notes = runs[0], []
    measures = [m for m in _MEASURES if all(m in r.summary["splits"][split][method] for r in runs)]
    rows = [["run", *(text for m in measures for text in (tables.COLUMNS[m][0], "difference"))]]
    for run in runs:
        own = run.summary["splits"][split][method]
        differences = {} if run is first else _paired(first, run, split, method)
        if differences is None:
            differences = {m: own[m] - first.summary["splits"][split][method][m] for m in measures}
            notes.append(_why_unpaired(first, run, split))
        cells = ((tables.cell(own, m), tables.cell(differences, m, "+")) for m in measures)
        rows.append([run.name, *(text for both in cells for text in both)])
    yield f"{method} on {split}, against {first.name}; ± is the standard error over objects"
    yield tables.aligned(rows)
    yield from dict.fromkeys(notes)


def _paired(first: _Scored, other: _Scored, split: str, method: str) -> dict[str, float] | None:
    if not all(map(_has_objects, (first, other))):
        return None
    if first.summary["pairs"][split] != other.summary["pairs"][split]:
        return None
    a, b = (
        spreadsheets.read_objects(r.workdir.path / OBJECTS, split, method) for r in (first, other)
    )
    if not (a and b) or any(
        a[name].keys() != b.get(name, {}).keys() for name in a.keys() & b.keys()
    ):
        raise UserError(f"the {OBJECTS} of {first.name} or {other.name} is edited; evaluate again")
    return summarised({m: np.array([b[m][x] - a[m][x] for x in a[m]]) for m in a.keys() & b.keys()})


def _has_objects(run: _Scored) -> bool:
    return bool(run.summary["pairs"]) and (run.workdir.path / OBJECTS).exists()


def _why_unpaired(first: _Scored, other: _Scored, split: str) -> str:
    for run in (first, other):
        if not _has_objects(run):
            return f"Not paired: {run.name} has no {OBJECTS}; rlf evaluate writes it."
    return f"Not paired: {other.name} was scored on other {split} pictures or pairs."
