"""Rebinning from any wavelength grid to a working grid, which is uniform in velocity."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from specfind._ext.resample import EMPTY_BINS, rebin
from specfind.core.constants import SDSS_STEP, SPEED_OF_LIGHT
from specfind.core.errors import InputError
from specfind.core.spectra import OPTICAL, Spectra, SpectraList, batches_in

BIN_STEP = 4 * SDSS_STEP  # in log10 of the wavelength
BIN_VELOCITY = BIN_STEP * float(np.log(10)) * SPEED_OF_LIGHT  # 276 km/s
SHARE_STEPS = 64  # rounding shares to this hides float32 jitter in a survey's wavelengths
# On wider pixels a galaxy's line can fill just one, and so cannot be told from a cosmic ray.
WIDEST_RESOLVING_PIXEL = 110.0  # km/s


def bin_position(wave: ArrayLike, step: float = BIN_STEP) -> np.ndarray:
    """Where a wavelength lies, in bins. Bin k spans k to k + 1, and holds whole SDSS pixels."""
    return (np.log10(wave) + SDSS_STEP / 2) / step


def bin_of(wave: ArrayLike, step: float = BIN_STEP) -> np.ndarray:
    """The bins that hold these wavelengths, in Angstrom; `step` is in log10."""
    return np.floor(bin_position(wave, step)).astype(np.int32)


def bin_wave(bins: ArrayLike, step: float = BIN_STEP) -> np.ndarray:
    """The central wavelengths of these bins, in Angstrom."""
    return 10 ** ((np.asarray(bins) + 0.5) * step - SDSS_STEP / 2)


def lag_of(z: ArrayLike, step: float = BIN_STEP) -> np.ndarray:
    """A redshift as a shift, in bins."""
    return np.log10(1 + np.asarray(z, np.float64)) / step


def redshift_of(lag: ArrayLike, step: float = BIN_STEP) -> np.ndarray:
    """A shift in bins as a redshift."""
    return 10 ** (np.asarray(lag) * step) - 1


def optical_bins(step: float) -> tuple[int, int]:
    """The first bin that a search uses, and the one after its last."""
    return int(bin_of(OPTICAL[0], step)), int(bin_of(OPTICAL[1], step)) + 1


@dataclass(frozen=True)
class Binned:
    """Spectra on the working grid, each in units of its own smallest noise."""

    origin: int  # the bin in column 0
    flux: np.ndarray
    ivar: np.ndarray
    noise: np.ndarray  # that unit, in the caller's
    spare: np.ndarray  # (planes, rows, bins) of unset memory
    first: np.ndarray
    last: np.ndarray
    used_bins: np.ndarray
    corrupt_pixels: np.ndarray
    wild_pixels: np.ndarray  # how many the guard set aside

    def on_bins(self, bins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The flux and ivar of any bins; 0 for those outside the grid."""
        columns = (bins - self.origin).clip(-1, self.flux.shape[1] - 1)  # the last is always empty
        return self.flux[:, columns], self.ivar[:, columns]


class Rebinner:
    """The overlaps of one grid's pixels with the bins, worked out once for all its spectra.

    wave: (pixels,), vacuum Angstrom.
    ignored: (pixels,), true for pixels to leave out of every spectrum.
    step: the width of a bin, in log10 of the wavelength.
    guard: set aside unmasked pixels that no source can have made: spikes sharper than a
        spectrograph can draw, impossibly negative flux with the garbage around it, and weights far
        above their neighbours'. `triage` then sets WILD_PIXELS.
    """

    def __init__(
        self,
        wave: np.ndarray,
        ignored: np.ndarray | None = None,
        step: float = BIN_STEP,
        guard: bool = False,
    ) -> None:
        low, high = _pixel_edges(bin_position(wave, step))
        self._guard, self._grid, self._step = guard, wave, step
        pixel_velocity = (high - low) * (step / BIN_STEP * BIN_VELOCITY)
        self._resolved = (pixel_velocity <= WIDEST_RESOLVING_PIXEL).view(np.uint8)
        self.origin = max(int(low[0]), optical_bins(step)[0])
        stop = min(int(high[-1]) + 1, optical_bins(step)[1])
        stop = max(stop, self.origin + 1)
        self.wave = bin_wave(np.arange(self.origin, stop + EMPTY_BINS), step)
        bins = np.arange(self.origin, stop)
        aligned = _aligned(low, high, bins, step) if ignored is None else None
        self._overlaps = aligned or _shared_out(low, high, bins, ignored)

    def __call__(self, spectra: Spectra | SpectraList, spare_planes: int = 0) -> Binned:
        """Rebin spectra that lie on this grid; or on others within its range, ignoring no pixel.

        Later steps can use `spare_planes` more arrays from the same block. The allocator keeps one
        block for the next batch, but hands several back to the system, which costs a fifth more.
        """
        if isinstance(spectra, SpectraList) or not np.array_equal(spectra.wave, self._grid):
            return self._from_other_grids(batches_in(spectra), spare_planes)
        if spectra.flux.shape[1] != len(self._resolved):
            raise InputError(f"expected {len(self._resolved)} pixels, not {spectra.flux.shape[1]}")
        planes = np.empty((2 + spare_planes, len(spectra), len(self.wave)), np.float32)
        flux, ivar = planes[:2]
        counts = np.empty((5, len(spectra)), np.int32)
        noise = np.empty(len(spectra))
        rebin(
            spectra.flux, spectra.ivar, spectra.first, spectra.last,
            *self._overlaps, self._guard, self._resolved,
            flux, ivar, noise, *counts,
        )  # fmt: skip
        return Binned(self.origin, flux, ivar, noise, planes[2:], *counts)

    def _from_other_grids(self, batches: list[Spectra], spare_planes: int) -> Binned:
        """Bins are the same on every grid, so only this first step goes grid by grid."""
        parts = [Rebinner(it.wave, None, self._step, self._guard)(it) for it in batches]
        stops = np.cumsum([len(it) for it in batches])
        planes = np.zeros((2 + spare_planes, stops[-1], len(self.wave)), np.float32)
        counts = []
        for part, stop in zip(parts, stops, strict=True):
            start, (rows, bins) = part.origin - self.origin, part.flux.shape
            if not 0 <= start <= len(self.wave) - bins:
                raise InputError("the spectra reach beyond the grid of this search")
            planes[:2, stop - rows : stop, start : start + bins] = part.flux, part.ivar
            pixels = part.used_bins, part.corrupt_pixels, part.wild_pixels
            counts.append([part.first + start, part.last + start, *pixels])
        noise = np.concatenate([part.noise for part in parts])
        return Binned(self.origin, planes[0], planes[1], noise, planes[2:], *np.hstack(counts))


class Overlaps(NamedTuple):
    """Which pixels make each bin, as `rebin` takes it."""

    aligned: int
    starts: np.ndarray
    fours: np.ndarray = np.empty(0, np.int32)
    shares: np.ndarray = np.empty((0, 4), np.float32)


def _aligned(low: np.ndarray, high: np.ndarray, bins: np.ndarray, step: float) -> Overlaps | None:
    """For pixels between these edges, in bins, if every bin holds one or four whole ones."""
    per_bin = round(step / SDSS_STEP)
    edges = per_bin * (np.append(low, high[-1]) - bins[0]) - np.arange(len(low) + 1)
    if per_bin not in (1, 4) or np.abs(edges - round(edges[0])).max() > 0.4 / SHARE_STEPS:
        return None
    return Overlaps(per_bin, (per_bin * (bins - bins[0]) - round(edges[0])).astype(np.int32))


def _shared_out(
    low: np.ndarray, high: np.ndarray, bins: np.ndarray, ignored: np.ndarray | None
) -> Overlaps:
    """For pixels between any edges. A bin's pixels are taken four at a time, as one vector."""
    sliver = (high - low) / (2 * SHARE_STEPS)
    starts = np.searchsorted(high - sliver, bins, side="right")
    fours = -(-(np.searchsorted(low + sliver, bins + 1) - starts).clip(1) // 4)
    targets = np.repeat(np.arange(len(bins)), fours)
    pixels = starts[targets] + 4 * (np.arange(len(targets)) - (np.cumsum(fours) - fours)[targets])
    pixels = pixels[:, None] + np.arange(4)
    counted, pixels = pixels < len(low), np.minimum(pixels, len(low) - 1)
    if ignored is not None:
        counted &= ~ignored[pixels]
    low, high, left = low[pixels], high[pixels], bins[targets, None]
    shares = (np.minimum(high, left + 1) - np.maximum(low, left)).clip(0) / (high - low)
    shares = counted * np.round(shares * SHARE_STEPS) / SHARE_STEPS
    return Overlaps(0, starts.astype(np.int32), fours.astype(np.int32), shares.astype(np.float32))


def _pixel_edges(centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Halfway to each neighbour, but a pixel beside a gap in the grid does not fill the gap."""
    steps = np.pad(np.diff(centres), 1, "edge")
    before, after = steps[:-1], steps[1:]
    return centres - np.minimum(before, 2 * after) / 2, centres + np.minimum(after, 2 * before) / 2
