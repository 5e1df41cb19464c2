"""The reader for DESI's coadd and spectra files."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from specfind.errors import InputError
from specfind.flags import Flag
from specfind.io.arms import Arm, joined_arms, weighted_means
from specfind.io.fits import FitsFile
from specfind.spectra import Spectra
from specfind.tables import make_table

# Bits of a fibre's status.
FATAL = sum(1 << bit for bit in (2, 8, 9, 11, 16, 17, 18, 19, 21))
BAD_AMPLIFIER = {"B": 1 << 22, "R": 1 << 23, "Z": 1 << 24}
HARMLESS = 1 << 3 | 1 << 20  # RESTRICTED, VARIABLE
FIBERMAP_COLUMNS = (
    *("TARGETID", "TARGET_RA", "TARGET_DEC", "OBJTYPE", "FIBERSTATUS", "COADD_FIBERSTATUS"),
)
BLOCK_ROWS = 64


class Camera(NamedTuple):
    """The images are arrays, or HDUs that can be sliced like them."""

    wave: np.ndarray
    flux: Any
    ivar: Any
    mask: Any


class DesiReader:
    """DESI coadd and spectra files."""

    holds_one_object = False

    def recognises(self, file: FitsFile) -> bool:
        return "FIBERMAP" in file.names and any(name.endswith("_WAVELENGTH") for name in file.names)

    def read(self, file: FitsFile, apply_masks: bool) -> Spectra:
        file.require_whole()
        bands = [name.partition("_")[0] for name in file.names if name.endswith("_WAVELENGTH")]
        cameras = {
            band: Camera(
                file.named(f"{band}_WAVELENGTH").read(),
                file.named(f"{band}_FLUX"),
                file.named(f"{band}_IVAR"),
                file.named(f"{band}_MASK")
                if apply_masks and f"{band}_MASK" in file.names
                else None,
            )
            for band in bands
        }
        fibermap = file.table("FIBERMAP", FIBERMAP_COLUMNS)
        for band, (wave, *images) in cameras.items():
            shapes = {tuple(image.get_dims()) for image in images if image is not None}
            if shapes != {(len(fibermap.get("TARGETID", ())), len(wave))}:
                raise InputError(f"its {band} arm does not match the TARGETID of its FIBERMAP")
        return desi_spectra(fibermap, cameras)


def desi_spectra(fibermap: Mapping[str, np.ndarray], cameras: Mapping[str, Camera]) -> Spectra:
    """A row per target, in order of first appearance."""
    targets = fibermap["TARGETID"].astype(np.int64)
    per_exposure = "COADD_FIBERSTATUS" not in fibermap
    status = fibermap.get("FIBERSTATUS" if per_exposure else "COADD_FIBERSTATUS", 0 * targets)
    wave, flux, ivar = _joined(cameras, status * per_exposure)

    _, firsts, groups = np.unique(targets, return_index=True, return_inverse=True)
    firsts, groups = np.sort(firsts), np.argsort(np.argsort(firsts))[groups]
    if len(firsts) < len(targets):
        flux, ivar = weighted_means(flux, ivar, groups)
    troubles = np.full(len(firsts), ~HARMLESS)
    np.bitwise_and.at(troubles, groups, status)
    kind = np.strings.strip(fibermap.get("OBJTYPE", np.full(len(targets), "TGT")).astype(str))[
        firsts
    ]
    flags = (
        Flag.SKY * (kind == "SKY")
        | Flag.UNPLUGGED * ~np.isin(kind, ("TGT", "SKY"))
        | Flag.BAD_FIBER * (troubles != 0)
    )
    unknown = np.full(len(targets), np.nan)
    place = {axis: fibermap.get(f"TARGET_{axis}", unknown).astype(float) for axis in ("RA", "DEC")}
    return Spectra(wave, flux, ivar, make_table(TARGETID=targets, **place)[firsts], flags)


def _joined(cameras: Mapping[str, Camera], status: np.ndarray) -> Arm:
    """A block of rows at a time, so that the arms are never all in memory beside their join."""
    if not len(status):
        raise InputError("holds no spectra")
    for start in range(0, len(status), BLOCK_ROWS):
        rows, arms = slice(start, min(start + BLOCK_ROWS, len(status))), []
        for band, camera in cameras.items():
            ivar = np.array(camera.ivar[rows, :])
            if camera.mask is not None:
                np.copyto(ivar, 0, where=camera.mask[rows, :] != 0)
            ivar[status[rows] & (FATAL | BAD_AMPLIFIER.get(band, 0)) != 0] = 0
            arms.append(Arm(camera.wave, camera.flux[rows, :], ivar))
        block = joined_arms(arms)
        if start == 0:
            whole = Arm(block.wave, *np.empty((2, len(status), len(block.wave)), np.float32))
        whole.flux[rows], whole.ivar[rows] = block.flux, block.ivar
    return whole
