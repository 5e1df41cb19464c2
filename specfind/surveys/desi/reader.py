"""The reader for DESI's coadd and spectra files."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from specfind.core.columns import Column
from specfind.core.errors import InputError
from specfind.core.flags import Flag
from specfind.core.readers import CatalogueLayout
from specfind.core.spectra import SURVEY_FLUX_UNIT, Instrument, Spectra
from specfind.core.tables import make_table, names_of, ranges
from specfind.io.arms import Join
from specfind.io.fits import FitsFile
from specfind.io.stored import READ_PIXELS, Image, Pixels, StoredSpectra, blocks
from specfind.surveys.desi.coadding import coadded

INSTRUMENT = Instrument(SURVEY_FLUX_UNIT, arm_joins=((5760.0, 5800.0), (7520.0, 7620.0)))
# Bits of a fibre's status, as desispec's maskbits names them.
FATAL_BITS = {
    **{"BROKENFIBER": 2, "MISSINGPOSITION": 8, "BADPOSITION": 9, "BRIGHTNEIGHBOR": 11},
    **{"BADFIBER": 16, "BADTRACE": 17, "BADFLAT": 18, "BADARC": 19, "MANYREJECTED": 21},
}
FATAL = sum(1 << bit for bit in FATAL_BITS.values())
BAD_AMPLIFIER = {"B": 1 << 22, "R": 1 << 23, "Z": 1 << 24}
HARMLESS = 1 << 3 | 1 << 20  # RESTRICTED, VARIABLE
FIBERMAP_COLUMNS = (
    *("TARGETID", "TARGET_RA", "TARGET_DEC", "OBJTYPE", "FIBERSTATUS", "COADD_FIBERSTATUS"),
    "FIBER",
)


class Camera(NamedTuple):
    wave: np.ndarray
    flux: np.ndarray | Image
    ivar: np.ndarray | Image
    mask: np.ndarray | Image | None


class DesiReader:
    """DESI coadd and spectra files."""

    holds_one_object = False
    instrument = INSTRUMENT
    mock_fibres = 500
    columns = (
        Column("TARGETID", "i8", "DESI target"),
        Column("FIBER", "i4", "Fibre number in the tile"),
        Column("Z_RR", "f8", "Redrock's redshift, copied"),
        Column("SPECTYPE_RR", "U6", "Redrock's class, copied"),
    )
    catalogue_keys = (("TARGETID",),)
    catalogues = (
        CatalogueLayout("VI_SPECTYPE", ("VI_Z",), quality=("VI_QUALITY",), secure=2.5, rank=0),
        CatalogueLayout("SPECTYPE_BEST", ("Z_BEST",), ("ZWARN_BEST",), quality=("Z_CONF",)),
    )

    @staticmethod
    def mock(name: str, simulate: Any, rng: np.random.Generator) -> tuple[dict, np.ndarray]:
        from specfind.surveys.desi.mock import mock_files

        return mock_files(name, simulate, rng)

    @staticmethod
    def passes_over(names: Collection[str]) -> list[str]:
        """Files of exposures that lie beside their coadd."""
        exposures = [name for name in names if name.startswith("spectra-")]
        coadds = {it: f"coadd{it.removeprefix('spectra').removesuffix('.gz')}" for it in exposures}
        return [it for it, coadd in coadds.items() if coadd in names or f"{coadd}.gz" in names]

    @staticmethod
    def target_ids(ids: np.ndarray) -> np.ndarray | None:
        return ids["TARGETID"] if "TARGETID" in names_of(ids) else None

    @staticmethod
    def slit_positions(ids: np.ndarray) -> np.ndarray | None:
        return ids["FIBER"] if "FIBER" in names_of(ids) else None

    def recognises(self, file: FitsFile) -> bool:
        return "FIBERMAP" in file.names and any(name.endswith("_WAVELENGTH") for name in file.names)

    def read(self, file: FitsFile, apply_masks: bool) -> StoredSpectra:
        file.require_whole()
        bands = [name.partition("_")[0] for name in file.names if name.endswith("_WAVELENGTH")]
        cameras = {
            band: Camera(
                file.named(f"{band}_WAVELENGTH").read(),
                Image(file.named(f"{band}_FLUX")),
                Image(file.named(f"{band}_IVAR")),
                Image(file.named(f"{band}_MASK"))
                if apply_masks and f"{band}_MASK" in file.names
                else None,
            )
            for band in bands
        }
        fibermap = file.table("FIBERMAP", FIBERMAP_COLUMNS)
        for band, (wave, *images) in cameras.items():
            shapes = {image.shape for image in images if image is not None}
            if shapes != {(len(fibermap.get("TARGETID", ())), len(wave))}:
                raise InputError(f"its {band} arm does not match the TARGETID of its FIBERMAP")
        return desi_spectra(fibermap, cameras)


def desi_spectra(
    fibermap: Mapping[str, np.ndarray], cameras: Mapping[str, Camera]
) -> StoredSpectra:
    """The spectra of a FIBERMAP and its cameras: a row per target, in order of first appearance."""
    targets = fibermap["TARGETID"].astype(np.int64)
    per_exposure = "COADD_FIBERSTATUS" not in fibermap
    status = fibermap.get("FIBERSTATUS" if per_exposure else "COADD_FIBERSTATUS", 0 * targets)
    if not len(targets):
        raise InputError("holds no spectra")

    _, firsts, groups = np.unique(targets, return_index=True, return_inverse=True)
    firsts, groups = np.sort(firsts), np.argsort(np.argsort(firsts))[groups]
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
    pixels = _TargetPixels(cameras, status * per_exposure, groups)
    fibre = {"FIBER": fibermap["FIBER"].astype(np.int32)} if "FIBER" in fibermap else {}
    ids = make_table(TARGETID=targets, **place, **fibre)[firsts]
    return StoredSpectra(
        pixels.join.wave, ids, lambda rows: Pixels(*pixels.of(rows), flags[rows]), INSTRUMENT
    )


class _TargetPixels:
    """Flux and ivar, with the arms joined and the exposures averaged.

    `status` and `groups` are per row of the file; the second is the number of its target.
    """

    def __init__(
        self, cameras: Mapping[str, Camera], status: np.ndarray, groups: np.ndarray
    ) -> None:
        self._cameras, self._status = cameras, status
        self.join = Join([camera.wave for camera in cameras.values()])
        self._by_target, self._sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
        self._starts = np.cumsum(self._sizes) - self._sizes

    def of(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if len(self._sizes) == len(self._status):
            return self._exposures(targets)
        pixels_each = self._sizes[targets].max() * len(self.join.wave)
        shares = blocks(len(targets), pixels_each, READ_PIXELS)
        fluxes, ivars = zip(*(self._coadded(targets[share]) for share in shares), strict=True)
        return np.vstack(fluxes), np.vstack(ivars)

    def _coadded(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        owners, places = ranges(self._starts[targets], self._sizes[targets])
        return coadded(*self._exposures(self._by_target[places]), owners)

    def _exposures(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fluxes, ivars = [], []
        for band, camera in self._cameras.items():
            ivar = camera.ivar[rows]
            if camera.mask is not None:
                np.copyto(ivar, 0, where=camera.mask[rows] != 0)
            ivar[self._status[rows] & (FATAL | BAD_AMPLIFIER.get(band, 0)) != 0] = 0
            fluxes.append(camera.flux[rows])
            ivars.append(ivar)
        flux, ivar = self.join(fluxes, ivars)
        return flux.astype(np.float32, copy=False), ivar.astype(np.float32, copy=False)


def from_desispec(spectra: Any) -> Spectra:
    """The spectra of a `desispec.spectra.Spectra`. That package is not imported."""
    names = spectra.fibermap.dtype.names
    fibermap = {
        name: np.asarray(spectra.fibermap[name]) for name in FIBERMAP_COLUMNS if name in names
    }
    masks = spectra.mask or {}
    cameras = {
        band.upper(): Camera(
            spectra.wave[band], spectra.flux[band], spectra.ivar[band], masks.get(band)
        )
        for band in spectra.bands
    }
    return desi_spectra(fibermap, cameras)[:]
