"""The report's plots, at the width of a paper's page."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rlf_jax.report.examples import Shown

_PAGE_WIDTH = 7.0
_BASE: dict[str, Any] = {"color": "#d55e00", "marker": "s", "linestyle": "--", "markersize": 3}
_FLOW: dict[str, Any] = {"color": "#0072b2", "marker": "o", "markersize": 3}
_LATENTS: dict[str, dict[str, Any]] = {"base": _BASE, "flow": _FLOW}
_GREY = "#666666"


def error_against_angle(by_angle: Mapping[str, Any], methods: Sequence[str]) -> Figure:
    figure, panels = _row(2)
    measures = {"psnr": "PSNR (dB)", "angle_error_degrees": "angle error (°)"}
    for panel, (measure, label) in zip(panels, measures.items(), strict=True):
        for method, style in zip(methods[::-1], (_FLOW, _BASE), strict=False):
            panel.plot(by_angle["degrees"], by_angle[method][measure], label=method, **style)
        panel.set(xlabel="rotation from the source (°)", ylabel=label, xticks=range(0, 181, 45))
    panels[0].legend(frameon=False)
    return figure


def degrees(by_degree: Mapping[str, list[float]]) -> Figure:
    figure, (energy, error) = _row(2)
    energy.bar(range(len(by_degree["energy"])), by_degree["energy"], color=_GREY)
    energy.set(xlabel="degree", ylabel="share of the energy")
    for name, style in _LATENTS.items():
        if name in by_degree:
            error.plot(by_degree[name], label=name, **style)
    error.set(xlabel="degree", ylabel="misalignment / energy", ylim=(0, None))
    error.legend(frameon=False)
    for panel in (energy, error):
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def trajectories(orbits: Sequence[Shown], degree_one: slice) -> Figure:
    """Degree 1 of each object's strongest channel, on its circle or sphere."""
    on_sphere = degree_one.stop - degree_one.start == 3
    figure, panels = _row(len(orbits), 2.8, projection="3d" if on_sphere else None)
    for panel, orbit in zip(panels, orbits, strict=True):
        vectors = {name: z[:, degree_one] for name, z in orbit.latents.items()}
        channel = np.square(vectors["target"]).sum(axis=(0, 1)).argmax()
        radius = max(np.linalg.norm(vectors["base"][0, :, channel]), 1e-30)
        points = {name: z[..., channel].T / radius for name, z in vectors.items()}
        base, true = points["base"], points["target"]
        turn = np.linspace(0, 2 * np.pi, 97)
        circle = np.stack([np.cos(turn), np.sin(turn), 0 * turn])
        for shift in range(3 if on_sphere else 1):
            panel.plot(*np.roll(circle, shift, axis=0)[: len(true)], color="#cccccc", linewidth=0.8)
        for start, end in zip(base.T, true.T, strict=True):
            panel.plot(*np.stack([start, end], axis=1), color="#aaaaaa", linewidth=0.5)
        for name, style in _LATENTS.items():
            if name in points:
                panel.plot(*points[name], label=name, **style | {"linestyle": ""})
        panel.plot(*true, "x", color="black", markersize=4, label="target")
        panel.set_aspect("equal")
        if on_sphere:
            panel.set_box_aspect(None, zoom=1.4)
        panel.set_axis_off()
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    return figure


def training_curves(losses: Mapping[str, Mapping[str, Mapping[int, float]]]) -> Figure:
    """A panel for each section of the config, with a curve for each method that it schedules."""
    figure, panels = _row(len(losses))
    for panel, (section, methods) in zip(panels, losses.items(), strict=True):
        styles = [{"color": _GREY}] if len(methods) == 1 else [_BASE, _FLOW, *[{}] * len(methods)]
        for (method, curve), style in zip(methods.items(), styles, strict=False):
            steps, values = np.array(sorted(curve.items())).reshape(-1, 2).T
            panel.plot(steps, values, label=method, **style | {"marker": "." * (len(curve) < 20)})
        panel.set(title=section, xlabel="step")
        if len(methods) > 1:
            panel.legend(frameon=False)
        if not any(methods.values()):
            panel.set(title=f"{section}: no log here", xticks=[], yticks=[])
    panels[0].set(ylabel="loss", yscale="log" if len(panels[0].lines[0].get_xdata()) else "linear")
    return figure


def _row(count: int, height: float = 2.4, **options: Any) -> tuple[Figure, np.ndarray]:
    figure = Figure((_PAGE_WIDTH, height), layout="constrained")
    return figure, figure.subplots(1, count, squeeze=False, subplot_kw=options)[0]
