"""JAX's process-wide settings. Only the command line makes them; no import does."""

import contextlib
import logging
import os
import pathlib
import socket

from absl import flags
from etils import epy

from rlf_jax.commands import allocator
from rlf_jax.data.cache import Cache
from rlf_jax.errors import UserError

with epy.lazy_imports():
    import jax

    from rlf_jax import devices

_COMPILATION_CACHE_BYTES = 2 * 10**9
_BY_HAND = ("coordinator", "process_count", "process_id")
_BIND_ADDRESS = "JAX_COORDINATOR_BIND_ADDRESS"
_PLUGINS = {"cuda": "jax[cuda12] or jax[cuda13]", "tpu": "jax[tpu]"}


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_bool(
        "distributed", False, "Join the other hosts of a TPU pod or Slurm job.", values
    )
    flags.DEFINE_string("coordinator", None, "Join hosts by hand: process 0's HOST:PORT.", values)
    flags.DEFINE_integer(
        "process_count", None, "With --coordinator: all processes.", 1, None, values
    )
    flags.DEFINE_integer(
        "process_id", None, "With --coordinator: this one, from 0.", 0, None, values
    )


def start(values: flags.FlagValues, cache_directory: str) -> None:
    """Joins the other hosts and turns on the compilation cache. It must precede any device use."""
    if jax.config.values["jax_platforms"] in (None, "", "cpu"):
        allocator.keep_freed_memory()
    given = [values[name].value is not None for name in _BY_HAND]
    # It would swallow the SIGTERM that our own loop saves on.
    jax.config.update("jax_enable_preemption_service", False)
    if any(given):
        if not all(given) or values.process_id >= values.process_count:
            raise UserError("--coordinator, --process_count and a lower --process_id go together")
        jax.distributed.initialize(
            coordinator_address=values.coordinator,
            coordinator_bind_address=_bind_address(values.coordinator, values.process_id),
            num_processes=values.process_count,
            process_id=values.process_id,
            cluster_detection_method="deactivate",
        )
    elif values.distributed:
        try:
            jax.distributed.initialize()
        except ValueError as error:
            raise UserError(
                f"--distributed found no Slurm job or TPU pod to join ({error}); "
                "start it with srun, or give --coordinator, --process_count and --process_id"
            ) from error
    _require_named_platform()
    folder = Cache(cache_directory).root / "xla"
    if jax.config.values["jax_compilation_cache_dir"] is None and _can_write(folder):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", _COMPILATION_CACHE_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
    if not devices.is_primary():
        logging.getLogger("rlf_jax").setLevel(logging.ERROR)


def _bind_address(coordinator: str, process_id: int) -> str:
    """Where process 0 listens. JAX's own default is every interface, and it asks no password."""
    host, _, port = coordinator.rpartition(":")
    if not (host and port.isdecimal()):
        raise UserError(f"--coordinator must be HOST:PORT, got {coordinator}")
    if chosen := os.environ.get(_BIND_ADDRESS):
        return chosen
    if process_id == 0 and not _is_local(host.strip("[]")):
        raise UserError(
            f"process 0 cannot listen on {host}, which is no address of this machine; behind NAT "
            f"or in a container, set {_BIND_ADDRESS} to its own address and the port {port}"
        )
    return coordinator


def _is_local(host: str) -> bool:
    for family in (socket.AF_INET, socket.AF_INET6):
        with contextlib.suppress(OSError), socket.socket(family) as probe:
            probe.bind((host, 0))
            return True
    return False


def _can_write(folder: pathlib.Path) -> bool:
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK)


def _require_named_platform() -> None:
    """JAX passes over `cuda` in silence where it sees no GPU, even when it is asked for by name."""
    named = jax.config.values["jax_platforms"]
    if not named:
        return
    wanted = named.split(",")[0]
    try:
        jax.devices(wanted)
    except (RuntimeError, AssertionError) as error:  # It asserts when no platform is left.
        package = f" and that {_PLUGINS[wanted]} is installed" if wanted in _PLUGINS else ""
        reason = f" (JAX says: {error})" if str(error) else ""
        raise UserError(
            f"JAX_PLATFORMS asks for {wanted}, but JAX finds no such device; "
            f"check that this machine has one{package}{reason}"
        ) from error
