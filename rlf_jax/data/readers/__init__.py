"""One module a format. Each has `read(path, settings)`, which gives None for other formats."""

import pathlib

from rlf_jax.data.listing import Listing
from rlf_jax.data.readers import (
    abo,
    coil,
    folders,
    kubric,
    meshes,
    mnist,
    modelnet_so3,
    nerf,
    smallnorb,
    table,
    turntable,
)
from rlf_jax.data.settings import Settings
from rlf_jax.errors import UserError

# These know their format by its file names, so they cannot mistake another for it.
_BY_NAME = (table, nerf, mnist, smallnorb, modelnet_so3, coil, abo, kubric)
# Meshes come with texture images, which must not pass for turntable frames.
_BY_CONTENT = (meshes, turntable)


def find_listing(path: pathlib.Path, settings: Settings) -> Listing:
    if not path.exists():
        raise UserError(f"the data path {path} does not exist")
    # An unpacked download often wraps its content in one more folder.
    inside = folders.subfolders(path)
    places = [path, *inside] if len(inside) == 1 else [path]
    for readers in (_BY_NAME, _BY_CONTENT):
        for place in places:
            for reader in readers:
                if listing := reader.read(place, settings):
                    return listing
    raise UserError(
        f"found no dataset in {path}: expected views.csv, transforms*.json, folders of numbered "
        "PNG or JPEG frames, meshes, or one of the published datasets in docs/data.md"
    )
