"""The DESI afterburner."""

import platform
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import fitsio
import numpy as np

from specfind import __version__
from specfind.core.errors import InputError
from specfind.core.flags import Flag
from specfind.core.spectra import Spectra
from specfind.core.stages import Settings
from specfind.core.tables import blank_table, make_table, names_of, side_by_side
from specfind.io.fits import open_fits
from specfind.io.fits_writing import Hdu, column_keywords, write_fits
from specfind.io.outputs import OutputFile, starts_like
from specfind.io.products import ALL_FINDS, RESULT, Product, product_hdus
from specfind.io.provenance import failures_of, inputs_table
from specfind.io.readers import open_spectra
from specfind.io.stored import batches_of
from specfind.pipeline.run import StagesJob
from specfind.redrock.stage import RedrockStage
from specfind.surveys.desi.reader import DesiReader
from specfind.surveys.desi.step import quasarnet_table

# The columns of each phase of the survey, the earliest first, with their bits for quasars.
QUASAR_TARGETS = {
    "CMX_TARGET": 1 << 12 | 1 << 55,
    **dict.fromkeys(
        ("SV1_DESI_TARGET", "SV2_DESI_TARGET", "SV3_DESI_TARGET", "DESI_TARGET"), 1 << 2
    ),
}
is_afterburner_product = starts_like(r"SIMPLE.*(EXTNAME = 'QN[_+]RR|SPECFIND=.*TARGSEL =)")


@dataclass(frozen=True)
class Afterburner:
    """One call of the step.

    only_targets: search only the quasar targets.
    only_finds: write only the rows in which something was found.
    refitter: what fits again the quasars that redrock missed, if anything does.
    """

    job: StagesJob
    only_targets: bool
    only_finds: bool
    refitter: RedrockStage | None
    note: Callable[[str], None]

    def run(self, coadd: Path, redrock: Path, output: OutputFile) -> list[str]:
        """Write a row for each of REDSHIFTS, in its order. Returns why any stages failed."""
        fitted = _redshifts(redrock)
        with ExitStack() as stack:
            _, spectra, reader = open_spectra(coadd, self.job.wants_masks, stack)
            if not isinstance(reader, DesiReader):
                raise InputError(f"{coadd}: is not a DESI file")
            rows = _rows_of(fitted["TARGETID"], spectra.ids["TARGETID"])
            if len(rows) and (rows < 0).all():
                raise InputError(f"{redrock}: has none of the targets of {coadd}")
            bits = _target_bits(coadd, spectra.ids["TARGETID"])
            chosen = self._chosen(coadd, bits) if self.only_targets else spectra.ids["TARGETID"]

            def batches() -> Iterator[Spectra]:
                for batch in batches_of(spectra):
                    batch.flags |= Flag.NOT_SELECTED * ~np.isin(batch.ids["TARGETID"], chosen)
                    yield batch

            searched = self.job(batches(), inputs_table([(coadd, len(rows))]), True).product
            product = self._in_redrock_order(searched, rows, fitted)
            first: list[Hdu] = []
            if (found := product.tables.get("SQUEZE")) is not None:
                settings = product.settings["SQUEZE"]
                table = quasarnet_table.table_for(
                    found,
                    _taken(bits, rows),
                    lambda at: spectra[rows[at]],
                    settings["THRESH"],
                    self.refitter,
                )
                header = {"NEWFROM": "redrock" if self.refitter else "specfind"} | _versions(
                    settings, "SQUEZE"
                )
                header |= column_keywords(table.dtype, quasarnet_table.COLUMNS)
                first = [
                    (
                        "QN_RR",
                        table[product.find_rows(ALL_FINDS)] if self.only_finds else table,
                        header,
                    )
                ]
        primary, *ours = product_hdus(product.only_finds(ALL_FINDS) if self.only_finds else product)
        write_fits(output, [primary, *first, *ours])
        return [cause for _, cause in failures_of(product.inputs)]

    def _chosen(self, coadd: Path, bits: np.ndarray) -> np.ndarray:
        if not (columns := names_of(bits)[1:]):
            raise InputError(
                f"{coadd}: has no DESI_TARGET column, so its quasar targets are unknown"
            )
        is_quasar = np.any([bits[name] & QUASAR_TARGETS[name] != 0 for name in columns], axis=0)
        if not is_quasar.any():
            self.note(
                f"{coadd}: has no quasar target in {', '.join(columns)}, so none was searched"
            )
        return bits["TARGETID"][is_quasar]

    def _in_redrock_order(self, searched: Product, rows: np.ndarray, fitted: np.ndarray) -> Product:
        pipeline = make_table(
            Z_RR=fitted["Z"].astype("f8"), SPECTYPE_RR=fitted["SPECTYPE"].astype("U6")
        )
        product = Product(RESULT, {}, {}, searched.inputs)
        for name, table in searched.tables.items():
            ordered, settings = _taken(table, rows), searched.settings[name]
            ordered["TARGETID"] = fitted["TARGETID"]
            if "FLAGS" in names_of(ordered):
                ordered["FLAGS"][rows < 0] = Flag.NO_DATA
            product.tables[name] = side_by_side(ordered, pipeline)
            selection = {"TARGSEL": "qso" if self.only_targets else "all"}
            product.settings[name] = settings | selection | _versions(settings, name)
        return product


def _versions(settings: Settings, stage: str) -> Settings:
    """DESI's keywords for what a file depends on."""
    used = {"python": platform.python_version(), "specfind": __version__}
    used |= {"numpy": np.__version__, "fitsio": fitsio.__version__}
    used |= {f"{stage}_MODEL": settings["MODELSUM"]} if "MODELSUM" in settings else {}
    return {
        f"{key}{index:02}": text
        for index, pair in enumerate(used.items())
        for key, text in zip(("DEPNAM", "DEPVER"), pair, strict=True)
    }


def _rows_of(wanted: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each wanted target its first row among `targets`, or -1."""
    order = np.argsort(targets, kind="stable")
    rows = order[np.searchsorted(targets, wanted, sorter=order).clip(max=len(targets) - 1)]
    return np.where(targets[rows] == wanted, rows, -1)


def _taken(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Blank for row -1."""
    return np.concatenate([table, blank_table(1, table.dtype)])[rows]


def _redshifts(path: Path) -> np.ndarray:
    columns = ("TARGETID", "Z", "SPECTYPE")
    with open_fits(path) as file:
        name = next((name for name in ("REDSHIFTS", "ZBEST") if name in file.names), None)
        table = file.table(name, columns) if name else {}
        if len(table) < len(columns):
            raise InputError(
                f"is not a redrock file: it needs REDSHIFTS, with {', '.join(columns)}"
            )
    return make_table(**table)


def _target_bits(coadd: Path, targets: np.ndarray) -> np.ndarray:
    """TARGETID, and those of the columns of QUASAR_TARGETS that the file has, for each target."""
    with open_fits(coadd) as file:
        cells = file.table("FIBERMAP", ("TARGETID", *QUASAR_TARGETS))
    names = [name for name in ("TARGETID", *QUASAR_TARGETS) if name in cells]
    table = make_table(**{name: cells[name].astype(np.int64) for name in names})
    return table[_rows_of(targets, table["TARGETID"])]
