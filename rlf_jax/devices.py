"""Sharing rows among hosts and their devices."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from rlf_jax.data import prefetch
from rlf_jax.errors import UserError

AXIS = "batch"


def is_primary() -> bool:
    """Whether this is the one host that writes."""
    return jax.process_index() == 0


def wait_for_all_hosts(reason: str) -> None:
    if jax.process_count() > 1:
        multihost_utils.sync_global_devices(reason)


def describe() -> str:
    hosts = f" on {jax.process_count()} hosts" if jax.process_count() > 1 else ""
    return f"{jax.device_count()} x {jax.devices()[0].device_kind}{hosts}"


def check_batch_size(name: str, size: int, accumulate: int) -> None:
    if size % (parts := jax.device_count() * accumulate):
        pieces = f" in {accumulate} pieces each (run.accumulate)" if accumulate > 1 else ""
        raise UserError(
            f"{name} is {size}, which does not divide among {jax.device_count()} devices{pieces}; "
            f"use a multiple of {parts}"
        )


def host_rows(count: int) -> slice:
    """The rows of a global batch that this host reads."""
    share = count // jax.process_count()
    return slice(jax.process_index() * share, (jax.process_index() + 1) * share)


def by_device(rows: Any) -> Any:
    """This host's rows, with a leading axis for its devices."""
    return jax.tree.map(lambda x: x.reshape(jax.local_device_count(), -1, *x.shape[1:]), rows)


def replicated(tree: Any) -> Any:
    """A copy on every local device, so that `jax.pmap` need not send it with each call."""
    return jax.device_put(tree, _everywhere(), may_alias=False)


def replicated_shapes(tree: Any) -> Any:
    """What `replicated` would give, to a trace. The sharding is part of an argument's type."""
    shapes, sharding = jax.eval_shape(lambda x: x, tree), _everywhere()
    return jax.tree.map(lambda shape: shape.update(sharding=sharding), shapes)


def _everywhere() -> jax.sharding.NamedSharding:
    mesh = jax.sharding.Mesh(np.array(jax.local_devices()), (AXIS,))
    return jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec())


def on_host(tree: Any) -> Any:
    """A NumPy copy, which stays valid when the next step takes over the device's buffers."""
    return jax.tree.map(np.array, tree)


def padded_chunks(count: int, size: int) -> Iterator[np.ndarray]:
    """Rows 0 to `count`, `size` at a time. The last row is repeated, so that one size compiles."""
    for start in range(0, count, size):
        yield np.minimum(np.arange(start, start + size), count - 1)


def in_chunks(function: Callable[[np.ndarray], Any], count: int, size: int) -> Any:
    """The joined results for rows 0 to `count`."""
    chunks = padded_chunks(count, size)
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *map(function, chunks))


@functools.lru_cache(maxsize=32)
def _over_devices(function: Callable[[Any, Any], Any]) -> Callable[[Any], Any]:
    # One argument: where two hold two arrays in all, pmap takes each argument for one of them.
    return jax.pmap(lambda both: function(*both), AXIS, in_axes=((None, 0),))


class RowMap:
    """Applies `function(shared, rows)` to many rows, in padded batches over all devices."""

    def __init__(self, function: Callable[[Any, Any], Any], shared: Any, batch_size: int) -> None:
        self._mapped = _over_devices(function)
        self._shared = replicated(shared)
        self._batch_size = math.ceil(batch_size / jax.device_count()) * jax.device_count()

    def __call__(self, read: Callable[[np.ndarray], Any], count: int) -> Any:
        """The results for rows 0 to `count`, on every host. `read` fetches rows by number."""
        size = self._batch_size

        def read_share(numbers: np.ndarray) -> Any:
            return by_device(read(numbers[host_rows(size)]))

        results, starts = None, range(0, count, size)
        with contextlib.closing(prefetch.ahead(read_share, padded_chunks(count, size))) as batches:
            for start, batch in zip(starts, batches, strict=True):
                found = on_host(self._mapped((self._shared, batch)))
                if jax.process_count() > 1:
                    found = multihost_utils.process_allgather(found, tiled=True)
                if results is None:
                    results = jax.tree.map(
                        lambda x: np.empty((count, *x.shape[2:]), x.dtype), found
                    )
                for whole, part in zip(*map(jax.tree.leaves, (results, found)), strict=True):
                    whole[start : start + size] = part.reshape(size, *part.shape[2:])[
                        : count - start
                    ]
        return results
