"""The reader for WEAVE's L1 files, which hold one arm each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from specfind.errors import InputError
from specfind.flags import Flag
from specfind.io.arms import Arm, joined_arms
from specfind.io.fits import FitsFile
from specfind.spectra import Spectra
from specfind.tables import ABSENT_ID, make_table, stack_tables

FLUX_UNIT = 1e-17  # erg/s/cm2/A, as in SDSS and DESI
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

    def recognises(self, file: FitsFile) -> bool:
        return "FIBTABLE" in file.names and camera_of(file) is not None

    def read(self, file: FitsFile, apply_masks: bool) -> Spectra:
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


def read_arm(file: FitsFile, preparation: Preparation) -> Spectra:
    camera = camera_of(file)
    flux, ivar = (_image(file, f"{camera}_{part}") for part in ("DATA", "IVAR"))
    header = file.named(f"{camera}_DATA").read_header()
    wave = header["CRVAL1"] + header["CD1_1"] * np.arange(flux.shape[1])
    if preparation.calibrate:
        if f"{camera}_SENSFUNC" not in file.names:
            raise InputError(f"has no {camera}_SENSFUNC, so its counts cannot be turned into flux")
        scale = _image(file, f"{camera}_SENSFUNC")
        with np.errstate(all="ignore"):
            scale /= np.float32(FLUX_UNIT)
            unknown = ~((scale > 0) & (scale < np.inf))
            scale[unknown], ivar[unknown] = 1, 0
            flux *= scale
            ivar /= np.square(scale, out=scale)
    if preparation.mask_gaps:
        _widen_gaps(ivar)

    fibres = fibre_table(file, len(flux))
    blank = np.full(len(flux), "")
    ids = make_table(
        OBID=np.full(len(flux), int(file.header.get("OBID") or ABSENT_ID)),
        FIBREID=fibres["FIBREID"].astype(np.int32),
        CNAME=fibres.get("CNAME", blank).astype("U20"),
        TARGID=fibres.get("TARGID", blank).astype("U30"),
        RA=fibres.get("TARGRA", np.full(len(flux), np.nan)).astype(float),
        DEC=fibres.get("TARGDEC", np.full(len(flux), np.nan)).astype(float),
    )
    unused = fibres.get("STATUS", np.full(len(flux), "A")) != "A"
    flags = Flag.SKY * (fibres.get("TARGUSE", blank) == "S") | Flag.UNPLUGGED * unused
    return Spectra(air_to_vacuum(wave) if preparation.to_vacuum else wave, flux, ivar, ids, flags)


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


def both_arms(arms: Sequence[Spectra]) -> Spectra:
    """Matched by fibre. One that only one arm has keeps that arm."""
    ids = stack_tables([arm.ids for arm in arms])
    if all(np.array_equal(arm.ids["FIBREID"], arms[0].ids["FIBREID"]) for arm in arms):
        whole = [Arm(arm.wave, arm.flux, arm.ivar) for arm in arms]
        return Spectra(*joined_arms(whole), arms[0].ids, arms[0].flags)
    firsts = np.sort(np.unique(ids["FIBREID"], return_index=True)[1])
    fibres, whole = ids["FIBREID"][firsts], []
    for arm in arms:
        rows = np.argsort(fibres)[np.searchsorted(np.sort(fibres), arm.ids["FIBREID"])]
        flux, ivar = np.zeros((2, len(fibres), len(arm.wave)), arm.flux.dtype)
        flux[rows], ivar[rows] = arm.flux, arm.ivar
        whole.append(Arm(arm.wave, flux, ivar))
    flags = np.concatenate([arm.flags for arm in arms])
    return Spectra(*joined_arms(whole), ids[firsts], flags[firsts])


def _image(file: FitsFile, name: str) -> np.ndarray:
    return np.atleast_2d(file.named(name).read()).astype(np.float32, copy=False)


def _widen_gaps(ivar: np.ndarray) -> None:
    """The pixels beside a gap between chips, or the end of an arm, are poorly extracted."""
    empty = np.zeros((len(ivar), ivar.shape[1] + 2), bool)
    np.equal(ivar, 0, out=empty[:, 1:-1])
    rows, columns = np.divmod(np.flatnonzero(empty[:, 1:] != empty[:, :-1]), ivar.shape[1] + 1)
    runs = np.column_stack([rows[::2], columns[::2], columns[1::2]])
    for row, start, stop in runs[runs[:, 2] - runs[:, 1] >= SHORTEST_GAP].tolist():
        ivar[row, max(start - GAP_MARGIN, 0) : stop + GAP_MARGIN] = 0
