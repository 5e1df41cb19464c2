"""The DESI afterburner."""

import platform
from contextlib import ExitStack, suppress
from pathlib import Path

import fitsio
import numpy as np

from specfind import __version__
from specfind.core.errors import InputError, OutputError
from specfind.core.flags import Flag
from specfind.core.tables import blank_table, make_table, side_by_side, stack_tables
from specfind.io.fits import open_fits
from specfind.io.products import RESULT, Product, inputs_keeping, inputs_table
from specfind.io.readers import open_spectra, reader_for
from specfind.io.stored import batches_of
from specfind.pipeline.run import StagesJob

TARGET_COLUMNS = ("DESI_TARGET", "SV1_DESI_TARGET", "SV2_DESI_TARGET", "SV3_DESI_TARGET")
QUASAR_TARGET = 1 << 2


def afterburner(
    job: StagesJob, coadd: Path, redrock: Path, only_targets: bool, only_finds: bool
) -> tuple[Product, list[str]]:
    """A row for each of REDSHIFTS, in its order; and the problems of stages that failed."""
    fitted, outputs = _redshifts(redrock), []
    with ExitStack() as stack:
        spectra = open_spectra(coadd, job.wants_masks, stack).spectra
        if "TARGETID" not in (spectra.ids.dtype.names or ()):
            raise InputError(f"{coadd}: is not a DESI file")
        targets, wanted = spectra.ids["TARGETID"], fitted["TARGETID"]
        if len(wanted) and not np.isin(wanted, targets).any():
            raise InputError(f"{redrock}: has none of the targets of {coadd}")
        selected = _quasar_targets(coadd) if only_targets else targets
        for batch in batches_of(spectra):
            batch.flags |= Flag.NOT_SELECTED * ~np.isin(batch.ids["TARGETID"], selected)
            outputs.append(job(batch))

    order, present = np.argsort(targets), np.isin(wanted, targets)
    rows = order[np.searchsorted(targets[order], wanted[present])]
    pipeline = make_table(
        Z_RR=fitted["Z"].astype("f8"), SPECTYPE_RR=fitted["SPECTYPE"].astype("U6")
    )
    tables, is_find = {}, np.zeros(len(wanted), bool)
    for name in job.settings:
        table = stack_tables([output.tables[name] for output in outputs])
        ordered, names = blank_table(len(wanted), table.dtype), table.dtype.names or ()
        if "FLAGS" in names:
            ordered["FLAGS"] = Flag.NO_DATA
        ordered[present], ordered["TARGETID"] = table[rows], wanted
        tables[name] = side_by_side(ordered, pipeline)
        for decision in {"IS_QSO", "IS_CANDIDATE"} & set(names):
            is_find |= ordered[decision]
    if only_finds:
        tables = {name: table[is_find] for name, table in tables.items()}

    versions = {"python": platform.python_version(), "specfind": __version__}
    versions |= {"numpy": np.__version__, "fitsio": fitsio.__version__}
    settings = {}
    for name, own in job.settings.items():
        used = versions | ({f"{name}_MODEL": own["MODELSUM"]} if "MODELSUM" in own else {})
        settings[name] = {**own, "TARGSEL": "qso" if only_targets else "all"}
        settings[name] |= {"FINDONLY": True} if only_finds else {}
        for index, pair in enumerate(used.items()):
            settings[name] |= dict(
                zip((f"DEPNAM{index:02}", f"DEPVER{index:02}"), pair, strict=True)
            )
    inputs = inputs_table([(coadd, len(wanted))], [])
    inputs = inputs_keeping(inputs, is_find) if only_finds else inputs
    problems = dict.fromkeys(problem for output in outputs for problem in output.problems)
    return Product(RESULT, tables, settings, inputs), [*job.problems, *problems]


def protect_survey_data(output: Path) -> None:
    """An afterburner replaces its output unasked, but a slip must not cost spectra or redshifts."""
    precious = False
    with suppress(InputError), open_fits(output) as file:
        precious = not {"REDSHIFTS", "ZBEST", "FIBERMAP"}.isdisjoint(file.names) or bool(
            reader_for(file)
        )
    if precious:
        raise OutputError(f"{output}: holds spectra or redrock's fits, so it is not replaced")


def _redshifts(path: Path) -> dict[str, np.ndarray]:
    columns = ("TARGETID", "Z", "SPECTYPE")
    with open_fits(path) as file:
        name = next((name for name in ("REDSHIFTS", "ZBEST") if name in file.names), None)
        table = file.table(name, columns) if name else {}
        if len(table) < len(columns):
            raise InputError(
                f"is not a redrock file: it needs REDSHIFTS, with {', '.join(columns)}"
            )
    return table


def _quasar_targets(coadd: Path) -> np.ndarray:
    with open_fits(coadd) as file:
        bits = file.table("FIBERMAP", ("TARGETID", *TARGET_COLUMNS))
        targets = bits.pop("TARGETID")
        if not bits:
            raise InputError("has no DESI_TARGET column, so its quasar targets are unknown")
    return targets[np.bitwise_or.reduce(list(bits.values())) & QUASAR_TARGET != 0]
