"""Mock spectra, written as a survey would write them."""

from pathlib import Path

import numpy as np

from specfind.core.constants import SDSS_STEP
from specfind.core.files import check_destination
from specfind.core.flags import Flag
from specfind.core.progress import progress_bar
from specfind.core.spectra import Spectra
from specfind.core.tables import make_table, names_of, side_by_side
from specfind.io.fits import without_fits_suffix
from specfind.io.products import Hdu, write_fits
from specfind.simulate.plate import mock_plate
from specfind.surveys.desi import mock as surveys
from specfind.surveys.desi.mock import Arm

EXPOSURES = 2


def simulate_plate(path: Path, fibers: int, seed: int, overwrite: bool) -> Path:
    """Write an SDSS plate, and return the path of the truth table written beside it."""
    return simulate_survey("sdss", path, fibers, seed, overwrite)[-1]


def simulate_survey(
    survey: str,
    path: Path,
    fibers: int,
    seed: int,
    overwrite: bool,
    quasar_z: tuple[float, float] | None = None,
) -> list[Path]:
    """Returns the files written: `path`, its companions, and last the truth."""
    stem = without_fits_suffix(path.name)
    suffix, tail = path.name[len(stem) :], path.name.removeprefix("coadd-")
    singles = (f"single{at + 1}-{arm}" for at in range(EXPOSURES) for arm in ("blue", "red"))
    companions = {
        "sdss": [],
        "desi": [f"spectra-{tail}", f"redrock-{tail}"],
        "weave": [f"{stem}-{part}{suffix}" for part in ("red", *singles)],
    }[survey]
    paths = [path, *(path.parent / name for name in (*companions, f"{stem}-truth.fits"))]
    for destination in paths:
        check_destination(destination, overwrite)
    with progress_bar("simulating", fibers, "spectrum") as progress:
        spectra, truth = mock_plate(
            fibers, seed, quasar_z=quasar_z, noisy=survey == "sdss", progress=progress
        )
    if survey == "sdss":
        write_plate(path, spectra, overwrite)
    else:
        observe = _observe_with_desi if survey == "desi" else _observe_with_weave
        ids = observe(paths[:-1], spectra, truth, np.random.default_rng([seed, 1]), overwrite)
        truth = side_by_side(ids, truth[list(names_of(truth)[names_of(truth).index("RA") :])])
    write_fits(paths[-1], [("TRUTH", truth, {"SEED": seed})], overwrite)
    return paths


def _exposures(
    spectra: Spectra, grids: dict[str, np.ndarray], rng: np.random.Generator
) -> tuple[list[dict[str, Arm]], dict[str, Arm]]:
    """Each exposure's arms, and those of their sum."""
    clean = {name: surveys.regridded(spectra, wave) for name, wave in grids.items()}
    singles = [
        {name: surveys.exposed(arm, 1 / EXPOSURES, rng) for name, arm in clean.items()}
        for _ in range(EXPOSURES)
    ]
    return singles, {
        name: arm._replace(flux=np.mean([single[name].flux for single in singles], axis=0))
        for name, arm in clean.items()
    }


def _observe_with_desi(
    paths: list[Path],
    spectra: Spectra,
    truth: np.ndarray,
    rng: np.random.Generator,
    overwrite: bool,
) -> np.ndarray:
    fibermap = surveys.desi_fibermap(spectra, np.strings.endswith(truth["CLASS"], "QSO"))
    singles, summed = _exposures(spectra, surveys.DESI_ARMS, rng)
    surveys.write_desi(paths[0], fibermap, summed, True, overwrite)
    repeated = {
        band: Arm(
            arm.wave,
            np.vstack([it[band].flux for it in singles]),
            np.vstack([it[band].ivar for it in singles]),
        )
        for band, arm in summed.items()
    }
    surveys.write_desi(paths[1], np.tile(fibermap, EXPOSURES), repeated, False, overwrite)
    surveys.write_redrock(paths[2], fibermap, truth, overwrite)
    return make_table(TARGETID=fibermap["TARGETID"])


def _observe_with_weave(
    paths: list[Path],
    spectra: Spectra,
    truth: np.ndarray,
    rng: np.random.Generator,
    overwrite: bool,
) -> np.ndarray:
    fibres = surveys.weave_fibres(spectra, np.strings.endswith(truth["CLASS"], "QSO"))
    singles, summed = _exposures(spectra, surveys.WEAVE_ARMS, rng)
    block = int(spectra.ids["PLATE"][0])
    for at, arms in enumerate([summed, *singles]):
        header = {
            "OBID": block,
            "NCOMB": 1 if at else EXPOSURES,
            "MJD-OBS": 60000 + 0.015 * max(at - 1, 0),
        }
        surveys.write_weave(paths[2 * at : 2 * at + 2], fibres, arms, {**header}, overwrite)
    return make_table(CNAME=fibres["CNAME"])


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
    images["WAVEDISP"] = np.broadcast_to(np.float32(1), mask.shape)
    extensions: list[Hdu] = [
        (name, data, {}) for name, data in {**images, "PLUGMAP": plugmap}.items()
    ]
    write_fits(path, [(None, spectra.flux, header), *extensions], overwrite)
