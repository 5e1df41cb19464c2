"""Readers for SDSS, BOSS, eBOSS and SDSS-V spectra."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from specfind.core.columns import Column
from specfind.core.errors import InputError
from specfind.core.flags import Flag
from specfind.core.spectra import SURVEY_FLUX_UNIT, Instrument, Spectra
from specfind.core.tables import ABSENT_ID, columns_of, names_of
from specfind.io.fits import FitsFile
from specfind.io.stored import Image, Pixels, StoredSpectra
from specfind.surveys.sdss import catalogues

# AND-mask bits. BRIGHTSKY and the whole-fibre bits must not mask: they would erase good quasars.
NO_PLUG = 1 << 0
BAD_CALIBRATION = 1 << 1 | 1 << 2 | 1 << 3  # BADTRACE, BADFLAT, BADARC
BAD_PIXEL = 1 << 24 | 1 << 25  # NODATA, COMBINEREJ

PLUGMAP_HDU = 5
SPEC_PIXELS = ("FLUX", "LOGLAM", "IVAR")
SPEC_CELLS = (
    *("PLATE", "FIELD", "MJD", "FIBERID", "CATALOGID", "TARGET_INDEX", "OBJTYPE", "SOURCETYPE"),
    *("PLUG_RA", "PLUG_DEC", "FIBER_RA", "FIBER_DEC", "RACAT", "DECCAT", "RA", "DEC"),
)


class _SdssReader:
    instrument = Instrument(SURVEY_FLUX_UNIT, arm_joins=((5850.0, 6060.0),))
    catalogue_keys, key_aliases, catalogues = (
        catalogues.KEYS,
        catalogues.ALIASES,
        catalogues.LAYOUTS,
    )
    columns = (
        Column("PLATE", "i4", "Plate number"),
        Column("FIELD", "i4", "SDSS-V field; 0 for an all-epoch coadd"),
        Column("MJD", "i4", "Modified Julian date of the observation", "d"),
        Column("FIBERID", "i4", "Fibre number, from 1"),
        Column("CATALOGID", "i8", "SDSS-V target"),
        Column("TARGET_INDEX", "i4", "Row of the target in its field, from 1"),
    )

    @staticmethod
    def target_ids(ids: np.ndarray) -> np.ndarray:
        """Plate, MJD and fibre packed into one integer, as rrboss packs them."""
        packed = np.full(len(ids), ABSENT_ID)
        for plate, fiber in (("PLATE", "FIBERID"), ("FIELD", "TARGET_INDEX")):
            if {plate, "MJD", fiber} <= set(names_of(ids)):
                own = (ids[plate].astype(np.int64) * 10**5 + ids["MJD"]) * 10**4 + ids[fiber]
                np.copyto(packed, own, where=ids[plate] != ABSENT_ID)
        return packed


class PlateReader(_SdssReader):
    """SDSS spPlate and spField files."""

    holds_one_object = False
    survey = "sdss"

    @staticmethod
    def mock(name: str, simulate: Any, rng: np.random.Generator) -> tuple[dict, np.ndarray]:
        from specfind.surveys.sdss.mock import plate_hdus

        spectra, truth = simulate()
        return {name: plate_hdus(spectra)}, truth

    @staticmethod
    def slit_positions(ids: np.ndarray) -> np.ndarray | None:
        """Fibres are numbered along the slit."""
        return ids["FIBERID"] if "FIBERID" in names_of(ids) else None

    def recognises(self, file: FitsFile) -> bool:
        keywords = file.keywords
        return (
            len(file.shape) == 2
            and "COEFF0" in keywords
            and not _holds_one_fibre(file)
            and ("PLATEID" in keywords or "FIELDID" in keywords or "RA" in file.columns(5))
            and not file.columns(1)
        )

    def read(self, file: FitsFile, apply_masks: bool) -> StoredSpectra:
        plugmap = columns_of(file.needed_hdu(PLUGMAP_HDU, "PLUGMAP").read(upper=True))
        flux, ivar, masks = (Image(file.hdu(number)) for number in range(3))
        count, header = flux.shape[0], file.keywords
        if (
            not flux.shape == ivar.shape == masks.shape
            or len(next(iter(plugmap.values()))) != count
        ):
            raise InputError("the flux, the ivar, the mask and the PLUGMAP differ in size")
        rows = np.arange(1, count + 1)
        fibers = plugmap.get("FIBERID", rows)
        plate = _integer(header.get("PLATEID"))
        cells: dict[str, Any] = {**plugmap, "MJD": header.get("MJD")}
        field = _integer(header.get("FIELDID"))
        cells["FIELD"] = field if field != ABSENT_ID else max(plate, 0)  # 0 for all epochs
        if "FIBERID" in plugmap or "CATALOGID" not in plugmap:
            cells.update(PLATE=plate, FIBERID=np.where(fibers > 0, fibers, rows))
        if "CATALOGID" in plugmap:  # a string in later releases
            cells["CATALOGID"] = [_integer(value) for value in plugmap["CATALOGID"]]
        kinds = np.strings.upper(np.strings.strip(plugmap.get("OBJTYPE", "")))
        flags = Flag.SKY * (kinds == "SKY") | Flag.UNPLUGGED * (fibers <= 0)

        def read(rows: np.ndarray) -> Pixels:
            weights, troubles = _masked(ivar[rows], masks[rows], apply_masks)
            return Pixels(flux[rows], weights, flags[rows] | troubles)

        wave = _log_grid(header["COEFF0"], header["COEFF1"], flux.shape[1])
        return StoredSpectra(wave, _ids(cells, count), read)


class SpecReader(_SdssReader):
    """SDSS spec files, lite or full."""

    holds_one_object = True

    def recognises(self, file: FitsFile) -> bool:
        return (coadd := file.raw(1)) is not None and coadd.has_columns(SPEC_PIXELS)

    def read(self, file: FitsFile, apply_masks: bool) -> Spectra:
        coadd, identity = file.raw(1), file.raw(2)
        assert coadd
        pixels = coadd.columns((*SPEC_PIXELS, "AND_MASK"))
        row = identity.columns(SPEC_CELLS) if identity and identity.shape[:1] == (1,) else {}
        if "MJD" not in row:
            raise InputError("truncated or incomplete: HDU 2, with the identifiers, is missing")
        if len(pixels["LOGLAM"]) < 2:
            raise InputError("the COADD table must have a row per pixel, and at least two")
        cells = {name: _plain(values.item()) for name, values in row.items()}
        kind = cells.get("OBJTYPE", cells.get("SOURCETYPE", ""))  # SDSS-I has the second
        mask = pixels.get("AND_MASK", np.zeros(1, np.int32))
        wave = _wave_of(pixels["LOGLAM"])
        return _one_spectrum(wave, pixels["FLUX"], pixels["IVAR"], mask, cells, kind, apply_masks)


class SpSpecReader(_SdssReader):
    """SDSS spSpec files, of DR7 and earlier."""

    holds_one_object = True

    def recognises(self, file: FitsFile) -> bool:
        # Other surveys, LAMOST among them, copied this layout and put other things in its rows.
        keywords = file.keywords
        is_sdss = "PLATEID" in keywords and "SDSS" in str(keywords.get("TELESCOP", "SDSS")).upper()
        return _holds_one_fibre(file) and is_sdss

    def read(self, file: FitsFile, apply_masks: bool) -> Spectra:
        image, header = file.primary.image(), file.keywords
        flux, sigma = image[0].copy(), image[2]  # a view would keep the whole image
        with np.errstate(all="ignore"):  # the stage flags what is not finite
            ivar = np.where(sigma != 0, 1 / (sigma * np.abs(sigma)), 0)
            mask = image[3].astype(np.int64)
        keywords = {"PLATE": "PLATEID", "RA": "RAOBJ", "DEC": "DECOBJ"}
        cells = {
            name: header.get(keywords.get(name, name)) for name in (*keywords, "MJD", "FIBERID")
        }
        wave, kind = _log_grid(header["CRVAL1"], header["CD1_1"], len(flux)), header.get("OBJTYPE")
        return _one_spectrum(wave, flux, ivar, mask, cells, kind, apply_masks)


def _one_spectrum(
    wave: np.ndarray,
    flux: np.ndarray,
    ivar: np.ndarray,
    mask: np.ndarray,
    cells: Mapping[str, Any],
    kind: Any,
    apply_masks: bool,
) -> Spectra:
    ivar, troubles = _masked(ivar, mask, apply_masks)
    flags = int(troubles) | Flag.SKY * (str(kind).strip().upper() == "SKY")
    return Spectra(wave, flux, ivar, _ids(cells, 1), flags, first=0, last=len(wave) - 1)


def _holds_one_fibre(file: FitsFile) -> bool:
    return (
        len(file.shape) == 2
        and file.shape[0] in (4, 5)
        and _integer(file.keywords.get("FIBERID")) > 0
        and "CD1_1" in file.keywords
    )


def _log_grid(start: float, step: float, pixels: int) -> np.ndarray:
    # As float32, like a spec file's loglam, so that every SDSS format shares one lattice.
    return _wave_of((start + step * np.arange(pixels)).astype(np.float32))


def _wave_of(loglam: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):  # Spectra refuses an infinite wavelength
        return np.exp(np.log(10) * loglam.astype(np.float64))  # a power takes far longer


def _masked(ivar: np.ndarray, mask: np.ndarray, apply_masks: bool) -> tuple[np.ndarray, np.ndarray]:
    """The ivar, changed in place; and the flags that each spectrum's mask earns."""
    bits = np.bitwise_or.reduce(mask, axis=-1).astype(np.int64)
    if apply_masks and (bits & BAD_PIXEL).any():
        ivar[mask & BAD_PIXEL != 0] = 0
    return ivar, (
        (bits & NO_PLUG != 0) * Flag.UNPLUGGED.value
        | (bits & BAD_CALIBRATION != 0) * Flag.BAD_FIBER.value
    )


def _plain(cell: Any) -> Any:
    return cell.partition(b"\0")[0].decode("ascii", "replace") if isinstance(cell, bytes) else cell


def _integer(value: Any) -> int:
    text = str(value).strip()
    return int(text) if text.removeprefix("-").isdecimal() else ABSENT_ID


def _ids(cells: Mapping[str, Any], count: int) -> np.ndarray:
    """PLATE, MJD, FIBERID; or SDSS-V's FIELD, MJD, CATALOGID. Then RA, DEC, and DR18's FIBERID."""
    if "CATALOGID" in cells:
        names = ["FIELD", "MJD", "CATALOGID", "TARGET_INDEX"]
        cells = {"FIELD": cells.get("PLATE", 0), **cells}
    else:
        names = ["PLATE", "MJD", "FIBERID"]
    layout = [(name, "i8" if name == "CATALOGID" else "i4") for name in names]
    later = ["FIBERID"] if "FIBERID" in cells and "FIBERID" not in names else []
    ids = np.empty(count, [*layout, ("RA", "f8"), ("DEC", "f8"), *((it, "i4") for it in later)])
    for name in names + later:
        value = cells.get(name)
        ids[name] = value if isinstance(value, np.ndarray | list) else _integer(value)
    for axis in ("RA", "DEC"):
        spellings = (f"PLUG_{axis}", axis, f"FIBER_{axis}", f"{axis}CAT")
        ids[axis] = next((cells[name] for name in spellings if cells.get(name) is not None), np.nan)
    return ids
