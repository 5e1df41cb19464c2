"""Mock spectra in the layout of an spPlate file."""

import numpy as np

from specfind.core.constants import SDSS_STEP
from specfind.core.flags import Flag
from specfind.core.spectra import Spectra
from specfind.core.tables import make_table
from specfind.io.fits_writing import Hdu


def plate_hdus(spectra: Spectra) -> list[Hdu]:
    """The spectra must be on the SDSS grid, with one plate's ids."""
    ids, start = spectra.ids, round(float(np.log10(spectra.wave[0])), 4)
    header = {
        "PLATEID": int(ids["PLATE"][0]),
        "MJD": int(ids["MJD"][0]),
        **{"COEFF0": start, "COEFF1": SDSS_STEP, "CRVAL1": start, "CD1_1": SDSS_STEP},
        **{"CRPIX1": 1, "DC-FLAG": 1, "VACUUM": True, "BUNIT": "1E-17 erg/cm^2/s/Ang"},
    }
    objtype = np.where(spectra.flags & Flag.SKY, "SKY", "NA")
    plugmap = make_table(FIBERID=ids["FIBERID"], RA=ids["RA"], DEC=ids["DEC"], OBJTYPE=objtype)
    mask = np.broadcast_to(np.int32(0), spectra.flux.shape)
    data = {"IVAR": spectra.ivar, "ANDMASK": mask, "ORMASK": mask}
    data |= {"WAVEDISP": np.broadcast_to(np.float32(1), mask.shape), "PLUGMAP": plugmap}
    return [(None, spectra.flux, header), *((name, it, {}) for name, it in data.items())]
