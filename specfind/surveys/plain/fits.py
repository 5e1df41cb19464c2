"""The readers for spectra in plain FITS tables and images."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import count, takewhile
from typing import Any

import numpy as np

from specfind.core.errors import InputError, UnrelatedFileError
from specfind.core.spectra import Spectra, SpectraList, gathered
from specfind.io.fits import FitsFile
from specfind.io.raw_hdus import RawHdu
from specfind.surveys.plain.assembly import (
    FEWEST_PIXELS,
    PlainReader,
    as_one_if_arms,
    assembled,
    file_ids,
    is_ordered,
    says_air,
    target_in,
)
from specfind.surveys.plain.columns import (
    ANGSTROMS,
    FLUX,
    WAVE,
    Described,
    places_by_role,
    role_of,
    unit_in,
)

HDUS_TRIED = 5
SPECTRAL_AXES = (
    "LINEAR",
    "WAVE",
    "AWAV",
    "LAMB",
    "LOG",
    "ANG",
    "NM",
    "MICRON",
    "PIXEL",
)  # how CTYPE1 starts


class TableReader(PlainReader):
    """FITS tables with a row per pixel or with array cells, such as ESO Phase 3 and 4MOST."""

    def recognises(self, file: FitsFile) -> bool:
        return any(_spectrum_tables(file))

    def read(self, file: FitsFile, apply_masks: bool) -> Spectra | SpectraList:
        first, *others = _spectrum_tables(file)
        parts = _spectra_of(file, first, 1)
        for number in others:
            with suppress(UnrelatedFileError):
                parts += _spectra_of(file, number, len(parts) + 1)
        return gathered(as_one_if_arms(parts) if len(parts) == 1 + len(others) else parts)


def _spectra_of(file: FitsFile, number: int, first_row: int) -> list[Spectra]:
    hdu: Any = file.raw(number)
    stored, names = hdu.column_names(), _names(hdu, file)
    places = places_by_role(names)
    wanted = tuple(stored[at] for at in places.values())
    cells = hdu.columns(wanted)
    if len(cells) < len(wanted):  # an ASCII table, arrays of varying length, or booleans
        table = file.hdu(number).read(columns=list(wanted), upper=True)
        cells = {name: table[name] for name in wanted}
    columns = {
        role: Described(
            cells[stored[at]],
            names[at],
            str(hdu.cards.get(f"TUNIT{at + 1}", "")) or unit_in(names[at]),
        )
        for role, at in places.items()
        if cells[stored[at]].dtype.kind in "fiub"
        and cells[stored[at]].shape == cells[stored[places[FLUX]]].shape
    }
    if not {WAVE, FLUX} <= set(columns):
        raise InputError("its wavelength and its flux must be numbers of one shape")
    if not is_ordered(np.atleast_2d(columns[WAVE].values)[0]):  # a table of lines or objects
        raise UnrelatedFileError("holds no spectra: its wavelengths are too few or in no order")
    said = (str(hdu.cards.get(f"{key}{places[WAVE] + 1}", "")) for key in ("TUCD", "TCTYP"))
    air = says_air(file.keywords, columns[WAVE].name, *said)
    rows = 1 if columns[FLUX].values.ndim == 1 else len(columns[FLUX].values)
    target, parts = target_in(file.keywords) if rows == 1 else {}, []
    for row in range(rows):
        own = {
            role: it._replace(values=it.values.reshape(rows, -1)[row])
            for role, it in columns.items()
        }
        ids = file_ids(file, own[FLUX].values, first_row + row, **target)
        parts.append(assembled(file, own, ids, air, names))
    return parts


class ImageReader(PlainReader):
    """FITS images of one spectrum, with a wavelength scale in the header."""

    def recognises(self, file: FitsFile) -> bool:
        hdu = _flux_image(file)
        return bool(hdu and has_wave_scale(hdu) and FLUX in _rows_by_role(hdu))

    def read(self, file: FitsFile, apply_masks: bool) -> Spectra:
        hdu: Any = _flux_image(file)
        rows, unit = hdu.image().reshape(-1, hdu.shape[-1]), str(hdu.cards.get("BUNIT", ""))
        columns = {role: Described(rows[at], role) for role, at in _rows_by_role(hdu).items()}
        for other in filter(None, map(file.raw, range(1, HDUS_TRIED))):
            if other.shape == hdu.shape and len(rows) == 1 and (role := _role_of_hdu(other)):
                columns.setdefault(role, Described(other.image().ravel(), role))
        columns |= {WAVE: wave_scale(hdu), FLUX: columns[FLUX]._replace(unit=unit)}
        ids = file_ids(file, columns[FLUX].values, **target_in(file.keywords))
        air = says_air(hdu.cards)
        return assembled(file, columns, ids, says_air(file.keywords) if air is None else air)


def has_wave_scale(hdu: RawHdu) -> bool:
    """Whether an image's first axis is long, and has the keywords of a wavelength."""
    cards, kind = hdu.cards, str(hdu.cards.get("CTYPE1", "")).upper()
    has_step = "CRVAL1" in cards and ("CD1_1" in cards or "CDELT1" in cards)
    is_spectral = not kind or kind.startswith(SPECTRAL_AXES)
    return (
        has_step and is_spectral and "TFIELDS" not in cards and hdu.shape[-1:] >= (FEWEST_PIXELS,)
    )


def wave_scale(hdu: RawHdu) -> Described:
    """The wavelengths of an image's pixels."""
    cards, kind = hdu.cards, str(hdu.cards.get("CTYPE1", "")).upper()
    step = float(cards.get("CD1_1", 0)) or float(cards.get("CDELT1", 0)) * cards.get("PC1_1", 1)
    scale = float(cards["CRVAL1"]), step, float(cards.get("CRPIX1", 1)), hdu.shape[-1]
    unit = str(cards.get("CUNIT1", ""))
    # Many files that say WAVE-LOG hold IRAF's logarithms, and not the standard's wavelengths.
    could_be_log = "LOG" in kind or ANGSTROMS.get(unit.upper()) == 1
    is_log = cards.get("DC-FLAG") == 1 or (could_be_log and 3 < scale[0] < 4.5 and step < 0.01)
    if kind[4:] in ("-LOG", "-F2W", "-V2W", "-F2A", "-V2A") and not is_log:
        return Described(_by_wcs(kind, *scale), "", unit)
    linear = scale[0] + step * (np.arange(1, scale[3] + 1) - scale[2])
    return Described(linear, "LOG" * is_log, unit)


@lru_cache(16)
def _by_wcs(kind: str, value: float, step: float, pixel: float, pixels: int) -> np.ndarray:
    """In the header's own unit, which these algorithms do not depend on."""
    from astropy.wcs import WCS

    header = {
        "CTYPE1": kind,
        "CUNIT1": "Angstrom",
        "CRVAL1": value,
        "CDELT1": step,
        "CRPIX1": pixel,
    }
    return 1e10 * WCS(header).pixel_to_world_values(np.arange(pixels))


def _rows_by_role(hdu: RawHdu) -> dict[str, int]:
    """IRAF and 2dfdr stack a spectrum with its sky and errors, and name the rows in the header."""
    rows = int(np.prod(hdu.shape[:-1]))
    if rows == 1:
        return {FLUX: 0}
    if rows > 9 or (len(hdu.shape) == 3 and hdu.shape[1] > 1):
        return {}
    names = (hdu.cards.get(f"ROW{n}") or hdu.cards.get(f"BANDID{n}") for n in range(1, rows + 1))
    return places_by_role([str(name or "").partition(" - ")[0] for name in names])


def _flux_image(file: FitsFile) -> RawHdu | None:
    """The first HDU with data that is not named as errors or a mask."""
    hdus: Any = takewhile(bool, map(file.raw, count(0 if file.shape else 1)))
    return next((it for it in hdus if _role_of_hdu(it) in (FLUX, None)), None)


def _role_of_hdu(hdu: RawHdu) -> str | None:
    return role_of(str(hdu.cards.get("EXTNAME", "")))


def _spectrum_tables(file: FitsFile) -> Iterator[int]:
    for number in takewhile(file.raw, count(1)):
        hdu: Any = file.raw(number)
        names = _names(hdu, file) if "TFIELDS" in hdu.cards and hdu.shape[0] else []
        if {WAVE, FLUX} <= set(places_by_role(names)):
            yield number


def _names(hdu: RawHdu, file: FitsFile) -> Sequence[str]:
    """Those that the user gave, if they are as many as the table's own."""
    own = hdu.column_names()
    return file.hints.columns if len(file.hints.columns) == len(own) else own
