"""The evidence that a spectrum holds two objects, and not one galaxy that explains every line."""

import numpy as np

from specfind.gasnet.galaxy_features import BASES, fit_names, matches_at
from specfind.gasnet.galaxy_scans import SCANS
from specfind.gasnet.galaxy_trials import GalaxySearch, GalaxyTrials
from specfind.gasnet.recipe import Features
from specfind.gasnet.templates import COARSE

SAME_LAG = 2  # bins within which two trials for the galaxy agree
SUREST = 3e-4  # no probability is taken to be nearer to 0 or 1 than this
_MATCHES = tuple(f"{it}_MATCH" for it in SCANS)
_OF_FOREGROUND = (*_MATCHES, *(name for basis in BASES for name in fit_names(basis)[:3]))
TWO_OBJECT_FEATURES = (
    *("FOREGROUND_ODDS", "FOREGROUND_GIVEN", *(f"FOREGROUND_{it}" for it in _OF_FOREGROUND)),
    *("ALONE_ODDS", *(f"ALONE_{it}" for it in _MATCHES)),
)


def share_at(trials: np.ndarray, shares: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """The probability of a galaxy at each of `lags`, (spectra, n), from its trials' shares."""
    agree = np.abs(lags[:, :, None] - trials[:, None]) <= SAME_LAG
    return np.einsum("snt,st->sn", agree, shares).clip(max=1)


def two_object_features(
    search: GalaxySearch,
    trials: GalaxyTrials,
    shares: np.ndarray,
    galaxies: np.ndarray,
    rows: np.ndarray,
    z_source: np.ndarray,
) -> Features:
    """TWO_OBJECT_FEATURES: how sure the foreground is, and how well each source does alone.

    shares: (spectra, trials), the galaxy network's probabilities.
    galaxies: (spectra,), a table with Z_LENS, P_GALAXY, and ZERR_LENS unless Z_LENS was given.
    rows: the spectra that were searched for sources; z_source is (rows, source trials).
    """
    foreground = search.evidence(trials, np.nan_to_num(galaxies["Z_LENS"]))
    lags = np.zeros((len(galaxies), z_source.shape[1]), np.int32)
    lags[rows] = COARSE.whole_lags(np.nan_to_num(z_source))
    alone = matches_at(trials.matches, lags)
    return {
        "FOREGROUND_ODDS": _log_odds(galaxies["P_GALAXY"][rows, None]),
        "FOREGROUND_GIVEN": np.isnan(galaxies["ZERR_LENS"][rows, None]),
        **{f"FOREGROUND_{it}": foreground[it][rows] / 4 for it in _OF_FOREGROUND},
        "ALONE_ODDS": _log_odds(share_at(trials.lags, shares, lags)[rows]),
        **{f"ALONE_{it}": alone[it][rows] / 4 for it in _MATCHES},
    }


def _log_odds(probability: np.ndarray) -> np.ndarray:
    probability = probability.clip(SUREST, 1 - SUREST)
    return np.log(probability / (1 - probability)) / 2
