"""The one rule for splits: what a model has trained on is never scored as unseen."""

import dataclasses
import logging
from typing import Self

import numpy as np
from jaxtyping import Bool, UInt8

from rlf_jax.data import signatures, splits
from rlf_jax.data.splits import OOD, TEST, TRAIN, VAL, Labels, Split
from rlf_jax.data.views import NO_SPLIT, Views
from rlf_jax.errors import UserError

# In grey levels. One picture can be alike by chance, but not half of an object's pictures.
_SAME, _ALIKE = 1.0, 3.0
_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Seen:
    """The pictures of the objects that a model has trained on, in this run or an earlier one.

    Attributes:
        content: For each picture, its signature and then its split.
        is_complete: False if some of the training left no record.
    """

    content: bytes = dataclasses.field(default=b"", repr=False)
    is_complete: bool = True

    @classmethod
    def of(cls, split: Split) -> Self:
        views, labels = split.views, split.labels
        rows = np.isin(views.objects, views.objects[labels == TRAIN]) & (labels != NO_SPLIT)
        return cls(np.column_stack([views.signatures, labels.astype(np.uint8)])[rows].tobytes())

    @classmethod
    def stored(cls, table: np.ndarray | None, is_complete: object, source: object) -> Self:
        if table is None or table.dtype != np.uint8 or table.shape[1:] != (signatures.BYTES + 1,):
            raise UserError(
                f"{source} is damaged: its record of the training pictures is unreadable"
            )
        return cls(table.tobytes(), is_complete is True)

    @property
    def table(self) -> UInt8[np.ndarray, "pictures 17"]:
        return np.frombuffer(self.content, np.uint8).reshape(-1, signatures.BYTES + 1)

    def __or__(self, other: Self) -> Self:
        both = np.unique(np.concatenate([self.table, other.table]), axis=0)
        return type(self)(both.tobytes(), self.is_complete and other.is_complete)

    def reframed(self, before: Views, after: Views) -> Self:
        """Knows as `after` shows them the pictures that it knows as `before` does."""
        labels = self.labels(before)
        table = np.column_stack([after.signatures, labels.astype(np.uint8)])[labels != NO_SPLIT]
        return self | type(self)(table.tobytes())

    def trained_on(self, views: Views) -> Bool[np.ndarray, " views"]:
        return self.labels(views) == TRAIN

    def labels(self, views: Views) -> Labels:
        """The split that each view was in, or `NO_SPLIT`. Training outranks the others."""
        if not self.content:
            return np.full(len(views), NO_SPLIT, np.int8)
        order = (TRAIN, VAL, TEST)
        known = (self.table[self.table[:, -1] == label, :-1] for label in order)
        apart = np.stack([signatures.distances(views.signatures, x, _ALIKE) for x in known])
        alike = np.bincount(views.objects, np.isfinite(apart).any(axis=0))
        is_known = alike >= np.maximum(2, np.bincount(views.objects) / 2)
        matches = apart <= np.where(is_known[views.objects], _ALIKE, _SAME)
        return np.select(list(matches), order, NO_SPLIT).astype(np.int8)


NOTHING, UNKNOWN = Seen(), Seen(is_complete=False)


def split(views: Views, seen: Seen, seed: int, *, ood: float, val: float, test: float) -> Split:
    """As `splits.draw_split`, but known pictures keep their split, and copies are not held out."""
    earlier, declared = seen.labels(views), views.declared_splits
    is_trained = earlier == TRAIN
    earlier[((earlier == VAL) & (val == 0)) | ((earlier == TEST) & (test == 0))] = TRAIN
    labels = np.where((declared == NO_SPLIT) | is_trained, earlier, declared)
    labels[(labels == OOD) & np.isin(views.objects, views.objects[earlier != NO_SPLIT])] = TEST
    if moved := np.count_nonzero((labels != declared) & (declared != NO_SPLIT)):
        _log.warning(
            "%d views leave the dataset's own split, as the model has trained on them or their "
            "objects",
            moved,
        )
    settled = dataclasses.replace(views, declared_splits=labels)
    labels = splits.draw_split(settled, seed, ood=ood, val=val, test=test).labels
    copies = _copies(views, labels)
    copies |= np.isin(views.objects, views.objects[copies & (labels == OOD)])
    return splits.paired(views, np.where(copies, NO_SPLIT, labels))


def _copies(views: Views, labels: Labels) -> Bool[np.ndarray, " views"]:
    """Held-out pictures that are in training too, as another object's or at the same pose.

    A symmetric object truly looks the same from another pose, so that picture is no copy.
    """

    def matches(*columns: np.ndarray) -> np.ndarray:
        """For each view, how many training views agree with it in these columns."""
        _, index = np.unique(np.column_stack(columns), axis=0, return_inverse=True)
        return np.bincount(index, labels == TRAIN)[index]

    _, picture = np.unique(views.signatures.view(f"V{signatures.BYTES}"), return_inverse=True)
    poses = views.poses.reshape(len(views), -1)
    in_other_object = matches(picture) > matches(picture, views.objects)
    at_same_pose = matches(picture, np.cos(poses).round(4), np.sin(poses).round(4)) > 0
    return (labels > TRAIN) & (in_other_object | at_same_pose)
