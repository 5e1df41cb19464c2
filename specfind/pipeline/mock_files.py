"""Mock spectra, written as a survey would write them."""

from pathlib import Path

import numpy as np

from specfind.constants import SDSS_STEP
from specfind.files import check_destination
from specfind.flags import Flag
from specfind.io.fits import without_fits_suffix
from specfind.io.products import Hdu, write_fits
from specfind.progress import progress_bar
from specfind.simulate.plate import mock_plate
from specfind.spectra import Spectra
from specfind.tables import make_table


def simulate_plate(
    path: Path,
    fibers: int,
    seed: int,
    overwrite: bool,
    quasar_z: tuple[float, float] | None = None,
) -> Path:
    """Write a plate, and return the path of the truth table written beside it."""
    truth_path = path.parent / f"{without_fits_suffix(path.name)}-truth.fits"
    for destination in (path, truth_path):
        check_destination(destination, overwrite)
    with progress_bar("simulating", fibers, "spectrum") as progress:
        spectra, truth = mock_plate(fibers, seed, quasar_z=quasar_z, progress=progress)
    write_plate(path, spectra, overwrite)
    write_fits(truth_path, [("TRUTH", truth, {"SEED": seed})], overwrite)
    return truth_path


def write_plate(path: Path, spectra: Spectra, overwrite: bool = False) -> None:
    """In the layout of spPlate. The spectra must be on the SDSS grid, with one plate's ids."""
    ids, start = spectra.ids, round(float(np.log10(spectra.wave[0])), 4)
    header = {
        "PLATEID": int(ids["PLATE"][0]),
        "MJD": int(ids["MJD"][0]),
        **{"COEFF0": start, "COEFF1": SDSS_STEP, "CRVAL1": start, "CD1_1": SDSS_STEP},
        **{"CRPIX1": 1, "DC-FLAG": 1, "VACUUM": True, "BUNIT": "1E-17 erg/cm^2/s/Ang"},
        "ORIGIN": "specfind simulate",
    }
    objtype = np.where(spectra.flags & Flag.SKY, "SKY", "NA")
    plugmap = make_table(FIBERID=ids["FIBERID"], RA=ids["RA"], DEC=ids["DEC"], OBJTYPE=objtype)
    mask = np.zeros(spectra.flux.shape, np.int32)
    images = {"IVAR": spectra.ivar, "ANDMASK": mask, "ORMASK": mask}
    images["WAVEDISP"] = np.ones(mask.shape, np.float32)
    extensions: list[Hdu] = [
        (name, data, {}) for name, data in {**images, "PLUGMAP": plugmap}.items()
    ]
    write_fits(path, [(None, spectra.flux, header), *extensions], overwrite)
