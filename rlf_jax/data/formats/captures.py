"""What the formats with a camera for each photograph share."""

import dataclasses
import pathlib
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from jaxtyping import Float

from rlf_jax.data import doubts, images
from rlf_jax.data.capture import cameras, masks
from rlf_jax.data.capture.cameras import Lens, Warp
from rlf_jax.data.capture.photographs import Photographs
from rlf_jax.data.formats import folders, sidecars
from rlf_jax.data.listing import Listing
from rlf_jax.data.settings import Framing, ReadOptions
from rlf_jax.errors import UserError

_QUARTER_TURNS = {1: 0, 8: 1, 3: 2, 6: 3}  # By EXIF orientation. The other four mirror.
# Cameras are ideal if the point of interest strays from the picture's centre, and its apparent
# size from the median, by less than this share.
_IDEAL_WITHIN = 0.02
_SEEN_BY_AT_LEAST = 0.75
_WELL_AIMED = 0.9


@dataclasses.dataclass(frozen=True)
class Photo:
    """An image file, and the pose and the position of its camera."""

    file: pathlib.Path
    pose: Float[np.ndarray, "3 3"]
    position: Float[np.ndarray, "3"]
    lens: Lens | None
    split: str = ""
    mask: pathlib.Path | None = None
    warp: Warp | None = None


def listing(
    source: str,
    scenes: Mapping[pathlib.Path, Sequence[Photo]],
    root: pathlib.Path,
    settings: ReadOptions,
    notes: Sequence[str],
) -> Listing:
    """One object for each scene, which is a folder at or below `root`."""
    notes, objects = list(notes), []
    photos: list[Photo] = []
    for scene, taken in scenes.items():
        if settings.check_poses:
            _check_cameras(scene, taken)
        kept = _recentred(scene, taken, settings.framing, notes) if settings.warp else taken
        photos += kept
        name = scene.resolve().name if len(scenes) == 1 else scene.relative_to(root).as_posix()
        objects += [name] * len(kept)
    files = [photo.file for photo in photos]
    mask_files = [photo.mask for photo in photos]
    if any(mask_files):
        bare = [photo.file for photo in photos if not photo.mask]
        notes += folders.counted(bare, "images have no mask, and keep their background")
    else:
        mask_files, mask_notes = sidecars.find_masks(files, root, settings)
        notes += mask_notes
    return Listing(
        source=source,
        pictures=Photographs(files, mask_files, [photo.warp for photo in photos], posed=True),
        poses=np.stack([photo.pose for photo in photos]),
        objects=objects,
        splits=[photo.split for photo in photos],
        notes=notes,
    )


def header(file: pathlib.Path) -> tuple[tuple[int, int], int]:
    """The size of the stored picture, and its EXIF orientation."""
    with images.opened(file) as image:
        return images.stored_size(image), images.orientation(image)


def panorama(model: str, where: str) -> UserError:
    return UserError(
        f"{where}: the camera model {model} is a panorama's, and is not read; cut out perspective "
        "views that face the object, and give their cameras"
    )


def upright(photo: Photo, size: tuple[int, int], orientation: int) -> Photo:
    """The photo with its camera turned as the EXIF tag turns its picture.

    Pose files are made on the stored pixels, unless their width and height say otherwise.
    """
    if photo.lens:
        shape = photo.lens.size[0] / photo.lens.size[1]
        if not masks.same_shape(shape, size[0] / size[1]):
            if orientation > 4 and masks.same_shape(shape, size[1] / size[0]):
                return photo
            # It has been cropped or turned since, so the lens is no longer known.
            photo = dataclasses.replace(photo, lens=None)
    if orientation == 1:
        return photo
    if orientation not in _QUARTER_TURNS:
        raise UserError(
            f"{photo.file}: its EXIF orientation {orientation} mirrors it, and no pose can follow "
            "that; remove the tag"
        )
    turned = Lens(size, (1, 1), (0, 0)) if photo.lens is None else photo.lens
    turned = dataclasses.replace(turned, quarter_turns=_QUARTER_TURNS[orientation])
    return dataclasses.replace(photo, pose=turned.turn @ photo.pose, lens=photo.lens and turned)


def levelled(photos: Sequence[Photo]) -> list[Photo]:
    """The scene with Z up. A reconstructed world lies any way up, and azimuths are about Z."""
    level = cameras.levelling(np.stack([photo.pose for photo in photos]))
    return [
        dataclasses.replace(photo, pose=photo.pose @ level.T, position=level @ photo.position)
        for photo in photos
    ]


def _check_cameras(scene: pathlib.Path, photos: Sequence[Photo]) -> None:
    """Refuses cameras that circle an object only in another convention, or not at all."""
    poses = np.stack([photo.pose for photo in photos])
    positions = np.stack([photo.position for photo in photos])
    if len(photos) < 4:
        return
    inverse = poses.swapaxes(1, 2), -np.einsum("nij,nj->ni", poses, positions)
    if _aim(*inverse) > _WELL_AIMED > _aim(poses, positions):
        raise doubts.about_poses(
            f"the cameras of {scene} look at one point only if their matrices are inverted; the "
            "file seems to be world-to-camera where its format is camera-to-world, or the reverse"
        )
    if (centre := cameras.point_of_interest(poses, positions)) is None:
        raise doubts.about_poses(f"the cameras of {scene} all look one way, and circle no object")
    is_behind = np.einsum("nj,nj->n", poses[:, 2], centre - positions) > 1e-9
    if is_behind.mean() > 0.5:
        raise doubts.about_poses(
            f"the cameras of {scene} look away from each other; the file seems to have OpenCV's "
            "axes (looking along +z with y down) where its format has OpenGL's, or the reverse"
        )


def _recentred(
    scene: pathlib.Path, photos: Sequence[Photo], framing: Framing, notes: list[str]
) -> Sequence[Photo]:
    """The photos as cameras would take them that face one point from one apparent distance."""
    poses = np.stack([photo.pose for photo in photos])
    positions = np.stack([photo.position for photo in photos])
    # A camera that looks elsewhere pulls the point its way, so the second fit goes without it.
    seen = np.ones(len(photos), bool)
    for _ in range(2):
        if (centre := cameras.point_of_interest(poses[seen], positions[seen])) is None:
            return photos
        if not positions.any():
            return photos  # The file gives rotations alone.
        targets = np.einsum("nij,nj->ni", poses, centre - positions)
        places = _places(photos, targets)
        seen = cameras.inside(places)
        if seen.mean() < _SEEN_BY_AT_LEAST:
            notes.append(f"the cameras of {scene} do not look at one point, and are not warped")
            return photos

    distances = np.linalg.norm(targets, axis=1)
    lenses = [photo.lens for photo in photos if photo.lens]
    known = len(lenses) == len(photos)
    radii = distances * ([lens.half_frame(framing) for lens in lenses] if known else 1)
    radius = np.median(radii[seen])
    if (
        max(np.nan_to_num(np.abs(places - 0.5), nan=1).max(), *abs(radii / radius - 1))
        < _IDEAL_WITHIN
    ):
        return photos
    off_centre = np.degrees(np.arccos(np.minimum(-targets[seen, 2] / distances[seen], 1))).max()
    found = (
        f"the cameras of {scene} stand {distances[seen].min():.3g} to {distances[seen].max():.3g} "
        f"units from the point that they look at, and look up to {off_centre:.0f}° off it"
    )
    if not known:
        raise doubts.Doubt(
            f"{found}, and cannot be warped without a focal length that fits the images",
            {"to take the pictures as they are": {"warp": False}},
        )
    notes.append(f"{found}; each image is warped to face it at one apparent distance")
    lost = [photo.file for photo, sees in zip(photos, seen, strict=True) if not sees]
    notes += folders.counted(lost, "images do not show that point and are skipped")
    kept = np.flatnonzero(seen).tolist()
    return [
        dataclasses.replace(
            photos[index],
            pose=turn @ poses[index],
            warp=Warp(lenses[index], turn, float(radius / distances[index])),
        )
        for index, turn in zip(kept, cameras.facing(targets[seen]), strict=True)
    ]


def _places(photos: Sequence[Photo], targets: np.ndarray) -> np.ndarray:
    """Where each photo shows its target. An unknown lens counts as an ordinary one."""
    members: dict[Lens, list[int]] = {}
    for index, photo in enumerate(photos):
        members.setdefault(photo.lens or Lens((1, 1), (1, 1), (0.5, 0.5)), []).append(index)
    places = np.empty((len(photos), 2))
    for lens, indices in members.items():
        places[indices] = lens.project(targets[indices])
    return places


def _aim(poses: np.ndarray, positions: np.ndarray) -> float:
    """1 if the cameras' axes meet in a point. Cameras that all stand in one place get less."""
    if (centre := cameras.point_of_interest(poses, positions)) is None:
        return 0.0
    targets = np.einsum("nij,nj->ni", poses, centre - positions)
    return float(np.mean(np.abs(targets[:, 2]) / (np.linalg.norm(targets, axis=1) + 1e-9)))


def scenes(
    path: pathlib.Path,
    find: Callable[[pathlib.Path], list[pathlib.Path]],
    wanted: str,
    notes: list[str],
) -> dict[pathlib.Path, list[pathlib.Path]]:
    """The camera files of a scene, or of each scene in a folder. Other folders get a note."""
    if own := find(path):
        return {path: own}
    found = {folder: find(folder) for folder in folders.subfolders(path)}
    others = [folder.name for folder, files in found.items() if not files]
    notes += folders.counted(others, f"folders have no {wanted} and are ignored")
    return {folder: files for folder, files in found.items() if files}
