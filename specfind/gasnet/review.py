"""Tests of candidates against other spectra: leaks between fibres, and lines that recur."""

import math

import numpy as np

from specfind.core.constants import SPEED_OF_LIGHT
from specfind.core.errors import InputError
from specfind.core.flags import Flag
from specfind.core.identifiers import spectrum_codes
from specfind.core.readers import slit_positions
from specfind.core.tables import ABSENT_ID, names_of
from specfind.gasnet.columns import LINE_SEEN, RESULT

# A candidate stands if the lines that nothing explains reach this signal-to-noise together. Noise
# alone, at the best of a line's readings, gives the other five lines about 3.
ENOUGH_SNR = 5.0
LEAK_VELOCITY = 130.0  # km/s between a line and the neighbour's that it comes from
LARGEST_LEAKS = np.array([0, 0.05, 0.01])  # of a line's flux, into the fibre so many places away
MAIN_LINE = 0.35  # of a neighbour's brightest; its weaker lines cannot leak alone
COUNTED_SNR = 4.5  # lines from this on are compared between spectra
SAME_VELOCITY = 140.0  # km/s on each side, within which lines have one wavelength
BACKGROUND_VELOCITY = 8000.0  # km/s on each side, over which the rate of chance is measured
FEWEST_OTHERS = 3
# Lines are easier to find between sky lines, so chance is taken to be this much above the mean.
CHANCE_MARGIN = 2.0
FALSE_ALARMS = 1e-3  # the chance that a file or survey of real sources loses any
SAME_OBJECT = 2 / 3600  # degrees


def reviewed(ids: np.ndarray, result: np.ndarray) -> np.ndarray:
    """A copy of one file's GASNET table, with NEIGHBOUR and RECURRING candidates struck out."""
    if len(ids) != len(result) or not set(RESULT.names or ()) <= set(names_of(result)):
        raise InputError("a review needs the gasnet stage's table, and identifiers for its rows")
    result = result.copy()
    if result["IS_CANDIDATE"].any():
        leaked = leaks(result, slit_positions(ids))
        repeated = recurring(result, object_numbers(ids))
        strike_out(result, leaked, Flag.NEIGHBOUR)
        strike_out(result, repeated, Flag.RECURRING)
    return result


def strike_out(result: np.ndarray, struck: np.ndarray, flag: Flag) -> None:
    """Give the rows where `struck` is true this flag; they are candidates no longer."""
    result["FLAGS"][struck] |= flag
    result["IS_CANDIDATE"][struck] = False


@np.errstate(invalid="ignore")  # fluxes in an absurd unit are infinite
def leaks(result: np.ndarray, slit: np.ndarray) -> np.ndarray:
    """Which candidates rest on lines that are far brighter in a fibre beside theirs.

    slit: (rows,), one apart for neighbours on the detector; -1 where that is not known.
    """
    explained = np.zeros(result["LINE_WAVE"].shape, bool)
    order = np.argsort(slit, kind="stable")
    ordered = slit[order]
    for row in np.flatnonzero(result["IS_CANDIDATE"] & (slit != ABSENT_ID)):
        span = slit[row] - len(LARGEST_LEAKS) + 1, slit[row] + len(LARGEST_LEAKS)
        near = order[slice(*np.searchsorted(ordered, span))]
        near = near[(slit[near] != slit[row]) & (slit[near] != ABSENT_ID)]
        own, theirs = result[row], result[near]
        flux = theirs["BRIGHT_FLUX"]
        most = flux * LARGEST_LEAKS[np.abs(slit[near] - slit[row]), None]
        # Axes: the candidate's lines, the neighbours, and their lines.
        apart = SPEED_OF_LIGHT * np.abs(theirs["BRIGHT_WAVE"] / own["LINE_WAVE"][:, None, None] - 1)
        faint = (own["LINE_FLUX"] - own["LINE_FLUX_ERR"])[:, None, None] < most
        pairs = (apart < LEAK_VELOCITY) & faint
        leaking = (pairs & (flux > MAIN_LINE * flux[:, :1])).any(axis=(0, 2))
        matched = pairs[:, leaking].any(axis=(1, 2))
        # Two lines are no coincidence, and the neighbour's weaker ones are not on record.
        explained[row] = matched | ((matched & (own["LINE_SNR"] >= LINE_SEEN)).sum() >= 2)
    return _unsupported(result, explained)


def recurring(result: np.ndarray, objects: np.ndarray, in_galaxy_frame: bool = False) -> np.ndarray:
    """Which candidates rest on lines at wavelengths that more objects share than chance allows.

    objects: (rows,), a number for each object, so that its repeated spectra count once.
    in_galaxy_frame: compare wavelengths at rest in the foreground galaxies, and not as observed.
    """
    counted = result["LINE_SNR"] >= COUNTED_SNR
    wave = result["LINE_WAVE"] / (1 + result["Z_LENS"][:, None] * in_galaxy_frame)
    counted &= wave > 0
    velocity = SPEED_OF_LIGHT * np.log(wave, where=wave > 0, out=np.full(wave.shape, np.nan))
    # Each object's spectrum with the most such lines speaks for it.
    order = np.lexsort((-counted.sum(axis=1), objects))
    speakers = order[np.unique(objects[order], return_index=True)[1]]
    pool = np.sort(velocity[speakers][counted[speakers]])

    asked = result["IS_CANDIDATE"][:, None] & (result["LINE_SNR"] > 0) & (wave > 0)
    same, around = (
        np.searchsorted(pool, velocity[asked] + it) - np.searchsorted(pool, velocity[asked] - it)
        for it in (SAME_VELOCITY, BACKGROUND_VELOCITY)
    )
    chance = CHANCE_MARGIN * (around - same + 2) * SAME_VELOCITY / BACKGROUND_VELOCITY
    others = same - 1  # a line is no evidence against itself
    explained = np.zeros_like(asked)
    explained[asked] = (others >= FEWEST_OTHERS) & (
        _log_poisson_tail(others, chance) < math.log(FALSE_ALARMS / max(len(pool), 1))
    )
    return _unsupported(result, explained)


def object_numbers(ids: np.ndarray) -> np.ndarray:
    """A number per row, shared by rows of one spectrum or at one place on the sky."""
    numbers = spectrum_codes(ids)
    if {"RA", "DEC"} <= set(names_of(ids)):
        place = np.round(np.column_stack([ids["RA"], ids["DEC"]]) / SAME_OBJECT)
        known = np.isfinite(place).all(axis=1) & place.any(axis=1)
        if known.any() and np.ptp(place[known], axis=0).any():  # else they are a placeholder
            numbers[known] = len(ids) + np.unique(place[known] @ (1, 1j), return_inverse=True)[1]
    return numbers


def _log_poisson_tail(count: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """An upper bound on the log of the chance of `count` or more, close where that is small."""
    count = np.maximum(count, mean)
    stirling = 0.5 * np.log(2 * np.pi * count) + np.log1p(-mean / (count + 1))
    return count - mean + count * np.log(mean / count) - stirling


def _unsupported(result: np.ndarray, explained: np.ndarray) -> np.ndarray:
    """Candidates whose strongest line is explained, and whose other lines are not enough."""
    snr = np.nan_to_num(result["LINE_SNR"]).clip(0)
    strongest = explained[np.arange(len(snr)), snr.argmax(axis=1)]
    return strongest & (np.square(snr * ~explained).sum(axis=1) < ENOUGH_SNR**2)
