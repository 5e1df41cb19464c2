"""The ranked catalogue of lens candidates, after Appendix A of the GaSNet paper."""

import csv
import io
from pathlib import Path

import numpy as np

from specfind.core.errors import InputError
from specfind.core.files import write_whole
from specfind.core.tables import columns_of, make_table, names_of
from specfind.gasnet.columns import RESULT
from specfind.io.joins import spectrum_codes
from specfind.io.products import FORMAT_VERSION, Product, write_fits
from specfind.io.truth import Truth
from specfind.report.sought import LENS, Sought

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def ranked_candidates(product: Product, path: Path, redshifts: Truth | None) -> np.ndarray:
    """Best first. Z_EYE and P_TOTAL are the paper's columns for a person's verdict, left blank."""
    if "GASNET" not in product.tables:
        raise InputError(f"{path}: has no GASNET table; run the gasnet stage first")
    if product.settings["GASNET"].get("QSOONLY") is True:
        raise InputError(f"{path}: holds only the quasars found, so it has lost its lenses")
    table = product.tables["GASNET"]
    rows = LENS.ranked(table, np.flatnonzero(table["IS_CANDIDATE"]))
    _, best_of_each = np.unique(spectrum_codes(columns_of(table[rows])), return_index=True)
    return catalogue_of(table, rows[np.sort(best_of_each)], redshifts)


def catalogue_of(table: np.ndarray, rows: np.ndarray, redshifts: Truth | None) -> np.ndarray:
    """These rows of a GASNET table, in this order."""
    z = table["Z_GIVEN"] if "Z_GIVEN" in names_of(table) else np.full(len(table), np.nan)
    z = redshifts.match(table, once=False).labels["Z"] if redshifts else z
    table, blank = table[rows], np.full(len(rows), np.nan)
    ids = [
        name
        for name in names_of(table)
        if name not in (*(RESULT.names or ()), "Z_GIVEN", "CLASS_GIVEN")
    ]
    ids.sort(key=lambda name: name not in ("RA", "DEC"))
    return make_table(
        RANK=np.arange(1, len(rows) + 1),
        **{name: table[name] for name in (*ids, "P_LENS")},
        Z_PIPELINE=z[rows],
        **{name: table[name] for name in ("Z_LENS", "Z_SOURCE")},
        Z_EYE=blank,
        P_TOTAL=blank,
        **{name: table[name] for name in ("SNR_LINES", "N_LINES", "FLAGS")},
    )


def write_catalogue(
    path: Path, table: np.ndarray, product: Product, overwrite: bool, sought: Sought = LENS
) -> None:
    """As CSV if the name ends so, or else as FITS."""
    if path.suffix.lower() != ".csv":
        header = {"FORMATV": FORMAT_VERSION, **product.settings[sought.table]}
        columns = {name: _ascii_column(values) for name, values in columns_of(table).items()}
        write_fits(path, [(sought.plural.upper(), make_table(**columns), header)], overwrite)
        return
    text = io.StringIO()
    csv.writer(text).writerows([names_of(table), *(map(_cell, row) for row in table)])
    write_whole(path, text.getvalue().encode(errors="backslashreplace"), overwrite)


def _ascii_column(values: np.ndarray) -> np.ndarray:
    """FITS text is ASCII, and people's comments are not."""
    if values.dtype.kind != "U":
        return values
    return np.array([it.encode("ascii", "backslashreplace") for it in values.tolist()], bytes)


def _cell(value: np.generic) -> str:
    if isinstance(value, str):  # a spreadsheet must not run a target's name
        return f"'{value}" if value.startswith(FORMULA_STARTS) else value
    return "" if str(value) == "nan" else str(value)
