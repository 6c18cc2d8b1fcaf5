"""Scores a run again, or scores it on other data. The run may be unfinished.

    rlf evaluate --workdir=runs/so2_brdf
    rlf evaluate --workdir=w --data=other/ --sources=0,12 --save_predictions

Only the first form rewrites the run's own metrics.json and report.html. Other data, and any of
--split, --sources, --method, --save_predictions and --out, go to a folder of their own.
"""

import contextlib
import logging
import pathlib
from collections.abc import Iterator

from absl import flags
from etils import epath

from rlf_jax import devices, limits
from rlf_jax.commands import runtime, stored
from rlf_jax.config import build
from rlf_jax.config.settings import Settings
from rlf_jax.data.pairs import Pairs
from rlf_jax.data.splits import Split, undivided
from rlf_jax.data.views import SPLITS, Views
from rlf_jax.errors import InUse, UserError
from rlf_jax.evaluation import any_data, results, scoring
from rlf_jax.report import publishing, tables
from rlf_jax.runs import loading, resuming
from rlf_jax.runs.workdir import Workdir
from rlf_jax.training import stages

_OTHERWISE = ("split", "sources", "method", "save_predictions", "out")
_log = logging.getLogger(__name__)


def define(values: flags.FlagValues) -> None:
    stored.define_model_flags(values)
    flags.DEFINE_string("data", None, "Other data, or the run's own if it has moved.", values)
    flags.DEFINE_enum("split", None, SPLITS, "Scores this split alone.", values)
    flags.DEFINE_list("sources", None, "Each object's views that predict all its others.", values)
    flags.DEFINE_integer("pairs", None, "Pairs a split, at most.", 1, limits.PAIRS, values)
    flags.DEFINE_bool("lpips", False, "Also measure LPIPS; it downloads VGG-16.", values)
    flags.DEFINE_bool("save_predictions", False, "Also write each pair's pictures.", values)
    flags.DEFINE_string("out", None, "A new or empty folder for the results.", values)
    flags.register_validator(
        "sources", lambda xs: all(map(str.isdecimal, xs or ())), "give numbers, as in 0,12", values
    )
    runtime.define_flags(values)


def run(values: flags.FlagValues) -> None:
    workdir, out = Workdir(stored.model_path(values)), _new_folder(values.out)
    if workdir.is_export() and values.save_predictions and not out:
        raise UserError("an exported file has no folder for predictions; give --out")
    settings = _settings(values, workdir)
    runtime.start(values, settings.cache.directory)
    with _locked_if_free(workdir) as is_ours:
        models, views = _models(values, workdir, settings), build.views(settings)
        if not values.data and not workdir.is_export():
            resuming.check_data(workdir, views, "say where that data is now with --data")
        is_own = (
            not workdir.is_export() and views.fingerprint == workdir.read_dataset()["fingerprint"]
        )
        views = any_data.for_model(scoring.first(models), views)
        split = workdir.read_split(views) if is_own else None
        if split and not any(values[name].value for name in _OTHERWISE):
            found = results.of_split(models, split, settings)
            out = workdir.path if is_ours else workdir.evaluations / "while-training"
        else:
            pairs = _pairs(values, settings, models, views, split)
            found = results.of_pairs(models, views, pairs, settings, trained_on=split)
            if not out and not workdir.is_export():
                name = pathlib.Path(settings.data.path).stem.replace(":", "-") or "rendered"
                digest = results.digest(views, next(iter(pairs.values())))[:8]
                out = workdir.evaluations / "-".join(filter(None, [name, values.method, digest]))
        if not workdir.is_export() and (left := resuming.unfinished(workdir, settings)):
            found.summary["warnings"].append(
                f"the run is unfinished from its {left[0].name} stage on"
            )
        if out:
            publishing.publish(out, found, workdir, values.save_predictions)
    if devices.is_primary():
        print(tables.for_terminal(found.summary, out))


def _new_folder(name: str | None) -> epath.Path | None:
    folder = Workdir(name).path if name else None
    if folder and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"--out={name} is not a new or empty folder")
    return folder


def _settings(values: flags.FlagValues, workdir: Workdir) -> Settings:
    is_export = workdir.is_export()
    saved = loading.read(workdir.path, None).settings if is_export else workdir.read_settings()
    if not (values.data or saved.data.path or (saved.data.render.objects and not is_export)):
        raise UserError(f"{workdir} does not say where its data is; name some with --data")
    given = {
        "data.path": values.data,
        "evaluation.pairs": values.pairs,
        "evaluation.lpips": values.lpips,
    }
    changed = saved.with_fields({name: value for name, value in given.items() if value})
    return loading.with_own(changed, stored.own_parts(values))


@contextlib.contextmanager
def _locked_if_free(workdir: Workdir) -> Iterator[bool]:
    """Whether the run's own scores may be written, which they may not while it trains."""
    with contextlib.ExitStack() as stack:
        try:
            if devices.is_primary() and not workdir.is_export():
                stack.enter_context(workdir.locked())
            is_free = True
        except InUse:
            is_free = False
        yield is_free


def _models(values: flags.FlagValues, workdir: Workdir, settings: Settings) -> scoring.Models:
    own = stored.own_parts(values)
    if workdir.is_export() or values.method:
        trained = loading.read(workdir.path, values.method)
        return {trained.method: loading.rebuilt(trained, workdir, own)}
    started = loading.started(workdir)
    weights = {stage.name: loading.stage_weights(workdir, settings, stage) for stage in started}
    for stage in started:
        loading.checked(settings, weights, stage, workdir)
    return stages.models(settings, weights)


def _pairs(
    values: flags.FlagValues,
    settings: Settings,
    models: scoring.Models,
    views: Views,
    own: Split | None,
) -> dict[str, Pairs]:
    """Of the run's own data, the hardest split; of other data, every view; or else `--split`."""
    if own is None:
        _log.info("This is not the data of a run in this folder, so no run's scores are changed")
    split = own or (build.split(settings, views) if values.split else undivided(views))
    name = values.split or list(split.counts() or ["ood"])[-1]
    if values.split and name not in split.counts():
        raise UserError(f"this data has no {name} split; choose from {', '.join(split.counts())}")
    sources = values.sources and [int(number) for number in values.sources]
    group, options = (
        scoring.first(models).group,
        (settings.evaluation.pairs, settings.data.split_seed),
    )
    pairs = any_data.chosen_pairs(split, group, name, sources or None, *options)
    return {name if own or values.split else "all": pairs}
