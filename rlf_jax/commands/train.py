"""Trains the three stages, evaluates and reports. Run the same command again to resume.

rlf --config=so2_brdf:smoke
rlf --config=so2_custom --config.data.path=my_turntable/ --workdir=runs/mine
"""

from absl import flags
from etils import epy

from rlf_jax.commands import runtime
from rlf_jax.config.files import default_workdir, is_steerer, is_table

with epy.lazy_imports():
    from rlf_jax import devices
    from rlf_jax.pipeline import run as pipeline
    from rlf_jax.report import tables
    from rlf_jax.runs import workdir as workdirs
    from rlf_jax.steering.fitting import run as steering
    from rlf_jax.tables import run as paper_tables

NEEDS_CONFIG = True


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("workdir", None, "Where the run is kept: runs/<config> if unset.", values)
    runtime.define_flags(values)


def run(values: flags.FlagValues) -> None:
    runtime.start(values, values.config.get("cache.directory", ""))
    workdir = workdirs.Workdir(values.workdir or default_workdir(values.config_name))
    if is_steerer(values.config) or is_table(values.config):
        (paper_tables if is_table(values.config) else steering).main(values.config, workdir)
        return
    pipeline.train(values.config, str(workdir))
    if devices.is_primary():
        print(tables.for_terminal(workdirs.read_json(workdir.metrics_file), workdir.path))
