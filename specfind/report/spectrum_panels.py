"""A spectrum, and markers of lines, on one pair of axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from specfind.report.figure_style import INK, PALE, say
from specfind.report.markers import GREEN, ORANGE, PURPLE, Markers, oh_forest
from specfind.report.trace import Trace

WAVE_LABEL = "Observed wavelength (Å, vacuum)"
MASK_COLOUR = "#F7F0B8"
NOISE_BAND: dict[str, Any] = {"color": PURPLE, "alpha": 0.3, "linewidth": 0}
TICK_HEIGHT = 0.035  # of a panel
LABEL_WIDTH = 0.0062  # of a character, as a share of a panel as wide as the figure


def draw_spectrum(
    axes: Axes,
    trace: Trace,
    smoothing: float,
    span: tuple[float, float] | None = None,
    smooth_only: bool = False,
) -> None:
    """Draw all of it with its model, from zero flux upwards; or a close-up of some wavelengths.

    smoothing: in km/s, of the flux and of the model alike.
    """
    shown = trace.between(*span) if span else slice(None)
    wave, flux, noise = trace.wave[shown], trace.flux[shown], trace.noise[shown]
    if not _draw_frame(axes, trace, span):
        return
    smooth = trace.smoothed(smoothing)[shown]
    model = trace.with_flux(trace.model).smoothed(smoothing)[shown]
    typical = float(np.nanmedian(noise))
    if span:
        axes.plot(wave, flux, color="#999999", linewidth=0.6, drawstyle="steps-mid", zorder=2)
        low, high = np.nanmin([smooth, model]) - 2 * typical, np.nanmax([smooth, model]) + typical
        high = max(high, flux[np.nanargmax(smooth)]) + 0.08 * (high - low)
    else:
        if not smooth_only:
            axes.plot(wave, flux, color=PALE, linewidth=0.35, zorder=1)
            axes.plot(wave, noise, color=PURPLE, linewidth=0.45, zorder=2)
        # The noisy ends of a spectrum and the residuals of sky lines must not set the scale.
        sound = smooth[noise <= np.maximum(2 * typical, smooth / 3)]
        low, high = min(0, np.percentile(sound, 0.5)), max(sound.max(), 2 * typical)
        low, high = low - 0.06 * (high - low), high + 0.2 * (high - low)
    axes.plot(wave, smooth, color=INK, linewidth=0.9 if span else 0.6, zorder=3)
    axes.plot(wave, model, color=ORANGE, linewidth=1.2 if span else 0.8, zorder=3.5, gid="model")
    axes.set_ylim(low, high)


def draw_residual(
    axes: Axes, trace: Trace, smoothing: float, span: tuple[float, float] | None = None
) -> None:
    """Draw the smoothed flux less the model, over a band of its 1-sigma noise."""
    shown = trace.between(*span) if span else slice(None)
    residual = trace.with_flux(trace.flux - trace.model)
    if not _draw_frame(axes, trace, span):
        return
    if residual.masked[shown].all():
        axes.set_yticks([])
        say(axes, "no model")
        return
    wave, smooth = trace.wave[shown], residual.smoothed(smoothing)[shown]
    noise = residual.smoothed_noise(smoothing)[shown]
    axes.fill_between(wave, -noise, noise, **NOISE_BAND, zorder=2)
    axes.axhline(0, color=ORANGE, linewidth=0.7, zorder=2.5)
    axes.plot(wave, smooth, color=INK, linewidth=0.9 if span else 0.5, zorder=3, gid="residual")
    typical = float(np.nanmedian(noise))
    sound = smooth[noise <= (np.inf if span else 3 * typical)]  # a noisy end must not set the scale
    low, high = min(sound.min(), -3 * typical), max(sound.max(), 3 * typical)
    axes.set_ylim(low - 0.08 * (high - low), high + 0.08 * (high - low))


def draw_airglow(axes: Axes, height: float = TICK_HEIGHT) -> None:
    """Mark the OH forest, with ticks that rise to this share of the panel."""
    (low, high), waves = axes.get_xlim(), oh_forest()
    pen: Any = {"linewidth": 0.5} if height < 1 else {"linewidth": 2.5, "alpha": 0.18}
    axes.vlines(
        waves[(waves > low) & (waves < high)], 0, height, GREEN, **pen,
        transform=axes.get_xaxis_transform(), zorder=1.4, gid="airglow",
    )  # fmt: skip


def _draw_frame(axes: Axes, trace: Trace, span: tuple[float, float] | None) -> bool:
    """Set the wavelengths and shade the masked ones. Returns whether any data are in view."""
    shown = trace.between(*span) if span else slice(None)
    masked = trace.masked[shown]
    axes.set_xlim(*(span or trace.wave[[0, -1]]))
    changes = np.flatnonzero(np.diff(masked, prepend=False, append=False))
    edges = np.interp(changes - 0.5, np.arange(len(trace.wave)) - (shown.start or 0), trace.wave)
    for start, stop in edges.reshape(-1, 2):
        axes.axvspan(start, stop, color=MASK_COLOUR, linewidth=0.3, zorder=0)
    if masked.all():
        axes.set_yticks([])
        say(axes, "no data")
    return not masked.all()


def spectrum_legend(smoothing: float) -> list[Artist]:
    return [
        Line2D([], [], color=PALE, label="flux"),
        Line2D([], [], color=INK, label=f"smoothed ({smoothing:.0f} km/s)"),
        Line2D([], [], color=ORANGE, label="model"),
        Line2D([], [], color=PURPLE, label="noise"),
        Line2D([], [], color=GREEN, marker="|", linestyle="", label="OH"),
        Patch(color=MASK_COLOUR, label="masked"),
    ]


def draw_markers(axes: Axes, markers: Markers, z: float, labels: str | None = None) -> None:
    """`labels` is "above" the panel, "inside" it, or None."""
    low, high = axes.get_xlim()
    placed = []
    for rest, label in sorted(markers.lines.items()):
        wave = rest * (1 + z)
        if low < wave < high:
            axes.axvline(wave, **_pen(markers), linewidth=0.7, alpha=0.8, zorder=1.5)
            if label:
                placed.append(((wave - low) / (high - low), label))
    if labels:
        _label(axes, placed, markers.colour, labels == "above")


def marker_legend(markers: Markers, label: str) -> Artist:
    return Line2D([], [], **_pen(markers), label=label)


def _pen(markers: Markers) -> dict:
    return {"color": markers.colour, "linestyle": (0, markers.dashes) if markers.dashes else "-"}


def _label(axes: Axes, placed: Sequence[tuple[float, str]], colour: str, above: bool) -> None:
    """A label that would touch the one before it goes on a second row."""
    free_from = -np.inf
    for place, label in placed:
        reach = LABEL_WIDTH * (len(label) + 0.6) / 2
        crowded = place - reach < free_from
        free_from = free_from if crowded else place + reach
        shift = 2 + 10 * crowded
        axes.annotate(
            label, (place, 1), (0, shift if above else -shift - 1),
            xycoords="axes fraction", textcoords="offset points",
            ha="center", va="bottom" if above else "top", color=colour, fontsize=8,
            bbox=None if above else {"color": "white", "pad": 0.6},
        )  # fmt: skip
