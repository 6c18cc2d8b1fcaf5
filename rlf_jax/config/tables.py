"""The config of one of the paper's tables: our runs, and the other methods beside them."""

import dataclasses
import re
from typing import Any, NamedTuple

from etils import epy
from ml_collections import ConfigDict

from rlf_jax.config import sections
from rlf_jax.config.settings import Settings
from rlf_jax.errors import UserError

with epy.lazy_imports():
    from rlf_jax import devices
    from rlf_jax.config import fields

OURS = "ours"
_SET_BY_THE_TABLE = ("task", "train", "parent", "name")


@dataclasses.dataclass(frozen=True)
class Options:
    number: int = 2
    split: str = "ood"


class Table(NamedTuple):
    """`runs` are ours, by the name of their folder, and `rivals` are `Method`s, by their row's."""

    options: Options
    runs: dict[str, Settings]
    rivals: dict[str, Any]


def of_datasets(**runs: ConfigDict) -> ConfigDict:
    """Table 1, which has a section for each dataset."""
    return ConfigDict({"table": {"number": 1}, **runs}).lock()


def of_methods(number: int, ours: ConfigDict, **methods: Any) -> ConfigDict:
    """Table 2 or 3: the fields of our own run, with the sections `table` and `rivals`."""
    with ours.unlocked():
        ours.table, ours.rivals = ConfigDict(vars(Options(number))), ConfigDict(sort_keys=False)
    return with_rivals(ours, **methods)


def with_rivals(config: ConfigDict, **methods: Any) -> ConfigDict:
    """The config of table 2 or 3, with a row added or replaced for each `rivals.Method`.

    Each keyword names a row, and the fields of its method become `config.rivals.NAME`.
    """
    if "rivals" not in config:
        raise UserError("only the configs table2 and table3 take rivals")
    with config.unlocked():
        for name, method in methods.items():
            if isinstance(method, type) or not hasattr(method, "suits"):
                raise UserError(f"{name} must be an instance of a subclass of rivals.Method")
            own = (f.name for f in dataclasses.fields(method) if f.name not in _SET_BY_THE_TABLE)
            values = {field: getattr(method, field) for field in own}
            config.rivals[name] = ConfigDict({"method": type(method), **values})
    return config


def resolved(config: ConfigDict) -> Table:
    rest = {name: config[name] for name in config if name not in ("table", "rivals")}
    options = sections.replaced(Options(), config.table.to_dict())
    if options.number not in ((2, 3) if "rivals" in config else (1,)):
        raise UserError("table.number cannot be changed; choose the config of that table")
    if options.number == 1:
        return Table(options, {name: fields.resolved(run) for name, run in rest.items()}, {})

    ours = fields.resolved(ConfigDict(rest))
    if options.split not in ("val", "test", "ood"):
        raise UserError(f"table.split must be val, test or ood, got {options.split!r}")
    if ours.fusion.sources > 1:
        raise UserError("every method of a table sees one source, so fusion.sources must be 1")
    if ours.init_from or ours.start_from:
        raise UserError("every method of a table starts afresh, with no init_from or start_from")
    rivals = {name: _method(name, dict(values), ours) for name, values in config.rivals.items()}
    return Table(options, {OURS: ours}, rivals)


def _method(name: str, values: dict[str, Any], ours: Settings) -> Any:
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or name in ("NFT", "Ours"):
        raise UserError(f"{name!r} cannot name a row; use letters, digits and _, for a new name")
    if values["optimizer"] not in ("adamw", "muon"):
        raise UserError(f"rivals.{name}.optimizer must be adamw or muon")
    schedule = ("steps", "batch_size", "learning_rate")
    fields.check_fields({f"rivals.{name}.{field}": values[field] for field in schedule})
    devices.check_batch_size(f"rivals.{name}.batch_size", values["batch_size"], ours.run.accumulate)
    return values.pop("method")(**values)
