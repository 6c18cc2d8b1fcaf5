"""ModelNet10-SO(3): JPEGs in LMDB folders, with quaternions in a pickle beside them."""

import contextlib
import io
import os
import pathlib
import pickle
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image

from rlf_jax import limits
from rlf_jax.data import images, poses
from rlf_jax.data.formats import folders
from rlf_jax.data.listing import Listing
from rlf_jax.data.pictures import StoredPictures, file_states
from rlf_jax.data.settings import ReadOptions
from rlf_jax.errors import UserError

_TRAIN = ("train_100V.Rawjpg.lmdb", "train_20V.Rawjpg.lmdb")
_TEST = "test_20V.Rawjpg.lmdb"
_POSES = "viewID2quat.pkl"

# LMDB refuses to open one database twice in a process.
_open_databases: weakref.WeakValueDictionary[tuple[int, int], Any] = weakref.WeakValueDictionary()


def read(path: pathlib.Path, settings: ReadOptions) -> Listing | None:
    # Naming a training folder chooses it over the other.
    chosen = [path] if path.name in _TRAIN else [path / name for name in _TRAIN]
    train = [folder for folder in chosen if folder.is_dir()]
    if not train:
        return None
    sets = {train[0]: ""}
    if (test := train[0].parent / _TEST).is_dir():
        sets[test] = "ood"
    databases = {folder: _open_database(folder) for folder in sets}
    notes = [f"{train[0].name} is read, and {other.name} is not" for other in train[1:]]
    views = []
    for folder, database in databases.items():
        quaternions = _read_quaternions(folder / _POSES)
        with _reading(folder), database.begin() as transaction:
            keys = [key.decode("latin1") for key in transaction.cursor().iternext(values=False)]
        if lost := quaternions.keys() - set(keys):
            raise UserError(f"{folder} has no image for {min(lost)}, which {_POSES} lists")
        unposed = [key for key in keys if key not in quaternions]
        notes += folders.counted(unposed, f"entries of {folder.name} have no pose and are ignored")
        views += [(folder, key, quaternions[key]) for key in keys if key in quaternions]
    if not views:
        raise UserError(f"{train[0]} holds no views")

    def opener(index: int) -> contextlib.AbstractContextManager[Image.Image]:
        folder, key, _ = views[index]
        with _reading(folder), databases[folder].begin() as transaction:
            content = transaction.get(key.encode("latin1"))
        return images.opened(io.BytesIO(content), name=f"{key} in {folder}")

    inputs = file_states(folder / name for folder in sets for name in ("data.mdb", _POSES))
    return Listing(
        source="ModelNet10-SO(3)",
        pictures=StoredPictures(len(views), inputs, opener),
        # Each quaternion places the camera in the object's frame: see docs/how-to/meshes.md.
        poses=np.stack(
            [poses.from_wxyz(q, f"{folder / _POSES}, {key}").T for folder, key, q in views]
        ),
        objects=[key.rpartition(".")[0] for _, key, _ in views],
        splits=[sets[folder] for folder, _, _ in views],
        notes=[*notes, "each quaternion (w, x, y, z) is taken as the camera-to-object rotation"],
    )


def _open_database(folder: pathlib.Path) -> Any:
    import lmdb  # noqa: PLC0415 - only this format needs it

    state = os.stat(folder / "data.mdb")
    identity = state.st_dev, state.st_ino
    database = _open_databases.get(identity)
    if database is None:
        with _reading(folder):
            database = lmdb.open(str(folder), readonly=True, lock=False, readahead=False)
        _open_databases[identity] = database
    limits.check(database.stat()["entries"], limits.IMAGES, f"the number of images in {folder}")
    # Reading a mapped page that the file lacks would kill the process.
    if (database.info()["last_pgno"] + 1) * database.stat()["psize"] > state.st_size:
        raise UserError(f"{folder / 'data.mdb'} is truncated: it is shorter than its header claims")
    return database


@contextlib.contextmanager
def _reading(folder: pathlib.Path) -> Iterator[None]:
    import lmdb  # noqa: PLC0415

    try:
        yield
    except lmdb.Error as error:
        raise UserError(f"{folder} is not a readable LMDB database: {error}") from error


class _ArraysOnly(pickle.Unpickler):
    """A pickle can name any function to call, so only those that rebuild arrays are allowed."""

    _ALLOWED = frozenset(
        {
            "_codecs.encode",
            "collections.OrderedDict",
            "numpy._core.multiarray._reconstruct",
            "numpy._core.multiarray.scalar",
            "numpy._core.numeric._frombuffer",
            "numpy.dtype",
            "numpy.ndarray",
        }
    )

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core", "numpy._core")
        if f"{module}.{name}" not in self._ALLOWED:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}, which is not allowed")
        return super().find_class(module, name)


def _read_quaternions(file: pathlib.Path) -> dict[str, np.ndarray]:
    limits.check_file(file, limits.TABLE_BYTES)
    try:
        with file.open("rb") as stream:
            stored = _ArraysOnly(stream, encoding="latin1").load()
        if any(np.size(value) != 4 for value in stored.values()):
            raise ValueError("one of them does not have 4 numbers")
        return {os.fsdecode(key): np.asarray(value, float) for key, value in stored.items()}
    except Exception as error:  # A damaged pickle raises almost anything, even MemoryError.
        raise UserError(f"{file} is not a pickled dictionary of quaternions: {error}") from error
