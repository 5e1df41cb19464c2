"""The files that one run of the WEAVE step writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from specfind.core.errors import OutputError, first_line
from specfind.core.files import check_destination, write_whole
from specfind.core.stages import Settings
from specfind.core.tables import make_table, side_by_side
from specfind.io.products import write_fits
from specfind.io.stored import StoredSpectra
from specfind.redrock.priors import priors_table, write_priors
from specfind.squeze.model import Model
from specfind.surveys.weave.step.product import Finds, product_hdus


@dataclass(frozen=True)
class WeaveFiles:
    directory: Path
    headname: str
    overwrite: bool
    redrock: bool
    all_minima: bool
    scan: Path | None
    keep_intermediates: bool
    figures: bool

    @property
    def paths(self) -> dict[str, Path]:
        head = self.headname
        names = {
            "product": f"{head}_SQUEZE.fits",
            "zbest": self.redrock and f"zbest_SQ_{head}.fits",
            "zall": self.all_minima and f"zall_SQ_{head}.fits",
            "scan": self.scan,
            "figures": self.figures and f"{head}_SQUEZE.pdf",
            "priors": self.keep_intermediates and f"{head}_SQUEZE__priors.fits",
            "candidates": self.keep_intermediates and f"{head}_SQUEZE__squeze_candidates.fits",
        }
        return {key: self.directory / name for key, name in names.items() if name}

    def check(self, inputs: Sequence[Path]) -> None:
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OutputError(f"{self.directory}: {first_line(error)}") from None
        for path in self.paths.values():
            check_destination(path, self.overwrite, inputs)

    def draw(self, finds: Finds, spectra: StoredSpectra, model: Model) -> None:
        if self.figures and finds.chosen.any():
            from specfind.report.figure_style import save_figures
            from specfind.report.spectrum_figures import quasar_figure

            rows = np.flatnonzero(finds.chosen)
            pages = (quasar_figure(spectra[row], finds.result[row], model) for row in rows)
            save_figures(self.paths["figures"], pages, self.overwrite)

    def write(self, finds: Finds, sources: Sequence[Path], settings: Settings) -> None:
        """The product comes last, so that its presence means that all went well."""
        paths, overwrite = self.paths, self.overwrite
        if self.keep_intermediates:
            priors = priors_table(finds.ids["FIBREID"][finds.chosen], finds.result[finds.chosen])
            write_priors(paths["priors"], priors, overwrite)
            write_fits(paths["candidates"], [("CANDIDATES", finds.candidates, {})], overwrite)
        if finds.refitted is not None:
            table = side_by_side(finds.ids, finds.refitted)[np.isfinite(finds.refitted["Z"])]
            write_fits(paths["zbest"], [("ZBEST", table, {})], overwrite)
        if self.all_minima and finds.minima is not None:
            columns = {
                name.upper(): np.asarray(finds.minima[name]) for name in finds.minima.colnames
            }
            write_fits(paths["zall"], [("ZALL", make_table(**columns), {})], overwrite)
        if self.scan and finds.scan is not None:
            from redrock.results import write_zscan

            with TemporaryDirectory() as directory:
                write_zscan(f"{directory}/scan.h5", finds.scan, finds.minima)
                write_whole(paths["scan"], Path(directory, "scan.h5").read_bytes(), overwrite)
        hdus = product_hdus(finds, sources, self.headname, settings)
        write_fits(paths["product"], hdus, overwrite, checksums=True)
