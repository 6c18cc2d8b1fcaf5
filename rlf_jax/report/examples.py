"""What the report shows of single objects."""

from typing import Any, NamedTuple

import jax
import numpy as np

from rlf_jax import devices
from rlf_jax.data import batches
from rlf_jax.data.pairs import Pairs, spaced_indices
from rlf_jax.data.views import Views
from rlf_jax.evaluation import scoring
from rlf_jax.evaluation.results import Results

COLUMNS = 12
FRAMES, _TURNING_OBJECTS, _TRACED_OBJECTS = 24, 4, 3


class Shown(NamedTuple):
    """Some pairs' objects and angles, with their images and latents by method."""

    names: list[str]
    degrees: np.ndarray
    pictures: dict[str, np.ndarray]
    latents: dict[str, np.ndarray]


def evenly_spaced(results: Results, split: str) -> Shown:
    pairs = results.pairs[split]
    return show(results, pairs.take(spaced_indices(len(pairs.target), COLUMNS)))


def worst(results: Results, split: str) -> Shown:
    """The pairs of the lowest PSNR; of different objects, if there are enough of them."""
    found = results.measured[split]
    order = np.argsort(found.per_pair[results.summary["compared"][-1]]["psnr"])
    _, firsts = np.unique(found.objects[order], return_index=True)
    rows = order[np.sort(firsts)] if len(firsts) >= COLUMNS else order
    return show(results, results.pairs[split].take(rows[:COLUMNS]))


def turns(results: Results, split: str) -> list[Shown]:
    """For a few sources, the frames of a turn about the object's vertical, or of the sweep."""
    views, pairs, shown = results.views, results.pairs[split], []
    for row in _one_for_each_object(views, pairs, _TURNING_OBJECTS):
        pose = views.poses[pairs.source[row]]
        angles = np.linspace(0, 2 * np.pi, FRAMES, endpoint=False)
        if sweep := views.sweep_degrees:
            angles = np.radians(np.linspace(*sweep, FRAMES)) - pose
        try:
            g = np.asarray(scoring.first(results.models).group.turn(pose, np.float32(angles)))
        except NotImplementedError:
            return []
        shown.append(show(results, pairs.take(np.full(FRAMES, row))._replace(g=g)))
    return shown


def orbits(results: Results, split: str) -> list[Shown]:
    """For a few sources, the pairs that lead to the other views of their object."""
    views, pairs, shown = results.views, results.pairs[split], []
    for row in _one_for_each_object(views, pairs, _TRACED_OBJECTS):
        source = pairs.source[row]
        if views.in_plane:
            g: Any = np.linspace(0, 2 * np.pi, FRAMES, endpoint=False, dtype=np.float32)
            changes: dict[str, Any] = {"g": g, "turns": np.stack([0 * g, g], axis=1)}
        else:
            targets = np.flatnonzero(views.orbits == views.orbits[source])
            targets = targets[spaced_indices(len(targets), FRAMES)]
            sources = views.poses[np.full_like(targets, source)]
            g = scoring.first(results.models).group.relative(sources, views.poses[targets])
            changes = {"g": g, "target": targets}
        shown.append(show(results, pairs.take(np.full(len(g), row))._replace(**changes)))
    return shown


def show(results: Results, pairs: Pairs) -> Shown:
    views = results.views
    models = scoring.in_order({name: results.models[name] for name in results.summary["compared"]})
    pictures, latents, angles = devices.in_chunks(
        lambda rows: _predict(models, batches.gather(views, pairs.take(rows))),
        len(pairs.target),
        COLUMNS,
    )
    names = [views.object_names[number] for number in views.objects[pairs.target]]
    return Shown(names, np.degrees(angles), pictures, latents)


_predict = jax.jit(scoring.predictions)


def _one_for_each_object(views: Views, pairs: Pairs, most: int) -> np.ndarray:
    _, firsts = np.unique(views.objects[pairs.target], return_index=True)
    return firsts[spaced_indices(len(firsts), most)]
