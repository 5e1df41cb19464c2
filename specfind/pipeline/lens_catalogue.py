"""The ranked catalogue of lens candidates: Appendix A of the GaSNet paper, and more."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from specfind.core.columns import GIVEN, Column
from specfind.core.flags import Flag
from specfind.core.lines import SOURCE_LINES
from specfind.core.positions import RADIUS, one_per_object, positions_of
from specfind.core.tables import make_table, names_of, side_by_side, stack_tables
from specfind.gasnet.columns import LENS, RESULT
from specfind.gasnet.readings import LONE_LINES, einstein_radius, other_readings
from specfind.gasnet.review import object_numbers, recurring
from specfind.io.joins import Lookup, identified_tables
from specfind.io.known_lenses import KnownLenses
from specfind.io.outputs import OutputFile, starts_like
from specfind.io.products import FORMAT_VERSION, Product, described
from specfind.io.table_files import write_table
from specfind.io.truth import Truth
from specfind.io.user_tables import Columns, reals
from specfind.report.views import View

DISPERSION_NAMES = ("VDISP", "VELDISP", "VEL_DISP", "SIGMA_V")
# The SDSS pipeline gives 850 km/s, the end of its grid, when its fit fails.
DISPERSION_RANGE = (0.0, 800.0)
IMAGING = "https://www.legacysurvey.org/viewer?ra={:.6f}&dec={:.6f}&zoom=16"
COLUMNS = (
    Column("RANK", "i8", "1 for the best candidate"),
    Column("Z_PIPELINE", "f8", "The galaxy's redshift from --redshifts"),
    Column("Z_EYE", "f8", "The source's redshift as the graders set it"),
    Column("P_TOTAL", "f8", "The stage's probability times the graders' SCORE / 10"),
    *(Column(f"FLUX_{it}", "f4", "In the input's unit times Angstrom") for it in SOURCE_LINES),
    *(Column(f"FLUX_{it}_ERR", "f4", f"Error of FLUX_{it}") for it in SOURCE_LINES),
    *(Column(f"Z_IF_{it}", "f8", f"The redshift if the one line is {it}") for it in LONE_LINES),
    Column("VDISP", "f8", "The galaxy's velocity dispersion from --redshifts", "km/s"),
    Column("THETA_E", "f8", "Einstein radius of a singular isothermal sphere", "arcsec"),
    Column("IMAGING", "U", "The Legacy Surveys' viewer at this place"),
    Column("KNOWN", "U", "The nearest lens of --known, if one is within 3 arcsec"),
    Column("KNOWN_SEP", "f8", "Its distance", "arcsec"),
)
is_lens_catalogue = starts_like(r"(?!.*N_GRADES)(RANK,RA,DEC,|SIMPLE.*EXTNAME = 'LENSES)")


def ranked_candidates(
    table: np.ndarray,
    redshifts: Truth | None,
    known: KnownLenses | None = None,
    keep_recurring: bool = False,
    note: Callable[[str], object] = str,
    radius: float = RADIUS,
) -> np.ndarray:
    """The catalogue of a GASNET table's candidates, best first and each object once.

    Those whose lines recur across the table, as observed or in the galaxies' frame, are left out
    and counted to `note`; with `keep_recurring` they stay, with the flag RECURRING.
    """
    rows = LENS.ranked(table, np.flatnonzero(table[LENS.column]))
    rows, objects = one_per_object(table, rows, radius), object_numbers(table)
    recurs = (recurring(table, objects) | recurring(table, objects, in_galaxy_frame=True))[rows]
    catalogue = catalogue_of(table, rows if keep_recurring else rows[~recurs], redshifts)
    if keep_recurring:
        catalogue["FLAGS"] |= Flag.RECURRING * recurs
    elif recurs.any():
        note(f"candidates left out, since their lines recur across the results: {recurs.sum():,}")
    if known:
        names, apart = known.match(*positions_of(catalogue))
        catalogue = side_by_side(catalogue, make_table(KNOWN=names, KNOWN_SEP=apart))
    return catalogue


def catalogue_of(table: np.ndarray, rows: np.ndarray, redshifts: Truth | None) -> np.ndarray:
    """The catalogue of these rows of a GASNET table, in this order.

    Z_EYE and P_TOTAL are the paper's columns for a person's verdict, left blank.
    """
    z = table["Z_GIVEN"] if "Z_GIVEN" in names_of(table) else np.full(len(table), np.nan)
    z = redshifts.match(table, once=False).labels["Z"] if redshifts else z
    own = {*(RESULT.names or ()), *(it.name for it in GIVEN)}
    ids = [name for name in names_of(table) if name not in own]
    ids.sort(key=lambda name: name not in ("RA", "DEC"))
    blank = np.full(len(rows), np.nan)
    dispersion = _dispersions(table[rows], redshifts.paths) if redshifts else blank
    table = stack_tables([table[rows], np.empty(0, RESULT)])  # earlier releases measured less
    fluxes = {
        f"FLUX_{name}{suffix}": table[f"LINE_FLUX{suffix}"][:, line]
        for line, name in enumerate(SOURCE_LINES)
        for suffix in ("", "_ERR")
    }
    return make_table(
        RANK=np.arange(1, len(rows) + 1),
        **{name: table[name] for name in (*ids, "P_LENS")},
        Z_PIPELINE=z[rows],
        **{name: table[name] for name in ("Z_LENS", "Z_SOURCE")},
        Z_EYE=blank,
        P_TOTAL=blank,
        **{name: table[name] for name in ("SNR_LINES", "N_LINES", "FLAGS")},
        **{name: table[name] for name in ("P_GALAXY", "ZERR_LENS", "ZERR_SOURCE")},
        **fluxes,
        **other_readings(table),
        VDISP=dispersion,
        THETA_E=einstein_radius(dispersion, table["Z_LENS"], table["Z_SOURCE"]),
        IMAGING=np.array(imaging_links(table), str),
    )


def write_catalogue(output: OutputFile, table: np.ndarray, product: Product, view: View) -> None:
    """Write a catalogue of one stage's finds, with that stage's settings."""
    header = {"FORMATV": FORMAT_VERSION, **product.settings[view.table]}
    header |= described(table, view.table, COLUMNS)
    write_table(output, view.decision.plural.upper(), table, header)


def imaging_links(table: np.ndarray) -> list[str]:
    """For each row, the address of an image of its place on the sky; empty if it has none."""
    places = zip(*positions_of(table), strict=True)
    return [IMAGING.format(ra, dec) if np.isfinite(ra) else "" for ra, dec in places]


def _dispersions(table: np.ndarray, paths: list[Path]) -> np.ndarray:
    """In km/s, for each row; NaN where no table gives one."""

    def converted(columns: Columns, path: Path) -> np.ndarray:
        name = next(it for it in DISPERSION_NAMES if it in columns)
        values = reals(columns, name, path)
        sound = (values > DISPERSION_RANGE[0]) & (values < DISPERSION_RANGE[1])
        return make_table(VDISP=np.where(sound, values, np.nan))

    def has_one(names: set[str]) -> bool:
        return not names.isdisjoint(DISPERSION_NAMES)

    found = np.full(len(table), np.nan)
    tables = [
        it for it in identified_tables(paths, DISPERSION_NAMES, has_one) if has_one({*it.names})
    ]
    if tables and len(table):
        _, rows, values = Lookup(tables, DISPERSION_NAMES, converted).join(table)
        known = np.isfinite(values["VDISP"])
        found[rows[known]] = values["VDISP"][known]
    return found
