"""Finding a config by its path or its name."""

import os
import pathlib
import re
import runpy

from ml_collections import ConfigDict

from rlf_jax.errors import UserError

_PACKAGE = pathlib.Path(__file__).resolve().parents[1]
# The wheel ships the configs inside the package; a checkout has them beside it.
_BUILT_IN = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def built_in_names() -> list[str]:
    return sorted(file.stem for file in _BUILT_IN.glob("*.py"))


def named(spec: str) -> ConfigDict:
    """The config of `so2_brdf`, `so2_brdf:smoke` or `path/to/file.py:paper`."""
    name, preset = _split(spec)
    file = pathlib.Path(name).expanduser()
    if not file.is_file():
        file = _BUILT_IN / f"{name.removeprefix('configs/').removesuffix('.py')}.py"
    if not file.is_file():
        raise UserError(
            f"there is no config {name!r}; give a file or {', '.join(built_in_names())}"
        )
    get_config = runpy.run_path(str(file)).get("get_config")
    if get_config is None:
        raise UserError(f"{file} defines no get_config()")
    return get_config(*filter(None, [preset])).lock()


def default_workdir(spec: str) -> str:
    name, preset = _split(spec)
    return os.path.join("runs", "-".join(filter(None, [pathlib.Path(name).stem, preset])))


def _split(spec: str) -> tuple[str, str]:
    match = re.fullmatch(r"(.*):(\w*)", spec)
    return (match[1], match[2]) if match else (spec, "")
