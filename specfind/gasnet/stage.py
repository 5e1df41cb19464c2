"""The `gasnet` stage."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from specfind.core.spectra import Spectra, SpectraList, in_batches
from specfind.core.stages import Settings, checked_threshold, option
from specfind.core.threads import map_chunks, thread_count
from specfind.gasnet.columns import COLUMNS, LENS
from specfind.gasnet.model import SHIPPED_MODEL, load_model
from specfind.gasnet.selection import THRESHOLD, LensFinder

CHUNK_ROWS = 128


@dataclass(frozen=True, kw_only=True)
class GasnetConfig:
    """The options of the `gasnet` stage.

    model: a file made by `specfind train gasnet`; by default the shipped one.
    threshold: a candidate has P_LENS above this.
    threads: by default, every core that the process may use.
    """

    model: str | PathLike[str] | None = option(None, "MODELSUM")
    threshold: float = option(THRESHOLD, "THRESH")
    threads: int | None = option(None, None)


class GasnetStage:
    """Finds strong-lens candidates: galaxies with a second set of emission lines behind them.

    Where `Spectra.ids` has a finite Z_GIVEN, and perhaps a CLASS_GIVEN, those replace the stage's
    own redshift and class for the galaxy.
    """

    Config = GasnetConfig
    columns = COLUMNS
    decision = LENS
    takes_redshifts = True

    def __init__(self, config: GasnetConfig) -> None:
        self.threshold = checked_threshold(config.threshold)
        self.threads = thread_count(config.threads)
        self.model = load_model(Path(config.model or SHIPPED_MODEL))

    def settings(self) -> Settings:
        """The options as they took effect, with a checksum in place of the model."""
        model = self.model
        return {"MODELSUM": model.checksum, "ARCH": model.architecture, "THRESH": self.threshold}

    def run(self, spectra: Spectra | SpectraList | list[Spectra]) -> np.ndarray:
        """Search the spectra. Returns a row for each, with the columns of docs/output.md."""
        return in_batches(self._search, spectra)

    def _search(self, spectra: Spectra) -> np.ndarray:
        find = LensFinder(self.model, spectra.wave, self.threshold)
        parts = map_chunks(
            lambda rows: find(spectra[rows].with_sound_noise()),
            len(spectra),
            self.threads,
            CHUNK_ROWS,
        )
        return np.concatenate(parts)
