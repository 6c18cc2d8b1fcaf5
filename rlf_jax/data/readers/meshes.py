"""A mesh file or a tree of them, to be rendered. Meshes in a folder named `test` are `ood`."""

import pathlib

from rlf_jax.data.listing import Listing
from rlf_jax.data.readers import folders
from rlf_jax.data.render import mesh_files, studio
from rlf_jax.data.settings import Settings


def read(path: pathlib.Path, settings: Settings) -> Listing | None:
    root = path.parent if path.is_file() else path
    found = [path] if path.is_file() else folders.files_below(path)
    files = [file for file in found if file.suffix.lower() in mesh_files.SUFFIXES]
    if not files:
        return None
    names = [file.relative_to(root) for file in files]
    return studio.listing(
        studio.MeshPictures(files, settings.rendering),
        source="meshes",
        names=[name.as_posix() for name in names],
        splits=["ood" if "test" in map(str.lower, name.parent.parts) else "" for name in names],
    )
