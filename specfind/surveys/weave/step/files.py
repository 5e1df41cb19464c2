"""The files that one run of the WEAVE step writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from specfind.core.files import output_errors
from specfind.core.stages import Settings
from specfind.core.tables import make_table, side_by_side
from specfind.io.fits_writing import write_fits
from specfind.io.outputs import OutputFile, starts_like
from specfind.io.stored import StoredSpectra
from specfind.redrock.priors import priors_table, write_priors
from specfind.redrock.stage import WAVE
from specfind.squeze.model import Model
from specfind.surveys.weave.step.product import Finds, product_hdus
from specfind.surveys.weave.step.selection import aps_ids

# Each file's name, and how one is known that APS's own step wrote.
KINDS = {
    "product": ("{}_SQUEZE.fits", "EXTNAME = 'QUASAR_IDS"),
    "zbest": ("zbest_SQ_{}.fits", "= 'DELTACHI2"),
    "zspec": ("zspec_SQ_{}.fits", "= 'APS_ID"),
    "zall": ("zall_SQ_{}.fits", "= 'DELTACHI2"),
    "figures": ("{}_SQUEZE.pdf", "(?!)"),
    "priors": ("{}_SQUEZE__priors.fits", "EXTNAME = 'PRIORS"),
    "candidates": ("{}_SQUEZE__squeze_candidates.fits", "= 'Z_TRY"),
}


@dataclass(frozen=True)
class WeaveFiles:
    """The outputs of one run, by their kind."""

    outputs: dict[str, OutputFile]
    headname: str
    finished: bool  # an earlier run wrote the product, and it is to be kept

    @classmethod
    def checked(
        cls,
        directory: Path,
        headname: str,
        kinds: Sequence[str],
        overwrite: bool,
        inputs: list[Path],
    ) -> WeaveFiles:
        """Raise unless these kinds may be written. What our own unfinished run left may be."""
        with output_errors(directory):
            directory.mkdir(parents=True, exist_ok=True)
        outputs = {}
        for kind in ("product", *kinds):
            name, pattern = KINDS[kind]
            recognises = starts_like(
                f"SIMPLE.*{pattern}" if overwrite or kind == "product" else "(?!)"
            )
            path = directory / name.format(headname)
            outputs[kind] = OutputFile(path, "weave", True, inputs, recognises).checked()
            if kind == "product" and not overwrite and path.exists() and path.stat().st_size:
                return cls(outputs, headname, finished=True)
        return cls(outputs, headname, finished=False)

    def draw(self, finds: Finds, spectra: StoredSpectra, model: Model) -> None:
        """Write a page for each find, if figures were asked for."""
        if "figures" in self.outputs and finds.chosen.any():
            from specfind.report.figure_style import write_figures
            from specfind.report.spectrum_figures import quasar_figure

            rows = np.flatnonzero(finds.chosen)
            pages = (quasar_figure(spectra[row], finds.result[row], model) for row in rows)
            write_figures(self.outputs["figures"], pages)

    def write(self, finds: Finds, sources: Sequence[Path], settings: Settings) -> None:
        """Write the tables. The product comes last, so that it shows that all went well."""
        outputs = self.outputs
        ids = side_by_side(make_table(APS_ID=aps_ids(finds.ids)), finds.ids)
        if "priors" in outputs:
            priors = priors_table(ids["APS_ID"][finds.chosen], finds.result[finds.chosen])
            write_priors(outputs["priors"], priors)
            write_fits(outputs["candidates"], [("CANDIDATES", finds.candidates, {})])
        if finds.refitted is not None:
            rows = np.flatnonzero(np.isfinite(finds.refitted["Z"]))
            order = np.argsort(ids["APS_ID"][rows])
            best = side_by_side(ids, finds.refitted)[rows][order]
            write_fits(outputs["zbest"], [("ZBEST", best, {})])
            pixels = np.broadcast_to(WAVE, (len(rows), len(WAVE))), *finds.fitted_spectra
            names = ("LAMBDA_RR", "FLUX_RR", "IVAR_RR", "MODEL_RR")
            cells = {name: it.astype(np.float32) for name, it in zip(names, pixels, strict=True)}
            spectra = side_by_side(ids[rows], make_table(**cells))[order]
            write_fits(outputs["zspec"], [("ZSPEC", spectra, {})])
        if "zall" in outputs and finds.minima is not None:
            columns = {it.upper(): np.asarray(finds.minima[it]) for it in finds.minima.colnames}
            table = make_table(APS_ID=columns["TARGETID"], **columns)
            write_fits(outputs["zall"], [("ZALL", table, {})])
        hdus = product_hdus(finds, sources, self.headname, settings)
        write_fits(outputs["product"], hdus, checksums=True)
