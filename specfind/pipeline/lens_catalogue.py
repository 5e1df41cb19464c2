"""The ranked catalogue of lens candidates, after Appendix A of the GaSNet paper."""

import numpy as np

from specfind.core.columns import GIVEN, Column
from specfind.core.identifiers import spectrum_codes
from specfind.core.tables import make_table, names_of
from specfind.gasnet.columns import LENS, RESULT
from specfind.io.outputs import OutputFile, starts_like
from specfind.io.products import FORMAT_VERSION, Product, described
from specfind.io.table_files import write_table
from specfind.io.truth import Truth
from specfind.report.views import View

COLUMNS = (
    Column("RANK", "i8", "1 for the best candidate"),
    Column("Z_PIPELINE", "f8", "The galaxy's redshift from --redshifts"),
    Column("Z_EYE", "f8", "The source's redshift as the graders set it"),
    Column("P_TOTAL", "f8", "The stage's probability times the graders' SCORE / 10"),
)
is_lens_catalogue = starts_like(r"(?!.*N_GRADES)(RANK,RA,DEC,|SIMPLE.*EXTNAME = 'LENSES)")


def ranked_candidates(table: np.ndarray, redshifts: Truth | None) -> np.ndarray:
    """The catalogue of a GASNET table's candidates, best first and each spectrum once.

    Z_EYE and P_TOTAL are the paper's columns for a person's verdict, left blank.
    """
    rows = LENS.ranked(table, np.flatnonzero(table[LENS.column]))
    _, best_of_each = np.unique(spectrum_codes(table[rows]), return_index=True)
    return catalogue_of(table, rows[np.sort(best_of_each)], redshifts)


def catalogue_of(table: np.ndarray, rows: np.ndarray, redshifts: Truth | None) -> np.ndarray:
    """The catalogue of these rows of a GASNET table, in this order."""
    z = table["Z_GIVEN"] if "Z_GIVEN" in names_of(table) else np.full(len(table), np.nan)
    z = redshifts.match(table, once=False).labels["Z"] if redshifts else z
    table, blank = table[rows], np.full(len(rows), np.nan)
    ids = [
        name
        for name in names_of(table)
        if name not in (*(RESULT.names or ()), *(it.name for it in GIVEN))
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


def write_catalogue(output: OutputFile, table: np.ndarray, product: Product, view: View) -> None:
    """Write a catalogue of one stage's finds, with that stage's settings."""
    header = {"FORMATV": FORMAT_VERSION, **product.settings[view.table]}
    header |= described(table, view.table, COLUMNS)
    write_table(output, view.decision.plural.upper(), table, header)
