"""Pictures that the ray caster makes, and the datasets of generated objects."""

import abc
import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int, UInt8

from rlf_jax import limits
from rlf_jax.data.listing import Listing
from rlf_jax.data.pictures import Pictures
from rlf_jax.data.settings import LAYOUTS, Framing, Rendering
from rlf_jax.errors import UserError
from rlf_jax.render import layouts, raycast, shapes, varied, varied_cameras
from rlf_jax.render.mesh import Mesh


class RenderedPictures(Pictures):
    """`rendering.views` pictures of each object in turn."""

    verb = "rendering"

    def __init__(self, objects: int, inputs: str, rendering: Rendering) -> None:
        if rendering.layout not in LAYOUTS:
            raise UserError(
                f"unknown layout {rendering.layout!r}; choose from {', '.join(LAYOUTS)}"
            )
        limits.check(objects, limits.RENDERED_OBJECTS, "the number of objects to render")
        limits.check(rendering.views, limits.RENDERED_VIEWS, "the number of views to render")
        super().__init__(objects * rendering.views, repr((inputs, rendering)))
        self.rendering, self.block = rendering, rendering.views

    @abc.abstractmethod
    def poses(self, index: int) -> np.ndarray:
        """The poses of one object's views."""

    @abc.abstractmethod
    def render(
        self, index: int, views: Int[np.ndarray, " n"], framing: Framing
    ) -> UInt8[np.ndarray, "n size size 3"]:
        """These views of one object."""

    def survey(self) -> tuple[int, list[str]]:
        return 3, []

    def load(
        self, indices: Int[np.ndarray, " n"], framing: Framing, channels: int
    ) -> UInt8[np.ndarray, "n size size channels"]:
        loaded = np.empty((len(indices), framing.size, framing.size, channels), np.uint8)
        objects, views = np.divmod(indices, self.rendering.views)
        for index in np.unique(objects).tolist():
            rows = objects == index
            loaded[rows] = self.render(index, views[rows], framing)[..., :channels]
        return loaded

    def listing(self, what: str, names: Sequence[str], splits: Sequence[str] = ()) -> Listing:
        """`names` and `splits` have one entry an object."""
        layout, views = self.rendering.layout, self.rendering.views
        return Listing(
            source=f"{what}, rendered by rlf_jax ({layout}, {views} views each)",
            pictures=self,
            poses=np.concatenate([self.poses(index) for index in range(len(names))]),
            objects=[name for name in names for _ in range(views)],
            splits=[split for split in splits for _ in range(views)] or None,
        )


class LayoutPictures(RenderedPictures):
    """Meshes on a plain background, under the cameras and lights of `rendering.layout`."""

    @abc.abstractmethod
    def mesh(self, index: int) -> Mesh:
        """One object, inside the unit sphere."""

    @abc.abstractmethod
    def content(self) -> str:
        """What identifies the objects on any machine."""

    def recipe(self, content: str, framing: Framing) -> str:
        """It stands for the pixels, which differ at edges from one processor to another."""
        return repr((content, self.rendering.layout, dataclasses.astuple(framing)))

    def fingerprint(self, pixel_digest: str, framing: Framing) -> str:
        return self.recipe(self.content(), framing)

    def poses(self, index: int) -> np.ndarray:
        return self._plan(index)[1]

    def render(
        self, index: int, views: Int[np.ndarray, " n"], framing: Framing
    ) -> UInt8[np.ndarray, "n size size 3"]:
        shots, _ = self._plan(index)
        mesh = shapes.on_ground(self.mesh(index)) if shots.shadows else self.mesh(index)
        return raycast.render(
            mesh, shots.take(views), framing.size, framing.crop, framing.background
        )

    def _plan(self, index: int) -> tuple[raycast.Shots, np.ndarray]:
        return layouts.plan(self.rendering.layout, self.rendering.views, self.rendering.seed, index)


class ProceduralPictures(LayoutPictures):
    """Glossy objects of a few simple parts."""

    def __init__(self, rendering: Rendering) -> None:
        super().__init__(rendering.objects, "procedural", rendering)

    def mesh(self, index: int) -> Mesh:
        return shapes.procedural_mesh(np.random.default_rng([self.rendering.seed, index, 2]))

    def content(self) -> str:
        return f"procedural {self.rendering.seed}"


class VariedPictures(RenderedPictures):
    """Each scene has its own framing and backdrop, so the size is all that it is told."""

    def __init__(self, rendering: Rendering) -> None:
        super().__init__(rendering.objects, "varied", rendering)

    def fingerprint(self, pixel_digest: str, framing: Framing) -> str:
        return repr((self.rendering, framing.size))

    def poses(self, index: int) -> np.ndarray:
        return self._route(index).cameras

    def render(
        self, index: int, views: Int[np.ndarray, " n"], framing: Framing
    ) -> UInt8[np.ndarray, "n size size 3"]:
        rng = np.random.default_rng([self.rendering.seed, index, 4])
        return varied.scene(rng, self._route(index), framing.size)[views]

    def _route(self, index: int) -> varied_cameras.Route:
        rng = np.random.default_rng([self.rendering.seed, index, 3])
        return varied_cameras.draw_route(rng, self.rendering.views)


def generated(rendering: Rendering) -> Listing:
    """`rendering.objects` objects that need no files."""
    kind = VariedPictures if rendering.layout == "varied" else ProceduralPictures
    pictures = kind(rendering)  # First, since it checks the limits.
    names = [f"object{index}" for index in range(rendering.objects)]
    return pictures.listing("procedural objects", names)
