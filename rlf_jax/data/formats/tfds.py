"""tensorflow-datasets as a source: `tfds:mnist`, `fashion_mnist`, `smallnorb` and `coil100`."""

import importlib.util
import logging
from collections.abc import Iterable
from typing import Any

import numpy as np

from rlf_jax.data.formats import mnist, smallnorb
from rlf_jax.data.listing import Listing
from rlf_jax.data.pictures import ArrayPictures, file_states
from rlf_jax.errors import UserError

PREFIX = "tfds:"
_IN_PLANE = ("mnist", "fashion_mnist", "kmnist")
_LABELS = {
    **dict.fromkeys(_IN_PLANE, ()),
    "coil100": ("object_id", "angle"),
    "smallnorb": (
        "label_category",
        "instance",
        "label_elevation",
        "label_azimuth",
        "label_lighting",
    ),
}
_INSTALL_ADVICE = 'needs TensorFlow: run pip install ".[tensorflow]" in the rlf_jax checkout'


def read(name: str) -> Listing:
    """Reads from `$TFDS_DATA_DIR`, downloading first only what is not prepared there."""
    if name not in _LABELS:
        raise UserError(f"{PREFIX}{name} has no known poses; choose from {', '.join(_LABELS)}")
    builder = _prepared_builder(name)
    pixels, rows = [], []
    for split in [split for split in ("train", "test") if split in builder.info.splits]:
        for example in _examples(builder, split):
            pixels.append(example["image"])
            rows.append([int(example[label]) for label in _LABELS[name]])
    pictures = ArrayPictures(pixels, file_states(sorted(builder.data_path.iterdir())))
    source, labels = f"{name} from tensorflow-datasets", np.array(rows, int)
    official_train = builder.info.splits["train"].num_examples
    if name in _IN_PLANE:
        return mnist.in_plane_listing(source, pictures, official_train)
    if name == "smallnorb":
        # tensorflow-datasets counts azimuths in steps of 20°, and the raw files in steps of 10°.
        return smallnorb.listing(source, pictures, labels * [1, 1, 1, 20, 1], official_train)
    objects = [f"obj{label + 1}" for label in labels[:, 0]]
    return Listing(source, pictures, np.radians(labels[:, 1]), objects)


def _prepared_builder(name: str) -> Any:
    if importlib.util.find_spec("tensorflow_datasets") is None:
        raise UserError(
            f"{PREFIX} needs tensorflow-datasets, which installs on Python 3.14 or earlier"
        )
    import tensorflow_datasets as tfds  # noqa: PLC0415 - slow, and only this source needs it

    folder = tfds.core.constants.get_default_data_dir()
    try:
        return tfds.core.read_only_builder.builder_from_files(name, data_dir=folder)
    except tfds.core.registered.DatasetNotFoundError:
        if not _has_tensorflow():
            raise UserError(
                f"{PREFIX}{name} is not prepared in {folder} ($TFDS_DATA_DIR), "
                f"and downloading it {_INSTALL_ADVICE}"
            ) from None
    logging.getLogger(__name__).info("Downloading and preparing %s", name)
    builder = tfds.builder(name, data_dir=folder, try_gcs=False, file_format="array_record")
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False)
    )
    return builder


def _examples(builder: Any, split: str) -> Iterable[dict[str, Any]]:
    if builder.info.file_format and builder.info.file_format.value == "array_record":
        if importlib.util.find_spec("array_record") is None:
            raise UserError(f"{PREFIX} needs array-record, which has no build for this system")
        return builder.as_data_source(split=split)
    if not _has_tensorflow():
        raise UserError(f"{builder.data_path} holds TFRecords, and reading those {_INSTALL_ADVICE}")
    return builder.as_dataset(split=split, shuffle_files=False).as_numpy_iterator()


def _has_tensorflow() -> bool:
    return importlib.util.find_spec("tensorflow") is not None
