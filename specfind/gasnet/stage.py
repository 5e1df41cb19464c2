"""The `gasnet` stage."""

from os import PathLike
from pathlib import Path

import numpy as np

from specfind.gasnet.model import SHIPPED_MODEL, load_model
from specfind.gasnet.selection import THRESHOLD, LensFinder
from specfind.spectra import Spectra
from specfind.stages import check_spectra, checked_threshold
from specfind.threads import map_chunks, thread_count

CHUNK_ROWS = 128


class GasnetStage:
    """Finds strong-lens candidates: galaxies with a second set of emission lines behind them.

    model: a file made by `specfind train gasnet`; by default the shipped one.
    threshold: a candidate has P_LENS above this.
    threads: by default, every core that the process may use.

    Where `Spectra.ids` has a finite Z_GIVEN, and perhaps a CLASS_GIVEN, those replace the stage's
    own redshift and class for the galaxy.
    """

    def __init__(
        self,
        *,
        model: str | PathLike[str] | None = None,
        threshold: float = THRESHOLD,
        threads: int | None = None,
    ) -> None:
        self.threshold, self.threads = checked_threshold(threshold), thread_count(threads)
        self.model = load_model(Path(model or SHIPPED_MODEL))

    def settings(self) -> dict[str, str | float | bool]:
        model = self.model
        return {"MODELSUM": model.checksum, "ARCH": model.architecture, "THRESH": self.threshold}

    def run(self, spectra: Spectra) -> np.ndarray:
        """A row per spectrum, with the columns of docs/output.md."""
        check_spectra(spectra)
        find = LensFinder(self.model, spectra.wave, self.threshold)
        parts = map_chunks(lambda rows: find(spectra[rows]), len(spectra), self.threads, CHUNK_ROWS)
        return np.concatenate(parts)
