"""Scoring anything that predicts views, on the same fixed pairs."""

import collections
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array

from rlf_jax import devices
from rlf_jax.data import batches
from rlf_jax.data.batches import Batch
from rlf_jax.data.pairs import Pairs, spaced_indices
from rlf_jax.data.views import Views
from rlf_jax.evaluation import scoring
from rlf_jax.evaluation.scoring import Measured

# By row, a function from sources and g to views, with its weights as leaves.
Predictors = Mapping[str, Partial]

_SHOWN = 12


def predictor(model: Any) -> Partial:
    """Of a `Model` or a `Rival`."""
    return Partial(type(model).predict, model)


def untrained(views: Views) -> Predictors:
    """What a user would try without any model."""
    if views.in_plane:
        return {"Turning the pixels": Partial(jax.vmap(batches.turned))}
    return {"Copying the source": Partial(lambda sources, g: sources)}


def measured(
    predictors: Predictors, views: Views, pairs: Pairs, batch_size: int, lpips: Any
) -> Measured:
    batch_size = scoring.pairs_at_once(batch_size, views, lpips)
    measure = devices.RowMap(_measure, (collections.OrderedDict(predictors), lpips), batch_size)
    found = measure(lambda rows: batches.gather(views, pairs.take(rows)), len(pairs.target))
    per_pair = {
        name: {key: values[:, row] for key, values in found.items()}
        for row, name in enumerate(predictors)
    }
    return Measured(per_pair, {}, np.empty(0), views.objects[pairs.target])


def pictures(predictors: Predictors, views: Views, pairs: Pairs) -> dict[str, np.ndarray]:
    """Of evenly spaced pairs, by row."""
    shown = spaced_indices(len(pairs.target), _SHOWN)
    batch = batches.gather(views, pairs.take(shown))
    sources, found, targets = devices.on_host(
        jax.jit(_predicted)(collections.OrderedDict(predictors), batch)
    )
    return {"Source": sources, **dict(zip(predictors, found, strict=True)), "True view": targets}


def _predicted(predictors: Predictors, batch: Batch) -> tuple[Array, Array, Array]:
    sources, targets = jnp.unstack(jnp.asarray(batches.prepare(batch).images), axis=1)
    found = [predict(sources, batch.g) for predict in predictors.values()]
    return sources, jnp.clip(jnp.stack(found), 0, 1), targets


def _measure(shared: tuple[Predictors, Any], batch: Batch) -> dict[str, Array]:
    predictors, lpips = shared
    _, found, targets = _predicted(predictors, batch)
    return {name: x.T for name, x in scoring.picture_measures(found, targets, lpips).items()}
