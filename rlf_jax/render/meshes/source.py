"""A mesh file, the files that it refers to, and what its user should be told."""

import dataclasses
import io
import os
import pathlib
import posixpath

import numpy as np
import trimesh
from PIL import Image

from rlf_jax import limits
from rlf_jax.data import images
from rlf_jax.errors import UserError

# Where a file is looked for by its name alone, when the path to it is from another machine.
_USUAL_FOLDERS = (".", "textures", "images", "../textures", "../images")


@dataclasses.dataclass
class Source:
    """Nothing outside `root` is ever read.

    Attributes:
        up: The vertical axis, where the format or the file's exporter settles it.
        notes: Pairs of a remark, which many meshes may share, and its detail in this one.
        references: The other files that were read.
    """

    file: pathlib.Path
    root: pathlib.Path
    up: str | None = None
    notes: list[tuple[str, str]] = dataclasses.field(default_factory=list)
    references: list[pathlib.Path] = dataclasses.field(default_factory=list)
    _pictures: dict[object, Image.Image | None] = dataclasses.field(default_factory=dict)

    def note(self, remark: str, detail: str = "") -> None:
        self.notes.append((remark, detail))

    def not_applied(self, feature: str) -> None:
        self.note("features that the renderer does not apply", feature)

    def locate(self, reference: str, folder: pathlib.Path | None = None) -> pathlib.Path | None:
        """The file that a reference from `folder` means, in any letter case and with any slash."""
        reference = reference.strip('"').replace("\\", "/")
        by_name = (f"{place}/{posixpath.basename(reference)}" for place in _USUAL_FOLDERS)
        root = pathlib.Path(os.path.abspath(self.root))
        for candidate in (reference, *by_name):
            path = pathlib.Path(os.path.abspath((folder or self.file.parent) / candidate))
            if path.is_relative_to(root) and (found := _in_any_case(root, path)):
                limits.check_file(found, limits.MESH_BYTES)
                self.references.append(found)
                return found
        return None

    def missing(self, reference: str) -> None:
        self.note("references to files that are missing, or outside the data's folder", reference)

    def picture(self, reference: str, folder: pathlib.Path | None = None) -> Image.Image | None:
        """The RGBA picture in a file, or None with a note."""
        if (file := self.locate(reference, folder)) is None:
            self.missing(reference)
            return None
        return self.decoded(file, reference)

    def decoded(self, content: pathlib.Path | bytes, name: str) -> Image.Image | None:
        if content not in self._pictures:
            try:
                stream = io.BytesIO(content) if isinstance(content, bytes) else content
                with images.opened(stream, name) as image:
                    if image.mode.startswith("I;16"):  # Pillow would clip it, and not scale it.
                        picture = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
                    else:
                        picture = image
                    self._pictures[content] = picture.convert("RGBA")
            except UserError:
                self._pictures[content] = None
                self.note("textures that are damaged or in an unknown format", name)
        return self._pictures[content]


def lines_of(file: pathlib.Path) -> list[str]:
    text = trimesh.util.decode_text(file.read_bytes()).removeprefix("\ufeff")
    return text.replace("\\\r\n", " ").replace("\\\n", " ").splitlines()


def _in_any_case(root: pathlib.Path, path: pathlib.Path) -> pathlib.Path | None:
    found = root
    for name in path.relative_to(root).parts:
        if os.path.exists(found / name) or not os.path.isdir(found):
            found /= name
        else:
            alike = (entry for entry in found.iterdir() if entry.name.lower() == name.lower())
            found = min(alike, default=found / name)
    return found if os.path.isfile(found) else None
