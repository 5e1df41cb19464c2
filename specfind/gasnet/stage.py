"""The `gasnet` stage."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from specfind.core.spectra import Spectra, SpectraList, grid_of, in_batches
from specfind.core.stages import Settings, checked_threshold, option
from specfind.core.threads import map_chunks, thread_count
from specfind.gasnet.columns import COLUMNS, LENS
from specfind.gasnet.model import SHIPPED_MODEL, load_model
from specfind.gasnet.review import reviewed
from specfind.gasnet.selection import THRESHOLD, LensFinder
from specfind.gasnet.stars import SHIPPED_STARS, load_star_model
from specfind.matching.sky_mask import load_sky_mask, sky_mask_checksum

CHUNK_ROWS = 256


@dataclass(frozen=True, kw_only=True)
class GasnetConfig:
    """The options of the `gasnet` stage.

    model: a file made by `specfind train gasnet`; by default the shipped one.
    threshold: a candidate has P_LENS above this.
    sky_mask: wavelengths to ignore, in Angstrom, or a text file of them.
    star_model: a file made by `specfind train stars`, for P_STAR; by default the shipped one.
    threads: by default, every core that the process may use.
    """

    model: str | PathLike[str] | None = option(None, "MODELSUM")
    threshold: float = option(THRESHOLD, "THRESH")
    sky_mask: str | PathLike[str] | ArrayLike | None = option(None, "SKYMASK")
    star_model: str | PathLike[str] | None = option(None, "STARSUM")
    threads: int | None = option(None, None)


class GasnetStage:
    """Finds strong-lens candidates: galaxies with a second set of emission lines behind them.

    Where `Spectra.ids` has a finite Z_GIVEN, and perhaps a CLASS_GIVEN, those replace the stage's
    own redshift and class for the galaxy.
    """

    Config = GasnetConfig
    columns = COLUMNS
    decision = LENS
    takes_redshifts = takes_several_grids = True

    def __init__(self, config: GasnetConfig) -> None:
        self.threshold = checked_threshold(config.threshold)
        self.threads = thread_count(config.threads)
        self.sky_mask = load_sky_mask(config.sky_mask)
        self.model = load_model(Path(config.model or SHIPPED_MODEL))
        self.stars, self._star_checksum = load_star_model(Path(config.star_model or SHIPPED_STARS))

    def settings(self) -> Settings:
        """The options as they took effect, with a checksum in place of the model."""
        return {
            "MODELSUM": self.model.checksum,
            "STARSUM": self._star_checksum,
            "ARCH": self.model.architecture,
            "THRESH": self.threshold,
            "SKYMASK": sky_mask_checksum(self.sky_mask),
        }

    def run(self, spectra: Spectra | SpectraList | list[Spectra]) -> np.ndarray:
        """Search the spectra. Returns a row for each, with the columns of docs/output.md."""
        return in_batches(self._search, spectra, self.sky_mask is None)

    def _search(self, spectra: Any) -> np.ndarray:
        find = LensFinder(self.model, grid_of(spectra), self.threshold, self.sky_mask, self.stars)
        parts = map_chunks(
            lambda rows: find(spectra[rows].with_sound_noise()),
            len(spectra),
            self.threads,
            CHUNK_ROWS,
        )
        return np.concatenate(parts)

    def review(self, ids: np.ndarray, result: np.ndarray) -> np.ndarray:
        """Compare the fibres of one file, and strike out the candidates that others explain.

        ids, result: `Spectra.ids` and the table from `run`, for all the rows of the file.
        Returns a copy of `result` in which those have the flag NEIGHBOUR or RECURRING.
        """
        return reviewed(ids, result)
