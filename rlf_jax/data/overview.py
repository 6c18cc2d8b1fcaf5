"""A contact sheet and a plot of the poses, in which a wrong convention is easy to see."""

import dataclasses
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure, SubFigure
from PIL import Image

from rlf_jax.data import poses
from rlf_jax.data.splits import Split
from rlf_jax.data.views import SPLITS, Views

_ROWS, _COLUMNS = 5, 10
_MOST_POINTS = 3000


def draw(split: Split) -> Image.Image:
    if split.views.group_name == "so2xso2":
        turns = dataclasses.replace(split.views, poses=split.views.poses[:, 0])
        split = Split(turns, split.labels)
    rows = _sheet_rows(split.views)
    heights = [1.35 * len(rows), 3.8]
    figure = Figure(figsize=(12, sum(heights)), layout="constrained")
    sheet, plots = figure.subfigures(2, 1, height_ratios=heights, squeeze=False)[:, 0]
    _contact_sheet(sheet, split.views, rows)
    _pose_plots(plots, split)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _sheet_rows(views: Views) -> list[np.ndarray]:
    """For a few orbits, views in order of pose, so that neighbours should look alike."""
    if views.in_plane:
        return list(np.array_split(_spread(np.arange(len(views)), 3 * _COLUMNS), 3))
    orbits, rows = views.orbits, []
    chosen = _spread(np.unique(orbits), _ROWS)
    for orbit in chosen:
        members = np.flatnonzero(orbits == orbit)
        if views.group_name == "so2":
            rows.append(_spread(members[np.argsort(views.poses[members])], _COLUMNS))
            continue
        azimuth, elevation = poses.camera_degrees(views.poses[members])
        # With few objects there is room for several rings of elevation.
        for ring in np.array_split(np.argsort(-elevation), max(1, 3 // len(chosen))):
            rows.append(_spread(members[ring[np.argsort(azimuth[ring] % 360)]], _COLUMNS))
    return [row for row in rows if len(row)]


def _contact_sheet(figure: SubFigure, views: Views, rows: list[np.ndarray]) -> None:
    grid = figure.add_gridspec(len(rows), _COLUMNS)
    for row, members in enumerate(rows):
        for column, view in enumerate(members):
            axes = figure.add_subplot(grid[row, column], xticks=[], yticks=[])
            axes.imshow(views.images[view].squeeze(), cmap="gray", vmin=0, vmax=255)
            axes.set_title("" if views.in_plane else _caption(views.poses[view]), fontsize=8)
            if column == 0 and not views.in_plane:
                name = views.object_names[views.objects[view]]
                axes.set_ylabel(name[-18:], fontsize=8, parse_math=False)


def _pose_plots(figure: SubFigure, split: Split) -> None:
    views = split.views
    if views.in_plane:
        figure.text(
            0.5, 0.5, "Each picture is turned in the plane, at uniform angles.", ha="center"
        )
        return
    where, tilt = (
        figure.subplots(1, 2, width_ratios=[3, 2])
        if views.group_name == "so3"
        else (figure.subplots(), None)
    )
    for label, name in enumerate(SPLITS):
        members = _spread(np.flatnonzero(split.labels == label), _MOST_POINTS)
        if not len(members):
            continue
        style: dict[str, Any] = {"s": 36 / (1 + label), "color": f"C{label}", "label": name}
        if tilt is None:
            where.scatter(np.degrees(views.poses[members]), views.objects[members], **style)
            where.set(xlabel="angle (°)", ylabel="object")
            continue
        azimuth, elevation = poses.camera_degrees(views.poses[members])
        where.scatter(azimuth.round(3) % 360, elevation, **style)
        where.set(xlabel="azimuth (°)", ylabel="elevation (°)", xlim=(-5, 365), ylim=(-95, 95))
        tilt.scatter(*views.poses[members, :2, 2].T, **style)
        tilt.set(xlim=(-1.1, 1.1), ylim=(-1.1, 1.1), aspect=1)
        tilt.set_xlabel("where world Z points in the picture\n(upright cameras: straight up)")
    where.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(SPLITS), frameon=False)


def _caption(pose: np.ndarray) -> str:
    if pose.ndim == 0:
        return f"{np.degrees(pose):.0f}°"
    azimuth, elevation = poses.camera_degrees(pose)
    return f"az {round(float(azimuth)) % 360}° el {round(float(elevation))}°"


def _spread(items: np.ndarray, most: int) -> np.ndarray:
    count = min(most, len(items))
    return items[np.arange(count) * len(items) // max(count, 1)]
