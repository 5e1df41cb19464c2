"""One spectrum as a quasar (SQUEzE's Figure 2) or as a lens (GaSNet's Figure 14)."""

from collections.abc import Sequence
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
from specfind.core.positions import iau_names, positions_of
from specfind.core.spectra import Spectra, checked_spectra
from specfind.report import markers
from specfind.report.answers import Answer, best_fit
from specfind.report.figure_style import INK, set_heading, styled
from specfind.report.spectrum_panels import (
    WAVE_LABEL,
    draw_airglow,
    draw_markers,
    draw_residual,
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
RESIDUAL_HEIGHT, RESIDUAL_CAPTION = 0.9, "Residual\n± 1\N{GREEK SMALL LETTER SIGMA}"
MOST_ACROSS = 9  # entries of a legend
QUASAR_SMOOTHING, ANSWER_SMOOTHING, LENS_SMOOTHING = 300.0, 200.0, 100.0  # km/s
CLOSE_UP_SMOOTHING, CLOSE_UP_REACH = 60.0, 2000.0  # km/s
PEAK_WINDOW: dict[str, Any] = {"color": markers.VERMILION, "alpha": 0.22, "linewidth": 0}
SIDE_WINDOW: dict[str, Any] = {"color": markers.BLUE, "alpha": 0.12, "linewidth": 0}


@styled()
def quasar_figure(spectrum: Spectra, row: np.ndarray, model: Model | None = None) -> Figure:
    """Draw a spectrum as a quasar, with its peaks, lines, best fit and residual.

    Below are the line windows at the reported redshift, and at each rival of some probability.

    spectrum: a batch of one. row: its row of the squeze stage's result.
    model: the stage's, whose peaks and windows are drawn; by default the shipped one.
    """
    model, spectrum = model or SquezeStage(SquezeConfig()).model, checked_spectra(spectrum)[0]
    z = float(row["Z"])
    trials = [(z, float(row["PROB"])), *rivals_of(row)] if np.isfinite(z) else []
    figure = Figure(figsize=(WIDTH, 4.7 + 1.1 * len(trials)))
    heights = [3, RESIDUAL_HEIGHT, *[1] * len(trials)]
    top, residual, *below = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    _draw_fit(top, residual, _fitted(spectrum, "QSO", z), QUASAR_SMOOTHING)
    draw_markers(top, markers.QUASAR_MARKERS, z, "above")
    legend = spectrum_legend(QUASAR_SMOOTHING)
    if trials:
        legend += _draw_peaks(top, spectrum, row, model)
        legend += [
            Patch(**PEAK_WINDOW, label="line window"),
            Patch(**SIDE_WINDOW, label="continuum"),
        ]
    for rank, (axes, (trial_z, probability)) in enumerate(zip(below, trials, strict=True)):
        draw_spectrum(axes, _fitted(spectrum, "QSO", trial_z), QUASAR_SMOOTHING, smooth_only=True)
        _draw_windows(axes, model.finder.recipe.lines, trial_z)
        draw_markers(axes, markers.QUASAR_MARKERS, trial_z, "above")
        role = f"Rival {rank}" if rank else "Reported"
        _caption(axes, f"{role}\nz = {trial_z:.3f}\nP = {probability:.3f}")
    figure.axes[-1].set_xlabel(WAVE_LABEL)
    _finish(figure, spectrum, row, _quasar_facts(row), legend)
    return figure


@styled()
def lens_figure(spectrum: Spectra, row: np.ndarray, other: Answer | None = None) -> Figure:
    """Draw a spectrum as a lens, with the galaxy's model and the lines of source, galaxy and sky.

    Below is a close-up of each line of the source, over what is left once the galaxy is taken off.

    spectrum: a batch of one. row: its row of the gasnet stage's result.
    other: someone else's answer, whose lines are marked too.
    """
    spectrum = checked_spectra(spectrum)[0]
    z_source, z_lens = float(row["Z_SOURCE"]), float(row["Z_LENS"])
    trace = _fitted(spectrum, "GALAXY", z_lens)
    marked = [
        (markers.SOURCE_MARKERS, z_source, "above", "source"),
        (markers.GALAXY_MARKERS, z_lens, "inside", "galaxy"),
        (markers.SKY_MARKERS, 0.0, None, "sky"),
    ]
    if other and other.lines == "source":
        marked.append((markers.OTHER_SOURCE_MARKERS, other.z, None, other.who))
    waves = {name: rest * (1 + z_source) for name, rest in SOURCE_LINES.items()}
    waves = {name: wave for name, wave in waves.items() if trace.wave[0] < wave < trace.wave[-1]}
    figure = Figure(figsize=(WIDTH, 7.4 if waves else 4.7))
    heights = [3, RESIDUAL_HEIGHT, *[1.2, 1.2] * bool(waves)]
    grid = figure.add_gridspec(len(heights), max(len(waves), 1), height_ratios=heights)
    top = figure.add_subplot(grid[0, :])
    residual = figure.add_subplot(grid[1, :], sharex=top, xlabel=None if waves else WAVE_LABEL)
    top.tick_params(labelbottom=False)
    _draw_fit(top, residual, trace, LENS_SMOOTHING)
    for lines, z, labels, _ in marked:
        draw_markers(top, lines, z, labels)
    draw_markers(residual, markers.SOURCE_MARKERS, z_source)

    reach = CLOSE_UP_REACH / SPEED_OF_LIGHT
    strengths = dict(zip(SOURCE_LINES, row["LINE_SNR"], strict=True))
    for column, (name, wave) in enumerate(waves.items()):
        upper, span = figure.add_subplot(grid[2, column]), (wave * (1 - reach), wave * (1 + reach))
        lower = figure.add_subplot(grid[3, column], sharex=upper, xlabel="Wavelength (Å)")
        for axes, draw in ((upper, draw_spectrum), (lower, draw_residual)):
            draw(axes, trace, CLOSE_UP_SMOOTHING, span)
            draw_airglow(axes, 1)
            for lines, z, _, _ in marked:
                draw_markers(axes, lines, z)
        strength = f", S/N {strengths[name]:.1f}" if np.isfinite(strengths[name]) else ""
        upper.set_title(markers.SOURCE_LABELS[name] + strength, fontsize=8)
        upper.tick_params(labelbottom=False)
        lower.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 4, 5, 10]))
    if waves:
        _caption(lower, RESIDUAL_CAPTION)
    legend = spectrum_legend(LENS_SMOOTHING)
    legend += [marker_legend(lines, label) for lines, z, _, label in marked if np.isfinite(z)]
    _finish(figure, spectrum, row, _lens_facts(row), legend, other.words if other else "")
    return figure


@styled()
def answers_figure(
    spectrum: Spectra, row: np.ndarray, answers: Sequence[Answer], facts: Sequence[str] = ()
) -> Figure:
    """Draw a spectrum once for each answer, with that answer's lines, best fit and residual."""
    figure = Figure(figsize=(WIDTH, 1.3 + 3.2 * len(answers)))
    heights = [2.4, RESIDUAL_HEIGHT] * len(answers)
    pairs = figure.subplots(len(heights), sharex=True, height_ratios=heights).reshape(-1, 2)
    for (top, residual), answer in zip(pairs, answers, strict=True):
        trace = Trace.of(spectrum, answer.model(spectrum))
        _draw_fit(top, residual, trace, ANSWER_SMOOTHING)
        draw_markers(top, markers.MARKERS[answer.lines], answer.z, "inside")
        top.set_title(answer.words, parse_math=False)
        if np.isfinite(pulls := (trace.flux - trace.model) ** 2 * trace.ivar).any():
            top.set_title(f"χ² per pixel = {np.nanmean(pulls):.2f}", loc="right")
    limits = np.array([residual.get_ylim() for _, residual in pairs])
    for _, residual in pairs:  # on one scale, the better fit can be seen
        residual.set_ylim(limits.min(), limits.max())
    figure.axes[-1].set_xlabel(WAVE_LABEL)
    _finish(figure, spectrum, row, list(facts), spectrum_legend(ANSWER_SMOOTHING))
    return figure


def find_figure(spectrum: Spectra, row: np.ndarray, view: View) -> Figure:
    """A spectrum, with the lines and the model at the redshift of any stage's row."""
    facts = [f"{'Selected' if row[view.decision.column] else 'Not selected'} as {view.words(row)}"]
    return answers_figure(spectrum, row, [Answer(view.table.lower(), *view.modelled(row))], facts)


def _fitted(spectrum: Spectra, object_class: str, z: float) -> Trace:
    return Trace.of(spectrum, best_fit(spectrum, object_class, z))


def _draw_fit(top: Axes, below: Axes, trace: Trace, smoothing: float) -> None:
    draw_spectrum(top, trace, smoothing)
    draw_airglow(top)
    draw_residual(below, trace, smoothing)
    _caption(below, RESIDUAL_CAPTION)


def _caption(axes: Axes, text: str) -> None:
    axes.annotate(
        text, (1, 0.5), (5, 0), xycoords="axes fraction", textcoords="offset points",
        va="center", fontsize=8, linespacing=1.4,
    )  # fmt: skip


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
    figure: Figure,
    spectrum: Spectra,
    row: np.ndarray,
    facts: list[str],
    legend: list[Artist],
    more: str = "",
) -> None:
    ids = spectrum.ids[0]
    who = [f"{name} {value}" for name, value in identifiers_of(ids).items()]
    ra, dec = positions_of(spectrum.ids[:1])
    if np.isfinite(ra[0]):
        who += [iau_names(ra, dec)[0].decode(), f"RA {ra[0]:.5f}°", f"Dec {dec[0]:+.5f}°"]
    flags = [f"flags: {', '.join(flag_names(row))}"] if row["FLAGS"] else []
    set_heading(figure, *filter(None, ("    ".join(who), "    ".join(facts + flags), more)))
    figure.supylabel(f"Flux ({spectrum.instrument.flux_unit})")
    figure.legend(
        handles=legend, loc="outside lower center", columnspacing=1.4, handletextpad=0.5,
        ncols=-(-len(legend) // -(-len(legend) // MOST_ACROSS)),
    )  # fmt: skip
