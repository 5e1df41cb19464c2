"""The reader for LAMOST's low-resolution spectra."""

import numpy as np

from specfind.core.columns import Column
from specfind.core.errors import InputError
from specfind.core.spectra import Instrument, Spectra
from specfind.core.tables import make_table
from specfind.io.fits import FitsFile

ARRAYS = ("FLUX", "IVAR", "WAVELENGTH", "ANDMASK")  # the rows of the image too, in this order


class LamostReader:
    """LAMOST spectra: an image up to DR7, and a table since."""

    holds_one_object = True
    instrument = Instrument("relative", arm_joins=((5700.0, 5900.0),))
    columns = (Column("OBSID", "i8", "LAMOST spectrum"),)
    catalogue_keys = (("OBSID",),)

    def recognises(self, file: FitsFile) -> bool:
        is_ours = file.keywords.get("TELESCOP") == "LAMOST" and "OBSID" in file.keywords
        return is_ours and (file.shape[:1] == (5,) or set(ARRAYS) <= set(file.columns(1)))

    def read(self, file: FitsFile, apply_masks: bool) -> Spectra:
        if file.shape:
            flux, ivar, wave, mask = file.primary.image()[:4]
        elif (table := file.raw(1)) and len(cells := table.columns(ARRAYS)) == len(ARRAYS):
            flux, ivar, wave, mask = (cells[name].ravel() for name in ARRAYS)
        else:
            raise InputError(f"its table needs the arrays {', '.join(ARRAYS)}")
        header = file.keywords
        cells = {"OBSID": np.array([int(header["OBSID"])])}
        cells |= {axis: np.array([header.get(axis, np.nan)], float) for axis in ("RA", "DEC")}
        return Spectra(
            wave, flux.copy(), ivar * ((mask == 0) | (not apply_masks)), make_table(**cells)
        )
