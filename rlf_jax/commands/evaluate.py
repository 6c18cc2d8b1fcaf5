"""Scores a trained run again, and rewrites its metrics.json and report.html.

rlf evaluate --workdir=runs/so2_brdf
"""

import contextlib
from collections.abc import Mapping
from typing import Any

from absl import flags
from ml_collections import ConfigDict

from rlf_jax import build, devices, limits, runtime
from rlf_jax.evaluation import tables
from rlf_jax.evaluation.evaluate import evaluate
from rlf_jax.runs import loading, resuming
from rlf_jax.runs.workdir import STAGES, Workdir


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("workdir", None, "The folder of a run.", values, required=True)
    flags.DEFINE_string("data", None, "Where the run's data is now, if it has moved.", values)
    flags.DEFINE_integer("pairs", None, "Pairs a split, at most.", 1, limits.PAIRS, values)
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
        resuming.check_data(workdir, views, "say where that data is now with --data")
        results = evaluate(workdir, config, workdir.read_split(views), weights)
    show(results, workdir)


def show(results: Mapping[str, Any], workdir: Workdir) -> None:
    # A host that left now would abort after 300 s, whatever `shutdown_timeout_seconds` is.
    devices.wait_for_all_hosts("reported")
    if not devices.is_primary():
        return
    # val is in the report; the terminal shows it only where there is nothing else.
    shown = [name for name in results["splits"] if name != "val"] or list(results["splits"])
    for split in shown:
        print(f"\n{tables.as_text(results, split)}")
    print(f"\nReport: {workdir.report_file}")
