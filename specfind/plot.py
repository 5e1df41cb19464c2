"""Figures of spectra, runs and scores, as matplotlib figures. No global setting is changed."""

from specfind.pipeline.pictures import evaluation, overview, spectrum_figures
from specfind.report.figure_style import save_figures
from specfind.report.spectrum_figures import lens_figure, quasar_figure

__all__ = [
    "evaluation", "lens_figure", "overview", "quasar_figure", "save_figures", "spectrum_figures",
]  # fmt: skip
