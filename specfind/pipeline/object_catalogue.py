"""The catalogue of objects: one flat table, with a class and a redshift for each."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from specfind import __version__
from specfind.core.columns import DEC, RA, SNR, Column
from specfind.core.flags import Flag
from specfind.core.identifiers import identifier_columns, row_names
from specfind.core.positions import iau_names, object_codes, positions_of
from specfind.core.readers import all_declared
from specfind.core.stages import Settings
from specfind.core.tables import columns_of, make_table, names_of
from specfind.io.fits_writing import column_keywords
from specfind.io.outputs import OutputFile, starts_like
from specfind.io.products import FORMAT_VERSION, Product
from specfind.io.table_files import write_table
from specfind.io.truth import Truth
from specfind.report import classes
from specfind.report.classes import Classes, classify, same_redshift
from specfind.report.views import View

Tables = Mapping[View, np.ndarray]
Columns = dict[str, np.ndarray]

COLUMNS = (
    Column("NAME", "U", "From the position, or else from the identifiers"),
    RA,
    DEC,
    Column("CLASS", "U", "QSO, GALAXY, STAR or UNKNOWN"),
    Column("P_CLASS", "f8", "Probability that CLASS and Z are both right"),
    Column("Z", "f8", "Redshift; 0 for a star"),
    Column("ZERR", "f8", "1-sigma error of Z"),
    SNR,
    Column("N_OBS", "i4", "How many spectra the object has"),
    Column("REPEATS_AGREE", "?", "None of them gives another class or redshift"),
    Column("IS_BEST", "?", "This is the spectrum that speaks for its object"),
    Column("PROB_BAL", "f8", "Probability that a quasar has broad absorption"),
    Column("IS_LENS_CANDIDATE", "?", "A galaxy with emission lines behind it"),
    Column("P_LENS", "f8", "Score for such lines"),
    Column("IS_BLEND", "?", "A quasar behind a galaxy, in one fibre: a possible lens"),
    Column("Z_LENS", "f8", "Redshift of the galaxy in front, in a candidate or a blend"),
    Column("Z_SOURCE", "f8", "Redshift of what lies behind it"),
    Column("CLASS_PIPELINE", "U", "Class from --redshifts; UNKNOWN unless it is secure"),
    Column("Z_PIPELINE", "f8", "Redshift from --redshifts, where it is secure"),
    Column("CLASS_TRUE", "U", "Class in the truth table"),
    Column("Z_TRUE", "f8", "Redshift in the truth table"),
    Column("Z_SOURCE_TRUE", "f8", "Redshift of the source in the truth table"),
    Column("SEARCH", "U", "The search that made the mistake"),
    Column("DISAGREEMENT", "U", "How the two answers differ"),
    Column("FLAGS", "U", "Names of specfind.Flag, between spaces"),
)
DECIMALS = {
    **dict.fromkeys(("RA", "DEC"), 6),  # 4 mas
    **dict.fromkeys((it.name for it in COLUMNS if it.name.startswith("Z")), 5),  # 3 km/s
    **dict.fromkeys(("P_CLASS", "P_LENS", "PROB_BAL"), 3),
    "SNR": 1,
}
LARGEST_NUMBER = 1e9
DISAGREEMENTS = ("", "class", "redshift")
is_catalogue = starts_like(r"NAME,RA,DEC,[^\n]*,N_OBS,")


@dataclass(frozen=True)
class ObjectCatalogue:
    """A catalogue, whose text is held as bytes, and an account of the spectra behind it."""

    table: np.ndarray
    objects: np.ndarray  # how many there are of each of classes.NAMES
    repeats: int
    empty_fibres: int


def object_catalogue(
    tables: Tables, radius: float, keep_repeats: bool = False, pipeline: Truth | None = None
) -> ObjectCatalogue:
    """A row for each object's best spectrum, in the order of the results; or for every spectrum.

    Sky fibres and unplugged ones hold no object, and are left out.
    """
    first = next(iter(tables.values()))
    # First, since the join needs much memory while it lasts.
    theirs = _pipeline_answers(pipeline, first) if pipeline else None
    found = classify(tables)
    ra, dec = positions_of(first)
    is_object = found.flags & classes.NO_OBJECT == 0
    snr = next((it["SNR"] for it in tables.values() if "SNR" in names_of(it)), np.nan * ra)
    codes = object_codes(np.where(is_object, ra, np.nan), dec, radius)
    counts = np.bincount(codes, minlength=len(codes))[codes].astype(np.int32)
    best, agree = _best_spectra(tables, found, snr, codes, np.flatnonzero(counts > 1))
    is_best = is_object & (best == np.arange(len(best)))
    objects = np.bincount(found.code[is_best], minlength=len(classes.NAMES))
    rows = np.flatnonzero(is_object if keep_repeats else is_best)
    found = found[rows]

    columns = answer_columns(first, rows, found, iau_names(ra[best[rows]], dec[best[rows]]))
    columns |= {"SNR": snr[rows], "N_OBS": counts[rows], "REPEATS_AGREE": agree[rows]}
    columns |= {"IS_BEST": is_best[rows]} if keep_repeats else {}
    for view, table in tables.items():
        columns |= view.catalogue_columns(table, rows, found.code == classes.QSO)
    if "Z_LENS" in columns and "PROB_BAL" in columns:
        columns["IS_BLEND"] = np.isfinite(found.z_front)
        blend = columns["IS_BLEND"] & ~columns["IS_LENS_CANDIDATE"]
        columns["Z_LENS"][blend] = found.z_front[blend]
        columns["Z_SOURCE"][blend] = found.z_behind[blend]
    if theirs:
        columns |= _compared(found, *(it[rows] for it in theirs))
    table = finished(columns, found.flags)
    empty = len(first) - int(is_object.sum())
    return ObjectCatalogue(table, objects, len(first) - empty - int(objects.sum()), empty)


def disagreements(table: np.ndarray) -> np.ndarray:
    """The rows of a catalogue that differ from the pipeline's, with our surest answers first."""
    rows = np.flatnonzero(np.strings.str_len(table["DISAGREEMENT"]))
    return table[rows[np.argsort(-table["P_CLASS"][rows], kind="stable")]]


def answer_columns(
    table: np.ndarray, rows: np.ndarray, found: Classes, names: np.ndarray | None = None
) -> Columns:
    """The columns that every list starts with, for these rows of a result and their classes."""
    ra, dec = (it[rows] for it in positions_of(table))
    names = iau_names(ra, dec) if names is None else names
    if (nameless := np.isnan(ra)).any():
        own = np.array(row_names(table[rows[nameless]]), bytes)
        names = names.astype(np.promote_types(names.dtype, own.dtype))
        names[nameless] = own
    taken, ids = {column.name for column in COLUMNS}, {}
    for name in identifier_columns(table):
        values = table[name][rows]
        ids[f"ID_{name}" if name in taken else name] = (
            values.astype(bytes) if values.dtype.kind == "U" else values
        )
    return {
        **{"NAME": names, "RA": ra, "DEC": dec, **ids, "CLASS": class_names(found.code)},
        **{"P_CLASS": found.probability, "Z": found.z, "ZERR": found.z_error},
    }


def class_names(codes: np.ndarray) -> np.ndarray:
    """The names of classes, as bytes."""
    return np.array(classes.NAMES, bytes)[codes]


def finished(columns: Columns, flags: np.ndarray) -> np.ndarray:
    """A table of these columns, rounded to what they mean, with the flags in words."""
    for name in columns.keys() & DECIMALS:
        values = columns[name].astype(float).clip(-LARGEST_NUMBER, LARGEST_NUMBER)
        if name == "ZERR":  # no error may read as 0
            values = values.clip(10 ** -DECIMALS[name])
        columns[name] = values.round(DECIMALS[name], out=values)
    sets = np.union1d(flags[flags != 0], [0])
    words = [" ".join(str(flag.name) for flag in Flag(bits)) for bits in sets.tolist()]
    return make_table(**columns, FLAGS=np.array(words, bytes)[sets.searchsorted(flags)])


def with_text(table: np.ndarray) -> np.ndarray:
    """The table with `str` in place of bytes, which take a quarter of the memory."""
    columns = columns_of(table).items()
    return make_table(**{n: it.astype(str) if it.dtype.kind == "S" else it for n, it in columns})


def write_objects(
    output: OutputFile, name: str, table: np.ndarray, product: Product, keywords: Settings
) -> None:
    """Write a catalogue or a list, with the models that made the results."""
    header: Settings = {"FORMATV": FORMAT_VERSION, "CODEVER": __version__, **keywords}
    for number, (stage, settings) in enumerate(product.settings.items(), 1):
        header[f"STAGE{number}"] = f"{stage.lower()} {settings.get('MODELSUM', '')}".strip()
    header |= column_keywords(table.dtype, [*all_declared("columns"), *COLUMNS])
    write_table(output, name, table, header, DECIMALS)


def _best_spectra(
    tables: Tables, found: Classes, snr: np.ndarray, codes: np.ndarray, repeated: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the best row of its object, and whether all of that object's answers agree.

    A find that is no class, such as a lens, comes first, so that the catalogue loses none. Then
    comes the surest answer, and among those that are as sure to 1%, the highest signal-to-noise.
    """
    own, objects = found[repeated], codes[repeated]
    merits = [np.nan_to_num(snr[repeated]), np.nan_to_num(own.probability).round(2)]
    for view, table in tables.items():
        if not (it := view.decision).classes:
            merits.append(np.where(table[it.column][repeated], table[it.probability][repeated], 0))
    order = np.lexsort([*(-merit for merit in merits), objects])
    leaders = order[np.diff(objects[order], prepend=-1) != 0]
    best, agree = np.arange(len(codes)), np.ones(len(codes), bool)
    best[objects[leaders]] = repeated[leaders]
    best = best[codes]
    leader = found[best[repeated]]
    same = (own.code == leader.code) & same_redshift(own.code, own.z, leader.z)
    agree[objects[~same & (own.code != classes.UNKNOWN)]] = False
    return best, agree[codes]


def _pipeline_answers(pipeline: Truth, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    labels = pipeline.match(ids, once=False).labels
    return classes.codes_of(labels["KIND"]), labels["Z"].copy()


def _compared(found: Classes, theirs: np.ndarray, z: np.ndarray) -> Columns:
    differences = [theirs == classes.UNKNOWN, theirs != found.code]
    differences.append(~same_redshift(theirs, found.z, z))
    words = np.array(DISAGREEMENTS, bytes)[np.select(differences, range(len(DISAGREEMENTS)))]
    return {"CLASS_PIPELINE": class_names(theirs), "Z_PIPELINE": z, "DISAGREEMENT": words}
