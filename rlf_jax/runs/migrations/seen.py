"""What a run trained on, for workdirs and exports from before they recorded it."""

import os
import pathlib
import shlex

from rlf_jax.data.seen import NOTHING, UNKNOWN, Seen
from rlf_jax.data.splits import Split
from rlf_jax.data.views import Views
from rlf_jax.errors import UserError
from rlf_jax.runs import loading, own_data
from rlf_jax.runs.workdir import Workdir


def with_own_split(workdir: Workdir, views: Views) -> tuple[Split, Seen]:
    """Of the run's own data: its split, and its record or else what that split shows."""
    split = workdir.read_split(views)
    if workdir.seen_file.exists():
        return split, workdir.read_seen()
    is_whole = workdir.read_settings().start_from in ("", loading.PRETRAINED)
    return split, Seen.of(split) | (NOTHING if is_whole else UNKNOWN)


def completed(seen: Seen, workdir: Workdir, data_path: str) -> Seen:
    """`seen`, or what the run's own data shows if it has no record and that data is unchanged.

    `data_path` is the data that is about to be split or scored. Where that is the run's own and
    has changed, it is sure to hold trained pictures that cannot be told from the others.
    """
    if workdir.is_export() or workdir.seen_file.exists():
        return seen
    settings = workdir.read_settings()
    if views := own_data.own_views(workdir, settings):
        return with_own_split(workdir, views)[1]
    if settings.data.path and data_path and _overlap(settings.data.path, data_path):
        raise UserError(
            f"{workdir} has no record of the pictures that it trained on, and its data in "
            f"{settings.data.path} has changed; to make one, run rlf evaluate "
            f"--workdir={shlex.quote(str(workdir))} --data=PATH once on the data as it was. Or use "
            "the file from rlf export, whose scores are then not called unseen"
        )
    return UNKNOWN


def _overlap(*names: str) -> bool:
    paths = (pathlib.Path(os.path.realpath(os.path.expanduser(name))) for name in names)
    a, b = (path.parent if path.is_file() else path for path in paths)
    return a.is_relative_to(b) or b.is_relative_to(a)
