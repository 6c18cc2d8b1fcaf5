"""What `rlf --config=table1`, `table2` and `table3` run: train what is missing, then score it."""

import os
from collections.abc import Mapping

from ml_collections import ConfigDict

from rlf_jax import devices
from rlf_jax.config import tables
from rlf_jax.config.settings import Settings
from rlf_jax.data.pairs import evaluation_pairs
from rlf_jax.errors import UserError
from rlf_jax.evaluation import perceptual
from rlf_jax.model import Model
from rlf_jax.pipeline import preflight
from rlf_jax.pipeline import run as pipeline
from rlf_jax.pipeline.preflight import Run
from rlf_jax.rivals.method import Task
from rlf_jax.runs.workdir import Workdir
from rlf_jax.tables import published, scoring, writing
from rlf_jax.tables.rival_runs import RivalRun
from rlf_jax.tables.writing import Content, Row
from rlf_jax.training import logs, stages
from rlf_jax.training.stages.base import pixel_loss


def main(config: ConfigDict, workdir: Workdir) -> None:
    table = tables.resolved(config)
    _check_folder(table, workdir)
    content = (_of_datasets if table.options.number == 1 else _of_methods)(table, workdir)
    if devices.is_primary():
        writing.write(workdir.path, content)
        print(f"\n{writing.markdown(content)}\nIn {workdir}: {', '.join(writing.FILES)}")
    devices.wait_for_all_hosts("published")


def _check_folder(table: tables.Table, workdir: Workdir) -> None:
    if workdir.is_export():
        raise UserError(f"{workdir} is a file; --workdir takes a folder")
    is_ours = any(Workdir(workdir.path / name).config_file.exists() for name in table.runs)
    if not is_ours and (found := [n for n in writing.FILES if (workdir.path / n).exists()]):
        raise UserError(f"{workdir} has a {found[0]} of something else; use another --workdir")


def _of_datasets(table: tables.Table, workdir: Workdir) -> Content:
    """Table 1. A dataset that is neither given nor rendered has the paper's figures alone."""
    runs = {n: run for n, run in table.runs.items() if run.data.path or run.data.render.objects}
    if not runs:
        raise UserError("name some dataset, as in --config.rotmnist.data.path=PATH")
    for path in (run.data.path for run in runs.values()):
        if path and ":" not in path and not os.path.exists(os.path.expanduser(path)):
            raise UserError(f"{path} does not exist")
    content = Content(1)
    for name, title in published.DATASETS.items():
        if name in runs:
            scores = _dataset(title, runs[name], Workdir(workdir.path / name), content)
        else:
            scores = {}
            content.notes.append(f"{title} is not run; give --config.{name}.data.path=PATH")
        for figures in published.rows(1, dataset=name):
            split, row = figures["split"], figures["method"]
            measured = scores.get(split, {}).get(published.METHODS[row], {})
            labels = {"Dataset": title, "Split": split, "Method": row}
            content.rows.append(Row(labels, measured, figures))
    return content


def _dataset(title: str, settings: Settings, workdir: Workdir, content: Content) -> dict:
    """The scores of an ordinary run, by split. Its pictures and its data are added to `content`."""
    with preflight.opened(settings, workdir) as run:
        models = stages.models(run.settings, pipeline.train_stages(run))
        pipeline.score(run, models)
    views, (*_, last) = run.split.views, run.split.counts()
    pairs = _pairs(run, models, last)
    shown = scoring.pictures(_our_predictors(models), views, pairs)
    content.pictures |= {f"{title}: {row}": pictures for row, pictures in shown.items()}
    content.notes.append(f"{title} is here: {views.source}")
    return workdir.read_metrics()["splits"] if devices.is_primary() else {}


def _of_methods(table: tables.Table, workdir: Workdir) -> Content:
    """Table 2 or 3."""
    options, settings = table.options, table.runs[tables.OURS]
    with preflight.opened(settings, Workdir(workdir.path / tables.OURS)) as run:
        views, feed = run.split.views, preflight.feed(run.split, run.settings)
        if options.split not in run.split.counts():
            raise UserError(f"this data has no {options.split} split; set table.split to another")
        task = Task(feed.group, devices.on_host(feed.pixel_scales()), pixel_loss(settings.loss))
        rivals = [
            RivalRun(name, method, task, run, Workdir(workdir.path / "rivals" / name))
            for name, method in table.rivals.items()
        ]
        lpips, no_lpips = perceptual.network(settings.evaluation.lpips, views.images.shape[1])

        models = stages.models(run.settings, pipeline.train_stages(run))
        seconds = {row: _our_seconds(run, method) for row, method in published.METHODS.items()}
        predictors = dict(scoring.untrained(views))
        for rival in rivals:
            predictors[rival.name] = scoring.predictor(rival.trained())
            seconds[rival.name] = logs.seconds(rival.workdir.logs(rival.name))
    predictors |= _our_predictors(models)

    pairs = _pairs(run, models, options.split)
    found = scoring.measured(predictors, views, pairs, settings.evaluation.batch_size, lpips)
    content = Content(options.number, pictures=scoring.pictures(predictors, views, pairs))
    for row, measured in found.table().items():
        gain = {} if row == "Ours" else found.gain(row, "Ours")
        measured |= {name.replace("psnr", writing.GAIN): x for name, x in gain.items()}
        labels = {"Method": row, "Minutes": f"{seconds.get(row, 0) / 60:.1f}"}
        (figures,) = published.rows(options.number, method=row) or [{}]
        content.rows.append(Row(labels, measured, figures))
    content.notes += [
        f"The data here: {views.source}, at {views.images.shape[1]} pixels",
        f"Scored on {len(pairs.target)} pairs of {len(set(found.objects))} objects of the "
        f"{options.split} split. The minutes are of training, on {devices.describe()}",
        *[no_lpips] * (settings.evaluation.lpips and lpips is None),
    ]
    return content


def _our_predictors(models: Mapping[str, Model]) -> scoring.Predictors:
    return {row: scoring.predictor(models[method]) for row, method in published.METHODS.items()}


def _pairs(run: Run, models: Mapping[str, Model], split: str) -> scoring.Pairs:
    """Those that the run's own scores are of."""
    settings, group = run.settings, models["base"].group
    count, seed = settings.evaluation.pairs, settings.data.split_seed
    return evaluation_pairs(run.split, group, split, count, seed)


def _our_seconds(run: Run, method: str) -> float:
    """Of every stage that the method is made of."""
    lineage = stages.completing(method, run.settings).lineage
    return sum(logs.seconds(run.workdir.logs(stage.name)) for stage in lineage)
