"""The ranked catalogue of lens candidates, after Appendix A of the GaSNet paper."""

import csv
import io
from pathlib import Path

import numpy as np

from specfind.errors import InputError
from specfind.files import write_whole
from specfind.gasnet.selection import RESULT
from specfind.io.products import FORMAT_VERSION, Product, write_fits
from specfind.io.truth import Truth
from specfind.tables import make_table, names_of

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def ranked_candidates(product: Product, path: Path, redshifts: Truth | None) -> np.ndarray:
    """Best first. Z_EYE and P_TOTAL are the paper's columns for a person's verdict, left blank."""
    if "GASNET" not in product.tables:
        raise InputError(f"{path}: has no GASNET table; run the gasnet stage first")
    table = product.tables["GASNET"]
    z = table["Z_GIVEN"] if "Z_GIVEN" in names_of(table) else np.full(len(table), np.nan)
    z = redshifts.match(table, once=False).labels["Z"] if redshifts else z
    rows = np.flatnonzero(table["IS_CANDIDATE"])
    rows = rows[np.lexsort((-table["SNR_LINES"][rows], -table["P_LENS"][rows]))]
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


def write_catalogue(path: Path, table: np.ndarray, product: Product, overwrite: bool) -> None:
    """As CSV if the name ends so, or else as FITS."""
    if path.suffix.lower() != ".csv":
        header = {"FORMATV": FORMAT_VERSION, **product.settings["GASNET"]}
        write_fits(path, [("LENSES", table, header)], overwrite)
        return
    text = io.StringIO()
    csv.writer(text).writerows([names_of(table), *(map(_cell, row) for row in table)])
    write_whole(path, text.getvalue().encode(), overwrite)


def _cell(value: np.generic) -> str:
    if isinstance(value, str):  # a spreadsheet must not run a target's name
        return f"'{value}" if value.startswith(FORMULA_STARTS) else value
    return "" if str(value) == "nan" else str(value)
