"""The reader for WEAVE's L1 files, which hold one arm each."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from specfind.core.air import air_to_vacuum
from specfind.core.columns import Column
from specfind.core.errors import InputError
from specfind.core.flags import Flag
from specfind.core.readers import CatalogueLayout
from specfind.core.spectra import SURVEY_FLUX_UNIT, Instrument, Spectra
from specfind.core.tables import ABSENT_ID, make_table, names_of
from specfind.io.arms import joined_arms
from specfind.io.fits import FitsFile
from specfind.io.raw_hdus import Cards
from specfind.io.stored import Image, Pixels, StoredSpectra

FLUX_UNIT = 1e-17  # erg/s/cm2/A, as in SDSS and DESI
INSTRUMENT = Instrument(SURVEY_FLUX_UNIT, arm_joins=((5850.0, 6060.0),))
SHORTEST_GAP, GAP_MARGIN = 20, 10  # pixels
FIBRE_COLUMNS = (
    *("FIBREID", "NSPEC", "CNAME", "TARGID", "TARGRA", "TARGDEC"),
    *("STATUS", "TARGUSE", "TARGSRVY", "TARGCLASS"),
)


class Preparation(NamedTuple):
    calibrate: bool = True
    mask_gaps: bool = True
    to_vacuum: bool = True


class WeaveReader:
    """WEAVE L1 single and stack files."""

    holds_one_object = False
    instrument = INSTRUMENT
    mock_fibres = 200
    columns = (
        Column("OBID", "i8", "Observing block"),
        Column("FIBREID", "i4", "Fibre number; -1 for a supertarget"),
        Column("CNAME", "U20", "WEAVE's name of the object, from its position"),
        Column("TARGID", "U30", "The survey's own name of the target"),
    )
    catalogue_keys = (("CNAME",), ("OBID", "FIBREID"))
    catalogues = (  # the CLASS_TABLE of an L2 file
        CatalogueLayout(
            "CLASS",
            ("Z",),
            ("ZWARN",),
            class_names={"QSO_HIZ": "QSO", "QSO_LOZ": "QSO"},
            needs=("APS_ID",),
            applies=bool,
        ),
    )

    @staticmethod
    def target_ids(ids: np.ndarray) -> np.ndarray | None:
        return ids["FIBREID"] if "FIBREID" in names_of(ids) else None

    @staticmethod
    def slit_positions(ids: np.ndarray) -> np.ndarray | None:
        return ids["FIBREID"] if "FIBREID" in names_of(ids) else None

    @staticmethod
    def mock(name: str, simulate: Any, rng: np.random.Generator) -> tuple[dict, np.ndarray]:
        from specfind.surveys.weave.mock import mock_files

        return mock_files(name, simulate, rng)

    @staticmethod
    def observation(header: Cards) -> str | None:
        """The resolution. Which files of one belong together takes more than a header to tell."""
        is_ours = str(header.get("CAMERA")).startswith("WEAVE")
        return str(header.get("MODE")).upper() if is_ours else None

    @staticmethod
    def groups(paths: Sequence[Path]) -> list[list[Path]]:
        from specfind.surveys.weave.pairing import arms_together

        return arms_together(paths)

    @staticmethod
    def join(arms: Sequence[StoredSpectra]) -> StoredSpectra:
        return both_arms(arms)

    def recognises(self, file: FitsFile) -> bool:
        return camera_of(file) is not None and ("FIBTABLE" in file.names or "OBID" in file.keywords)

    def read(self, file: FitsFile, apply_masks: bool) -> StoredSpectra:
        return read_arm(file, Preparation())


class SupertargetReader:
    """WEAVE L1 supertargets: one object's stack."""

    holds_one_object = True
    instrument, join = INSTRUMENT, staticmethod(WeaveReader.join)

    def recognises(self, file: FitsFile) -> bool:
        return "FIBTABLE" in file.names and is_supertarget(file)

    def read(self, file: FitsFile, apply_masks: bool) -> Spectra:
        return read_arm(file, Preparation())[:]


def camera_of(file: FitsFile) -> str | None:
    """BLUE or RED, as the file's HDUs are named."""
    return next((arm for arm in ("BLUE", "RED") if f"{arm}_DATA" in file.names), None)


def arm_of(file: FitsFile) -> str | None:
    """BLUE, GREEN or RED. Green is the blue camera with the second high-resolution grating."""
    is_green = camera_of(file) == "BLUE" and "2" in str(file.keywords.get("VPH"))
    return "GREEN" if is_green else camera_of(file)


def is_supertarget(file: FitsFile) -> bool:
    camera = camera_of(file)
    return camera is not None and len(file.named(f"{camera}_DATA").get_dims()) == 1


def read_arm(file: FitsFile, preparation: Preparation) -> StoredSpectra:
    """One file's spectra, read when they are asked for."""
    camera = camera_of(file)
    if "FIBTABLE" not in file.names:
        raise InputError("truncated, or a cube: a WEAVE file of fibre spectra ends with FIBTABLE")
    if preparation.calibrate and f"{camera}_SENSFUNC" not in file.names:
        raise InputError(f"has no {camera}_SENSFUNC, so its counts cannot be turned into flux")
    parts = ("DATA", "IVAR", "SENSFUNC")[: 2 + preparation.calibrate]
    images = [Image(file.named(f"{camera}_{part}")) for part in parts]
    if len({image.shape for image in images}) > 1:
        raise InputError(f"its images {', '.join(parts)} differ in size")
    count, pixels = images[0].shape
    header = file.named(f"{camera}_DATA").read_header()
    wave = header["CRVAL1"] + header["CD1_1"] * np.arange(pixels)

    fibres, blank = fibre_table(file, count), np.full(count, "")
    ids = make_table(
        OBID=np.full(count, int(file.keywords.get("OBID") or ABSENT_ID)),
        FIBREID=fibres["FIBREID"].astype(np.int32),
        CNAME=fibres.get("CNAME", blank).astype("U20"),
        TARGID=fibres.get("TARGID", blank).astype("U30"),
        RA=fibres.get("TARGRA", np.full(count, np.nan)).astype(float),
        DEC=fibres.get("TARGDEC", np.full(count, np.nan)).astype(float),
    )
    unused = fibres.get("STATUS", np.full(count, "A")) != "A"
    flags = Flag.SKY * (fibres.get("TARGUSE", blank) == "S") | Flag.UNPLUGGED * unused

    def read(rows: np.ndarray) -> Pixels:
        flux, ivar, *scale = (image[rows].astype(np.float32, copy=False) for image in images)
        if preparation.calibrate:
            _calibrate(flux, ivar, *scale)
        if preparation.mask_gaps:
            _widen_gaps(ivar)
        return Pixels(flux, ivar, flags[rows])

    wave = air_to_vacuum(wave) if preparation.to_vacuum else wave
    return StoredSpectra(wave, ids, read, INSTRUMENT)


def fibre_table(file: FitsFile, rows: int) -> dict[str, np.ndarray]:
    """The columns of FIBTABLE, in the order of the image's rows."""
    table = file.table("FIBTABLE", FIBRE_COLUMNS)
    if len(table.get("CNAME", ())) == 1:  # a supertarget was seen through many fibres
        table.setdefault("FIBREID", np.array([ABSENT_ID]))
    if "FIBREID" not in table:
        raise InputError("its FIBTABLE has no FIBREID")
    count = len(table["FIBREID"])
    numbers = table.get("NSPEC", np.arange(1, count + 1)) if count > 1 else np.ones(count)
    order = np.flatnonzero(numbers > 0)[np.argsort(numbers[numbers > 0])]
    if len(order) != rows:
        if count != rows:
            raise InputError("its FIBTABLE and its spectra differ in number")
        order = np.arange(rows)
    return {name: values[order] for name, values in table.items()}


def both_arms(arms: Sequence[StoredSpectra]) -> StoredSpectra:
    """The arms as one, matched by fibre; those of a supertarget, which has none, by name."""
    has_fibres = all((arm.ids["FIBREID"] != ABSENT_ID).all() for arm in arms)
    return joined_arms(arms, ["FIBREID" if has_fibres else "CNAME"])


def _calibrate(flux: np.ndarray, ivar: np.ndarray, scale: np.ndarray) -> None:
    with np.errstate(all="ignore"):
        scale /= np.float32(FLUX_UNIT)
        unknown = ~((scale > 0) & (scale < np.inf))
        scale[unknown], ivar[unknown] = 1, 0
        flux *= scale
        ivar /= np.square(scale, out=scale)


def _widen_gaps(ivar: np.ndarray) -> None:
    """The pixels beside a gap between chips, or the end of an arm, are poorly extracted."""
    empty = np.zeros((len(ivar), ivar.shape[1] + 2), bool)
    np.equal(ivar, 0, out=empty[:, 1:-1])
    rows, columns = np.divmod(np.flatnonzero(empty[:, 1:] != empty[:, :-1]), ivar.shape[1] + 1)
    runs = np.column_stack([rows[::2], columns[::2], columns[1::2]])
    for row, start, stop in runs[runs[:, 2] - runs[:, 1] >= SHORTEST_GAP].tolist():
        ivar[row, max(start - GAP_MARGIN, 0) : stop + GAP_MARGIN] = 0
