"""Files as the surveys write them, and comparisons of tables."""

import io
import json
from pathlib import Path

import fitsio
import numpy as np
from astropy.io import fits

from specfind.core.tables import make_table
from specfind.io.fits_writing import write_fits
from specfind.io.outputs import OutputFile
from specfind.surveys.sdss.mock import plate_hdus
from specfind.surveys.weave.mock import arm_hdus


def assert_same(left, right):
    assert left.dtype.names == right.dtype.names
    for name in left.dtype.names:
        np.testing.assert_array_equal(left[name], right[name], err_msg=name)


def one_row(**cells):
    return make_table(**{name: np.array([value]) for name, value in cells.items()})


def write_spec(path, spectra, row, *, case=str.lower, identity=None, mask=0, exposures=0):
    """One row of a batch as a spec file, cut to its own range."""
    own = slice(spectra.first[row], spectra.last[row] + 1)
    flux = spectra.flux[row, own]
    coadd = {
        "flux": flux,
        "loglam": np.round(np.log10(spectra.wave[own]), 4).astype("f4"),
        "ivar": spectra.ivar[row, own],
        "and_mask": np.full(len(flux), mask, "i4"),
    }
    coadd = make_table(**{case(name): values for name, values in coadd.items()})
    ids = spectra.ids[row]
    identity = identity or {
        **{name: ids[name] for name in ("PLATE", "MJD", "FIBERID")},
        "OBJTYPE": "SKY   " if spectra.flags[row] & 1 else "QSO",
        "PLUG_RA": ids["RA"],
        "PLUG_DEC": ids["DEC"],
    }
    with fitsio.FITS(path, "rw", clobber=True) as file:
        file.write(coadd, extname="COADD")
        file.write(one_row(**identity), extname="SPALL")
        for index in range(exposures):
            file.write(coadd[:100], extname=f"B1-{index}")
    return path


def altered_model(path, settings=(), **arrays):
    """The bytes of a model with other settings, and with a function applied to some arrays."""
    with np.load(path) as archive:
        content = dict(archive)
    text = json.dumps(json.loads(content["settings"].tobytes()) | dict(settings))
    content["settings"] = np.frombuffer(text.encode(), np.uint8)
    for name, change in arrays.items():
        content[name.replace("__", ".")] = change(content[name.replace("__", ".")])
    buffer = io.BytesIO()
    np.savez(buffer, **content)
    return buffer.getvalue()


def write_hdus(path, hdus):
    write_fits(OutputFile(Path(path), "simulate", overwrite=True), hdus)
    return Path(path)


def write_plate(path, spectra):
    return write_hdus(path, plate_hdus(spectra))


def write_weave(paths, fibres, arms, header):
    """Blue, then red."""
    for path, (camera, arm) in zip(paths, arms.items(), strict=True):
        write_hdus(path, arm_hdus(camera, arm, fibres, header))


def edited(source, target, change):
    """A copy of a FITS file, after `change` has had its astropy HDUs."""
    with fits.open(source) as hdus:
        change(hdus)
        hdus.writeto(target, overwrite=True)
    return Path(target)
