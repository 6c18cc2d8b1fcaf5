"""The report's plots. Each is as wide as a paper's column, and so as a phone."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rlf_jax.report import tables
from rlf_jax.report.examples import Shown

STYLE: Any = {
    "font.size": 9,
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts, which are the default.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_INCHES = 3.4, 2.5
_BASE: dict[str, Any] = {"color": "#d55e00", "marker": "s", "linestyle": "--", "markersize": 3}
_FLOW: dict[str, Any] = {"color": "#0072b2", "marker": "o", "markersize": 3}
_LATENTS: dict[str, dict[str, Any]] = {"base": _BASE, "flow": _FLOW}
_GREY = "#666666"


def by_angle(scores: Mapping[str, Any], methods: Sequence[str], measure: str) -> Figure:
    label, ticks = tables.COLUMNS[measure][0], range(0, 181, 45)
    figure, axes = _plot(xlabel="rotation from the input (°)", ylabel=label)
    for method, style in zip(methods[::-1], (_FLOW, _BASE), strict=False):
        axes.plot(scores["degrees"], scores[method][measure], label=method, **style)
    axes.set(xticks=ticks)
    axes.legend()
    return figure


def energy(by_degree: Mapping[str, list[float]]) -> Figure:
    figure, axes = _plot(xlabel="degree", ylabel="share of the energy")
    axes.bar(range(len(by_degree["energy"])), by_degree["energy"], color=_GREY)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def error(by_degree: Mapping[str, list[float]]) -> Figure:
    figure, axes = _plot(xlabel="degree", ylabel="squared error / energy")
    for name, style in _LATENTS.items():
        if name in by_degree:
            axes.plot(by_degree[name], label=name, **style)
    axes.set(ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    return figure


def trajectory(orbit: Shown, degree_one: slice) -> Figure:
    """Degree 1 of an object's strongest channel, on its circle or sphere."""
    on_sphere = degree_one.stop - degree_one.start == 3
    figure, axes = _plot(projection="3d" if on_sphere else None)
    vectors = {name: z[:, degree_one] for name, z in orbit.latents.items()}
    channel = np.square(vectors["target"]).sum(axis=(0, 1)).argmax()
    radius = max(np.linalg.norm(vectors["base"][0, :, channel]), 1e-30)
    points = {name: z[..., channel].T / radius for name, z in vectors.items()}
    base, true = points["base"], points["target"]
    turn = np.linspace(0, 2 * np.pi, 97)
    circle = np.stack([np.cos(turn), np.sin(turn), 0 * turn])
    for shift in range(3 if on_sphere else 1):
        axes.plot(*np.roll(circle, shift, axis=0)[: len(true)], color="#cccccc", linewidth=0.8)
    for start, end in zip(base.T, true.T, strict=True):
        axes.plot(*np.stack([start, end], axis=1), color="#aaaaaa", linewidth=0.5)
    for name, style in _LATENTS.items():
        if name in points:
            axes.plot(*points[name], label=name, **style | {"linestyle": ""})
    axes.plot(*true, "x", color="black", markersize=4, label="true view")
    axes.set_aspect("equal")
    if on_sphere:
        axes.set_box_aspect(None, zoom=1.15)
    axes.set_axis_off()
    figure.set_label(orbit.names[0])
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def training_curves(methods: Mapping[str, Mapping[int, float]]) -> Figure:
    """Of the methods that one section of the config schedules."""
    figure, axes = _plot(xlabel="step", ylabel="loss")
    axes.locator_params("x", integer=True, nbins=5)
    styles = [{"color": _GREY}] if len(methods) == 1 else [_BASE, _FLOW, *[{}] * len(methods)]
    for (method, curve), style in zip(methods.items(), styles, strict=False):
        steps, values = np.array(sorted(curve.items())).T
        axes.plot(steps, values, label=method, **style | {"marker": "." * (len(curve) < 20)})
        if values.max() > 10 * values.min() > 0:
            axes.set(yscale="log")
    if len(methods) > 1:
        axes.legend()
    return figure


def _plot(**options: Any) -> tuple[Figure, Any]:
    figure = Figure(_INCHES, layout="constrained")
    return figure, figure.add_subplot(**options)
