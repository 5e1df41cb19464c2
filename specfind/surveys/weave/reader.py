"""The reader for WEAVE's L1 files, which hold one arm each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from specfind.core.errors import InputError
from specfind.core.flags import Flag
from specfind.core.spectra import SURVEY_FLUX_UNIT, Instrument
from specfind.core.tables import ABSENT_ID, make_table, names_of, stack_tables
from specfind.io.arms import Join
from specfind.io.fits import FitsFile
from specfind.io.stored import Image, Pixels, StoredSpectra

FLUX_UNIT = 1e-17  # erg/s/cm2/A, as in SDSS and DESI
INSTRUMENT = Instrument(SURVEY_FLUX_UNIT, arm_joins=((5850.0, 6060.0),))
SHORTEST_GAP, GAP_MARGIN = 20, 10  # pixels
FIBRE_COLUMNS = (
    *("FIBREID", "NSPEC", "CNAME", "TARGID", "TARGRA", "TARGDEC"),
    *("STATUS", "TARGUSE", "TARGSRVY", "TARGCLASS"),
)


@dataclass(frozen=True)
class Preparation:
    calibrate: bool = True
    mask_gaps: bool = True
    to_vacuum: bool = True


class WeaveReader:
    """WEAVE L1 single and stack files."""

    holds_one_object = False
    instrument = INSTRUMENT

    @staticmethod
    def target_ids(ids: np.ndarray) -> np.ndarray | None:
        return ids["FIBREID"] if "FIBREID" in names_of(ids) else None

    @staticmethod
    def slit_positions(ids: np.ndarray) -> np.ndarray | None:
        return ids["FIBREID"] if "FIBREID" in names_of(ids) else None

    def recognises(self, file: FitsFile) -> bool:
        return "FIBTABLE" in file.names and camera_of(file) is not None

    def read(self, file: FitsFile, apply_masks: bool) -> StoredSpectra:
        return read_arm(file, Preparation())


def camera_of(file: FitsFile) -> str | None:
    return next((arm for arm in ("BLUE", "RED") if f"{arm}_DATA" in file.names), None)


def air_to_vacuum(air: np.ndarray) -> np.ndarray:
    vacuum = air
    for _ in range(3):
        vacuum = air * refractive_index(vacuum)
    return vacuum


def refractive_index(vacuum: np.ndarray) -> np.ndarray:
    """Of air (Ciddor 1996)."""
    s = (1e4 / vacuum) ** 2
    return 1 + 0.05792105 / (238.0185 - s) + 0.00167917 / (57.362 - s)


def read_arm(file: FitsFile, preparation: Preparation) -> StoredSpectra:
    camera = camera_of(file)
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

    return StoredSpectra(air_to_vacuum(wave) if preparation.to_vacuum else wave, ids, read)


def fibre_table(file: FitsFile, rows: int) -> dict[str, np.ndarray]:
    """In the order of the image's rows."""
    table = file.table("FIBTABLE", FIBRE_COLUMNS)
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
    """Matched by fibre. One that only one arm has keeps that arm."""
    ids, join = arms[0].ids, Join([arm.wave for arm in arms])
    own_rows = [np.arange(len(ids))] * len(arms)
    if not all(np.array_equal(arm.ids["FIBREID"], ids["FIBREID"]) for arm in arms):
        ids = stack_tables([arm.ids for arm in arms])
        ids = ids[np.sort(np.unique(ids["FIBREID"], return_index=True)[1])]
        order, own_rows = np.argsort(ids["FIBREID"]), [np.full(len(ids), -1) for _ in arms]
        for arm, own in zip(arms, own_rows, strict=True):
            places = ids["FIBREID"].searchsorted(arm.ids["FIBREID"], sorter=order)
            own[order[places]] = np.arange(len(arm))

    def read(rows: np.ndarray) -> Pixels:
        fluxes, ivars, flags = zip(
            *(_read_or_blank(arm, own[rows]) for arm, own in zip(arms, own_rows, strict=True)),
            strict=True,
        )
        first_arm = np.argmax([own[rows] >= 0 for own in own_rows], axis=0)
        return Pixels(*join(fluxes, ivars), np.choose(first_arm, flags))

    return StoredSpectra(join.wave, ids, read, arms[0].instrument)


def _read_or_blank(arm: StoredSpectra, rows: np.ndarray) -> Pixels:
    """Blank for row -1."""
    if (present := rows >= 0).all():
        return arm.read(rows)
    flux, ivar = np.zeros((2, len(rows), len(arm.wave)), np.float32)
    flags = np.zeros(len(rows), np.int32)
    if present.any():
        flux[present], ivar[present], flags[present] = arm.read(rows[present])
    return Pixels(flux, ivar, flags)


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
