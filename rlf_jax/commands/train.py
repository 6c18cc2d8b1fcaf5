"""Trains the three stages, evaluates and reports. Run the same command again to resume.

rlf --config=so2_brdf:smoke
rlf --config=so2_custom --config.data.path=my_turntable/ --workdir=runs/mine
"""

from absl import flags

from rlf_jax import runtime
from rlf_jax.commands.evaluate import show
from rlf_jax.config.files import default_workdir
from rlf_jax.evaluation.evaluate import evaluate
from rlf_jax.runs.workdir import Workdir
from rlf_jax.training import pipeline

NEEDS_CONFIG = True


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("workdir", None, "Where the run is kept: runs/<config> if unset.", values)
    runtime.define_flags(values)


def run(values: flags.FlagValues) -> None:
    runtime.start(values, values.config.cache.directory)
    workdir = Workdir(values.workdir or default_workdir(values.config_name))
    with pipeline.opened(values.config, workdir) as opened:
        results = evaluate(workdir, opened.config, opened.split, pipeline.train(opened))
    show(results, workdir)
