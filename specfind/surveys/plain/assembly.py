"""From a file's columns to `Spectra`: units, air or vacuum, and the meaning of the errors."""

import re
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any

import numpy as np

from specfind.core import noise
from specfind.core.air import air_to_vacuum
from specfind.core.columns import Column
from specfind.core.errors import InputError
from specfind.core.flux_units import is_per_frequency, per_wavelength
from specfind.core.spectra import OPTICAL, UNKNOWN_INSTRUMENT, Instrument, Spectra
from specfind.core.tables import make_table
from specfind.io.arms import joined_arms, weighted_means
from specfind.io.stored import stored
from specfind.surveys.plain.columns import (
    ANGSTROMS,
    ERROR,
    FLUX,
    MASK,
    WAVE,
    Described,
    parsed_unit,
    rivals_of_flux,
    words_of,
)

GUESSED_UNITS = {"Angstrom": 1.0, "nm": 10.0, "micron": 1e4, "m": 1e10}
FEWEST_PIXELS = 50
LOG_WAVE = "log10 of Angstrom"
SHORTEST, LONGEST = 800.0, 55_000.0  # Angstrom; a guessed unit must keep a spectrum within these


class PlainReader:
    """What the readers of files without identifiers share: a spectrum is known by its file."""

    holds_one_object = True
    is_fallback = 1
    catalogue_keys = (("ROW", "FILE"), ("FILE",), ("OBJECT",))
    key_aliases = {"FILENAME": "FILE", "FILE_NAME": "FILE"}  # noqa: RUF012
    columns = (
        Column("FILE", "U", "Name of the spectrum's file"),
        Column("ROW", "i4", "Its place in that file, from 1"),
        Column("FLUXSUM", "i8", "Checksum of its flux, which tells namesakes apart"),
        Column("OBJECT", "U", "The object's name, if the file gives one"),
    )


def file_ids(file: Any, flux: np.ndarray, first_row: int = 1, **cells: Any) -> np.ndarray:
    """The identifiers of some rows of a file, then RA, DEC and OBJECT, from `cells` if there."""
    rows = np.atleast_2d(flux)
    known: dict[str, Any] = {"RA": np.nan, "DEC": np.nan, "OBJECT": ""} | cells
    known["OBJECT"] = [_ascii(str(it).strip()) for it in np.atleast_1d(known["OBJECT"])]
    return make_table(
        FILE=np.full(len(rows), _ascii(file.path.name.removesuffix(".gz"))),
        ROW=np.arange(len(rows), dtype=np.int32) + first_row,
        FLUXSUM=np.array(
            [zlib.crc32(np.ascontiguousarray(it, "<f4").data) for it in rows], np.int64
        ),
        **{name: np.broadcast_to(values, len(rows)) for name, values in known.items()},
    )


def target_in(header: Any) -> dict[str, Any]:
    """RA, DEC and OBJECT, as a primary header gives them."""
    place = {}
    for axis, hour in (("RA", 15), ("DEC", 1)):
        value = next(
            (
                it
                for key in (axis, f"OBS{axis}", f"OBJ{axis}")
                if (it := header.get(key)) is not None
            ),
            "nan",
        )
        with suppress(ValueError):
            parts = [abs(float(it)) for it in re.split(r"[:\s]+", str(value).strip())]
            size = sum(part / 60**at for at, part in enumerate(parts)) * (
                hour if len(parts) > 1 else 1
            )
            place[axis] = -size if str(value).strip().startswith("-") else size
    return place | {"OBJECT": header.get("OBJECT", "")}


def says_air(header: Any, *more: str) -> bool | None:
    """Whether a header or these texts say air, or vacuum; None if they say neither."""
    if isinstance(vacuum := header.get("VACUUM"), bool):
        return not vacuum
    texts = (*more, *(str(header.get(key, "")) for key in ("CTYPE1", "AIRORVAC")))
    words = words_of(re.sub(r"[()\[\]]", " ", " ".join(texts)))
    air, vacuum = (
        bool(re.search(rf"\b({it})\b", words)) for it in ("AIR|AWAV|AWAVE|ATMOS", "VAC|VACUUM")
    )
    return air if air != vacuum else None


def assembled(
    file: Any,
    columns: Mapping[str, Described],
    ids: np.ndarray,
    air: bool | None,
    names: Sequence[str] = (),
) -> Spectra:
    """Spectra on one grid, from their columns by role.

    columns: the wavelengths are (pixels,), and the others that or (n, pixels).
    air: what the file says; if nothing, `file.hints` decides.
    names: of all the columns of its table.
    """
    assumed: list[str] = []
    if rivals := rivals_of_flux(names):
        assumed.append(f"the flux in {_ascii(rivals[0])}, not {_ascii(rivals[1])} (see --columns)")
    if re.search(r"(?i)mag", columns[FLUX].unit):
        raise InputError("its flux is in magnitudes; give it on a linear scale")
    wave = _in_angstrom(columns[WAVE], file.hints.wave_unit, assumed)
    if air is None:
        air = file.hints.air
        assumed.append("wavelengths in air" if air else "wavelengths in vacuum (if not, add --air)")
    flux = np.atleast_2d(columns[FLUX].values).astype(np.float64)
    if flux.shape[1] != len(wave) or any(
        it.values.shape[-1] != len(wave) for it in columns.values()
    ):
        raise InputError("its columns differ in length")
    ivar = _ivar(columns, flux, assumed)
    has_errors, ivar = ivar is not None, np.ones(flux.shape) if ivar is None else ivar
    if MASK in columns and (bad := np.atleast_2d(columns[MASK].values) != 0).mean() < 0.5:
        ivar[bad] = 0  # where most pixels have a bit, it cannot mean that they are bad
    ivar[~np.isfinite(flux)] = 0
    unit = columns[FLUX].unit
    if is_per_frequency(f"{unit} {columns[FLUX].name}"):
        (flux, ivar), unit = per_wavelength(wave, flux, ivar), ""
    wave, flux, ivar = _increasing(wave, flux, ivar)
    shown = _ascii(unit).replace("$", "") or UNKNOWN_INSTRUMENT.flux_unit
    flux = flux if has_errors else np.where(ivar > 0, flux, np.nan)
    wave = air_to_vacuum(wave) if air else wave
    return Spectra(
        wave,
        flux,
        ivar if has_errors else None,
        ids,
        instrument=Instrument(shown, (), tuple(assumed)),
    )


def as_one_if_arms(parts: list[Spectra]) -> list[Spectra]:
    """Spectra that cover different wavelengths are joined; others stay apart."""
    # Some files hold the arms beside their sum.
    parts = [
        it
        for it in parts
        if not any(_shared(it, other) > 0.95 and _shared(other, it) < 0.75 for other in parts)
    ]
    are_arms = all(
        len(a) == len(b) and max(_shared(a, b), _shared(b, a)) < 0.5
        for a, b in combinations(parts, 2)
    )
    if not are_arms or len(parts) == 1:
        return parts
    for part in parts:
        part.ids = parts[0].ids
    return [joined_arms(list(map(stored, parts)))[:]]


def _shared(spectra: Spectra, other: Spectra) -> float:
    """The share of the first's range that the other covers."""
    (start, stop), (low, high) = spectra.wave[[0, -1]], other.wave[[0, -1]]
    return (min(stop, high) - max(start, low)) / (stop - start)


def is_ordered(wave: np.ndarray) -> bool:
    """Whether these could be the wavelengths of pixels: in either order, and arms may overlap."""
    steps = np.diff(wave[np.isfinite(wave) & (wave != 0)])
    return len(wave) >= FEWEST_PIXELS and len(steps) > 0 and abs(np.sign(steps).mean()) > 0.7


def guessed_units(wave: np.ndarray) -> list[str]:
    """The units in which these numbers could be an optical spectrum's wavelengths."""
    finite = wave[np.isfinite(wave)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
    ranges = {name: (low * size, high * size) for name, size in GUESSED_UNITS.items()}
    ranges[LOG_WAVE] = 10 ** np.clip([low, high], 0, 9)
    return [
        name
        for name, (start, stop) in ranges.items()
        if SHORTEST < start < OPTICAL[1] and OPTICAL[0] < stop < LONGEST
    ]


def _in_angstrom(column: Described, hinted: str | None, assumed: list[str]) -> np.ndarray:
    wave, stated = np.asarray(column.values, np.float64), hinted or column.unit
    if "LOG" in words_of(column.name):
        wave = 10 ** wave.clip(max=99)
    if size := ANGSTROMS.get(stated.upper().replace(" ", "")):
        return wave * size
    if stated and (unit := parsed_unit(stated)):
        from astropy import units

        with suppress(units.UnitsError), np.errstate(all="ignore"):
            return unit.to(units.AA, wave, units.spectral())
    if hinted:
        raise InputError(f"--wave-unit {hinted} is no unit of wavelength")
    if len(guesses := guessed_units(wave)) != 1:
        could_be = (
            f"could be in {' or '.join(guesses)}"
            if guesses
            else "are not optical in any usual unit"
        )
        raise InputError(
            f"its wavelengths, {np.nanmin(wave):g} to {np.nanmax(wave):g}, {could_be}; "
            "give --wave-unit"
        )
    if guesses != ["Angstrom"]:
        assumed.append(f"wavelengths in {guesses[0]}")
    return 10**wave if guesses == [LOG_WAVE] else wave * GUESSED_UNITS[guesses[0]]


def _ivar(
    columns: Mapping[str, Described], flux: np.ndarray, assumed: list[str]
) -> np.ndarray | None:
    role = next((it for it in (*noise.POWERS, ERROR) if it in columns), None)
    if role is None:
        return None
    errors = np.broadcast_to(columns[role].values, flux.shape).astype(np.float64)
    meaning, size = _meaning_by_unit(columns[role].unit, columns[FLUX].unit)
    if (meaning := meaning if role == ERROR else role) is None:
        ends = np.array([[0], [flux.shape[1] - 1]], np.int32)
        usual = "sigma" if columns[role].name else None  # what "error" nearly always means
        meaning = noise.meaning_of(noise.Rows(flux[:1], *ends), errors[:1], usual) or usual
        if meaning != usual:
            assumed.append(f"errors given as {meaning}, as the scatter suggests,")
    ivar = noise.raised(errors * size, noise.POWERS[meaning]) if meaning else None
    return ivar if ivar is not None and ivar.any() else None


def _meaning_by_unit(errors: str, flux: str) -> tuple[str | None, float]:
    """Which of POWERS a unit shows the errors to be, and their factor into the flux's unit."""
    if errors and errors == flux:
        return "sigma", 1
    if errors and flux and (own := parsed_unit(errors)) and (theirs := parsed_unit(flux)):
        for name, power in noise.POWERS.items():
            if own.is_equivalent(expected := theirs ** (-2 / power)):
                return name, own.to(expected)
    return None, 1


def _increasing(wave: np.ndarray, flux: np.ndarray, ivar: np.ndarray) -> Sequence[np.ndarray]:
    """In order of wavelength, without rows that have none, and with repeated ones averaged."""
    known = np.flatnonzero((wave > 0) & (wave < np.inf))
    if len(known) == len(wave) and (wave[1:] > wave[:-1]).all():
        return wave, flux, ivar
    if not len(known):
        raise InputError("has no wavelengths")
    steps, span = np.abs(np.diff(wave[known])), np.ptp(wave[known])
    if steps.max(initial=0) > span / 2 and steps[steps <= span / 2].sum() > 1.8 * span:
        raise InputError("holds several spectra, one after another; give each a file of its own")
    wave, groups = np.unique(wave[known], return_inverse=True)
    return wave, *(it.T for it in weighted_means(flux.T[known], ivar.T[known], groups))


def _ascii(text: str) -> str:
    return ascii(text)[1:-1]
