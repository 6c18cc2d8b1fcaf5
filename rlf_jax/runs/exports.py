"""A trained method as one `.npz` file: plain arrays and a JSON header, with no pickle in it."""

from typing import Any, NamedTuple

from etils import epath
from flax import traverse_util

from rlf_jax import archives
from rlf_jax.config.settings import PATH_FIELDS, Settings
from rlf_jax.data.seen import UNKNOWN, Seen
from rlf_jax.errors import UserError
from rlf_jax.runs import own_parts
from rlf_jax.runs.migrations import records
from rlf_jax.runs.migrations.config import upgrade
from rlf_jax.training import stages

FORMAT = 1
SUFFIX = ".npz"
_KIND = "a model from rlf export"


class Trained(NamedTuple):
    """All that a method is rebuilt from, and what its training covered.

    `coverage` explains the degrees, and `evaluation.novelty` the PSNR in `foreign_below`.
    """

    method: str
    settings: Settings
    weights: dict[str, dict[str, Any]]
    sweep: list[float] | None
    elevations: list[float] | None = None
    foreign_below: float | None = None
    seen: Seen = UNKNOWN
    probes: own_parts.Probes = {}  # noqa: RUF012 - it is never changed


def write(trained: Trained, path: epath.PathLike) -> None:
    header = {
        "format": FORMAT,
        "method": trained.method,
        "config": trained.settings.with_fields(dict.fromkeys(PATH_FIELDS, "")).stored(),
        "sweep": trained.sweep,
        "elevations": trained.elevations,
        "foreign_below": trained.foreign_below,
        "seen_is_complete": trained.seen.is_complete,
        "probes": trained.probes,
    }
    arrays = traverse_util.flatten_dict(stages.in_use(trained.weights), sep="/")
    archives.write(path, header, arrays | {"seen": trained.seen.table})


def read(path: epath.Path) -> Trained:
    header, arrays = archives.read(path, _KIND)
    try:
        header = records.export_header(header)
        if (version := header["format"]) == FORMAT:
            table, least = arrays.pop("seen", UNKNOWN.table), header["foreign_below"]
            return Trained(
                method=header["method"],
                settings=upgrade(header["config"]),
                weights=traverse_util.unflatten_dict(arrays, sep="/"),
                sweep=header["sweep"],
                elevations=header["elevations"],
                foreign_below=least and float(least),
                seen=Seen.stored(table, header["seen_is_complete"], "it"),
                probes=own_parts.stored(header["probes"], "it"),
            )
    except (LookupError, TypeError, ValueError) as error:
        raise UserError(f"{path} is damaged, or not {_KIND}: {error}") from error
    raise UserError(f"{path} has format {version}, and this rlf_jax opens format {FORMAT}")
