"""The table QN_RR, which DESI's catalogue programs expect of the QuasarNet afterburner."""

from collections.abc import Callable

import numpy as np

from specfind.core import lines
from specfind.core.columns import DEC, RA, Column, dtype_of
from specfind.core.constants import RIGHT_VELOCITY, SPEED_OF_LIGHT
from specfind.core.spectra import Spectra
from specfind.core.statistics import velocity_offset
from specfind.core.tables import blank_table, names_of
from specfind.io.stored import blocks
from specfind.redrock.stage import COEFFICIENTS, RedrockStage
from specfind.surveys.desi.step.line_evidence import line_evidence

LINES = {
    **{"LYA": lines.LY_ALPHA, "CIV": lines.C_IV, "CIII": lines.C_III, "MgII": lines.MG_II},
    **{"Hbeta": lines.H_BETA, "Halpha": lines.H_ALPHA},
}
# DESI's cuts on the largest C_x: for a quasar, and for believing redrock's on another target.
SURE, PLAUSIBLE = np.float32(0.99), 0.6
PLAUSIBLE_SHARE = 0.2  # of our threshold on PROB, which is what the second cut stands for
LOWEST_MEASURED = 0.02  # of the threshold; below this PROB no line is measured, and C_x is 0
SURE_LINE = 5.0  # S/N; a line this strong gets all of the spectrum's confidence
UNREFINED_ERROR = 1000.0  # km/s; DESI needs a finite error where we have none
REFITTED = ("Z", "ZERR", "ZWARN", "SPECTYPE", "SUBTYPE", "CHI2", "DELTACHI2", "COEFF")
COLUMNS = (
    Column("TARGETID", "i8", "DESI target"),
    RA,
    DEC,
    Column("DESI_TARGET", "i8", "Targeting bits"),
    Column("SPECTYPE_RR", "U6", "Redrock's class, copied"),
    Column("Z_RR", "f8", "Redrock's redshift, copied"),
    Column("IS_QSO_QN_NEW_RR", "?", "A quasar that redrock missed or put elsewhere"),
    Column("Z_QN", "f4", "SQUEzE's redshift"),
    *(
        Column(f"C_{name}", "f4", "Confidence in this line; a quasar is over 0.99")
        for name in LINES
    ),
    *(Column(f"Z_{name}", "f4", "Redshift of this line alone") for name in LINES),
    Column("Z_NEW", "f8", "The redshift that replaces redrock's; see NEWFROM"),
    Column("ZERR_NEW", "f4", "1-sigma error of Z_NEW"),
    Column("ZWARN_NEW", "i8", "Warnings of the refit"),
    Column("SPECTYPE_NEW", "U3", "QSO, where Z_NEW is set"),
    Column("SUBTYPE_NEW", "U3", "Template of the refit"),
    Column("CHI2_NEW", "f4", "Chi-squared of the refit; NaN if there was none"),
    Column("DELTACHI2_NEW", "f4", "Its lead over the next best redshift"),
    Column("COEFF_NEW", f"{COEFFICIENTS}f4", "Template coefficients of the refit"),
)


def table_for(
    found: np.ndarray,
    target_bits: np.ndarray,
    spectra_at: Callable[[np.ndarray], Spectra],
    threshold: float,
    refitter: RedrockStage | None,
) -> np.ndarray:
    """QN_RR for a SQUEZE table that has redrock's Z_RR and SPECTYPE_RR.

    target_bits: TARGETID and the targeting columns of each row, the survey's own first.
    spectra_at: gives the spectra of some rows.
    """
    survey_column = (*names_of(target_bits)[1:], "DESI_TARGET")[0]
    columns = (
        it._replace(name=survey_column) if it.name == "DESI_TARGET" else it for it in COLUMNS
    )
    table = blank_table(len(found), dtype_of(columns))
    for name in ("TARGETID", "RA", "DEC", "SPECTYPE_RR", "Z_RR"):
        table[name] = found[name]
    has_bits = survey_column in names_of(target_bits)
    table[survey_column] = target_bits[survey_column].clip(0) if has_bits else 0
    table["Z_QN"], table["ZWARN_NEW"], table["COEFF_NEW"] = found["Z"], 0, 0
    _add_lines(table, found, spectra_at, threshold)

    agrees = np.abs(velocity_offset(found["Z"], found["Z_RR"])) < RIGHT_VELOCITY
    table["IS_QSO_QN_NEW_RR"] = found["IS_QSO"] & ~(agrees & (found["SPECTYPE_RR"] == "QSO"))
    rows = np.flatnonzero(table["IS_QSO_QN_NEW_RR"])
    z, error = found["Z"][rows], found["ZERR"][rows]
    table["Z_NEW"][rows], table["SPECTYPE_NEW"][rows] = z, "QSO"
    table["ZERR_NEW"][rows] = np.where(error > 0, error, (1 + z) * UNREFINED_ERROR / SPEED_OF_LIGHT)
    if refitter and len(rows):
        fits = refitter.run(spectra_at(rows), {"squeze": found[rows]})
        sound = np.isfinite(fits["Z"]) & np.isfinite(fits["ZERR"]) & (fits["ZERR"] > 0)
        for name in REFITTED:
            table[f"{name}_NEW"][rows[sound]] = fits[name][sound]
    return table


def confidence(probability: np.ndarray, is_quasar: np.ndarray, threshold: float) -> np.ndarray:
    """PROB on DESI's scale, where its cut at 0.99 selects exactly the quasars."""
    knots = [0, PLAUSIBLE_SHARE * threshold, threshold, 1]
    scaled = np.interp(probability, knots, [0, PLAUSIBLE, float(SURE), 1]).astype(np.float32)
    # One step below, since 0.99 in single precision is above 0.99 in double.
    above, below = np.nextafter(SURE, np.array([1, 0], np.float32))
    return np.where(is_quasar, np.maximum(scaled, above), np.minimum(scaled, below))


def _add_lines(
    table: np.ndarray,
    found: np.ndarray,
    spectra_at: Callable[[np.ndarray], Spectra],
    threshold: float,
) -> None:
    """The strongest line has the spectrum's confidence, and the others less if they are weak."""
    overall = confidence(found["PROB"], found["IS_QSO"], threshold)
    shares, z = np.zeros((len(found), len(LINES))), np.full((len(found), len(LINES)), np.nan)
    rows = np.flatnonzero((found["PROB"] > LOWEST_MEASURED * threshold) & np.isfinite(found["Z"]))
    waves = np.array(list(LINES.values()))
    for block in blocks(len(rows), 32_000) if len(rows) else ():
        some = rows[block]
        strength, z[some] = line_evidence(spectra_at(some), found["Z"][some], waves)
        best = np.nan_to_num(strength, nan=-np.inf).argmax(axis=1)
        strength = np.nan_to_num(strength).clip(0, SURE_LINE)
        shares[some] = strength / strength.max(axis=1, keepdims=True).clip(1e-9)
        shares[some, best] = 1
    for place, name in enumerate(LINES):
        table[f"C_{name}"], table[f"Z_{name}"] = overall * shares[:, place], z[:, place]
