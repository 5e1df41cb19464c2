"""A run on one page."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from specfind.core.constants import LENS_GAP
from specfind.core.flags import Flag
from specfind.io.products import Product
from specfind.report.figure_style import GREY, INK, PALE, say, set_heading, styled
from specfind.report.markers import BLUE, VERMILION
from specfind.report.sought import LENS, QUASAR, Sought
from specfind.report.summary import counted

COLOURS = {QUASAR: BLUE, LENS: VERMILION}
SHAPES = {QUASAR: "o", LENS: "^"}
NOTHING = "none found"

Tables = dict[Sought, np.ndarray]


@styled()
def overview_figure(title: str, tables: Tables, product: Product) -> Figure:
    """A row of panels for each search, and one for where the spectra are and what went wrong."""
    tables = {sought: tables[sought] for sought in (QUASAR, LENS) if sought in tables}
    figure = Figure(figsize=(10, 0.6 + 2.7 * (len(tables) + 1)))
    *rows, last = figure.subplots(len(tables) + 1, 3)
    for (sought, table), (left, middle, right) in zip(tables.items(), rows, strict=True):
        found = table[table[sought.selected]]
        _probabilities(left, sought, table, product.settings[sought.table].get("THRESH"))
        _redshifts(middle, sought, found)
        (_redshift_pairs if sought is LENS else _quasar_strengths)(right, found)
        if not len(found):
            for axes in (middle, right):
                axes.set(xticks=[], yticks=[])
                say(axes, NOTHING)
    _sky(last[0], tables)
    _signal_to_noise(last[1], tables)
    _flags(last[2], tables)

    set_heading(figure, title, _totals(tables, product.inputs))
    return figure


def _totals(tables: Tables, inputs: np.ndarray) -> str:
    totals = [counted(int(inputs["N_SPECTRA"].sum()), "spectrum", "spectra")]
    for sought, table in tables.items():
        totals.append(counted(int(table[sought.selected].sum()), f"{sought.name} candidate"))
    if failed := int(np.count_nonzero(inputs["ERROR"] != "")):
        totals.append(counted(failed, "failed input"))
    return ", ".join(totals)


def _probabilities(axes: Axes, sought: Sought, table: np.ndarray, threshold: object) -> None:
    values = table[sought.probability]
    counts, edges = np.histogram(values[np.isfinite(values)], 20, (0, 1))
    axes.stairs(counts, edges, fill=True, color=COLOURS[sought])
    axes.set(xlim=(0, 1), ylim=(0.6, 3 * max(counts.max(), 4)), yscale="log", ylabel="Spectra")
    axes.set(xlabel=f"Probability ({sought.probability})", title=f"Search for {sought.plural}")
    if isinstance(threshold, float):
        axes.axvline(threshold, color=INK, linestyle="--", linewidth=0.8, label="threshold")
        axes.legend(loc="upper left" if threshold > 0.7 else "upper right")


def _redshifts(axes: Axes, sought: Sought, found: np.ndarray) -> None:
    width = 0.05 if sought is LENS else 0.2
    edges = np.arange(0, found[sought.redshift].max(initial=1) + 2 * width, width)
    axes.hist(found[sought.redshift], edges.tolist(), color=COLOURS[sought], label="source")
    if sought is LENS and len(found):
        axes.hist(found["Z_LENS"], edges.tolist(), histtype="step", color=INK, label="galaxy")
        axes.legend()
    axes.set(xlabel="Redshift", ylabel=f"Candidates per {width:g}", xlim=edges[[0, -1]])
    axes.set_title(f"Redshifts of the {sought.name} candidates")
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))


def _quasar_strengths(axes: Axes, found: np.ndarray) -> None:
    _points(axes, found["Z"], found["SNR"], QUASAR)
    axes.set(xlabel="Redshift", ylabel="S/N per 69 km/s", title="Signal of the quasar candidates")
    axes.set_ylim(bottom=0)


def _redshift_pairs(axes: Axes, found: np.ndarray) -> None:
    """Residuals of a sky line show here as a row of sources at one redshift."""
    _points(axes, found["Z_LENS"], found["Z_SOURCE"], LENS)
    if len(found):
        axes.axline((0, LENS_GAP), slope=1, color=GREY, linestyle="--", lw=0.8, label="least gap")
        axes.legend(loc="lower right")
    axes.set(xlabel="Galaxy redshift", ylabel="Source redshift", title="Sources behind galaxies")


def _sky(axes: Axes, tables: Tables) -> None:
    every = next(iter(tables.values()))
    ra = every["RA"]
    placed = np.isfinite(ra) & (np.abs(every["DEC"]) <= 90)
    axes.set(xlabel="Right ascension (deg)", ylabel="Declination (deg)", title="Positions")
    if not placed.any():
        say(axes, "no positions")
        return
    across_zero = (ra + 180) % 360 - 180
    if np.ptp(across_zero[placed]) < np.ptp(ra[placed]) - 1:
        ra = across_zero
    axes.plot(ra[placed], every["DEC"][placed], ".", color=PALE, markersize=3, rasterized=True)
    for sought, table in tables.items():
        chosen = placed & table[sought.selected]
        _points(axes, ra[chosen], table["DEC"][chosen], sought)
    axes.invert_xaxis()
    axes.xaxis.set_major_locator(MaxNLocator(5))


def _signal_to_noise(axes: Axes, tables: Tables) -> None:
    edges = np.geomspace(0.1, 100, 25)
    snr = next(iter(tables.values()))["SNR"].clip(edges[0], edges[-1])
    counts = np.histogram(snr[np.isfinite(snr)], edges)[0]
    axes.stairs(counts, edges, fill=True, color=PALE, label="all")
    for sought, table in tables.items():
        own = np.histogram(snr[table[sought.selected]], edges)[0]
        dashes = "--" if sought is LENS else "-"
        axes.stairs(own, edges, color=COLOURS[sought], lw=1.2, ls=dashes, label=sought.plural)
    axes.set(xscale="log", xlabel="S/N per 69 km/s", ylabel="Spectra", title="Signal-to-noise")
    axes.set_ylim(0, 1.25 * max(counts.max(), 1))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend(ncols=3, loc="upper center", columnspacing=1, handlelength=1.4)


def _flags(axes: Axes, tables: Tables) -> None:
    bits = np.bitwise_or.reduce([table["FLAGS"] for table in tables.values()])
    counts = {str(flag.name): int(np.count_nonzero(bits & flag)) for flag in Flag}
    counts = {name: count for name, count in counts.items() if count}
    axes.set(xlabel="Spectra", title="Flags")
    if not counts:
        axes.set(xticks=[], yticks=[])
        say(axes, "none set")
        return
    bars = axes.barh(list(counts), list(counts.values()), 0.7, color=GREY)
    axes.bar_label(bars, fmt="{:,.0f}", padding=2, fontsize=8)
    axes.set(xlim=(0, 1.25 * max(counts.values())), ylim=(max(len(counts), 4) - 0.4, -0.6))
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))


def _points(axes: Axes, x: np.ndarray, y: np.ndarray, sought: Sought) -> None:
    size = 3.5 if len(x) < 2000 else 1
    axes.plot(x, y, SHAPES[sought], color=COLOURS[sought], ms=size, mew=0, rasterized=size == 1)
