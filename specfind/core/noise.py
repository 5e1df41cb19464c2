"""The noise of spectra from their scatter: to supply it, and to test what they claim."""

from typing import NamedTuple

import numpy as np

from specfind._ext.noise import WINDOW_MEASURES, measure_windows, rescale_windows

# What a column of errors may be, with the power that turns it into an inverse variance.
POWERS = {"ivar": 1, "sigma": -2, "variance": -1}
WINDOWS, NARROWEST = 64, 64  # of an estimate; pixels
QUICK_WINDOWS, QUICK_PIXELS = 16, 50  # of the first look, which every spectrum gets
CHUNK_PIXELS = 1 << 18
UNMASKED_GAPS = 0.005  # as a share of the pixels
WHOLE = 1 << 30
FEWEST_DIFFERENCES = 16  # in a window that counts
FEWEST_WINDOWS = 4  # to judge errors by
# Smoothed or resampled noise only shows its size in blocks of several pixels.
BLOCKS = (1, 2, 4, 8, 16)
WHITE = 1.15  # the scatter of blocks twice as long grows by less than this once they are enough
LEVEL = 1.8  # that of blocks four times as long always grows by more, where no noise shows
# Shares of the flux: real features can pass for the first, and rounding for the second.
FINE_STRUCTURE, ROUNDING = 0.03, 1e-4
LEAST_NOISE = 2e-3  # as a share of the flux, for spectra that show none
LARGE_FACTOR = 2.0  # errors this far off cannot be right
ABSURD_FACTOR = 30.0  # not even where fine structure could explain the scatter
WORSE_THAN_EVEN = 0.005  # errors that fit this much worse than equal ones are something else
SHAPE_WEIGHT = 10.0  # of the log likelihood per pixel, beside the log of a factor
BETTER_SHAPE = 0.03  # in log likelihood per pixel


class Rows(NamedTuple):
    """Spectra's flux, (n, pixels), and each one's first and last pixel."""

    flux: np.ndarray
    first: np.ndarray
    last: np.ndarray

    def at(self, rows: np.ndarray) -> Rows:
        """Some of them, in double precision, in which any unit of flux can be squared."""
        return Rows(self.flux[rows].astype(np.float64), self.first[rows], self.last[rows])


class Windows(NamedTuple):
    """Each is (n, windows), and NaN where there are too few pixels."""

    count: np.ndarray  # type: ignore[assignment]
    scatter: np.ndarray  # over the claimed noise
    clipped: np.ndarray  # the same, with little from lines and spikes
    signal: np.ndarray  # the flux over the claimed noise
    weight: np.ndarray  # one over the claimed noise

    @property
    def unexplained(self) -> np.ndarray:
        """The clipped scatter, over what the claimed noise and real features could cause."""
        return self.clipped / np.sqrt(1 + (FINE_STRUCTURE * self.signal) ** 2)


def estimated_ivar(spectra: Rows, unmasked: np.ndarray) -> np.ndarray:
    """An inverse variance from the scatter alone, (n, pixels), for the unmasked pixels."""
    ivar: np.ndarray = np.empty(unmasked.shape)
    for rows in _chunks(np.arange(len(ivar)), ivar.shape[1]):
        some = spectra.at(rows)
        ivar[rows] = _fitted(some, (unmasked[rows] & _has_data(some.flux)).astype(np.float64))
    return ivar


def meaning_of(spectra: Rows, errors: np.ndarray, usual: str | None = None) -> str | None:
    """Which of POWERS a column of errors for one spectrum is; None if it can be none of them.

    usual: the one to take if it is at all possible.
    """
    copies = spectra.at(np.zeros(len(POWERS), int))
    ivar = np.vstack([raised(errors, power) for power in POWERS.values()])
    windows = _measured(copies, ivar)
    factor, _ = _smoothing(copies, ivar)
    with np.errstate(all="ignore"):
        quiet = np.log(_quantile(windows.clipped, 0.3))  # where there are few real features
        # Smoothing hides some of the noise from single pixels, so errors may be that much larger.
        off = np.maximum(quiet, -quiet - np.log(factor))
        is_bright = _quantile(windows.clipped / windows.signal, 0.5) < FINE_STRUCTURE
    possible = off < np.log(LARGE_FACTOR * (1 + 2 * is_bright))
    even = raised(errors, 0)
    shapes = _misfit(windows, ivar) - _misfit(_measured(copies.at(np.arange(1)), even), even)
    possible &= is_bright | (shapes < WORSE_THAN_EVEN)
    misfits = np.where(possible, off.clip(0) + 0.2 * np.abs(quiet) + SHAPE_WEIGHT * shapes, np.inf)
    if usual and possible[list(POWERS).index(usual)]:
        return usual
    return list(POWERS)[misfits.argmin()] if np.isfinite(misfits.min()) else None


def mended_ivar(spectra: Rows, ivar: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose inverse variance cannot be right, and a new one for each of them.

    Where the given values are really sigma or variance, or only in another unit, they still show
    which pixels are noisy, and the new ones keep that.
    """
    quick, mended, ivars = _measured(spectra, ivar, quick=True), [np.arange(0)], [ivar[:0]]
    for rows in _chunks(np.flatnonzero(_doubtful(spectra, ivar, quick)), ivar.shape[1]):
        some, given = spectra.at(rows), ivar[rows].astype(np.float64)
        if (wrong := _cannot_be_right(some, given)).any():
            some = some.at(wrong)
            given = given[wrong] * _has_data(some.flux)
            shapes = [raised(given, power) for power in (0, *POWERS.values())]
            best = np.argmin([_misfit(_measured(some, it), it) for it in shapes], axis=0)
            mended.append(rows[wrong])
            ivars.append(_fitted(some, np.choose(best[:, None], shapes)))
    # In single precision, the inverse variance of a flux in cgs units can be all infinite.
    rows = np.flatnonzero(np.isnan(quick.count).all(axis=1))
    rows = rows[np.isposinf(ivar[rows]).sum(axis=1) > (ivar[rows] > 0).sum(axis=1) / 2]
    if len(rows):
        mended.append(rows)
        ivars.append(estimated_ivar(spectra.at(rows), ivar[rows] > 0))
    return np.concatenate(mended), np.vstack(ivars)


def raised(errors: np.ndarray, power: int) -> np.ndarray:
    """Errors to the power 0 or one of POWERS; 0 where they are not positive and finite."""
    errors = np.asarray(errors, np.float64)
    usable = (errors > 0) & (errors < np.inf)
    with np.errstate(all="ignore"):
        powered = (errors if power > 0 else 1 / errors) ** abs(power)
    return np.where(usable, powered, 0)


def _doubtful(spectra: Rows, ivar: np.ndarray, windows: Windows) -> np.ndarray:
    """Which rows deserve a closer look, by the windows of the first."""
    with np.errstate(all="ignore"):
        claimed, seen = -np.log(windows.weight), np.log(windows.clipped / windows.weight)
    known = np.isfinite(seen)
    counts = known.sum(axis=1).clip(1)[:, None]
    claimed, seen = (np.where(known, it, 0) for it in (claimed, seen))
    claimed = known * (claimed - claimed.sum(axis=1, keepdims=True) / counts)
    follows = (claimed * seen).sum(axis=1) > 1e-9  # the scatter is larger where the errors are
    level = _quantile(windows.clipped, 0.5)
    is_quiet = follows & (level < 1 / LARGE_FACTOR)
    is_quiet &= ~_only_smoothed(spectra, ivar, level, is_quiet)
    return (counts[:, 0] >= FEWEST_WINDOWS) & (~follows | is_quiet | _too_small(windows, 0.5))


def _only_smoothed(
    spectra: Rows, ivar: np.ndarray, level: np.ndarray, suspects: np.ndarray
) -> np.ndarray:
    """The suspects whose scatter grows from `level` with the block, until it fits the errors."""
    cleared = np.zeros(len(level), bool)
    for block in BLOCKS[1:]:
        if not suspects.any():
            break
        marked = spectra._replace(last=np.where(suspects, spectra.last, spectra.first - 1))
        merged = _quantile(_measured(marked, ivar, block, quick=True).clipped, 0.5)
        is_growing = suspects & (merged > WHITE * level)
        cleared |= is_growing & (merged > 1 / LARGE_FACTOR)
        suspects, level = is_growing & ~cleared, merged
    return cleared


def _too_small(windows: Windows, share: float) -> np.ndarray:
    """Whether the errors are far below the scatter, in all but this share of the windows."""
    is_absurd = _quantile(windows.clipped, share) > ABSURD_FACTOR
    return is_absurd | (_quantile(windows.unexplained, share) > LARGE_FACTOR)


def _cannot_be_right(spectra: Rows, ivar: np.ndarray) -> np.ndarray:
    windows = _measured(spectra, ivar)
    factor, is_noise = _smoothing(spectra, ivar)
    too_large = factor * _quantile(windows.clipped, 0.7) < 1 / LARGE_FACTOR
    too_large &= is_noise | (_quantile(windows.signal, 0.9) < 0.1)

    uneven = _quantile(windows.unexplained, 0.9) > LARGE_FACTOR * _quantile(windows.clipped, 0.3)
    uneven |= ((ivar > 0) & ~_has_data(spectra.flux)).mean(axis=1) > UNMASKED_GAPS
    is_constant = _quantile(windows.weight, 1) < 1.001 * _quantile(windows.weight, 0)
    with np.errstate(all="ignore"):
        share = _quantile(windows.clipped / windows.signal, 0.5)  # of the flux
    # Where features set the scatter, any shape may fit it; but they cannot make it too small.
    is_telling = (share > FINE_STRUCTURE) | (
        is_noise & (factor * _quantile(windows.clipped, 0.2) < 0.7)
    )
    wrong = _too_small(windows, 0.3) | too_large | (is_constant & uneven & is_noise)
    if (undecided := is_telling & ~wrong & ~is_constant).any():
        some, given = spectra.at(undecided), ivar[undecided]
        readings = (raised(given, power) for power in POWERS.values())
        own, *others = (_misfit(_measured(some, it), it, per_window=False) for it in readings)
        wrong[undecided] = own - np.min(others, axis=0) > BETTER_SHAPE
    return (share > ROUNDING) & wrong


def _fitted(spectra: Rows, weights: np.ndarray) -> np.ndarray:
    """These weights, scaled window by window until they match the scatter."""
    windows = _measured(spectra, weights)
    factors = np.maximum(
        windows.clipped * _smoothing(spectra, weights)[0][:, None], LEAST_NOISE * windows.signal
    )
    factors[~(factors > 0)] = np.nan
    # The median of three, so that a window with strong narrow lines is not taken for noisy.
    beside = np.pad(factors, ((0, 0), (1, 1)), "edge")
    middle = np.sort([beside[:, :-2], factors, beside[:, 2:]], axis=0)[1]
    factors = np.fmin(factors, np.where(np.isnan(beside[:, :-2] + beside[:, 2:]), factors, middle))
    typical = _quantile(factors, 0.5)
    factors = np.where(np.isnan(factors), typical[:, None], factors)
    ivar = weights * np.isfinite(typical)[:, None]
    rescale_windows(
        ivar, spectra.first, spectra.last, NARROWEST, np.nan_to_num(factors, nan=1) ** -2
    )
    return ivar


def _smoothing(spectra: Rows, ivar: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By what the noise of long sums exceeds that seen in single pixels; and if that levels off.

    The scatter of a spectrum without noise grows with the block, and never levels off.
    """
    measured = (_measured(spectra, ivar, block=block) for block in BLOCKS)
    levels = np.array([_quantile(windows.clipped, 0.5) for windows in measured])
    with np.errstate(all="ignore"):
        growth = np.nan_to_num(levels[1:] / levels[:-1], nan=99).clip(max=99)
        enough = np.where(
            (growth < WHITE).any(axis=0), (growth < WHITE).argmax(axis=0), growth.argmin(axis=0)
        )
        factor = levels[enough + (enough > 0), np.arange(len(enough))] / levels[0]
    return np.nan_to_num(factor, nan=1, posinf=1).clip(1), (growth[1:] * growth[:-1] < LEVEL).any(
        axis=0
    )


def _misfit(windows: Windows, ivar: np.ndarray, per_window: bool = True) -> np.ndarray:
    """Minus the log likelihood per pixel of these weights, with a free scale or one per window."""
    with np.errstate(all="ignore"):
        counts = np.where(windows.scatter > 0, windows.count, 0)
        scales = np.where(counts > 0, windows.scatter, 1)
        shares = counts / counts.sum(axis=1, keepdims=True)
        scale = (
            (shares * np.log(scales)).sum(axis=1)
            if per_window
            else np.log((shares * scales).sum(axis=1))
        )
        usable = (ivar > 0) & (ivar < np.inf)
        return scale - np.log(np.where(usable, ivar, 1)).sum(axis=1) / usable.sum(axis=1) / 2


def _measured(spectra: Rows, ivar: np.ndarray, block: int = 1, quick: bool = False) -> Windows:
    count, sampled, narrowest = WINDOWS, WHOLE, max(NARROWEST, 2 * FEWEST_DIFFERENCES * block)
    if quick:
        count = QUICK_WINDOWS // min(block, 2)
        sampled = narrowest = max(QUICK_PIXELS, (FEWEST_DIFFERENCES + 6) * block)
    measures = np.zeros((len(ivar), count, len(WINDOW_MEASURES)))
    measure_windows(
        spectra.flux, ivar, spectra.first, spectra.last, narrowest, sampled, block, measures
    )
    measures[measures[..., 0] < FEWEST_DIFFERENCES] = np.nan
    return Windows(*np.moveaxis(measures, 2, 0))


def _quantile(values: np.ndarray, share: float) -> np.ndarray:
    """Each row's, without its NaN; np.nanquantile would go through the rows one by one."""
    places = (share * (np.count_nonzero(~np.isnan(values), axis=1) - 1)).round().astype(int)
    return np.sort(values, axis=1)[np.arange(len(values)), places]


def _has_data(flux: np.ndarray) -> np.ndarray:
    """False where the flux is not finite, and in the runs of zeros with which gaps are filled."""
    zero = flux == 0
    starts = np.pad(zero[:, :-2] & zero[:, 1:-1] & zero[:, 2:], ((0, 0), (2, 2)))
    return np.isfinite(flux) & ~(starts[:, :-2] | starts[:, 1:-1] | starts[:, 2:])


def _chunks(rows: np.ndarray, pixels: int) -> list[np.ndarray]:
    step = max(CHUNK_PIXELS // pixels, 1)
    return [rows[start : start + step] for start in range(0, len(rows), step)]
