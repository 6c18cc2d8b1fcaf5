"""The groups that a config can choose by name, each from its highest degree."""

from collections.abc import Callable

from rlf_jax.groups.base import Group
from rlf_jax.groups.product import Product
from rlf_jax.groups.so2 import SO2
from rlf_jax.groups.so3 import SO3

GROUPS: dict[str, Callable[[int], Group]] = {
    "so2": SO2,
    "so3": SO3,
    "so2xso2": lambda degree: Product(SO2(degree), SO2(degree)),
}
# Spelt out, since asking a group for its identity would start a device.
_BY_SHAPE = {(): "so2", (3, 3): "so3", (2,): "so2xso2"}


def for_shape(element: tuple[int, ...]) -> str:
    """The name of the group whose elements have this shape, or `other`."""
    return _BY_SHAPE.get(element, "other")
