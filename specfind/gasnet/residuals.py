"""Spectra on the fine grid, with the foreground galaxy fitted."""

from dataclasses import dataclass

import numpy as np

from specfind.gasnet.templates import FINE
from specfind.matching.flattening import Flattened, flattened
from specfind.matching.frame import fit
from specfind.matching.rebinning import Binned


@dataclass(frozen=True)
class GalaxyFit:
    """The fine basis, fitted to each spectrum at its galaxy's redshift."""

    binned: Binned  # its ivar includes the error floor
    flat: Flattened
    basis: np.ndarray
    starts: np.ndarray  # (spectra,), the basis's column that meets column 0
    evidence: np.ndarray  # (spectra,)
    coefficients: np.ndarray  # (spectra, 6)

    @classmethod
    def of(cls, binned: Binned, basis: np.ndarray, z: np.ndarray) -> GalaxyFit:
        """Fit at the redshifts `z`, (spectra,)."""
        flat, lags = flattened(binned, FINE), FINE.whole_lags(z)
        fits = fit(flat.batch, np.arange(len(z), dtype=np.int32), lags, basis)
        return cls(binned, flat, basis, flat.offset - lags, fits[:, 0], fits[:, 1:].copy())

    def features_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The galaxy's flux over its continuum, in the binned unit; `columns` is (rows, pixels)."""
        basis = self.basis[:, self.starts[rows, None] + columns]
        excess = np.einsum("rk,krp->rp", self.coefficients[rows], basis)
        return excess * self.continuum_at(rows, columns)

    def continuum_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """What the flux was divided by; 0 where there are no data."""
        at = rows[:, None], columns
        return np.sqrt(self.flat.weight[at] / self.binned.ivar[at].clip(1e-30))
