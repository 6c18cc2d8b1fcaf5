"""ABO-Material: `<model>/render/<environment>/render_<view>.jpg`, with `metadata.json`."""

import csv
import os
import pathlib

import numpy as np

from rlf_jax.data import poses
from rlf_jax.data.formats import contents, folders
from rlf_jax.data.listing import Listing
from rlf_jax.data.pictures import StoredPictures
from rlf_jax.data.settings import ReadOptions
from rlf_jax.errors import UserError

_SPLITS = {"train": "", "test": "ood"}


def read(path: pathlib.Path, settings: ReadOptions) -> Listing | None:
    candidates = folders.subfolders(path)
    models = [folder for folder in candidates if (folder / "render").is_dir()]
    if not any((model / "metadata.json").is_file() for model in models):
        return None
    official = _official_splits(path / "train_test_split.csv")
    files, found_poses, objects, conditions, missing = [], [], [], [], []
    for model in models:
        cameras = _cameras(model / "metadata.json")
        for environment in folders.subfolders(model / "render"):
            present = set(os.listdir(environment))
            for index, pose in cameras.items():
                name = f"render_{index}.jpg"
                if name not in present:
                    missing.append(environment / name)
                    continue
                files.append(f"{environment}/{name}")
                found_poses.append(pose)
                objects.append(model.name)
                conditions.append(environment.name)
    if not files:
        raise UserError(f"{path} has no <model>/render/<environment>/render_<view>.jpg")
    unlisted = [model.name for model in models if model.name not in official]
    others = sorted(folder.name for folder in set(candidates) - set(models))
    return Listing(
        source="ABO-Material",
        pictures=StoredPictures.from_files(files),
        poses=np.stack(found_poses),
        objects=objects,
        conditions=conditions,
        splits=[official.get(name, "") for name in objects],
        notes=folders.counted(missing, "views have no image and are skipped")
        + folders.counted(others, "folders have no render/ and are ignored")
        + folders.counted(unlisted, "models are in no train_test_split.csv; the seed splits them"),
    )


def _cameras(metadata: pathlib.Path) -> dict[object, np.ndarray]:
    if not metadata.is_file():
        raise UserError(f"{metadata} is missing")
    return {
        view.get("index", n): poses.from_camera_to_world(view.get("pose"), f"{metadata}, view {n}")
        for n, view in enumerate(contents.records(contents.read_json(metadata), "views", metadata))
    }


def _official_splits(table: pathlib.Path) -> dict[str, str]:
    if not table.is_file():
        return {}
    splits = {}
    for line, row in enumerate(csv.reader(contents.read_text(table).splitlines()[1:]), start=2):
        model, split, *_ = [cell.strip() for cell in [*row, "", ""]]
        if split.lower() in _SPLITS:
            splits[model] = _SPLITS[split.lower()]
        elif model or split:
            raise UserError(
                f"{table}, line {line}: expected a model id, a comma, and train or test"
            )
    return splits
