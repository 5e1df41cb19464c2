"""Mock spectra in the layout of DESI's files."""

from typing import Any

import numpy as np

from specfind.core.flags import Flag
from specfind.core.spectra import Spectra
from specfind.core.tables import make_table, side_by_side
from specfind.io.fits_writing import Hdu
from specfind.simulate.exposures import EXPOSURES, Arm, observed, with_identifiers

DESI_ARMS = {
    "B": 3600 + 0.8 * np.arange(2751),
    "R": 5760 + 0.8 * np.arange(2326),
    "Z": 7520 + 0.8 * np.arange(2881),
}
FIRST_TARGETID = 39_627_000_000_000_001  # too large for a float to hold exactly


def mock_files(name: str, simulate: Any, rng: np.random.Generator) -> tuple[dict, np.ndarray]:
    """A coadd under that name, its exposures and its redrock file; and the truth."""
    spectra, truth = simulate(noisy=False)
    fibermap = desi_fibermap(spectra, np.strings.endswith(truth["CLASS"], "QSO"))
    singles, summed = observed(spectra, DESI_ARMS, rng)
    repeated = {
        band: Arm(
            arm.wave,
            np.vstack([it[band].flux for it in singles]),
            np.vstack([it[band].ivar for it in singles]),
        )
        for band, arm in summed.items()
    }
    tail = name.removeprefix("coadd-")
    files = {
        name: spectra_hdus(fibermap, summed, coadded=True),
        f"spectra-{tail}": spectra_hdus(np.tile(fibermap, EXPOSURES), repeated, coadded=False),
        f"redrock-{tail}": redrock_hdus(fibermap, truth),
    }
    return files, with_identifiers(truth, make_table(TARGETID=fibermap["TARGETID"]))


def desi_fibermap(spectra: Spectra, quasar_target: np.ndarray) -> np.ndarray:
    count = len(spectra)
    return make_table(
        TARGETID=FIRST_TARGETID + spectra.ids["PLATE"].astype(np.int64) * 10**5 + np.arange(count),
        TARGET_RA=spectra.ids["RA"],
        TARGET_DEC=spectra.ids["DEC"],
        OBJTYPE=np.where(spectra.flags & Flag.SKY, "SKY", "TGT"),
        DESI_TARGET=np.where(quasar_target, 4, 1),
        BGS_TARGET=np.zeros(count, np.int64),
        MWS_TARGET=np.zeros(count, np.int64),
        TILEID=np.ones(count, np.int32),
        FIBER=np.arange(count, dtype=np.int32),
    )


def spectra_hdus(fibermap: np.ndarray, arms: dict[str, Arm], coadded: bool) -> list[Hdu]:
    """A coadd, or a file of exposures."""
    status = {"COADD_FIBERSTATUS" if coadded else "FIBERSTATUS": np.zeros(len(fibermap), np.int32)}
    table = side_by_side(fibermap, make_table(**status))
    hdus: list[Hdu] = [("FIBERMAP", table, {})]
    if coadded:
        exposures = make_table(
            **{name: fibermap[name] for name in ("TARGETID", "TILEID", "FIBER")},
            EXPID=np.ones(len(fibermap), np.int32),
        )
        hdus.append(("EXP_FIBERMAP", exposures, {}))
    for band, (wave, flux, ivar) in arms.items():
        blur = np.broadcast_to(
            np.array([[0.2], [0.6], [0.2]], np.float32), (len(flux), 3, len(wave))
        )
        images = {"WAVELENGTH": wave, "FLUX": flux, "IVAR": ivar, "MASK": (ivar == 0).astype("u4")}
        hdus += [
            (f"{band}_{name}", data, {}) for name, data in {**images, "RESOLUTION": blur}.items()
        ]
    scores = make_table(TARGETID=fibermap["TARGETID"], TSNR2_QSO=np.ones(len(fibermap)))
    return [*hdus, ("SCORES", scores, {})]


def redrock_hdus(fibermap: np.ndarray, truth: np.ndarray) -> list[Hdu]:
    """A file in redrock's layout that holds the truth: nothing was fitted."""
    sky, ones = truth["CLASS"] == "SKY", np.ones(len(truth))
    classes = np.where(sky, "GALAXY", np.strings.replace(truth["CLASS"], "BAL_", ""))
    redshifts = make_table(
        TARGETID=fibermap["TARGETID"],
        Z=truth["Z"],
        ZERR=1e-4 * ones,
        ZWARN=sky.astype(np.int64),
        SPECTYPE=classes.astype("U6"),
        CHI2=np.nan * ones,
        DELTACHI2=np.nan * ones,
    )
    status = make_table(COADD_FIBERSTATUS=np.zeros(len(truth), np.int32))
    return [("REDSHIFTS", redshifts, {}), ("FIBERMAP", side_by_side(fibermap, status), {})]
