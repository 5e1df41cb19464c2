"""Spectra from the objects of specutils, and from the files that only it can load."""

import warnings
from importlib.util import find_spec
from itertools import count, takewhile
from typing import Any

import numpy as np

from specfind.core import noise
from specfind.core.air import air_to_vacuum
from specfind.core.errors import InputError, UnrelatedFileError, first_line
from specfind.core.spectra import Instrument, Spectra, SpectraList, gathered
from specfind.core.tables import make_table
from specfind.io.fits import FitsFile
from specfind.surveys.plain.assembly import PlainReader, as_one_if_arms, file_ids, target_in
from specfind.surveys.plain.fits import has_wave_scale

MEANINGS = {"std": "sigma", "var": "variance", "ivar": "ivar"}  # by astropy's uncertainty_type


class SpecutilsReader(PlainReader):
    """Whatever else specutils loads, where it is installed."""

    is_fallback = 2  # after our own

    def recognises(self, file: FitsFile) -> bool:
        # A scan must not wait for specutils on every table that lies beside a survey's spectra.
        hdus: Any = takewhile(bool, map(file.raw, count()))
        is_likely = file.is_named or (
            (file.shape or not file.is_table(1)) and any(map(has_wave_scale, hdus))
        )
        return bool(is_likely and find_spec("specutils"))

    def read(self, file: FitsFile, apply_masks: bool) -> Spectra | SpectraList:
        from specutils import SpectrumList

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of other people's headers
            try:
                parts = _parts(SpectrumList.read(str(file.path.absolute())), file.hints.air)
            except Exception as error:
                cause = first_line(error)[:80]
                raise UnrelatedFileError(
                    f"holds no spectra in a known format (specutils: {cause})"
                ) from None
        row, medium = 1, "air" if file.hints.air else "vacuum (if not, add --air)"
        for part in parts:
            part.ids = file_ids(file, part.flux, row, **target_in(file.keywords))
            part.instrument = Instrument(
                arm_joins=part.instrument.arm_joins or (), assumed=(f"wavelengths in {medium}",)
            )
            row += len(part)
        return gathered(parts)


def from_specutils(spectrum: Any, air: bool = False) -> Spectra | SpectraList:
    """Convert a `Spectrum`, or a list of them: as one if they are arms, or else a row each."""
    parts, row = _parts(spectrum if isinstance(spectrum, list | tuple) else [spectrum], air), 0
    for part in parts:
        part.ids = make_table(ROW=row + np.arange(len(part)))
        row += len(part)
    return gathered(parts)


def _parts(spectra: Any, air: bool) -> list[Spectra]:
    parts = [
        _converted(it, air) for it in spectra if it.meta.get("purpose", "reduced") == "reduced"
    ]
    if not parts:
        raise InputError("the list holds no reduced spectrum")
    return as_one_if_arms(parts)


def _converted(spectrum: Any, air: bool) -> Spectra:
    from astropy import units

    wave = spectrum.spectral_axis.to_value(units.AA, units.spectral())
    unit, order = spectrum.flux.unit, np.argsort(wave)
    flux, ivar = np.asarray(spectrum.flux.value, np.float64), None
    if (errors := spectrum.uncertainty) is not None and errors.uncertainty_type in MEANINGS:
        power = noise.POWERS[MEANINGS[errors.uncertainty_type]]
        size = 1 if errors.unit is None else errors.unit.to(unit ** (-2 / power))
        ivar = noise.raised(np.asarray(errors.array, np.float64) * size, power)
    # For SDSS it masks on any bit, even those that all of a good fibre has; ivar marks the bad.
    is_sdss = "SDSS" in str(spectrum.meta.get("header", {}).get("TELESCOP", "")).upper()
    if spectrum.mask is not None and not (is_sdss and ivar is not None):
        masked = np.asarray(spectrum.mask) != 0
        flux, ivar = np.where(masked, np.nan, flux), None if ivar is None else ivar * ~masked
    wave = air_to_vacuum(wave[order]) if air else wave[order]
    return Spectra(wave, flux[..., order] * unit, None if ivar is None else ivar[..., order])
