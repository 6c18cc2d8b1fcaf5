"""Which views train the model, and which judge it."""

import dataclasses

import numpy as np
from jaxtyping import Int

from rlf_jax.data.views import NO_SPLIT, SPLITS, Views
from rlf_jax.errors import UserError

TRAIN, VAL, TEST, OOD = range(len(SPLITS))
_FEWEST_OBJECTS_FOR_OOD = 3

Labels = Int[np.ndarray, " views"]


@dataclasses.dataclass(frozen=True, eq=False)
class Split:
    """An index into `SPLITS` for each view; `NO_SPLIT` for a view that has no partner."""

    views: Views
    labels: Labels

    def members(self, name: str) -> Int[np.ndarray, " members"]:
        # Every angle of a turned picture is new, so its training pictures are also its test.
        wanted = "train" if name == "test" and self.views.in_plane else name
        return np.flatnonzero(self.labels == SPLITS.index(wanted))

    def counts(self) -> dict[str, dict[str, int]]:
        """Views and objects in each split that has any."""
        return {
            name: {"views": len(members), "objects": len(np.unique(self.views.objects[members]))}
            for name in SPLITS
            if len(members := self.members(name))
        }

    def notes(self) -> list[str]:
        """The views that were left out, and why each empty split is empty."""
        notes = []
        if unpaired := np.count_nonzero(self.labels == NO_SPLIT):
            lost = np.setdiff1d(self.views.objects, self.views.objects[self.labels != NO_SPLIT])
            notes.append(
                f"{unpaired} views are left out, being copies of training pictures or having no "
                f"partner in their object, condition and split; {len(lost)} objects cannot be "
                "paired at all"
            )
        empty = [name for name in SPLITS if not len(self.members(name))]
        return notes + [f"there is no {name} split: {self._why_empty(name)}" for name in empty]

    def _why_empty(self, name: str) -> str:
        objects = len(np.unique(self.views.objects[self.labels != NO_SPLIT]))
        if name == "ood" and objects < _FEWEST_OBJECTS_FOR_OOD:
            counted = "a single object" if objects == 1 else f"{objects} objects"
            return f"the data has {counted}, and holding one out takes {_FEWEST_OBJECTS_FOR_OOD}"
        if np.all(self.views.declared_splits != NO_SPLIT):
            return "the dataset's own split gives it no pair of views"
        if name == "ood":
            return (
                "data.ood_fraction is 0, or every object is trained on, here or by an earlier run"
            )
        return f"data.{name}_fraction is 0, or no object has two views to spare"


def draw_split(
    views: Views, seed: int = 0, *, ood: float = 0.05, val: float = 0.1, test: float = 0.1
) -> Split:
    """Follows the dataset's own split, and draws the rest from the seed.

    `ood` is a share of the objects; `val` and `test` are shares of each other object's views.
    """
    labels = views.declared_splits.copy()
    rng = np.random.default_rng(seed)
    labels[np.isin(views.objects, _ood_objects(views, rng, ood))] = OOD
    if views.in_plane:
        free = rng.permutation(np.flatnonzero(labels == NO_SPLIT))
        labels[free] = TRAIN
        labels[free[: int(val * len(free))]] = VAL
    else:
        _hold_out_views(views, labels, seed, {TEST: test, VAL: val})
    split = paired(views, labels)
    if not np.any(split.labels == TRAIN):
        raise UserError("nothing to train on: no object has two training views in one condition")
    return split


def paired(views: Views, labels: Labels) -> Split:
    """These labels, without the views that have no partner in their orbit and split."""
    has_partner = views.in_plane | (_sizes(views.orbits * (len(SPLITS) + 1) + labels) >= 2)
    return Split(views, np.where(has_partner, labels, NO_SPLIT).astype(np.int8))


def _ood_objects(views: Views, rng: np.random.Generator, share: float) -> np.ndarray:
    declared = views.declared_splits
    unseen = np.unique(views.objects[declared == OOD])
    seen = np.unique(views.objects[(declared != OOD) & (declared != NO_SPLIT)])
    if len(both := np.intersect1d(unseen, seen)):
        name = views.object_names[both[0]]
        raise UserError(f"object {name!r} is marked both ood and train, val or test; choose one")
    pairable = np.unique(views.objects[views.in_plane | (_sizes(views.orbits) >= 2)])
    if len(unseen) or share == 0 or len(pairable) < _FEWEST_OBJECTS_FOR_OOD:
        return unseen
    count = np.clip(round(share * len(pairable)), 1, len(pairable) - 1)
    return rng.permutation(np.setdiff1d(pairable, seen))[:count]


def _hold_out_views(views: Views, labels: Labels, seed: int, shares: dict[int, float]) -> None:
    free = np.flatnonzero(labels == NO_SPLIT)
    orbits = views.orbits[free]
    order = np.argsort(orbits, kind="stable")
    labels[free] = TRAIN
    for orbit in np.split(free[order], np.flatnonzero(np.diff(orbits[order])) + 1):
        if len(orbit) == 0:
            continue
        # Seeded by the object, so that a pose held out in one lighting is held out in all.
        rest = np.random.default_rng([seed, views.objects[orbit[0]]]).permutation(orbit)
        for label, share in shares.items():
            count = max(2, round(share * len(orbit)))
            if share > 0 and len(rest) - count >= max(2, len(orbit) / 2):
                labels[rest[:count]], rest = label, rest[count:]


def _sizes(keys: np.ndarray) -> np.ndarray:
    """For each entry, how many share its key."""
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[inverse]
