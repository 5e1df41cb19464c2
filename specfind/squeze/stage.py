"""The `squeze` stage."""

from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from specfind.errors import ConfigError
from specfind.spectra import Spectra
from specfind.squeze.model_file import load_model, shipped_model
from specfind.squeze.selection import classify
from specfind.squeze.sky_mask import load_sky_mask, sky_mask_checksum
from specfind.stages import check_spectra, checked_threshold
from specfind.threads import map_chunks, thread_count


class SquezeStage:
    """Finds quasars and their redshifts.

    model: a file made by `specfind train squeze` or by upstream; by default the shipped one.
    paper: use upstream's exact definitions, and by default the model shipped for them.
    sky_mask: wavelengths to ignore, in Angstrom, or a text file of them.
    threshold: IS_QSO is PROB above this; by default the model's own.
    threads: by default, every core that the process may use.
    """

    def __init__(
        self,
        *,
        model: str | PathLike[str] | None = None,
        paper: bool = False,
        sky_mask: str | PathLike[str] | ArrayLike | None = None,
        threshold: float | None = None,
        threads: int | None = None,
    ) -> None:
        self.threads = thread_count(threads)
        self.model = load_model(shipped_model(paper) if model is None else Path(model))
        if paper and not self.model.finder.recipe.paper:
            raise ConfigError(f"{model}: was not trained with --paper, so it cannot run with it")
        self.sky_mask = load_sky_mask(sky_mask)
        self.threshold = checked_threshold(self.model.threshold if threshold is None else threshold)
        self.wants_masks = not self.model.finder.recipe.paper
        self.catalogue_columns = self.model.catalogue_columns

    def settings(self) -> dict[str, str | float | bool]:
        return {
            "MODELSUM": self.model.checksum,
            "PAPER": self.model.finder.recipe.paper,
            "SKYMASK": sky_mask_checksum(self.sky_mask),
            "THRESH": self.threshold,
        }

    def run(self, spectra: Spectra) -> np.ndarray:
        """A row per spectrum, with the columns of docs/output.md."""
        check_spectra(spectra)
        search = self.model.finder.on_grid(spectra.wave, self.sky_mask)

        def work(rows: slice) -> np.ndarray:
            return classify(self.model, search, spectra[rows], self.threshold)

        return np.concatenate(map_chunks(work, len(spectra), self.threads))
