"""Series of rendered pictures, and those of procedural objects."""

import abc
import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int, UInt8

from rlf_jax import limits
from rlf_jax.data.listing import Listing
from rlf_jax.data.pictures import Pictures
from rlf_jax.data.settings import Framing, Rendering
from rlf_jax.render import layouts, raycast, shapes
from rlf_jax.render.mesh import Solid


class RenderedSeries(Pictures):
    """`rendering.views` pictures of each object in turn."""

    verb = "rendering"

    def __init__(self, objects: int, inputs: str, rendering: Rendering) -> None:
        limits.check(objects, limits.RENDERED_OBJECTS, "the number of objects to render")
        limits.check(rendering.views, limits.RENDERED_VIEWS, "the number of views to render")
        super().__init__(objects * rendering.views, inputs)
        self.rendering, self.block = rendering, rendering.views

    @abc.abstractmethod
    def render(
        self, index: int, views: Int[np.ndarray, " n"], framing: Framing
    ) -> UInt8[np.ndarray, "n size size 3"]:
        """These views of one object."""

    def load(
        self, indices: Int[np.ndarray, " n"], framing: Framing, channels: int
    ) -> UInt8[np.ndarray, "n size size channels"]:
        loaded = np.empty((len(indices), framing.size, framing.size, channels), np.uint8)
        objects, views = np.divmod(indices, self.rendering.views)
        for index in np.unique(objects).tolist():
            rows = objects == index
            loaded[rows] = self.render(index, views[rows], framing)[..., :channels]
        return loaded


class RenderedPictures(RenderedSeries):
    """Solids in the studio, from the cameras of `rendering.layout`."""

    def __init__(self, objects: int, inputs: str, rendering: Rendering) -> None:
        super().__init__(objects, repr((inputs, rendering)), rendering)

    @abc.abstractmethod
    def solid(self, index: int) -> Solid:
        """One object, inside the unit sphere."""

    @abc.abstractmethod
    def content(self) -> str:
        """What identifies the objects on any machine."""

    def fingerprint(self, pixel_digest: str, framing: Framing) -> str:
        # Pixels at an edge differ between processors, so the recipe stands for them.
        return repr((self.content(), self.rendering.layout, dataclasses.astuple(framing)))

    def render(
        self, index: int, views: Int[np.ndarray, " n"], framing: Framing
    ) -> UInt8[np.ndarray, "n size size 3"]:
        shots, _ = layouts.plan(self.rendering, index)
        solid = shapes.on_ground(self.solid(index)) if shots.shadows else self.solid(index)
        return raycast.render(solid, shots.take(views), framing)


class ProceduralPictures(RenderedPictures):
    def __init__(self, rendering: Rendering) -> None:
        super().__init__(rendering.objects, "procedural", rendering)

    def survey(self) -> tuple[int, list[str]]:
        return 3, []

    def solid(self, index: int) -> Solid:
        return shapes.procedural_solid(np.random.default_rng([self.rendering.seed, index, 2]))

    def content(self) -> str:
        return f"procedural {self.rendering.seed}"


def procedural_listing(rendering: Rendering) -> Listing:
    pictures = ProceduralPictures(rendering)
    names = [f"object{index}" for index in range(rendering.objects)]
    return listing(pictures, "procedural objects", names, [""] * len(names))


def listing(
    pictures: RenderedPictures, source: str, names: Sequence[str], splits: Sequence[str]
) -> Listing:
    rendering = pictures.rendering
    return Listing(
        source=f"{source}, rendered by rlf_jax ({rendering.layout}, {rendering.views} views each)",
        pictures=pictures,
        poses=np.concatenate([layouts.plan(rendering, index)[1] for index in range(len(names))]),
        objects=[name for name in names for _ in range(rendering.views)],
        splits=[split for split in splits for _ in range(rendering.views)],
    )
