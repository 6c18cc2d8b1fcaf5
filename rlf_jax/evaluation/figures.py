"""The report's plots, at the width of a paper's page."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rlf_jax.evaluation.examples import Shown

_PAGE_WIDTH = 7.0
_BASE = {"color": "#d55e00", "label": "base", "marker": "s", "linestyle": "--", "markersize": 3}
_FLOW = {"color": "#0072b2", "label": "corrected", "marker": "o", "markersize": 3}
_GREY = "#666666"


def error_against_angle(by_angle: Mapping[str, Any]) -> Figure:
    figure, panels = _row(2)
    measures = {"psnr": "PSNR (dB)", "angle_error_degrees": "angle error (°)"}
    for panel, (measure, label) in zip(panels, measures.items(), strict=True):
        for method, style in (("base_finetuned", _BASE), ("flow_finetuned", _FLOW)):
            panel.plot(by_angle["degrees"], by_angle[method][measure], **style)
        panel.set(xlabel="rotation from the source (°)", ylabel=label, xticks=range(0, 181, 45))
    panels[0].legend(frameon=False)
    return figure


def degrees(by_degree: Mapping[str, list[float]]) -> Figure:
    figure, (energy, error) = _row(2)
    energy.bar(range(len(by_degree["energy"])), by_degree["energy"], color=_GREY)
    energy.set(xlabel="degree", ylabel="share of the energy")
    error.plot(by_degree["base"], **_BASE)
    error.plot(by_degree["flow"], **_FLOW)
    error.set(xlabel="degree", ylabel="misalignment / energy", ylim=(0, None))
    error.legend(frameon=False)
    for panel in (energy, error):
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def trajectories(orbits: Sequence[Shown]) -> Figure:
    """Degree 1 of each object's strongest channel, on its circle or sphere."""
    on_sphere = orbits[0].vectors["target"].shape[1] == 3
    figure, panels = _row(len(orbits), 2.8, projection="3d" if on_sphere else None)
    for panel, orbit in zip(panels, orbits, strict=True):
        channel = np.square(orbit.vectors["target"]).sum(axis=(0, 1)).argmax()
        radius = max(np.linalg.norm(orbit.vectors["base"][0, :, channel]), 1e-30)
        base, flow, true = (
            orbit.vectors[n][..., channel].T / radius for n in ("base", "flow", "target")
        )
        turn = np.linspace(0, 2 * np.pi, 97)
        circle = np.stack([np.cos(turn), np.sin(turn), 0 * turn])
        for shift in range(3 if on_sphere else 1):
            panel.plot(*np.roll(circle, shift, axis=0)[: len(true)], color="#cccccc", linewidth=0.8)
        for start, end in zip(base.T, true.T, strict=True):
            panel.plot(*np.stack([start, end], axis=1), color="#aaaaaa", linewidth=0.5)
        panel.plot(*base, **_BASE | {"linestyle": ""})
        panel.plot(*flow, **_FLOW | {"linestyle": ""})
        panel.plot(*true, "x", color="black", markersize=4, label="true view")
        panel.set_aspect("equal")
        if on_sphere:
            panel.set_box_aspect(None, zoom=1.4)
        panel.set_axis_off()
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    return figure


def training_curves(losses: Mapping[str, Mapping[int, float]]) -> Figure:
    figure, panels = _row(3)
    grey = {"color": _GREY}
    curves: list[dict[str, Any]] = [
        {"autoencoder": grey},
        {"flow": grey},
        {"decoder_base": _BASE, "decoder_flow": _FLOW},
    ]
    for panel, title, stages in zip(
        panels, ("autoencoder", "flow", "decoders"), curves, strict=True
    ):
        for stage, style in stages.items():
            points = sorted(losses[stage].items())
            steps, values = np.array(points).reshape(-1, 2).T
            panel.plot(steps, values, **style | {"marker": "." if len(points) < 20 else ""})
        panel.set(title=title, xlabel="step")
        if not all(losses[stage] for stage in stages):
            panel.set(title=f"{title}: no log here", xticks=[], yticks=[])
    panels[0].set(ylabel="loss", yscale="log" if losses["autoencoder"] else "linear")
    panels[2].legend(frameon=False)
    return figure


def _row(count: int, height: float = 2.4, **options: Any) -> tuple[Figure, np.ndarray]:
    figure = Figure((_PAGE_WIDTH, height), layout="constrained")
    return figure, figure.subplots(1, count, squeeze=False, subplot_kw=options)[0]
