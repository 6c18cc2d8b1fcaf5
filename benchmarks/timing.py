"""Timing that stays fair on a noisy machine."""

import os
import platform
import statistics
import time
from collections.abc import Callable, Mapping

import jax


def race(
    contenders: Mapping[str, Callable[[], object]], rounds: int = 15, calls: int = 5
) -> dict[str, float]:
    """Median milliseconds a call. The contenders take turns, so that noise strikes all alike."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            # Untimed: it compiles at first, and later outlasts the last contender's busy threads.
            jax.block_until_ready(contender())
            start = time.perf_counter()
            for _ in range(calls):
                result = contender()
            jax.block_until_ready(result)
            times[name].append(1000 * (time.perf_counter() - start) / calls)
    return {name: statistics.median(values) for name, values in times.items()}


def hardware() -> str:
    cores = f"{os.cpu_count()} {platform.machine()} cores"
    return f"{jax.devices()[0].device_kind}, {cores}, jax {jax.__version__}"
