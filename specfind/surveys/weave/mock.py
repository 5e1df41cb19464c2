"""Mock spectra in the layout of WEAVE's L1 files."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from specfind.core.air import air_to_vacuum
from specfind.core.flags import Flag
from specfind.core.spectra import Spectra
from specfind.core.stages import Settings
from specfind.core.tables import make_table
from specfind.io.fits import without_fits_suffix
from specfind.io.fits_writing import Hdu
from specfind.simulate.exposures import EXPOSURES, Arm, observed, with_identifiers
from specfind.surveys.weave.reader import FLUX_UNIT

WEAVE_AIR = {"BLUE": 3676 + 0.25 * np.arange(9649), "RED": 5772 + 0.25 * np.arange(15_289)}
WEAVE_ARMS = {camera: air_to_vacuum(air) for camera, air in WEAVE_AIR.items()}
WEAVE_GAPS = {"BLUE": (5491, 5539), "RED": (7590, 7669)}


def mock_files(name: str, simulate: Any, rng: np.random.Generator) -> tuple[dict, np.ndarray]:
    """A stack's blue file under that name, its red one, and those of each exposure; the truth."""
    spectra, truth = simulate(noisy=False)
    fibres = weave_fibres(spectra, np.strings.endswith(truth["CLASS"], "QSO"))
    singles, summed = observed(spectra, WEAVE_ARMS, rng)
    stem, files = without_fits_suffix(name), {}
    for at, arms in enumerate([summed, *singles]):
        header = {"OBID": int(spectra.ids["PLATE"][0]), "NCOMB": 1 if at else EXPOSURES}
        timed = header | {"MJD-OBS": 60000 + 0.015 * max(at - 1, 0)}
        for camera, arm in arms.items():
            part = f"-single{at}-{camera.lower()}" if at else "-red" * (camera == "RED")
            files[stem + part + name[len(stem) :]] = arm_hdus(camera, arm, fibres, timed)
    return files, with_identifiers(truth, make_table(CNAME=fibres["CNAME"]))


def weave_fibres(spectra: Spectra, quasar_target: np.ndarray) -> np.ndarray:
    numbers, block = np.arange(1, len(spectra) + 1), spectra.ids["PLATE"][0]
    return make_table(
        FIBREID=numbers.astype(np.int16),
        Nspec=numbers.astype(np.int16),
        CNAME=np.array([f"WVE_{block % 10**8:08}+{number:07}" for number in numbers]),
        TARGID=np.array([f"mock-{number}" for number in numbers], "U30"),
        TARGRA=spectra.ids["RA"],
        TARGDEC=spectra.ids["DEC"],
        STATUS=np.full(len(numbers), "A"),
        TARGUSE=np.where(spectra.flags & Flag.SKY, "S", "T"),
        TARGSRVY=np.where(quasar_target, "WQ|WL-WIDE", "WL-WIDE"),
        TARGCLASS=np.where(quasar_target, "QSO", "UNKNOWN"),
    )


def arm_hdus(camera: str, arm: Arm, fibres: np.ndarray, header: Settings) -> Iterator[Hdu]:
    """One arm's file: in counts, in air, and with a gap that moves along the slit."""
    air, (_, flux, ivar) = WEAVE_AIR[camera], arm
    response = (0.05 + 0.3 * np.linspace(-1, 1, len(air)) ** 2).astype(np.float32)
    drift = 20 * np.linspace(-1, 1, len(flux))[:, None] ** 2
    live = (air < WEAVE_GAPS[camera][0] - drift) | (air > WEAVE_GAPS[camera][1] - drift)
    counts, weights = live * flux / response, live * ivar * response**2
    sensitivity = np.broadcast_to(response * np.float32(FLUX_UNIT), flux.shape)
    images = {"DATA": counts, "IVAR": weights, "DATA_NOSS": counts, "IVAR_NOSS": weights}
    grid = {"CRVAL1": air[0], "CD1_1": 0.25, "CRPIX1": 1, "CUNIT1": "Angstrom"}
    setup = {"CAMERA": f"WEAVE{camera}", "OBSMODE": "MOS", "MODE": "LOWRES", "VPH": "LowRes"}
    yield None, None, setup | header
    for name, data in {**images, "SENSFUNC": sensitivity}.items():
        yield f"{camera}_{name}", data, grid
    yield "FIBTABLE", fibres, {}
