"""Trains the three stages, evaluates and reports. Run the same command again to resume.

rlf --config=so2_brdf:smoke
rlf --config=so2_custom --config.data.path=my_turntable/ --workdir=runs/mine
"""

import importlib

from absl import flags

from rlf_jax import devices
from rlf_jax.commands import runtime
from rlf_jax.config.files import default_workdir, is_steerer, is_table
from rlf_jax.pipeline.run import train
from rlf_jax.report import tables
from rlf_jax.runs.workdir import Workdir, read_json

NEEDS_CONFIG = True


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("workdir", None, "Where the run is kept: runs/<config> if unset.", values)
    runtime.define_flags(values)


def run(values: flags.FlagValues) -> None:
    runtime.start(values, values.config.get("cache.directory", ""))
    workdir = Workdir(values.workdir or default_workdir(values.config_name))
    if is_steerer(values.config) or is_table(values.config):
        package = "tables" if is_table(values.config) else "steering"
        importlib.import_module(f"rlf_jax.{package}.run").main(values.config, workdir)
        return
    train(values.config, str(workdir))
    if devices.is_primary():
        print(tables.for_terminal(read_json(workdir.metrics_file), workdir.path))
