"""What the galaxy network is told about each trial redshift."""

from collections.abc import Iterable

import numpy as np

from specfind._ext.continuum import SUMMARY_NAMES
from specfind._ext.galaxies import measure_levels
from specfind._ext.templates import BASIS_SIZE
from specfind.core import lines
from specfind.gasnet.galaxy_scans import SCANS, Matches, Pieces, Scan
from specfind.gasnet.recipe import Features
from specfind.gasnet.templates import COARSE, Templates, line_comb
from specfind.matching.flattening import Flattened
from specfind.matching.frame import fit
from specfind.matching.rebinning import Binned, redshift_of

# Rest-frame Angstrom: the continuum's shape, and the wings of H alpha and H beta that give away a
# quasar.
BANDS = (
    *((2400, 2600), (2700, 2900), (2950, 3300), (3300, 3650), (3750, 3920), (3920, 3985)),
    *((4000, 4250), (4450, 4780), (4820, 4850), (5050, 5600), (5600, 6400), (6490, 6535)),
    *((6552, 6595), (6605, 6650), (6780, 7600), (1700, 2300), (3660, 3705)),
)
# The stellar features are also matched stretch by stretch: a fault can mimic only one or two.
STRETCH_EDGES = (2550, 3000, 3700, 3900, 4020, 4250, 4600, 5100, 5500, 6000)
LINES = {
    **{"OII": lines.O_II, "HB": lines.H_BETA, "OIIIA": lines.O_III_WEAK, "OIIIB": lines.O_III},
    **{"HA": lines.H_ALPHA, "NII": lines.N_II, "SIIA": lines.S_II_DOUBLET[0]},
    **{"SIIB": lines.S_II_DOUBLET[1], "NEIII": lines.NE_III, "HG": lines.H_GAMMA},
}
CENTRE_LINES = tuple(LINES)[:7]  # the single bin at each of these is a feature too
NARROW_SIGMA, DOUBLET_SIGMA, WIDE_SIGMA = 0.55, 0.72, 2.5  # bins
WIDE_LINES = ("OII", "OIIIB", "HA")  # against the narrow match, this gives the line's width
BASES = ("ABSORPTION", "GALAXY", "EMITTER")
# For each of these, a trial is compared with the spectrum's best.
RANKED = (*(f"{it}_EVIDENCE" for it in BASES), *(f"{it}_MATCH" for it in SCANS))
POWER_FLOOR = 20  # about the noise of POWER_1


def fit_names(basis: str) -> list[str]:
    """The names of a basis's evidence and coefficients."""
    return [f"{basis}_EVIDENCE", *(f"{basis}_COEFFICIENT_{it}" for it in range(BASIS_SIZE))]


_FITS = [name for basis in BASES for name in fit_names(basis)]
_LEVELS = [f"LEVEL_{start}" for start, _ in BANDS]
_LINE_PIECES = {
    **{
        f"{it}_CENTRE": np.arange(COARSE.size) == COARSE.column_of(LINES[it]) for it in CENTRE_LINES
    },
    **{
        f"{name}_SNR": line_comb(
            COARSE, {wave: 1}, DOUBLET_SIGMA if name == "OII" else NARROW_SIGMA
        )
        for name, wave in LINES.items()
    },
    **{f"{it}_WIDE_SNR": line_comb(COARSE, {LINES[it]: 1}, WIDE_SIGMA) for it in WIDE_LINES},
}
_LINE_MATCHER = Pieces.of([it * (it > 0.05) for it in _LINE_PIECES.values()])
_STRETCHES = [f"SHARP_{start}" for start in STRETCH_EDGES[:-1]]
GALAXY_FEATURES = (
    *("REDSHIFT", "NEARNESS", *(f"{it}_MATCH" for it in SCANS)),
    *(f"{it}_{kind}" for it in RANKED for kind in ("LEAD", "OFFSET")),
    *("EXPLAINED_SHARE", "LEAD_OVER_STAR", *_FITS),
    *(*_LINE_PIECES, *(f"{it}_SNR_DEPTH" for it in ("OII", "HB", "OIIIB", "HA")), *_LEVELS),
    *(*_STRETCHES, *(f"{it}_DEPTH" for it in _STRETCHES)),
    *(*SUMMARY_NAMES, "POWER_3_SHARE", "POWER_8_SHARE", "STAR_EVIDENCE", "STAR_SHARE", "COVERAGE"),
)


def stretches_of(scans: list[Scan]) -> Pieces:
    """The scan of sharp stellar features, cut at STRETCH_EDGES."""
    sharp = next(it for it in scans if it.names == ("SHARP",))
    ends = np.searchsorted(sharp.columns, COARSE.column_of(STRETCH_EDGES[1:]))
    return Pieces(sharp.columns, sharp.values.ravel(), ends.astype(np.int32))


def matches_at(matches: dict[str, Matches], lags: np.ndarray) -> Features:
    """Each scan's signal-to-noise at `lags`, (spectra, trials)."""
    return {f"{name}_MATCH": it.at(lags) for name, it in matches.items()}


def basis_fits(
    templates: Templates, flat: Flattened, clipped: Flattened, rows: np.ndarray, lags: np.ndarray
) -> np.ndarray:
    """The evidence and the coefficients for each of `rows` at its lag: (BASES, fit_names, rows)."""
    batches = ((clipped if name == "ABSORPTION" else flat).batch for name in BASES)
    bases = (getattr(templates, name.lower()) for name in BASES)
    return np.array(
        [fit(it, rows, lags, basis).T for it, basis in zip(batches, bases, strict=True)]
    )


def trial_fits(
    templates: Templates, flat: Flattened, clipped: Flattened, lags: np.ndarray
) -> np.ndarray:
    """`basis_fits` at `lags`, (spectra, trials): (BASES, fit_names, spectra, trials)."""
    # The scans often agree, so each distinct trial is fitted once.
    codes = lags + (COARSE.max_lag + 1) * np.arange(len(lags))[:, None]
    distinct, places = np.unique(codes, return_inverse=True)
    rows, own_lags = np.array(np.divmod(distinct, COARSE.max_lag + 1), np.int32)
    return basis_fits(templates, flat, clipped, rows, own_lags).take(places.reshape(lags.shape), -1)


def named_fits(fits: np.ndarray) -> Features:
    """The planes of `basis_fits`, by name."""
    return _named(_FITS, fits.reshape(len(_FITS), *fits.shape[2:]))


def trial_features(
    templates: Templates,
    stretches: Pieces,
    binned: Binned,
    flat: Flattened,
    clipped: Flattened,
    lags: np.ndarray,
    known: Features,
) -> Features:
    """GALAXY_FEATURES at `lags`, (spectra, trials), given the matches and the fits there.

    clipped: `flat` without its emission lines. The plain factors bring each feature near 1.
    """
    found = known | {"REDSHIFT": 4 * redshift_of(lags), "NEARNESS": 20 / (lags + 5)}
    every = np.arange(len(lags), dtype=np.int32)
    for name in RANKED:
        best = every, found[name].argmax(axis=1)
        found[f"{name}_LEAD"] = found[name] - found[name][best][:, None]
        found[f"{name}_OFFSET"] = (lags - lags[best][:, None]) / 20
    for names, (snr, depth) in (
        (_LINE_PIECES, _LINE_MATCHER(flat, lags)),
        (_STRETCHES, stretches(clipped, lags)),
    ):
        found |= _named(names, snr) | _named((f"{it}_DEPTH" for it in names), depth)
    levels = np.empty((len(BANDS), *lags.shape), np.float32)
    measure_levels(binned.flux, binned.ivar, lags, _BAND_COLUMNS - flat.offset, levels)
    found |= _named(_LEVELS, levels) | _named(SUMMARY_NAMES, flat.summary.T[..., None])

    star = fit(clipped.batch, every, 0 * every, templates.star)[:, :1]
    share = 4 / (np.abs(found["POWER_1"]) + POWER_FLOOR)
    return found | {
        "EXPLAINED_SHARE": share * found["GALAXY_EVIDENCE"],
        "LEAD_OVER_STAR": found["ABSORPTION_EVIDENCE"] - star,
        "POWER_3_SHARE": share * found["POWER_3"],
        "POWER_8_SHARE": share * found["POWER_8"],
        "STAR_EVIDENCE": star,
        "STAR_SHARE": share * star,
        "COVERAGE": binned.used_bins[:, None] / 500,
    }


def _named(names: Iterable[str], planes: np.ndarray) -> Features:
    return dict(zip(names, planes, strict=True))


_BAND_COLUMNS = COARSE.column_of(BANDS)
