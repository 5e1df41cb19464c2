"""Readers for SDSS, BOSS, eBOSS and SDSS-V spectra."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from specfind.errors import InputError
from specfind.flags import Flag
from specfind.io.fits import FitsFile
from specfind.spectra import Spectra
from specfind.tables import ABSENT_ID, columns_of, make_table

# AND-mask bits. BRIGHTSKY and the whole-fibre bits must not mask: they would erase good quasars.
NO_PLUG = 1 << 0
BAD_CALIBRATION = 1 << 1 | 1 << 2 | 1 << 3  # BADTRACE, BADFLAT, BADARC
BAD_PIXEL = 1 << 24 | 1 << 25  # NODATA, COMBINEREJ

PLUGMAP_HDU = 5
SPEC_CELLS = (
    *("PLATE", "FIELD", "MJD", "FIBERID", "CATALOGID", "TARGET_INDEX", "OBJTYPE", "SOURCETYPE"),
    *("PLUG_RA", "PLUG_DEC", "FIBER_RA", "FIBER_DEC", "RACAT", "DECCAT", "RA", "DEC"),
)


class PlateReader:
    """SDSS spPlate and spField files."""

    holds_one_object = False

    def recognises(self, file: FitsFile) -> bool:
        return (
            len(file.shape) == 2
            and "COEFF0" in file.header
            and not _is_spspec(file)
            and ("PLATEID" in file.header or "FIELDID" in file.header or "RA" in file.columns(5))
            and not file.columns(1)
        )

    def read(self, file: FitsFile, apply_masks: bool) -> Spectra:
        plugmap = columns_of(file.needed_hdu(PLUGMAP_HDU, "PLUGMAP").read(upper=True))
        flux, ivar, mask = (file.hdu(number).read() for number in range(3))
        count = len(flux)
        if mask.shape != flux.shape or len(next(iter(plugmap.values()))) != count:
            raise InputError("the flux, the mask and the PLUGMAP differ in size")
        header = file.header
        rows = np.arange(1, count + 1)
        fibers = plugmap.get("FIBERID", rows)
        plate = _integer(header.get("PLATEID"))
        cells: dict[str, Any] = {**plugmap, "MJD": header.get("MJD")}
        cells["FIELD"] = header.get("FIELDID", plate)
        if "FIBERID" in plugmap or "CATALOGID" not in plugmap:
            cells.update(PLATE=plate, FIBERID=np.where(fibers > 0, fibers, rows))
        if "CATALOGID" in plugmap:  # a string in later releases
            cells["CATALOGID"] = [_integer(value) for value in plugmap["CATALOGID"]]
        flags = _flags(plugmap.get("OBJTYPE", ""), mask) | Flag.UNPLUGGED * (fibers <= 0)
        wave = _log_grid(header["COEFF0"], header["COEFF1"], flux.shape[1])
        return Spectra(wave, flux, _masked(ivar, mask, apply_masks), _ids(cells, count), flags)


class SpecReader:
    """SDSS spec files, lite or full."""

    holds_one_object = True

    def recognises(self, file: FitsFile) -> bool:
        return {"FLUX", "LOGLAM", "IVAR"} <= set(file.columns(1))

    def read(self, file: FitsFile, apply_masks: bool) -> Spectra:
        pixels = columns_of(file.hdu(1).read(upper=True))
        cells = file.single_row(2, SPEC_CELLS)
        if "MJD" not in cells:
            raise InputError("truncated or incomplete: HDU 2, with the identifiers, is missing")
        loglam = pixels["LOGLAM"]
        if loglam.ndim != 1 or len(loglam) < 2:
            raise InputError("the COADD table must have a row per pixel, and at least two")
        mask = pixels.get("AND_MASK", np.zeros(len(loglam), np.int32))
        return Spectra(
            _wave_of(loglam),
            pixels["FLUX"],
            _masked(pixels["IVAR"], mask, apply_masks),
            _ids(cells, 1),
            _flags(
                cells.get("OBJTYPE", cells.get("SOURCETYPE", "")), mask
            ),  # SDSS-I has the second
            first=0,
            last=len(loglam) - 1,
        )


class SpSpecReader:
    """SDSS spSpec files, of DR7 and earlier."""

    holds_one_object = True

    def recognises(self, file: FitsFile) -> bool:
        return _is_spspec(file)

    def read(self, file: FitsFile, apply_masks: bool) -> Spectra:
        image, header = file.hdu(0).read(), file.header
        flux, sigma = image[0], image[2]
        with np.errstate(all="ignore"):  # the stage flags what is not finite
            ivar = np.where(sigma != 0, 1 / (sigma * np.abs(sigma)), 0)
            mask = image[3].astype(np.int64)
        keywords = {"PLATE": "PLATEID", "RA": "RAOBJ", "DEC": "DECOBJ"}
        cells = {
            name: header.get(keywords.get(name, name)) for name in (*keywords, "MJD", "FIBERID")
        }
        return Spectra(
            _log_grid(header["CRVAL1"], header["CD1_1"], len(flux)),
            flux,
            _masked(ivar, mask, apply_masks),
            _ids(cells, 1),
            _flags(header.get("OBJTYPE", ""), mask),
            first=0,
            last=len(flux) - 1,
        )


def _is_spspec(file: FitsFile) -> bool:
    return (
        len(file.shape) == 2
        and file.shape[0] in (4, 5)
        and _integer(file.header.get("FIBERID")) > 0
        and "CD1_1" in file.header
    )


def _log_grid(start: float, step: float, pixels: int) -> np.ndarray:
    # As float32, like a spec file's loglam, so that every SDSS format shares one lattice.
    return _wave_of((start + step * np.arange(pixels)).astype(np.float32))


def _wave_of(loglam: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):  # Spectra refuses an infinite wavelength
        return 10 ** loglam.astype(np.float64)


def _masked(ivar: np.ndarray, mask: np.ndarray, apply_masks: bool) -> np.ndarray:
    if apply_masks and np.bitwise_or.reduce(mask, axis=None) & BAD_PIXEL:
        ivar[mask & BAD_PIXEL != 0] = 0
    return ivar


def _flags(objtype: Any, mask: np.ndarray) -> np.ndarray:
    bits = np.bitwise_or.reduce(mask, axis=-1)
    return (
        Flag.SKY * (np.strings.upper(np.strings.strip(objtype)) == "SKY")
        | Flag.UNPLUGGED * (bits & NO_PLUG != 0)
        | Flag.BAD_FIBER * (bits & BAD_CALIBRATION != 0)
    )


def _integer(value: Any) -> int:
    text = str(value).strip()
    return int(text) if text.removeprefix("-").isdecimal() else ABSENT_ID


def _ids(cells: Mapping[str, Any], count: int) -> np.ndarray:
    """PLATE, MJD, FIBERID; or SDSS-V's FIELD, MJD, CATALOGID. Then RA and DEC."""
    if "CATALOGID" in cells:
        names = ["FIELD", "MJD", "CATALOGID", "TARGET_INDEX"]
        cells = {"FIELD": cells.get("PLATE"), **cells}
    else:
        names = ["PLATE", "MJD", "FIBERID"]
    columns = {}
    for name in names:
        value: Any = cells.get(name)
        dtype = np.int64 if name == "CATALOGID" else np.int32
        columns[name] = np.full(count, value if np.ndim(value) else _integer(value), dtype)
    for axis in ("RA", "DEC"):
        spellings = (f"PLUG_{axis}", axis, f"FIBER_{axis}", f"{axis}CAT")
        value = next((cells[name] for name in spellings if cells.get(name) is not None), np.nan)
        columns[axis] = np.full(count, value, np.float64)
    return make_table(**columns)
