"""Finding a config by its path or its name."""

import os
import pathlib
import re
import runpy
import traceback
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from rlf_jax.errors import UserError

_SECTIONS = ("recipe", "data", "latent", "network", "autoencoder", "flow", "finetune")
_PACKAGE = pathlib.Path(__file__).resolve().parents[1]
# The wheel ships the configs inside the package; a checkout has them beside it.
_BUILT_IN = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def built_in_names() -> list[str]:
    return sorted(file.stem for file in _BUILT_IN.glob("*.py"))


def named(spec: str) -> ConfigDict:
    """The config of `so2_brdf`, `so2_brdf:smoke` or `path/to/file.py:paper`."""
    name, preset = _split(spec)
    file = pathlib.Path(os.path.expanduser(name))
    if not file.is_file():
        file = _BUILT_IN / f"{name.removeprefix('configs/').removesuffix('.py')}.py"
    if not file.is_file():
        raise UserError(
            f"there is no config {name!r}; give a file or {', '.join(built_in_names())}"
        )
    if file.suffix.lower() in (".json", ".yaml", ".yml", ".toml"):
        raise UserError(
            f"{file} is not a config: that is a Python file with a get_config(). "
            "To resume a run, repeat the command that started it"
        )
    try:
        get_config = runpy.run_path(str(file)).get("get_config")
        config = get_config(*filter(None, [preset])) if get_config else None
    except Exception as error:  # The file is the user's own program.
        raise UserError(_described(error, file)) from error
    if get_config is None:
        raise UserError(f"{file} defines no get_config()")
    if not isinstance(config, ConfigDict):
        raise UserError(
            f"get_config() in {file} must return a ConfigDict, got {type(config).__name__}"
        )
    # A field that it lacks has its default, so a file outlives the release that it was made for.
    missing = next((name for name in _SECTIONS if name not in config), None)
    if missing and not is_steerer(config) and not is_table(config):
        raise UserError(f"the config in {file} has no {missing}; start from config.defaults()")
    return config.lock()


def is_steerer(config: ConfigDict | Mapping[str, Any]) -> bool:
    """Whether a config, given or stored, is that of a steerer and not of a multi-view model."""
    return "steerer" in config


def is_table(config: ConfigDict) -> bool:
    return "table" in config


def _described(error: Exception, file: pathlib.Path) -> str:
    """The error, after the last line of the user's file that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    lines, text = [frame.lineno for frame in frames if frame.filename == str(file)], str(error)
    if isinstance(error, SyntaxError) and error.filename == str(file):
        lines, text = [error.lineno], error.msg
    if isinstance(error, UserError) and file.parent == _BUILT_IN:
        return text
    where = f"{file}, line {lines[-1]}" if lines and lines[-1] else str(file)
    kind = "" if isinstance(error, UserError) else f"{type(error).__name__}: "
    return f"in the config {where}: {kind}{text}"


def default_workdir(spec: str) -> str:
    name, preset = _split(spec)
    return os.path.join("runs", "-".join(filter(None, [pathlib.Path(name).stem, preset])))


def _split(spec: str) -> tuple[str, str]:
    match = re.fullmatch(r"(.*):(\w*)", spec)
    return (match[1], match[2]) if match else (spec, "")
