"""Scores a run again, or scores it on other data. The run may be unfinished.

    rlf evaluate --workdir=runs/so2_brdf
    rlf evaluate --workdir=w --data=other/ --sources=0,12 --save_predictions

Only the first form rewrites the run's own metrics.json and report.html. Other data, and any of
--pairs, --split, --sources, --method, --save_predictions and --out, go to a folder of their own.
"""

from __future__ import annotations

import contextlib
import logging
import pathlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from absl import flags
from etils import epy

from rlf_jax import files, limits
from rlf_jax.commands import runtime, stored
from rlf_jax.config.settings import READING_FIELDS, Settings
from rlf_jax.data.views import SPLITS, Views
from rlf_jax.errors import InUse, UserError

with epy.lazy_imports():
    from etils import epath

    from rlf_jax import devices
    from rlf_jax.config import build, fields
    from rlf_jax.evaluation import any_data, perceptual, results, scoring
    from rlf_jax.report import publishing, tables
    from rlf_jax.runs import loading, own_data
    from rlf_jax.runs import workdir as workdirs
    from rlf_jax.runs.migrations import seen as released_seen

if TYPE_CHECKING:
    from rlf_jax.data.pairs import Pairs
    from rlf_jax.data.seen import Seen
    from rlf_jax.data.splits import Split
    from rlf_jax.groups import Group
    from rlf_jax.runs.workdir import Workdir

_OTHERWISE = ("split", "sources", "method", "save_predictions", "out")
_READING = {
    name: usual
    for name, usual in Settings().fields().items()
    if name.startswith(READING_FIELDS) and name != "data.path"
}
_DEFINERS: dict[type, Any] = {
    str: flags.DEFINE_string,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
}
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
    for name, usual in _READING.items():
        definer = _DEFINERS.get(type(usual), flags.DEFINE_bool)
        definer(f"config.{name}", None, "How --data is read.", flag_values=values)
    runtime.define_flags(values)


def run(values: flags.FlagValues) -> None:
    workdir, out = workdirs.Workdir(stored.model_path(values)), _new_folder(values.out)
    if workdir.is_export() and values.save_predictions and not out:
        raise UserError("an exported file has no folder for predictions; give --out")
    settings = _settings(values, workdir)
    options, seed = settings.evaluation, settings.data.split_seed
    runtime.start(values, settings.cache.directory)
    if values.lpips and (reason := perceptual.network(True, settings.data.image_size)[1]):
        raise UserError(reason)
    with _locked_if_free(workdir) as is_ours:
        models, seen = _models(values, workdir)
        views, is_own = _views(values, workdir, settings)
        views, split = any_data.for_model(scoring.first(models), views), None
        if is_own:
            split, seen = released_seen.with_own_split(workdir, views)
            if is_ours and devices.is_primary() and not workdir.seen_file.exists():
                workdir.write_seen(seen)
        else:
            _log.info("This is not the data of a run in this folder, so no run's scores change")
            seen = released_seen.completed(seen, workdir, settings.data.path)
        if split and not any(values[name].value for name in _OTHERWISE):
            found = results.of_split(models, split, options, seed, seen.is_complete)
            out = workdir.path if is_ours else workdir.evaluations / "while-training"
            out = workdir.evaluations / f"{values.pairs}-pairs" if values.pairs else out
        else:
            pairs = _pairs(values, settings, scoring.first(models).group, views, split, seen)
            found = results.of_pairs(models, views, pairs, options, seen.is_complete, (), split)
            if not out and not workdir.is_export():
                name = pathlib.Path(settings.data.path).stem.replace(":", "-") or "rendered"
                digest = results.digest(views, next(iter(pairs.values())))[:8]
                out = workdir.evaluations / "-".join(filter(None, [name, values.method, digest]))
        if not workdir.is_export() and (left := loading.unfinished(workdir, settings)):
            found.summary["warnings"].append(
                f"the run is unfinished from its {left[0].name} stage on"
            )
        if out:
            # An interrupted run must not leave half a folder, which the next one would refuse.
            is_new = values.out and workdirs.Workdir(out).is_local and devices.is_primary()
            with files.filling(out) if is_new else contextlib.nullcontext(out) as folder:
                publishing.publish(
                    epath.Path(folder), found, workdir, settings, values.save_predictions
                )
    if devices.is_primary():
        print(tables.for_terminal(found.summary, out))


def _new_folder(name: str | None) -> epath.Path | None:
    folder = workdirs.Workdir(name).path if name else None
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
    return fields.checked(saved.with_fields({name: x for name, x in given.items() if x}))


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


def _models(values: flags.FlagValues, workdir: Workdir) -> tuple[scoring.Models, Seen]:
    own = stored.own_parts(values)
    if workdir.is_export() or values.method:
        trained = loading.read(workdir.path, values.method)
        return {trained.method: loading.rebuilt(trained, workdir, own)}, trained.seen
    return loading.every_method(workdir, own), workdir.read_seen()


def _views(values: flags.FlagValues, workdir: Workdir, settings: Settings) -> tuple[Views, bool]:
    """The data, and whether it is the run's own. How that was read says nothing of other data."""
    reading = {name: values[f"config.{name}"] for name in _READING}
    given = {name: flag.value for name, flag in reading.items() if flag.present}
    own = fields.checked(settings.with_fields(given))
    if not values.data:
        views, _ = own_data.read(workdir, own)
        own_data.check_data(workdir, views, "say where that data is now with --data")
        return views, True
    if not workdir.is_export() and (found := own_data.own_views(workdir, own)):
        return found, True
    return build.views(settings.with_fields(_READING | given)), False


def _pairs(
    values: flags.FlagValues,
    settings: Settings,
    group: Group,
    views: Views,
    own: Split | None,
    seen: Seen,
) -> dict[str, Pairs]:
    """`--split`; or else of the run's own data the hardest, and of other data all that is new."""
    sources = [int(number) for number in values.sources or ()] or None
    drawing = sources, settings.evaluation.pairs, settings.data.split_seed
    if not (own or values.split):
        return {"all": any_data.unseen_pairs(views, seen, group, *drawing, "--split=train")}
    split = own or build.split(settings, views, seen)
    name = values.split or list(split.counts())[-1]
    if name not in split.counts():
        raise UserError(f"this data has no {name} split; choose from {', '.join(split.counts())}")
    return {name: any_data.chosen_pairs(split, group, name, *drawing)}
