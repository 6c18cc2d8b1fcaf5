"""What the report shows of single objects. They are evenly spaced, never chosen by their score."""

from typing import Any, NamedTuple

import jax
import numpy as np

from rlf_jax import devices
from rlf_jax.data import batches, poses
from rlf_jax.data.pairs import Pairs
from rlf_jax.data.views import Views
from rlf_jax.evaluation import scoring
from rlf_jax.groups import rotations

COLUMNS = 12
_FRAMES, _TURNING_OBJECTS, _TRACED_OBJECTS = 24, 4, 3


class Shown(NamedTuple):
    """Some pairs' objects and angles, with their images and degree-1 latents by method."""

    names: list[str]
    degrees: np.ndarray
    pictures: dict[str, np.ndarray]
    vectors: dict[str, np.ndarray]


def grid(models: scoring.Models, views: Views, pairs: Pairs) -> Shown:
    return _show(models, views, pairs.take(_spread(len(pairs.source), COLUMNS)))


def turns(models: scoring.Models, views: Views, pairs: Pairs) -> list[Shown]:
    """For a few sources, the frames of a turn about the object's vertical, or of the sweep."""
    shown = []
    for row in _one_for_each_object(views, pairs, _TURNING_OBJECTS):
        pose, g = views.poses[pairs.source[row]], np.linspace(0, 2 * np.pi, _FRAMES, endpoint=False)
        if views.group_name == "so3":
            g = pose @ np.asarray(rotations.about_axis("z", -g)) @ pose.T
        elif sweep := views.sweep_degrees:
            g = np.radians(np.linspace(*sweep, _FRAMES)) - pose
        frames = pairs.take(np.full(_FRAMES, row))._replace(g=g.astype(np.float32))
        shown.append(_show(models, views, frames))
    return shown


def orbits(models: scoring.Models, views: Views, pairs: Pairs) -> list[Shown]:
    """For a few sources, the pairs that lead to the other views of their object."""
    shown = []
    for row in _one_for_each_object(views, pairs, _TRACED_OBJECTS):
        source = pairs.source[row]
        if views.in_plane:
            g = np.linspace(0, 2 * np.pi, _FRAMES, endpoint=False, dtype=np.float32)
            changes: dict[str, Any] = {"g": g, "turns": np.stack([0 * g, g], axis=1)}
        else:
            targets = np.flatnonzero(views.orbits == views.orbits[source])
            if views.group_name == "so2":
                targets = targets[np.argsort(views.poses[targets])]
            targets = targets[_spread(len(targets), _FRAMES)]
            g = poses.relative(views.poses[np.full_like(targets, source)], views.poses[targets])
            changes = {"g": g, "target": targets}
        shown.append(_show(models, views, pairs.take(np.full(len(g), row))._replace(**changes)))
    return shown


def _show(models: scoring.Models, views: Views, pairs: Pairs) -> Shown:
    count = len(pairs.source)
    # Padded to one size, which compiles once.
    chunks = np.resize(np.arange(count), (-(-count // COLUMNS), COLUMNS))
    parts = [_predict(models, batches.gather(views, pairs.take(rows))) for rows in chunks]
    angles, pictures, vectors = jax.tree.map(
        lambda *x: np.concatenate(x)[:count], *devices.on_host(parts)
    )
    names = [views.object_names[number] for number in views.objects[pairs.source]]
    return Shown(names, np.degrees(angles), pictures, vectors)


@jax.jit
def _predict(models: scoring.Models, batch: batches.Batch) -> tuple[Any, ...]:
    group, (pictures, latents) = models["base"].group, scoring.predictions(models, batch)
    wanted = ("copy_source", "base_finetuned", "flow_finetuned", "target")
    vectors = {name: z[:, group.rows(1)] for name, z in latents.items()}
    return group.angle(batch.g), {name: pictures[name] for name in wanted}, vectors


def _one_for_each_object(views: Views, pairs: Pairs, most: int) -> np.ndarray:
    _, firsts = np.unique(views.objects[pairs.source], return_index=True)
    return firsts[_spread(len(firsts), most)]


def _spread(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
