"""The scores of `evaluate`, drawn."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import roc_curve

from specfind.core.stages import Decision
from specfind.core.statistics import area_under_roc, nmad, velocity_offset
from specfind.report.figure_style import GREY, INK, say, styled
from specfind.report.markers import BLUE, VERMILION
from specfind.report.text import Scores
from specfind.report.views import View

OFFSET_REACH = 5  # of the histogram, in units of the scatter
MANY_POINTS = 2000


@dataclass(frozen=True)
class _Compared:
    """What one stage reported and what is true, per spectrum."""

    decision: Decision
    table: np.ndarray
    real: np.ndarray
    z_true: np.ndarray
    steps: list[Scores]  # threshold, purity and completeness


@styled()
def score_figure(tables: dict[View, np.ndarray], labels: np.ndarray, scores: Scores) -> Figure:
    """Four panels for each stage in `scores`. `labels` has the truth of each row of the tables."""
    stages = []
    for view, table in tables.items():
        if own := scores.get(view.table.lower()):
            judged, real, z = view.expected(labels)
            stages.append(_Compared(view.decision, table[judged], real, z, view.by_threshold(own)))
    figure = Figure(figsize=(12, 3.3 * len(stages)))
    parts = figure.subfigures(len(stages), squeeze=False).flat
    for stage, part in zip(stages, parts, strict=True):
        heading = f"{stage.decision.plural.capitalize()}: {stage.real.sum():,} among"
        part.suptitle(f"{heading} {len(stage.real):,} labelled spectra", x=0.005, ha="left")
        panels = (_by_threshold, _redshifts, _offsets, _roc)
        for draw, axes in zip(panels, part.subplots(1, len(panels)), strict=True):
            draw(axes, stage)
    return figure


def _by_threshold(axes: Axes, stage: _Compared) -> None:
    thresholds = [step["threshold"] for step in stage.steps]
    for name, colour, dashes in (("purity", BLUE, "-"), ("completeness", VERMILION, "--")):
        value, error = (
            100 * np.array([step[name][part] for step in stage.steps], float)
            for part in ("value", "error")
        )
        axes.plot(thresholds, value, dashes, color=colour, label=name)
        low, high = (value - error).clip(0), (value + error).clip(max=100)
        axes.fill_between(thresholds, low, high, color=colour, alpha=0.18, linewidth=0)
    axes.set(xlim=(0, 1), xlabel=f"Threshold on {stage.decision.probability}", ylabel="Rate (%)")
    axes.set_title("Purity and completeness (68% bands)")
    axes.legend()


def _redshifts(axes: Axes, stage: _Compared) -> None:
    z, selected = stage.table[stage.decision.redshift], stage.table[stage.decision.column]
    groups = [
        (selected & stage.real, "selected", "o", BLUE),
        (~selected & stage.real, "missed", "x", GREY),
        (selected & ~stage.real, "false find", "^", VERMILION),
    ]
    many = stage.real.sum() > MANY_POINTS
    for chosen, label, shape, colour in groups:
        shown = chosen & np.isfinite(z) & np.isfinite(stage.z_true)
        if shown.any():
            axes.plot(
                stage.z_true[shown], z[shown], shape, color=colour, markersize=1 if many else 3,
                markeredgewidth=0.7, rasterized=many, label=f"{label} ({shown.sum():,})",
            )  # fmt: skip
    if axes.lines:
        axes.legend(handletextpad=0.1, frameon=True, edgecolor="none", framealpha=0.7)
    top = max(axes.get_xlim()[1], axes.get_ylim()[1])
    axes.axline((0, 0), slope=1, color=INK, linewidth=0.5, zorder=1)
    axes.set(xlabel="True redshift", ylabel=f"Found ({stage.decision.redshift})", title="Redshifts")
    axes.set(xlim=(-0.03 * top, top), ylim=(-0.03 * top, top))


def _offsets(axes: Axes, stage: _Compared) -> None:
    hits = stage.table[stage.decision.column] & stage.real
    offsets = velocity_offset(stage.table[stage.decision.redshift][hits], stage.z_true[hits])
    axes.set(xlabel="Velocity, found \N{MINUS SIGN} true (km/s)", title="Velocity offsets")
    axes.set_ylabel(f"Selected {stage.decision.plural}")
    if not len(offsets):
        say(axes, "none found")
        return
    centre, scatter = float(np.median(offsets)), nmad(offsets)
    reach = abs(centre) + OFFSET_REACH * max(scatter, 1)
    counts, edges = np.histogram(offsets, 25 if len(offsets) < 1000 else 75, (-reach, reach))
    axes.stairs(counts, edges, fill=True, color=BLUE)
    axes.axvline(0, ymax=0.76, color=INK, linewidth=0.5)
    facts = f"median {centre:+.0f} km/s\nNMAD {scatter:.0f} km/s\n"
    facts += f"{len(offsets) - counts.sum():,} of {len(offsets):,} outside the panel"
    facts = facts.replace("-", "\N{MINUS SIGN}")
    axes.text(0.03, 0.97, facts, transform=axes.transAxes, va="top", fontsize=8)
    axes.set(xlim=(-reach, reach), ylim=(0, 1.35 * counts.max()))
    axes.xaxis.set_major_locator(MaxNLocator(5, symmetric=True))
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))


def _roc(axes: Axes, stage: _Compared) -> None:
    real, selected = stage.real, stage.table[stage.decision.column]
    axes.set(xlabel="False positive rate (%)", ylabel="True positive rate (%)")
    axes.set_title("ROC, whatever the redshift")
    if real.all() or not real.any():
        say(axes, "needs spectra with\nand without a source")
        return
    probability = np.nan_to_num(stage.table[stage.decision.probability])
    false, true, _ = roc_curve(real, probability)
    area = area_under_roc(probability[real], probability[~real])
    axes.plot(100 * false, 100 * true, color=BLUE, label=f"area {area:.4f}")
    working_point = 100 * selected[~real].mean(), 100 * selected[real].mean()
    axes.plot(*working_point, "D", color=VERMILION, markersize=5, label="as selected")
    # Linear up to the first false find, so that none at all has a place.
    first = 10.0 ** np.floor(np.log10(100 / (~real).sum()))
    axes.set_xscale("symlog", linthresh=first, linscale=0.5)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlim=(-0.2 * first, 100), ylim=(0, 103))
    axes.legend(loc="lower right")
