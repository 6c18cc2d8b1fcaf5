"""The rendered pictures of mesh files, with their notes, their vertical and their identity."""

import collections
import dataclasses
import functools
import hashlib
import pathlib
import threading
from collections.abc import Sequence

from PIL import Image

from rlf_jax.data import images
from rlf_jax.data.cache import Cache
from rlf_jax.data.doubts import Doubt
from rlf_jax.data.formats.rendered import LayoutPictures
from rlf_jax.data.listing import Listing
from rlf_jax.data.pictures import file_states
from rlf_jax.data.settings import Framing, Rendering
from rlf_jax.data.views import Views
from rlf_jax.errors import UserError
from rlf_jax.render import mesh_files, up_axis
from rlf_jax.render.mesh import Mesh
from rlf_jax.render.meshes.source import Remark, Source

# Raise this when all meshes are drawn differently, so that stored runs notice.
_REVISION = "meshes 2"
_MATERIALS_AND_BUFFERS = (".mtl", ".bin", ".glbin", ".glbuf")
_DETAILS_IN_A_NOTE = 5


@dataclasses.dataclass
class Survey:
    """What reading every mesh once shows.

    Attributes:
        references: The other files that they use, in order and without repeats.
        y_up: The suffixes of the files that state no vertical, but whose shapes stand on Y.
    """

    coloured: bool
    references: list[pathlib.Path]
    y_up: list[str]
    notes: list[str]


class MeshPictures(LayoutPictures):
    def __init__(
        self,
        meshes: Sequence[pathlib.Path],
        others: Sequence[pathlib.Path],
        root: pathlib.Path,
        rendering: Rendering,
    ) -> None:
        """`others` are the remaining files below `root`, any of which a mesh may refer to."""
        if rendering.up not in ("auto", "y", "z"):
            raise UserError(f"data.render.up must be auto, y or z, and is {rendering.up!r}")
        if rendering.layout == "varied":
            raise UserError("the varied layout makes its own objects; for meshes, choose another")
        self.meshes, self._root, self._surveying = meshes, root, threading.Lock()
        if not others and len(meshes) == 1:
            # A mesh that is named directly may lie in a folder of anything, so it is asked.
            mesh_files.read(source := self.source(0), rendering.up)
            others = source.references
        else:
            kinds = {*_MATERIALS_AND_BUFFERS, *images.SUFFIXES, *Image.registered_extensions()}
            others = [file for file in others if file.suffix.lower() in kinds and file.is_file()]
            others = [file for file in others if not images.is_contact_sheet(file)]
        self.files = [*meshes, *others]
        inputs = _REVISION, file_states(self.files), rendering.find_up, rendering.strict
        super().__init__(len(meshes), repr(inputs), rendering)

    def source(self, index: int) -> Source:
        return Source(self.meshes[index], self._root, images.opened)

    def survey(self) -> tuple[int, list[str]]:
        return 3 if self.surveyed.coloured else 1, self.surveyed.notes

    def mesh(self, index: int) -> Mesh:
        source = self.source(index)
        with self._surveying:  # The threads that stream pictures all start at once.
            is_y_up = self._finds_up and source.file.suffix.lower() in self.surveyed.y_up
        return mesh_files.read(source, self.rendering.up, unstated="y" if is_y_up else "z")

    def content(self) -> str:
        return self.digest(" ".join([self.rendering.up, *self.surveyed.y_up]))

    def digest(self, up: str) -> str:
        """Of the meshes, the files that they use, and the rule for their vertical."""
        digest = hashlib.sha256(f"{_REVISION} {up}".encode())
        for file in (*self.meshes, *self.surveyed.references):
            digest.update(file.read_bytes())
        return digest.hexdigest()

    @property
    def _finds_up(self) -> bool:
        # Uniformly random cameras know no vertical.
        rendering = self.rendering
        return rendering.up == "auto" and rendering.find_up and rendering.layout != "uniform"

    @functools.cached_property
    def surveyed(self) -> Survey:
        coloured, references = False, []
        remarks: dict[Remark, dict[str, list[str]]] = collections.defaultdict(dict)
        odds: dict[str, dict[str, float | None]] = collections.defaultdict(dict)
        for source in map(self.source, range(len(self.meshes))):
            mesh = mesh_files.read(source, self.rendering.up)
            name = source.file.relative_to(self._root).as_posix()
            coloured = coloured or mesh.is_coloured()
            references += source.references
            for remark, detail in source.remarks:
                remarks[remark].setdefault(name, []).append(detail)
            if self._finds_up and not source.up:
                odds[source.file.suffix.lower()][name] = up_axis.odds_of_z(mesh.triangles)
        notes = {remark: _note(remark.text, details) for remark, details in remarks.items()}
        if self.rendering.strict and (faults := [notes[r] for r in notes if r.is_fault]):
            raise Doubt("; ".join(faults), {"to draw the rest anyway": {"render.strict": False}})
        ups = {suffix: _up(suffix, odds[suffix]) for suffix in sorted(odds)}
        close_calls = [
            f"{up.upper()} is taken for the vertical of {', '.join(names)}, but the shape leaves "
            "it a close call; data.render.up=y or z (or --up) settles it"
            for suffix, up in ups.items()
            if (names := up_axis.close_calls(odds[suffix], up))
        ]
        y_up = [suffix for suffix, up in ups.items() if up == "y"]
        references = list(dict.fromkeys(references))
        return Survey(coloured, references, y_up, [*notes.values(), *close_calls])


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class MeshViews(Views):
    """They keep what they were made from, so that a release's fingerprint can be taken of them."""

    listing: Listing
    framing: Framing


class MeshListing(Listing):
    def to_views(self, framing: Framing, image_cache: Cache) -> MeshViews:
        views = super().to_views(framing, image_cache)
        fields = {field.name: getattr(views, field.name) for field in dataclasses.fields(views)}
        return MeshViews(**fields, listing=self, framing=framing)


def _up(suffix: str, odds: dict[str, float | None]) -> str:
    if up := up_axis.shared(odds.values()):
        return up
    first, *others = odds
    more = f" and {len(others)} more {suffix} files" if others else ""
    raise Doubt(
        f"the vertical of {first}{more} is not stated, and the shape leaves it in doubt",
        {
            "if all meshes are Y up": {"render.up": "y"},
            "if all are Z up": {"render.up": "z"},
            "to take Z only where a file states nothing": {"render.find_up": False},
        },
    )


def _note(remark: str, details: dict[str, list[str]]) -> str:
    """Such as "2 meshes have textures that are damaged: a.png, b.png (a.obj, ...)"."""
    named = list(dict.fromkeys(detail for own in details.values() for detail in own if detail))
    shown = named[:_DETAILS_IN_A_NOTE] + ["..."] * (len(named) > _DETAILS_IN_A_NOTE)
    subject = "1 mesh has" if len(details) == 1 else f"{len(details)} meshes have"
    meshes = next(iter(details)) + ", ..." * (len(details) > 1)
    return f"{subject} {remark}{': ' * bool(shown)}{', '.join(shown)} ({meshes})"
