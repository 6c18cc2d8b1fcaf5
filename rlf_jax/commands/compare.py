"""Sets runs side by side: what differs in their configs, and each one's scores against the first.

    rlf compare runs/a runs/b runs/c

Where two runs were scored on the same pairs, their difference is paired over objects.
"""

from absl import flags
from etils import epy

from rlf_jax.errors import UserError

with epy.lazy_imports():
    from rlf_jax.report import comparison

TAKES_PATHS = True


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("method", None, "The row to compare; by default the last trained.", values)
    flags.DEFINE_enum("split", None, ["val", "test", "ood"], "By default test and ood.", values)


def run(values: flags.FlagValues) -> None:
    if len(values.paths) < 2:
        raise UserError("name two workdirs or more, as in rlf compare runs/a runs/b")
    print(comparison.compare(values.paths, values.method, values.split))
