"""Labelled spectra, ready to be varied."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields

import numpy as np
from scipy.ndimage import gaussian_filter1d

from specfind.core.constants import Kind
from specfind.core.spectra import Spectra
from specfind.matching.rebinning import BIN_STEP, Rebinner, bin_wave
from specfind.simulate.plate import mock_plate

MOCK_MIX = {Kind.QUASAR: 0.6, Kind.STAR: 0.15, Kind.GALAXY: 0.25}


@dataclass(frozen=True)
class Library:
    """Labelled spectra on one stretch of a working grid, each with a mean flux near 1."""

    step: float
    bins: np.ndarray
    flux: np.ndarray
    variance: np.ndarray
    snr: np.ndarray
    kind: np.ndarray
    z: np.ndarray

    @classmethod
    def of(
        cls,
        batches: Iterable[Spectra],
        kind: np.ndarray,
        z: np.ndarray,
        bins: np.ndarray | None = None,
        step: float = BIN_STEP,
    ) -> Library:
        """Rebin batches with a kind and a redshift per spectrum; by default to all their bins."""
        binned = [Rebinner(batch.wave, step=step)(batch) for batch in batches]
        if bins is None:
            low = min(part.origin + part.first.min() for part in binned)
            bins = np.arange(low, max(part.origin + part.last.max() for part in binned) + 1)
        flux, ivar = (np.empty((len(kind), len(bins)), np.float32) for _ in range(2))
        stop = len(kind)
        while binned:  # each part is freed once it is copied
            start = stop - len(binned[-1].flux)
            flux[start:stop], ivar[start:stop] = binned.pop().on_bins(bins)
            stop = start
        weight = ivar.sum(axis=1).clip(1e-30)
        noise = np.sqrt(np.count_nonzero(ivar, axis=1).clip(1) / weight)
        level = (flux * ivar).sum(axis=1) / weight
        unit = np.maximum(level, 0.3 * noise)[:, None]
        with np.errstate(divide="ignore", over="ignore"):
            flux /= unit
            ivar *= unit
            ivar *= unit
            return cls(step, bins, flux, np.divide(1, ivar, out=ivar), level / noise, kind, z)

    def __getitem__(self, rows: np.ndarray) -> Library:
        return Library(
            self.step, self.bins, *(getattr(self, field.name)[rows] for field in fields(self)[2:])
        )

    def only(self, marked: np.ndarray) -> Library:
        """The rows that a mask marks; not a copy, if it marks them all."""
        return self if marked.all() else self[marked]

    def faintest(self, among: np.ndarray, share: float) -> Library:
        """That share of the rows marked in `among` which has the lowest signal-to-noise."""
        rows = np.flatnonzero(among)
        return self[rows[np.argsort(self.snr[rows], kind="stable")][: 1 + int(share * len(rows))]]

    def noise_pulls(self) -> np.ndarray:
        """What is left of each spectrum, in sigmas, when a smooth version is taken off."""
        pulls = np.empty(self.flux.shape)
        for flux, variance, out in zip(self.flux, self.variance, pulls, strict=True):
            ivar = 1 / variance.astype(np.float64)
            smooth_flux, smooth_ivar = gaussian_filter1d([flux * ivar, ivar], 25)
            out[:] = ((flux - smooth_flux / smooth_ivar.clip(1e-30)) * np.sqrt(ivar)).clip(-8, 8)
        return pulls

    def spectra(self) -> Spectra:
        """The library as a batch."""
        return Spectra(bin_wave(self.bins, self.step), self.flux, 1 / self.variance)


def mock_library(
    bins: np.ndarray,
    count: int,
    seed: int,
    step: float = BIN_STEP,
    mix: Mapping[Kind, float] = MOCK_MIX,
) -> Library:
    """Nearly noise-free mocks, for the redshifts and wavelengths that real spectra lack."""
    spectra, truth = mock_plate(
        count,
        seed,
        mix=mix,
        quasar_z=(0.02, 6.1),
        snr=(80, 100),
        lens_share=0,
        wave=bin_wave(bins, step),
    )
    kinds = np.array([Kind[name.replace("QSO", "QUASAR")] for name in truth["CLASS"]])
    return Library.of([spectra], kinds, truth["Z"], bins, step)
