"""A run on one page."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from specfind.core.flags import Flag
from specfind.core.tables import names_of
from specfind.io.products import Product
from specfind.report.figure_style import GREY, INK, PALE, say, set_heading, styled
from specfind.report.text import counted
from specfind.report.views import View

NOTHING = "none found"

Tables = dict[View, np.ndarray]


@styled()
def overview_figure(title: str, tables: Tables, product: Product) -> Figure:
    """A row of panels for each search, and one for where the spectra are and what went wrong."""
    figure = Figure(figsize=(10, 0.6 + 2.7 * (len(tables) + 1)))
    *rows, last = figure.subplots(len(tables) + 1, 3)
    for (view, table), (left, middle, right) in zip(tables.items(), rows, strict=True):
        found = table[table[view.decision.column]]
        _probabilities(left, view, table, product.settings[view.table].get("THRESH"))
        _redshifts(middle, view, found)
        view.draw_finds(right, found)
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
    for view, table in tables.items():
        totals.append(
            counted(int(table[view.decision.column].sum()), f"{view.decision.name} candidate")
        )
    if failed := int(np.count_nonzero(inputs["ERROR"] != "")):
        totals.append(counted(failed, "failed input"))
    return ", ".join(totals)


def _probabilities(axes: Axes, view: View, table: np.ndarray, threshold: object) -> None:
    values = table[view.decision.probability]
    counts, edges = np.histogram(values[np.isfinite(values)], 20, (0, 1))
    axes.stairs(counts, edges, fill=True, color=view.colour)
    axes.set(xlim=(0, 1), ylim=(0.6, 3 * counts.max(initial=4)), yscale="log", ylabel="Spectra")
    axes.set(
        xlabel=f"Probability ({view.decision.probability})",
        title=f"Search for {view.decision.plural}",
    )
    if isinstance(threshold, float):
        axes.axvline(threshold, color=INK, linestyle="--", linewidth=0.8, label="threshold")
        axes.legend(loc="upper left" if threshold > 0.7 else "upper right")


def _redshifts(axes: Axes, view: View, found: np.ndarray) -> None:
    z = found[view.decision.redshift]
    z = z[np.isfinite(z)]
    width = 0.05 if z.max(initial=0) < 2 else 0.2
    edges = np.arange(0, z.max(initial=1) + 2 * width, width)
    axes.hist(z, edges.tolist(), color=view.colour)
    axes.set(xlabel=f"Redshift ({view.decision.redshift})", xlim=edges[[0, -1]])
    axes.set_ylabel(f"Candidates per {width:g}")
    axes.set_title(f"Redshifts of the {view.decision.name} candidates")
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))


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
    for view, table in tables.items():
        chosen = placed & table[view.decision.column]
        view.draw_points(axes, ra[chosen], table["DEC"][chosen])
    axes.invert_xaxis()
    axes.xaxis.set_major_locator(MaxNLocator(5))


def _signal_to_noise(axes: Axes, tables: Tables) -> None:
    edges = np.geomspace(0.1, 100, 25)
    snr = next((it["SNR"] for it in tables.values() if "SNR" in names_of(it)), None)
    if snr is None:
        axes.set_axis_off()
        return
    snr = snr.clip(edges[0], edges[-1])
    counts = np.histogram(snr[np.isfinite(snr)], edges)[0]
    axes.stairs(counts, edges, fill=True, color=PALE, label="all")
    for view, table in tables.items():
        own = np.histogram(snr[table[view.decision.column]], edges)[0]
        dashes = ("--", "-", ":")[view.rank]
        axes.stairs(own, edges, color=view.colour, lw=1.2, ls=dashes, label=view.decision.plural)
    axes.set(xscale="log", xlabel="S/N per 69 km/s", ylabel="Spectra", title="Signal-to-noise")
    axes.set_ylim(0, 1.25 * counts.max(initial=1))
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
