"""Scores a trained run again, and rewrites its metrics.json and report.html.

rlf evaluate --workdir=runs/so2_brdf
"""

import contextlib
from collections.abc import Mapping
from typing import Any

from absl import flags
from ml_collections import ConfigDict

from rlf_jax import build, devices, loading, runtime
from rlf_jax.data.splits import Split
from rlf_jax.evaluation import tables
from rlf_jax.evaluation.evaluate import evaluate
from rlf_jax.training import resuming
from rlf_jax.workdir import STAGES, Workdir


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("workdir", None, "The folder of a run.", values, required=True)
    flags.DEFINE_string("data", None, "Where the run's data is now, if it has moved.", values)
    flags.DEFINE_integer("pairs", None, "Pairs a split, at most.", 1, flag_values=values)
    flags.DEFINE_bool("lpips", False, "Also measure LPIPS; it downloads VGG-16.", values)
    runtime.define_flags(values)


def run(values: flags.FlagValues) -> None:
    workdir = Workdir(values.workdir)
    config = ConfigDict(workdir.read_config())
    config.data.path = values.data or config.data.path
    config.evaluation.pairs = values.pairs or config.evaluation.pairs
    config.evaluation.lpips |= values.lpips
    runtime.start(values, config.cache.directory)
    with workdir.locked() if devices.is_primary() else contextlib.nullcontext():
        weights = {stage: loading.stage_weights(workdir, config, stage) for stage in STAGES}
        views = build.views(config)
        resuming.check_data(workdir, views)
        results = evaluate(workdir, config, Split(views, workdir.read_split()), weights)
    show(results, workdir)


def show(results: Mapping[str, Any], workdir: Workdir) -> None:
    if not devices.is_primary():
        return
    # val is in the report; the terminal shows it only where there is nothing else.
    shown = [name for name in results["splits"] if name != "val"] or list(results["splits"])
    for split in shown:
        print(f"\n{tables.as_text(results, split)}")
    print(f"\nReport: {workdir.report_file}")
