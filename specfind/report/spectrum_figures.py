"""One spectrum as a quasar (SQUEzE's Figure 2) or as a lens (GaSNet's Figure 14)."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from specfind.core.constants import SPEED_OF_LIGHT
from specfind.core.identifiers import identifiers_of
from specfind.core.lines import SOURCE_LINES
from specfind.core.spectra import Spectra, checked_spectra
from specfind.core.tables import names_of
from specfind.report import markers
from specfind.report.figure_style import INK, set_heading, styled
from specfind.report.spectrum_panels import (
    WAVE_LABEL,
    draw_markers,
    draw_spectrum,
    marker_legend,
    spectrum_legend,
)
from specfind.report.stage_views import rivals_of
from specfind.report.trace import Trace
from specfind.report.views import View, flag_names
from specfind.squeze.lines import Line
from specfind.squeze.model import Model
from specfind.squeze.stage import SquezeConfig, SquezeStage

WIDTH = 10.0  # inches
QUASAR_SMOOTHING, LENS_SMOOTHING = 300.0, 100.0  # km/s
CLOSE_UP_SMOOTHING, CLOSE_UP_REACH = 60.0, 2000.0  # km/s
PEAK_WINDOW: dict[str, Any] = {"color": markers.VERMILION, "alpha": 0.22, "linewidth": 0}
SIDE_WINDOW: dict[str, Any] = {"color": markers.BLUE, "alpha": 0.12, "linewidth": 0}


@styled()
def quasar_figure(spectrum: Spectra, row: np.ndarray, model: Model | None = None) -> Figure:
    """The peaks and lines; below, the line windows at the reported redshift and at each rival.

    spectrum: a batch of one. row: its row of the squeze stage's result.
    model: the stage's, whose peaks and windows are drawn; by default the shipped one.
    """
    model, spectrum = model or SquezeStage(SquezeConfig()).model, checked_spectra(spectrum)
    trace, z = Trace.of(spectrum), float(row["Z"])
    smooth = trace.smoothed(QUASAR_SMOOTHING)
    trials = [(z, float(row["PROB"])), *rivals_of(row)] if np.isfinite(z) else []
    figure = Figure(figsize=(WIDTH, 3.9 + 1.1 * len(trials)))
    heights = [3, *[1] * len(trials)]
    top, *below = figure.subplots(
        len(heights), sharex=True, height_ratios=heights, squeeze=False
    ).flat
    draw_spectrum(top, trace, smooth)
    draw_markers(top, markers.QUASAR_MARKERS, z, "above")
    legend = spectrum_legend(QUASAR_SMOOTHING)
    if trials:
        legend += _draw_peaks(top, spectrum, row, model)
        legend += [
            Patch(**PEAK_WINDOW, label="line window"),
            Patch(**SIDE_WINDOW, label="continuum"),
        ]
    for rank, (axes, (trial_z, probability)) in enumerate(zip(below, trials, strict=True)):
        draw_spectrum(axes, trace, smooth, smooth_only=True)
        _draw_windows(axes, model.finder.recipe.lines, trial_z)
        draw_markers(axes, markers.QUASAR_MARKERS, trial_z, "above")
        role = f"Rival {rank}" if rank else "Reported"
        axes.text(
            1.008, 0.5, f"{role}\nz = {trial_z:.3f}\nP = {probability:.3f}",
            transform=axes.transAxes, va="center", fontsize=8, linespacing=1.4,
        )  # fmt: skip
    figure.axes[-1].set_xlabel(WAVE_LABEL)
    _finish(figure, spectrum, row, _quasar_facts(row), legend)
    return figure


@styled()
def lens_figure(spectrum: Spectra, row: np.ndarray) -> Figure:
    """The lines of source, galaxy and sky; below, a close-up of each line of the source.

    spectrum: a batch of one. row: its row of the gasnet stage's result.
    """
    trace, z_source, z_lens = Trace.of(spectrum), float(row["Z_SOURCE"]), float(row["Z_LENS"])
    marked = (
        (markers.SOURCE_MARKERS, z_source, "above", "source"),
        (markers.GALAXY_MARKERS, z_lens, "inside", "galaxy"),
        (markers.SKY_MARKERS, 0.0, None, "sky"),
    )
    waves = {name: rest * (1 + z_source) for name, rest in SOURCE_LINES.items()}
    waves = {name: wave for name, wave in waves.items() if trace.wave[0] < wave < trace.wave[-1]}
    figure = Figure(figsize=(WIDTH, 5.6 if waves else 3.9))
    grid = figure.add_gridspec(
        1 + bool(waves), max(len(waves), 1), height_ratios=[2, 1][: 1 + bool(waves)]
    )
    top = figure.add_subplot(grid[0, :], xlabel=None if waves else WAVE_LABEL)
    draw_spectrum(top, trace, trace.smoothed(LENS_SMOOTHING))
    for lines, z, labels, _ in marked:
        draw_markers(top, lines, z, labels)

    smooth, reach = trace.smoothed(CLOSE_UP_SMOOTHING), CLOSE_UP_REACH / SPEED_OF_LIGHT
    strengths = dict(zip(SOURCE_LINES, row["LINE_SNR"], strict=True))
    for column, (name, wave) in enumerate(waves.items()):
        axes = figure.add_subplot(grid[1, column])
        draw_spectrum(axes, trace, smooth, (wave * (1 - reach), wave * (1 + reach)))
        for lines, z, _, _ in marked:
            draw_markers(axes, lines, z)
        strength = f", S/N {strengths[name]:.1f}" if np.isfinite(strengths[name]) else ""
        axes.set_title(markers.SOURCE_LABELS[name] + strength, fontsize=8)
        axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 4, 5, 10]))
        axes.set_xlabel("Wavelength (Å)")
    legend = spectrum_legend(LENS_SMOOTHING)
    legend += [marker_legend(lines, label) for lines, z, _, label in marked if np.isfinite(z)]
    _finish(figure, spectrum, row, _lens_facts(row), legend)
    return figure


@styled()
def find_figure(spectrum: Spectra, row: np.ndarray, view: View) -> Figure:
    """A spectrum, with the lines at the redshift of any stage's row."""
    trace, decision = Trace.of(spectrum), view.decision
    figure = Figure(figsize=(WIDTH, 3.9))
    axes = figure.add_subplot(xlabel=WAVE_LABEL)
    draw_spectrum(axes, trace, trace.smoothed(QUASAR_SMOOTHING))
    draw_markers(axes, markers.MARKERS[view.lines], float(row[decision.redshift]), "above")
    facts = [f"{'Selected' if row[decision.column] else 'Not selected'} as {view.words(row)}"]
    _finish(figure, spectrum, row, facts, spectrum_legend(QUASAR_SMOOTHING))
    return figure


def _draw_peaks(axes: Axes, spectrum: Spectra, row: np.ndarray, model: Model) -> list[Artist]:
    recipe = model.finder.recipe
    trials = model.finder.on_grid(spectrum.wave).find(spectrum[0])
    peaks = np.unique(((1 + trials.z_try) * recipe.trial_waves[trials.lines]).round(1))
    assumed = str(row["ASSUMED_LINE"])
    chosen = [(1 + row["Z_TRY"]) * line.wave for line in recipe.lines if line.name == assumed]
    taken_as = f"peak taken as {markers.QUASAR_LABELS.get(assumed, assumed)}"
    return [
        axes.scatter(
            waves, np.full(len(waves), 0.96), 40, marker="v", facecolor=fill, edgecolor=INK,
            linewidth=0.8, transform=axes.get_xaxis_transform(), zorder=4, label=label,
        )
        for waves, fill, label in ((peaks, "white", "peaks tried"), (chosen, INK, taken_as))
    ]  # fmt: skip


def _draw_windows(axes: Axes, lines: tuple[Line, ...], z: float) -> None:
    """Of the labelled lines only, since all of a model's would cover the whole spectrum."""
    for line in [it for it in lines if it.name in markers.QUASAR_LABELS] or lines:
        windows = (1 + z) * np.reshape(line.windows, (3, 2))
        for window, style in zip(windows, (PEAK_WINDOW, SIDE_WINDOW, SIDE_WINDOW), strict=True):
            axes.axvspan(*window, **style, zorder=0.5)


def _quasar_facts(row: np.ndarray) -> list[str]:
    if np.isnan(row["Z"]):
        return ["No trial redshift"]
    error = f" ± {row['ZERR']:.4f}" if np.isfinite(row["ZERR"]) else ""
    return [
        "Quasar" if row["IS_QSO"] else "Not selected as a quasar",
        f"z = {row['Z']:.4f}{error}",
        f"P = {row['PROB']:.3f}",
        *([f"P(BAL) = {row['PROB_BAL']:.2f}"] if np.isfinite(row["PROB_BAL"]) else []),
    ]


def _lens_facts(row: np.ndarray) -> list[str]:
    wording = {
        "Z_LENS": "galaxy z = {:.4f}",
        "Z_SOURCE": "source z = {:.4f}",
        "P_LENS": "P = {:.3f}",
        "SNR_LINES": "mean line S/N = {:.1f}",
    }
    return [
        "Lens candidate" if row["IS_CANDIDATE"] else "Not selected as a lens",
        *(text.format(row[name]) for name, text in wording.items() if np.isfinite(row[name])),
    ]


def _finish(
    figure: Figure, spectrum: Spectra, row: np.ndarray, facts: list[str], legend: list[Artist]
) -> None:
    ids = spectrum.ids[0]
    who = [f"{name} {value}" for name, value in identifiers_of(ids).items()]
    if "RA" in names_of(ids) and np.isfinite(ids["RA"]):
        who += [f"RA {ids['RA']:.5f}°", f"Dec {ids['DEC']:+.5f}°"]
    flags = [f"flags: {', '.join(flag_names(row))}"] if row["FLAGS"] else []
    set_heading(figure, "    ".join(who), "    ".join(facts + flags))
    figure.supylabel(f"Flux ({spectrum.instrument.flux_unit})")
    figure.legend(
        handles=legend, loc="outside lower center", ncols=len(legend), columnspacing=1.4,
        handletextpad=0.5,
    )  # fmt: skip
