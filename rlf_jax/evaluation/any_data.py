"""Scoring a model on any views."""

import logging
from collections.abc import Sequence

import numpy as np

from rlf_jax import limits
from rlf_jax.config import build
from rlf_jax.data import arrays
from rlf_jax.data.pairs import Pairs, evaluation_pairs, fixed_source_pairs
from rlf_jax.data.seen import NOTHING, Seen
from rlf_jax.data.splits import OOD, Split, paired
from rlf_jax.data.views import NO_SPLIT, Views
from rlf_jax.errors import UserError
from rlf_jax.evaluation import perceptual, scoring
from rlf_jax.groups import Group
from rlf_jax.model import Model

_log = logging.getLogger(__name__)


class Scores(dict[str, dict[str, float]]):
    """`scores[row][measure]`, with the standard error over objects at `<measure>_stderr`.

    Attributes:
        objects: The names of the objects that were scored.
        by_object: `by_object[row][measure]` has one value for each of them.
    """

    objects: tuple[str, ...]
    by_object: dict[str, dict[str, np.ndarray]]


def evaluate(
    model: Model,
    views: Views,
    *,
    sources: Sequence[int] | None = None,
    pairs: int = 2000,
    seed: int = 0,
    batch_size: int = 128,
    lpips: bool = False,
    include_trained: bool = False,
) -> Scores:
    """Scores a model on those of the views that it has not trained on, and writes nothing.

    The rows are `model`, and the references `copy_source`, `mean_image` and `target_latent`, with
    `blend_sources` and `optical_flow` for several sources. A picture that the model trained on is
    recognised under any name and size. It is not scored, but it may be one of `sources`.

    Args:
        model: From `train` or `load`.
        views: They are scaled to the model's image size, if theirs differs.
        sources: These views of each object, counted from 0, are fused to predict all of its others.
            By default there is one source, drawn at random for each pair.
        pairs: The most random pairs, shared evenly among the objects.
        seed: Draws those pairs.
        batch_size: Pairs that are scored at a time.
        lpips: Also measures LPIPS, which needs its extra.
        include_trained: Also scores the pictures that the model trained on.
    """
    network, reason = perceptual.network(lpips, model.image_shape[0])
    if lpips and network is None:
        raise UserError(reason)
    views = for_model(model, views)
    seen = NOTHING if include_trained or model.seen is None else model.seen
    if not seen.is_complete:
        _log.warning("This model has no full record of its training, so these views may be in it")
    chosen = unseen_pairs(views, seen, model.group, sources, pairs, seed, "include_trained=True")
    found = scoring.Scorer({"model": model}, views, batch_size, network)(chosen)
    scores = Scores(found.table())
    scores.objects = tuple(views.object_names[number] for number in np.unique(found.objects))
    scores.by_object = {
        row: {name: found.object_means(values) for name, values in measures.items()}
        for row, measures in found.per_pair.items()
    }
    return scores


def for_model(model: Model, views: Views) -> Views:
    return build.posed_in(model.group, arrays.fitted(views, model.image_shape))


def unseen_pairs(
    views: Views,
    seen: Seen,
    group: Group,
    sources: Sequence[int] | None,
    most: int,
    seed: int,
    remedy: str,
) -> Pairs:
    """Of all views but the trained ones, which may only be fixed sources.

    `remedy` is how the caller's user asks for those to be scored.
    """
    trained = seen.trained_on(views)
    # Fixed sources are counted among all of an object's views.
    split = paired(views, np.where(trained & (sources is None), NO_SPLIT, OOD))
    if trained.any():
        if np.all(trained | (split.labels == NO_SPLIT)):
            raise _all_trained(views, remedy)
        _log.warning("%d pictures are not scored, as the model trained on them", trained.sum())
    pairs = chosen_pairs(split, group, "ood", sources, most, seed)
    if trained[pairs.target].all():
        raise _all_trained(views, remedy)
    return pairs.take(~trained[pairs.target])


def _all_trained(views: Views, remedy: str) -> UserError:
    return UserError(
        f"the model has trained on the pictures in {views.source}, so they say nothing of unseen "
        f"ones; give other data, or score these anyway with {remedy}"
    )


def chosen_pairs(
    split: Split, group: Group, name: str, sources: Sequence[int] | None, most: int, seed: int
) -> Pairs:
    if not len(split.members(name)):
        raise UserError(f"there are no two views of one object to score in {split.views.source}")
    if sources is not None:
        return fixed_source_pairs(split, group, name, sources)
    if most < 1:
        raise UserError(f"pairs must be 1 or more, got {most}")
    limits.check(most, limits.PAIRS, "the number of pairs")
    return evaluation_pairs(split, group, name, most, seed)
