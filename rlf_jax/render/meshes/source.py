"""A mesh file, the files that it refers to, and what its user should be told."""

import dataclasses
import io
import os
import pathlib
import re
import unicodedata
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from rlf_jax import limits, text

# Where a file is looked for by its name alone, when the path to it is from another machine.
_USUAL_FOLDERS = ("textures", "images", "../textures", "../images")
_DEEPEST_TAIL = 8


class Remark(NamedTuple):
    """It reads after "2 meshes have". After a fault, a mesh does not look as its file says."""

    text: str
    is_fault: bool


@dataclasses.dataclass
class Source:
    """Nothing outside `root` is ever read.

    Attributes:
        open_image: Opens a texture from a path or a stream.
        up: The vertical axis, where the format or the file's exporter settles it.
        remarks: Pairs of a remark, which many meshes may share, and its detail in this one.
        references: The other files that were read.
    """

    file: pathlib.Path
    root: pathlib.Path
    open_image: Callable[[Any], AbstractContextManager[Image.Image]] = Image.open
    up: str | None = None
    remarks: list[tuple[Remark, str]] = dataclasses.field(default_factory=list)
    references: list[pathlib.Path] = dataclasses.field(default_factory=list)
    _pictures: dict[object, Image.Image | None] = dataclasses.field(default_factory=dict)

    def note(self, remark: str, detail: str = "") -> None:
        self.remarks.append((Remark(remark, is_fault=False), detail))

    def fault(self, remark: str, detail: str = "") -> None:
        self.remarks.append((Remark(remark, is_fault=True), detail))

    def not_applied(self, feature: str) -> None:
        """For a feature without which the shape and the colours are still right."""
        self.note("features that the renderer does not apply", feature)

    def unsupported(self, feature: str) -> None:
        self.fault("shapes or colours in a form that is not read", feature)

    def locate(self, reference: str, folder: pathlib.Path | None = None) -> pathlib.Path | None:
        """The file that a reference from `folder` means, in any letter case and with any slash.

        A path from another machine loses its leading folders, one by one, until it fits.
        """
        reference = reference.strip('"').replace("\\", "/")
        steps = reference.split("/")[-_DEEPEST_TAIL:]
        tails = ("/".join(steps[start:]) for start in range(len(steps)))
        by_name = (f"{place}/{steps[-1]}" for place in _USUAL_FOLDERS)
        root = pathlib.Path(os.path.abspath(self.root))
        for candidate in (reference, *tails, *by_name):
            path = pathlib.Path(os.path.abspath((folder or self.file.parent) / candidate))
            if path.is_relative_to(root) and (found := _in_any_case(root, path)):
                limits.check_file(found, limits.MESH_BYTES)
                self.references.append(found)
                return found
        return None

    def missing(self, reference: str, *, is_needed: bool = True) -> None:
        remark = "references to files that are missing, or outside the data's folder"
        self.remarks.append((Remark(remark, is_fault=is_needed), reference))

    def picture(self, reference: str, folder: pathlib.Path | None = None) -> Image.Image | None:
        """The RGBA picture in a file, or None after a fault."""
        if (file := self.locate(reference, folder)) is None:
            self.missing(reference)
            return None
        return self.decoded(file, reference)

    def decoded(self, content: pathlib.Path | bytes, name: str) -> Image.Image | None:
        if content not in self._pictures:
            try:
                stream = io.BytesIO(content) if isinstance(content, bytes) else content
                with self.open_image(stream) as image:
                    if image.mode.startswith("I;16"):  # Pillow would clip it, and not scale it.
                        picture = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
                    else:
                        picture = image
                    self._pictures[content] = picture.convert("RGBA")
            except (OSError, ValueError):
                self._pictures[content] = None
                self.fault("textures that are damaged or in an unknown format", name)
        return self._pictures[content]


def statements_of(file: pathlib.Path) -> list[str]:
    """The lines of an OBJ or MTL file. A backslash joins two, unless it ends a comment."""
    content = text.decoded(file.read_bytes(), file.name)
    if "\\\n" in content:
        content = re.sub("#.*", lambda comment: comment[0].rstrip("\\"), content)
    return content.replace("\\\n", " ").split("\n")


def folded(name: str) -> str:
    """The same for every letter case, and for accents however they are composed."""
    return unicodedata.normalize("NFC", name).casefold()


def _in_any_case(root: pathlib.Path, path: pathlib.Path) -> pathlib.Path | None:
    found = root
    for name in path.relative_to(root).parts:
        if os.path.exists(found / name) or not os.path.isdir(found):
            found /= name
        else:
            alike = (entry for entry in found.iterdir() if _spelling(entry) == folded(name))
            found = min(alike, default=found / name)
    return found if os.path.isfile(found) else None


def _spelling(entry: pathlib.Path) -> str:
    # An archive from Windows may leave names in cp1252 on the disk.
    return folded(text.decoded(os.fsencode(entry.name), entry))
