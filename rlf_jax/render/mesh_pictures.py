"""The rendered pictures of mesh files, with their notes and their identity."""

import collections
import dataclasses
import functools
import hashlib
import pathlib
from collections.abc import Sequence

import numpy as np
from PIL import Image

from rlf_jax.data import images
from rlf_jax.data.pictures import file_states
from rlf_jax.data.settings import Rendering
from rlf_jax.errors import UserError
from rlf_jax.render import first_release, mesh_files
from rlf_jax.render.mesh import Solid
from rlf_jax.render.meshes.source import Source
from rlf_jax.render.studio import RenderedPictures

# Raise this when meshes are drawn differently, so that caches and stored runs notice.
_REVISION = "meshes 2"
_DETAILS_IN_A_NOTE = 5


@dataclasses.dataclass
class _Findings:
    """What reading every mesh once shows."""

    coloured: bool = False
    redrawn: bool = False
    references: list[pathlib.Path] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)


class MeshPictures(RenderedPictures):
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
        self._meshes, self._root = meshes, root
        if not others and len(meshes) == 1:
            # A mesh that is named directly may lie in a folder of anything, so it is asked.
            source = Source(meshes[0], root)
            mesh_files.read(source, rendering.up)
            others = source.references
        kinds = {".mtl", ".bin", ".glbin", ".glbuf", *Image.registered_extensions()}
        others = [file for file in others if file.suffix.lower() in kinds and file.is_file()]
        others = [file for file in others if not images.is_contact_sheet(file)]
        self.files = [*meshes, *others]
        super().__init__(len(meshes), f"{_REVISION} {file_states(self.files)}", rendering)

    def survey(self) -> tuple[int, list[str]]:
        return 3 if self._findings.coloured else 1, self._findings.notes

    def solid(self, index: int) -> Solid:
        return mesh_files.read_solid(self._meshes[index], self.rendering.up, self._root)

    def content(self) -> str:
        references, up = dict.fromkeys(self._findings.references), self.rendering.up
        if not self._findings.redrawn and (
            then := first_release.digest(self._meshes, references, up)
        ):
            return then
        digest = hashlib.sha256(f"{_REVISION} {up}".encode())
        for file in (*self._meshes, *references):
            digest.update(file.read_bytes())
        return digest.hexdigest()

    @functools.cached_property
    def _findings(self) -> _Findings:
        found, up = _Findings(), self.rendering.up
        remarks: dict[str, dict[str, list[str]]] = collections.defaultdict(dict)
        unsure, all_long_in_y = [], True
        for file in self._meshes:
            source, name = Source(file, self._root), file.relative_to(self._root).as_posix()
            solid = mesh_files.read(source, up)
            found.coloured = found.coloured or _is_coloured(solid)
            found.redrawn = found.redrawn or not first_release.drew_alike(file, up, solid)
            found.references += source.references
            for remark, detail in source.notes:
                remarks[remark].setdefault(name, []).append(detail)
            x, y, z = np.ptp(solid.triangles, axis=(0, 1))
            all_long_in_y &= y > 1.5 * max(x, z)
            unsure += [name] if up == "auto" and not source.up else []
        # OFF and STL files are usually Z up, so they get the note only on evidence.
        for name in unsure:
            if all_long_in_y or name.lower().endswith((".obj", ".ply")):
                remark = "no stated vertical, and Z is taken; if they lie on their side, set "
                remarks[f"{remark}data.render.up=y"][name] = []
        found.notes = [_note(remark, details) for remark, details in remarks.items()]
        return found


def _is_coloured(solid: Solid) -> bool:
    colours = [solid.materials, *(coat.colours for coat in solid.coats)]
    colours += [coat.texture.levels[0] for coat in solid.coats if coat.texture]
    return any((colour[..., 1:3] != colour[..., :1]).any() for colour in colours)


def _note(remark: str, details: dict[str, list[str]]) -> str:
    """Such as "2 meshes have textures that are damaged: a.png, b.png (a.obj, ...)"."""
    named = list(dict.fromkeys(detail for own in details.values() for detail in own if detail))
    shown = named[:_DETAILS_IN_A_NOTE] + ["..."] * (len(named) > _DETAILS_IN_A_NOTE)
    subject = "1 mesh has" if len(details) == 1 else f"{len(details)} meshes have"
    meshes = next(iter(details)) + ", ..." * (len(details) > 1)
    return f"{subject} {remark}{': ' * bool(shown)}{', '.join(shown)} ({meshes})"
