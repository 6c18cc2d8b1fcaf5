"""Finding an autoencoder's files, which diffusers then loads."""

import math
import os
import pathlib
import shutil
import tempfile
from collections.abc import Sequence
from typing import Any

from rlf_jax import extras, hub, limits
from rlf_jax.errors import UserError
from rlf_jax.steering.packaged import ENCODERS

_CONFIG, _WEIGHTS = "config.json", "diffusion_pytorch_model"
_ENDINGS = (".safetensors", ".fp16.safetensors", ".bin", ".fp16.bin")


def load(source: str, dtype: str) -> Any:
    """diffusers' module, frozen, and on the accelerator if there is one."""
    torch, diffusers = (
        extras.require(name, "diffusers", "loading an autoencoder")
        for name in ("torch", "diffusers")
    )
    if dtype not in ("float32", "bfloat16"):
        raise UserError(f"an autoencoder's dtype must be float32 or bfloat16, got {dtype!r}")
    try:
        model = (_from_file if os.path.isfile(source) else _from_repository)(diffusers, source)
    except UserError:
        raise
    except Exception as error:  # diffusers raises whatever the files provoke.
        reason = str(error).strip().partition("\n")[0]
        raise UserError(f"diffusers cannot load {source}: {reason}") from error
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    layout = torch.preserve_format if is_for_videos(model) else torch.channels_last
    # diffusers' own `to` warns at any dtype.
    torch.nn.Module.to(model, device, getattr(torch, dtype), memory_format=layout)
    return model.eval().requires_grad_(False)


def is_for_videos(model: Any) -> bool:
    return any(weight.ndim == 5 for weight in model.encoder.parameters())


def _from_repository(diffusers: Any, source: str) -> Any:
    config = _first(source, [_CONFIG, f"vae/{_CONFIG}"])
    is_pipeline = config.parent.name == "vae" and config.parent != pathlib.Path(source)
    weights = _first(source, [f"{'vae/' * is_pipeline}{_WEIGHTS}{ending}" for ending in _ENDINGS])
    return _from_pair(diffusers, config, weights)


def _from_file(diffusers: Any, source: str) -> Any:
    weights = pathlib.Path(source)
    if (beside := weights.with_name(_CONFIG)).exists():
        return _from_pair(diffusers, beside, weights)
    # Stable Diffusion 1, 2 and XL share their layers, but the weights do not say whose they are.
    model = _from_pair(diffusers, hub.file(ENCODERS["sd-vae"], _CONFIG), weights)
    model.register_to_config(scaling_factor=math.nan)
    return model


def _from_pair(diffusers: Any, config: pathlib.Path, weights: pathlib.Path) -> Any:
    fields = limits.parse_json(config.read_bytes(), config)
    name = str(fields.get("_class_name") or fields.get("architectures") or "no model of diffusers")
    kind: Any = getattr(diffusers, name, None)
    if not (hasattr(kind, "encode") and hasattr(kind, "decode")):
        raise UserError(f"{config} describes {name}, and not an autoencoder that diffusers has")
    is_safetensors = weights.suffix == ".safetensors"
    verbosity = diffusers.logging.get_verbosity()
    diffusers.logging.set_verbosity_error()
    try:
        # diffusers takes a folder, in which the files must have its own names.
        with tempfile.TemporaryDirectory() as folder:
            shutil.copy(config, os.path.join(folder, _CONFIG))
            shutil.copy(
                weights, os.path.join(folder, _WEIGHTS + _ENDINGS[0 if is_safetensors else 2])
            )
            options = {"use_safetensors": is_safetensors, "low_cpu_mem_usage": False}
            model, report = kind.from_pretrained(folder, output_loading_info=True, **options)
            if report["missing_keys"] and report["unexpected_keys"]:  # As its authors named them.
                return kind.from_single_file(str(weights), config=folder, local_files_only=True)
    finally:
        diffusers.logging.set_verbosity(verbosity)
    if missing := report["missing_keys"]:
        raise UserError(f"{weights} is damaged, or does not fit its config: it lacks {missing[0]}")
    return model


def _first(source: str, names: Sequence[str]) -> pathlib.Path:
    """Offline, a file that the model never had cannot be told from one that is not in the cache."""
    refusals = []
    for name in names:
        try:
            return hub.file(source, name)
        except hub.Unavailable as refusal:
            refusals.append(refusal)
    raise refusals[0]
