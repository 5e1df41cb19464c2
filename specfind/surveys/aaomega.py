"""The reader for the multi-fibre files that 2dfdr makes of AAOmega's spectra."""

import numpy as np

from specfind.core.errors import InputError
from specfind.core.flags import Flag
from specfind.core.spectra import Spectra
from specfind.io.fits import FitsFile
from specfind.surveys.plain.assembly import assembled, file_ids, says_air
from specfind.surveys.plain.columns import FLUX, WAVE, Described
from specfind.surveys.plain.fits import has_wave_scale, wave_scale

ARM_JOIN = (5650.0, 5800.0)  # Angstrom, with the usual dichroic


class AaomegaReader:
    """AAOmega multi-fibre files, from 2dfdr."""

    holds_one_object = False

    def recognises(self, file: FitsFile) -> bool:
        is_image = len(file.shape) == 2 and has_wave_scale(file.primary)
        return is_image and {"VARIANCE", "FIBRES"} <= set(file.names)

    def read(self, file: FitsFile, apply_masks: bool) -> Spectra:
        flux, variance = file.primary.image(), file.named("VARIANCE").read()
        fibres = file.table("FIBRES", ("NAME", "RA", "DEC", "TYPE"))
        if flux.shape != variance.shape or any(len(it) != len(flux) for it in fibres.values()):
            raise InputError("its spectra, VARIANCE and FIBRES differ in size")
        place: dict[str, np.ndarray] = {
            axis: np.degrees(fibres[axis]) for axis in ("RA", "DEC") if axis in fibres
        }
        ids = file_ids(file, flux, 1, **place, OBJECT=fibres.get("NAME", ""))
        columns = {WAVE: wave_scale(file.primary)._replace(unit="Angstrom")}  # CUNIT1 can say deg
        columns |= {FLUX: Described(flux, unit="counts"), "variance": Described(variance)}
        stated = says_air(file.keywords)
        spectra = assembled(file, columns, ids, stated is not False)
        kinds = fibres.get("TYPE", np.full(len(flux), "P"))  # programme, sky, or unused
        spectra.flags |= Flag.SKY * (kinds == "S") | Flag.UNPLUGGED * ~np.isin(kinds, ("P", "S"))
        is_spliced = spectra.wave[0] < ARM_JOIN[0] - 500 and spectra.wave[-1] > ARM_JOIN[1] + 500
        assumed = ("wavelengths in air, as 2dfdr writes them,",) * (stated is None)
        spectra.instrument = spectra.instrument._replace(
            arm_joins=(ARM_JOIN,) * bool(is_spliced), assumed=assumed
        )
        return spectra
