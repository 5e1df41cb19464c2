"""What `specfind inject` measured, as text and as a figure."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from specfind.report.figure_style import GREY, INK, set_heading, styled
from specfind.report.text import table


def selection_report(completeness: np.ndarray, false_finds: np.ndarray) -> list[str]:
    """The two tables of `Injection`, in lines of text."""
    rows = completeness.reshape(len(np.unique(completeness["FLUX"])), -1)
    shares = [
        [f"{row['FLUX'][0]:g}", *(f"{it:.0%}" if it >= 0 else "-" for it in row["COMPLETENESS"])]
        for row in rows
    ]
    cells = [f"{it['Z_FROM']:g}-{it['Z_TO']:g}" for it in rows[0]]
    counts = [
        [
            f"{it['THRESHOLD']:g}",
            f"{it['N_CANDIDATES']:,}",
            f"{it['N_FALSE']:,}",
            f"{100 * it['FALSE_RATE']:.2f} +- {100 * it['FALSE_RATE_ERR']:.2f}%",
        ]
        for it in false_finds
    ]
    return [
        f"Completeness by source redshift, of {_sizes(completeness, false_finds)}",
        *table(["[O II] flux", *cells], shares),
        *table(["P_LENS >", "candidates", "false (estimated)", "of the galaxies"], counts),
    ]


@styled()
def selection_figure(completeness: np.ndarray, false_finds: np.ndarray, threshold: float) -> Figure:
    """Completeness against redshift for each flux, and finds against the threshold."""
    figure = Figure(figsize=(9, 3.8))
    left, right = figure.subplots(1, 2)
    set_heading(figure, f"The lens search's selection, from {_sizes(completeness, false_finds)}")
    fluxes = np.unique(completeness["FLUX"])[::-1]
    colours = colormaps["viridis"](np.linspace(0, 0.9, len(fluxes)))
    for flux, colour in zip(fluxes, colours, strict=True):
        row = completeness[completeness["FLUX"] == flux]
        middle = (row["Z_FROM"] + row["Z_TO"]) / 2
        left.errorbar(
            middle, row["COMPLETENESS"], row["COMPLETENESS_ERR"],
            color=colour, marker="o", markersize=3, label=f"{flux:g}",
        )  # fmt: skip
    left.set(xlabel="Source redshift", ylabel="Completeness", ylim=(-0.03, 1.03))
    left.set_title(f"Added sources found, at P_LENS > {threshold:g}")
    left.legend(title="[O II] flux", loc="upper left", bbox_to_anchor=(1, 1))

    shown = false_finds[(false_finds["THRESHOLD"] > 0) & (false_finds["THRESHOLD"] < 1)]
    for name, label, colour in (
        ("N_CANDIDATES", "Candidates", INK),
        ("N_FALSE", "False finds, from negated residuals", "#D55E00"),
    ):
        right.plot(shown["THRESHOLD"], shown[name], "o-", color=colour, markersize=3, label=label)
    if 0 < threshold < 1:
        right.axvline(threshold, color=GREY, linestyle=":")
    right.set_yscale("symlog", linthresh=1, linscale=0.3)
    right.set(xscale="logit", xlabel="Threshold on P_LENS", ylabel="Galaxies", ylim=(-0.1, None))
    right.set_xticks([0.1, 0.5, 0.9, 0.99, 0.999], ["0.1", "0.5", "0.9", "0.99", "0.999"])
    right.minorticks_off()
    right.set_title("Finds above a threshold")
    right.legend()
    return figure


def _sizes(completeness: np.ndarray, false_finds: np.ndarray) -> str:
    added, galaxies = completeness["N_ADDED"].sum(), false_finds["N_GALAXIES"][0]
    return f"{added:,} mock sources behind {galaxies:,} galaxies"
