"""Spectra written in DESI's and WEAVE's formats."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from specfind.core.flags import Flag
from specfind.core.spectra import Spectra
from specfind.core.tables import make_table, side_by_side
from specfind.io.products import Hdu, write_fits
from specfind.surveys.weave.reader import FLUX_UNIT, air_to_vacuum

DESI_ARMS = {
    "B": 3600 + 0.8 * np.arange(2751),
    "R": 5760 + 0.8 * np.arange(2326),
    "Z": 7520 + 0.8 * np.arange(2881),
}
WEAVE_AIR = {"BLUE": 3676 + 0.25 * np.arange(9649), "RED": 5772 + 0.25 * np.arange(15_289)}
WEAVE_ARMS = {camera: air_to_vacuum(air) for camera, air in WEAVE_AIR.items()}
WEAVE_GAPS = {"BLUE": (5491, 5539), "RED": (7590, 7669)}
FIRST_TARGETID = 39_627_000_000_000_001  # too large for a float to hold exactly
ORIGIN = {"ORIGIN": "specfind simulate"}


class Arm(NamedTuple):
    wave: np.ndarray
    flux: np.ndarray  # (rows, pixels)
    ivar: np.ndarray


def regridded(spectra: Spectra, wave: np.ndarray) -> Arm:
    """Each new pixel takes the flux of the old one that it lies in, and its share of the ivar."""
    nearest = np.searchsorted((spectra.wave[1:] + spectra.wave[:-1]) / 2, wave)
    share = np.gradient(wave) / np.gradient(spectra.wave)[nearest]
    share[(wave < spectra.wave[0]) | (wave > spectra.wave[-1])] = 0
    ivar = spectra.ivar.take(nearest, axis=1) * share.astype(np.float32)
    return Arm(wave, spectra.flux.take(nearest, axis=1), ivar)


def exposed(arm: Arm, share: float, rng: np.random.Generator) -> Arm:
    """A noise-free arm, observed for this share of the whole time."""
    ivar = arm.ivar * np.float32(share)
    noise = rng.standard_normal(ivar.shape, np.float32) / np.sqrt(np.where(ivar > 0, ivar, np.inf))
    return Arm(arm.wave, arm.flux + noise, ivar)


def desi_fibermap(spectra: Spectra, quasar_target: np.ndarray) -> np.ndarray:
    count = len(spectra)
    return make_table(
        TARGETID=FIRST_TARGETID + spectra.ids["PLATE"].astype(np.int64) * 10**5 + np.arange(count),
        TARGET_RA=spectra.ids["RA"],
        TARGET_DEC=spectra.ids["DEC"],
        OBJTYPE=np.where(spectra.flags & Flag.SKY, "SKY", "TGT"),
        DESI_TARGET=np.where(quasar_target, 4, 1),
        TILEID=np.ones(count, np.int32),
        FIBER=np.arange(count, dtype=np.int32),
    )


def write_desi(
    path: Path, fibermap: np.ndarray, arms: dict[str, Arm], coadded: bool, overwrite: bool = False
) -> None:
    status = {"COADD_FIBERSTATUS" if coadded else "FIBERSTATUS": np.zeros(len(fibermap), np.int32)}
    table = side_by_side(fibermap, make_table(**status))
    hdus: list[Hdu] = [(None, None, ORIGIN), ("FIBERMAP", table, {})]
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
    write_fits(path, [*hdus, ("SCORES", scores, {})], overwrite)


def write_redrock(
    path: Path, fibermap: np.ndarray, truth: np.ndarray, overwrite: bool = False
) -> None:
    """In redrock's layout, holding the truth: nothing was fitted."""
    sky = truth["CLASS"] == "SKY"
    redshifts = make_table(
        TARGETID=fibermap["TARGETID"],
        Z=truth["Z"],
        ZERR=np.full(len(truth), 1e-4),
        ZWARN=sky.astype(np.int64),
        SPECTYPE=np.where(sky, "GALAXY", np.strings.replace(truth["CLASS"], "BAL_", "")).astype(
            "U6"
        ),
    )
    hdus: list[Hdu] = [
        (None, None, ORIGIN),
        ("REDSHIFTS", redshifts, {}),
        ("FIBERMAP", fibermap, {}),
    ]
    write_fits(path, hdus, overwrite)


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


def write_weave(
    paths: Sequence[Path],
    fibres: np.ndarray,
    arms: dict[str, Arm],
    header: dict[str, object],
    overwrite: bool = False,
) -> None:
    """Blue, then red: in counts, in air, and with a gap that moves along the slit."""
    for path, (camera, (_, flux, ivar)) in zip(paths, arms.items(), strict=True):
        air = WEAVE_AIR[camera]
        response = (0.05 + 0.3 * np.linspace(-1, 1, len(air)) ** 2).astype(np.float32)
        drift = 20 * np.linspace(-1, 1, len(flux))[:, None] ** 2
        live = (air < WEAVE_GAPS[camera][0] - drift) | (air > WEAVE_GAPS[camera][1] - drift)
        counts, weights = live * flux / response, live * ivar * response**2
        sensitivity = np.broadcast_to(response * np.float32(FLUX_UNIT), flux.shape)
        images = {"DATA": counts, "IVAR": weights, "DATA_NOSS": counts, "IVAR_NOSS": weights}
        grid = {"CRVAL1": air[0], "CD1_1": 0.25, "CRPIX1": 1, "CUNIT1": "Angstrom"}
        setup = {"CAMERA": f"WEAVE{camera}", "OBSMODE": "MOS", "MODE": "LOWRES", "VPH": "LowRes"}
        hdus: list[Hdu] = [(None, None, {**ORIGIN, **setup, **header})]
        hdus += [
            (f"{camera}_{it}", data, grid)
            for it, data in {**images, "SENSFUNC": sensitivity}.items()
        ]
        write_fits(path, [*hdus, ("FIBTABLE", fibres, {})], overwrite)
