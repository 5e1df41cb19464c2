"""The `squeze` stage."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from specfind.core.errors import ConfigError
from specfind.core.spectra import Spectra, SpectraList, grid_of, in_batches
from specfind.core.stages import Settings, checked_threshold, option
from specfind.core.threads import map_chunks, thread_count
from specfind.matching.sky_mask import load_sky_mask, sky_mask_checksum
from specfind.squeze.columns import COLUMNS, QUASAR, model_columns
from specfind.squeze.model_file import load_model, shipped_model
from specfind.squeze.selection import classify


@dataclass(frozen=True, kw_only=True)
class SquezeConfig:
    """The options of the `squeze` stage.

    model: a file made by `specfind train squeze` or by upstream; by default the shipped one.
    paper: use upstream's exact definitions, and by default the model shipped for them.
    sky_mask: wavelengths to ignore, in Angstrom, or a text file of them.
    threshold: IS_QSO is PROB above this; by default the model's own.
    threads: by default, every core that the process may use.
    """

    model: str | PathLike[str] | None = option(None, "MODELSUM")
    paper: bool = option(False, "PAPER")
    sky_mask: str | PathLike[str] | ArrayLike | None = option(None, "SKYMASK")
    threshold: float | None = option(None, "THRESH")
    threads: int | None = option(None, None)


class SquezeStage:
    """Finds quasars and their redshifts."""

    Config = SquezeConfig
    columns = COLUMNS
    decision = QUASAR
    takes_several_grids = True

    def __init__(self, config: SquezeConfig) -> None:
        self.threads = thread_count(config.threads)
        path = shipped_model(config.paper) if config.model is None else Path(config.model)
        self.model = load_model(path)
        if config.paper and not self.model.finder.recipe.paper:
            raise ConfigError(f"{path}: was not trained with --paper, so it cannot run with it")
        self.sky_mask = load_sky_mask(config.sky_mask)
        self.threshold = checked_threshold(
            self.model.threshold if config.threshold is None else config.threshold
        )
        self.columns = model_columns(self.model.finder.recipe)
        self.wants_masks = not self.model.finder.recipe.paper
        self.catalogue_columns = self.model.catalogue_columns

    def settings(self) -> Settings:
        """The options as they took effect, with checksums in place of files."""
        return {
            "MODELSUM": self.model.checksum,
            "PAPER": self.model.finder.recipe.paper,
            "SKYMASK": sky_mask_checksum(self.sky_mask),
            "THRESH": self.threshold,
        }

    def run(self, spectra: Spectra | SpectraList | list[Spectra]) -> np.ndarray:
        """Search the spectra. Returns a row for each, with the columns of docs/output.md."""
        return in_batches(self._search, spectra, self.wants_masks and self.sky_mask is None)

    def _search(self, spectra: Any) -> np.ndarray:
        search = self.model.finder.on_grid(grid_of(spectra), self.sky_mask)

        def work(rows: slice) -> np.ndarray:
            some = spectra[rows].with_sound_noise() if self.wants_masks else spectra[rows]
            return classify(self.model, search, some, self.threshold)

        return np.concatenate(map_chunks(work, len(spectra), self.threads))
