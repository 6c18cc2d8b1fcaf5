"""A mesh file or a tree of them, to be rendered. Meshes in a folder named `test` are `ood`."""

import dataclasses
import pathlib

from rlf_jax.data.formats import folders
from rlf_jax.data.listing import Listing
from rlf_jax.data.settings import ReadOptions
from rlf_jax.errors import UserError

SUFFIXES = (".off", ".obj", ".ply", ".stl", ".gltf", ".glb")
_UNREAD = (".3ds", ".3mf", ".blend", ".dae", ".drc", ".fbx", ".step", ".stp", ".usd", ".usdz")


def read(path: pathlib.Path, settings: ReadOptions) -> Listing | None:
    root = path.parent if path.is_file() else path
    found = [path] if path.is_file() else folders.files_below(path)
    files = [file for file in found if file.suffix.lower() in SUFFIXES]
    unread = [file for file in found if file.suffix.lower() in _UNREAD]
    if unread and len(unread) == len(found):
        raise UserError(f"{unread[0]} is in a mesh format that is not read; export it as glTF")
    if not files:
        return None
    from rlf_jax.data.formats.mesh_pictures import MeshListing, MeshPictures  # noqa: PLC0415

    names = [file.relative_to(root) for file in files]
    others = [file for file in found if file.suffix.lower() not in SUFFIXES]
    listing = MeshPictures(files, others, root, settings.rendering).listing(
        "meshes",
        names=[name.as_posix() for name in names],
        splits=["ood" if "test" in map(str.lower, name.parent.parts) else "" for name in names],
    )
    ignored = (file.relative_to(root) for file in unread)
    notes = folders.counted(ignored, "meshes in other formats are ignored")
    return MeshListing(**vars(dataclasses.replace(listing, notes=notes)))
